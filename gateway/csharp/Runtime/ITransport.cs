#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>
    /// One connection to a gateway, which carries whole messages. Write one for a platform without
    /// sockets or threads, and give it to <see cref="ClientOptions.Transport"/>. No member may block or
    /// throw. <see cref="IDisposable.Dispose"/> closes it, after what was sent if it can.
    /// </summary>
    public interface ITransport : IDisposable
    {
        /// <summary>False until the connection has been made.</summary>
        bool HasOpened { get; }

        /// <summary>Why the connection has ended. Null until then, and until its last message has been taken.</summary>
        string? Failure { get; }

        /// <summary>Sends a copy of a message. Those that are given before it has opened are sent then.</summary>
        void Send(ReadOnlySpan<byte> message);

        /// <summary>Takes the next message, if one is there. Its bytes need only last until the next call.</summary>
        bool TryReceive(out ReadOnlySpan<byte> message);
    }
}
