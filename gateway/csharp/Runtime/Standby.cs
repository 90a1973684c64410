#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>
    /// The second connection, which a client opens when its gateway redirects it. It is read only up to
    /// its welcome. The frames wait in its transport until the old connection has ended.
    /// </summary>
    internal sealed class Standby
    {
        const double WelcomeTimeoutMs = 35_000;
        /// <summary>How long the old connection may stay open after that welcome.</summary>
        const double SwitchTimeoutMs = 2000;

        public readonly GatewayUrl Url;
        public readonly ITransport Transport;
        double deadline;

        public Standby(GatewayUrl url, ITransport transport, double now) =>
            (Url, Transport, deadline) = (url, transport, now + WelcomeTimeoutMs);

        public byte[]? Development { get; private set; }

        public byte[]? Welcome { get; private set; }

        public bool IsOverdue(double now) => Welcome != null && now >= deadline;

        /// <summary>Reads what has come, and returns false if it has failed before its welcome.</summary>
        public bool Poll(double now)
        {
            try
            {
                while (Welcome == null && Transport.TryReceive(out var data))
                {
                    var message = Value.Unpack(data);
                    switch (message[0].AsLong())
                    {
                        case Protocol.Goodbye: return false;
                        case Protocol.Ping: Transport.Send(Value.List(Protocol.Pong, message[1]).Pack()); break;
                        case Protocol.Development: Development = data.ToArray(); break;
                        case Protocol.Welcome: (Welcome, deadline) = (data.ToArray(), now + SwitchTimeoutMs); break;
                    }
                }
            }
            catch (Exception error) when (Connection.IsUnreadable(error))
            {
                return false;
            }
            return Welcome != null || (Transport.Failure == null && now < deadline);
        }
    }
}
