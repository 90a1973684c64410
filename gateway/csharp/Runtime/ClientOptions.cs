#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using System.Diagnostics;
    using System.Security.Cryptography.X509Certificates;

    /// <summary>Who logs in, and how. Give either a <see cref="Name"/> or a <see cref="Token"/>.</summary>
    public sealed class ClientOptions
    {
        /// <summary>A guest's name. The same name is the same player again.</summary>
        public string? Name { get; set; }

        /// <summary>A token from the game's account service.</summary>
        public string? Token { get; set; }

        /// <summary>A map for the game, which reads it at the login.</summary>
        public Value Options { get; set; }

        /// <summary>How long to wait for the first frame. Time in the gateway's queue does not count.</summary>
        public TimeSpan LoginTimeout { get; set; } = TimeSpan.FromSeconds(30);

        /// <summary>How long to keep trying after a lost connection. By default, the world's grace period and 30 s.</summary>
        public TimeSpan? ResumeTimeout { get; set; }

        /// <summary>A gateway that stays silent through two pings is lost. Zero sends none.</summary>
        public TimeSpan PingInterval { get; set; } = TimeSpan.FromSeconds(2);

        /// <summary>How far the picture lags the frames. By default, 1.5 ticks and the measured jitter.</summary>
        public TimeSpan? Delay { get; set; }

        /// <summary>A longer jump is not smoothed. By default, one that the entity's speed cannot explain.</summary>
        public double? TeleportDistance { get; set; }

        /// <summary>
        /// Private authorities, or gateways' self-signed certificates, to trust in place of the system's.
        /// The host's name and the dates are still checked.
        /// </summary>
        public IList<X509Certificate2> TrustedCertificates { get; } = new List<X509Certificate2>();

        /// <summary>Starts to connect to a URL, in place of the client's own sockets and threads.</summary>
        public Func<string, ITransport>? Transport { get; set; }

        /// <summary>The time in milliseconds, which tests replace.</summary>
        internal Func<double> Now { get; set; } = () => Stopwatch.GetTimestamp() * (1000.0 / Stopwatch.Frequency);

        /// <summary>Checks the settings, and returns the hello's map.</summary>
        internal Value Greeting()
        {
            if ((Name == null) == (Token == null)) throw new ArgumentException("give either a Name or a Token");
            if (Name != null) Validation.CheckName(Name, "a name");
            CheckAmount(LoginTimeout.Ticks, nameof(LoginTimeout));
            CheckAmount(ResumeTimeout?.Ticks, nameof(ResumeTimeout));
            CheckAmount(PingInterval.Ticks, nameof(PingInterval));
            CheckAmount(Delay?.Ticks, nameof(Delay));
            CheckAmount(TeleportDistance, nameof(TeleportDistance));
            return Value.Map((Name != null ? "name" : "token", Name ?? Token), ("options", Validation.CheckMap(Options, "Options")));
        }

        static void CheckAmount(double? amount, string name)
        {
            if (amount != null && !(amount >= 0)) throw new ArgumentException($"{name} must be 0 or more");
        }
    }
}
