#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using System.Threading.Tasks;

    /// <summary>What a <see cref="Connection"/> needs from the session that it carries.</summary>
    internal interface ISession
    {
        /// <summary>The first message to send to a gateway.</summary>
        byte[] Hello { get; }

        void ReceiveFrame(in FrameMessage frame);

        /// <summary>Takes any other message that the connection does not handle itself.</summary>
        void Receive(long tag, Value message);

        void ConnectionLost();

        void Ended(DisconnectedException ending);
    }

    /// <summary>Keeps a transport open to one of the gateways: logging in and out, pings, resumes and redirects.</summary>
    internal sealed class Connection
    {
        const double Never = double.PositiveInfinity;
        const double LogoutTimeoutMs = 2000;
        const double FirstBackoffMs = 50;
        const double MaxBackoffMs = 2000;
        /// <summary>A gateway may take this long to notice a lost connection and start the grace period.</summary>
        const double LossDetectionMs = 30_000;
        /// <summary>How often a gateway tells a queued login its place.</summary>
        const double QueueNoticeMs = 2000;
        /// <summary>A longer time between two polls is a pause, and only this much of it counts.</summary>
        const double MaxPollGapMs = 1000;

        public readonly Listeners<ClientState> StateChanged;
        public readonly Listeners<int> Queued;
        public readonly TaskCompletionSource<bool> Ready = new TaskCompletionSource<bool>();
        public readonly TaskCompletionSource<DisconnectedException> Closed = new TaskCompletionSource<DisconnectedException>();
        public double GraceMs;

        readonly ISession session;
        readonly Callbacks callbacks;
        readonly Func<GatewayUrl, ITransport> open;
        readonly Func<double> clock;
        readonly double loginTimeoutMs, pingIntervalMs;
        readonly double? resumeTimeoutMs;
        readonly MsgpackWriter writer = new MsgpackWriter();
        readonly Random random = new Random(Guid.NewGuid().GetHashCode());
        readonly GatewayUrl[] configuredUrls;
        GatewayUrl[] urls;
        int attempt;
        ITransport? transport;
        Standby? standby;
        /// <summary>Whether the transport came from a redirect. If it is lost, its URL is tried again first.</summary>
        bool wasRedirected;
        bool isLoggingOut;
        /// <summary>Whether some gateway was too slow to answer in this round of a login, which earns another.</summary>
        bool timedOut;
        /// <summary>Whether the world is in development, and so may stand in a debugger.</summary>
        bool mayPause;
        string lastFailure = "no answer";
        double backoffMs = FirstBackoffMs;
        int silentPings;
        long pingNumber;
        double? pingSentAt;
        double polledAt;
        /// <summary>The time for timeouts. It leaves out pauses, so that a program that wakes up still has its tries.</summary>
        double activeMs;
        double pingAt = Never, retryAt = Never, giveUpAt = Never, timeoutMs;

        public Connection(IEnumerable<string> gateways, ClientOptions options, ISession session, Callbacks callbacks)
        {
            urls = configuredUrls = gateways.Select(GatewayUrl.Parse).ToArray();
            if (urls.Length == 0) throw new ArgumentException("give the URL of at least one gateway");
            var trusted = options.TrustedCertificates.ToArray();
            if (trusted.Length > 0 && urls.FirstOrDefault(url => !url.IsEncrypted) is GatewayUrl plain)
            {
                throw new ArgumentException($"TrustedCertificates are given, but {plain} is not encrypted; use wss:// or tls://");
            }
            var custom = options.Transport;
            open = url => custom != null ? custom(url.Text) : new SocketTransport(url, trusted);
            (this.session, this.callbacks, clock) = (session, callbacks, options.Now);
            loginTimeoutMs = options.LoginTimeout.TotalMilliseconds;
            resumeTimeoutMs = options.ResumeTimeout?.TotalMilliseconds;
            pingIntervalMs = options.PingInterval > TimeSpan.Zero ? options.PingInterval.TotalMilliseconds : Never;
            StateChanged = new Listeners<ClientState>(callbacks);
            Queued = new Listeners<int>(callbacks);
        }

        public ClientState State { get; private set; }

        public DisconnectedException? Ending { get; private set; }

        public int Resumes { get; private set; }

        public TimeSpan? RoundTrip { get; private set; }

        public long BytesReceived { get; private set; }

        public string? Mistake { get; private set; }

        public GatewayUrl Url => urls[attempt % urls.Length];

        /// <summary>Whether an error means that a message does not have the form that the protocol gives it.</summary>
        public static bool IsUnreadable(Exception error) =>
            error is FormatException or InvalidCastException or IndexOutOfRangeException or ArgumentException;

        public void Start()
        {
            polledAt = clock();
            GiveUpAfter(loginTimeoutMs);
            Connect();
        }

        public void Send(ReadOnlySpan<byte> message)
        {
            if (!isLoggingOut) transport?.Send(message);
        }

        /// <summary>Reads before it looks at the time, so that an answer that has come is never late.</summary>
        public void Poll()
        {
            double now = clock();
            if (now - polledAt > MaxPollGapMs) pingSentAt = null;
            activeMs += Math.Min(now - polledAt, MaxPollGapMs);
            polledAt = now;

            callbacks.Run();
            PollStandby();
            while (transport != null)
            {
                if (transport.TryReceive(out var message)) Receive(message);
                else if (transport.Failure is string failure) Lost(failure);
                else break;
                callbacks.Run();
            }
            if (standby != null && standby.IsOverdue(activeMs)) Lost("the old connection did not end");
            if (activeMs >= giveUpAt) GiveUp();
            if (activeMs >= retryAt) Connect();
            if (activeMs >= pingAt) Ping();
            callbacks.Run();
        }

        /// <summary>Called once a transport has delivered a frame.</summary>
        public void Established()
        {
            if (isLoggingOut || State == ClientState.Connected) return;
            (giveUpAt, backoffMs) = (Never, FirstBackoffMs);
            if (State == ClientState.Connecting) callbacks.Complete(Ready, true);
            else Resumes++;
            StateChanged.Post(State = ClientState.Connected);
        }

        public void LogOut(bool waits)
        {
            if (Ending != null) return;
            if (!isLoggingOut)
            {
                isLoggingOut = true;
                writer.Message(Protocol.Bye, 0);
                transport?.Send(writer.Written);
                standby?.Transport.Send(writer.Written); // The session may have moved there already.
                GiveUpAfter(LogoutTimeoutMs);
            }
            if (!waits || transport == null || !transport.HasOpened) Lost("");
        }

        void Connect()
        {
            retryAt = Never;
            try
            {
                Use(Open(Url));
            }
            catch (Exception cause)
            {
                End(new GatewayUnreachableException($"cannot connect to {Url}: {cause.Message}", cause));
            }
        }

        ITransport Open(GatewayUrl url)
        {
            var opened = open(url);
            opened.Send(session.Hello);
            return opened;
        }

        void Use(ITransport opened) => (transport, silentPings, pingAt) = (opened, 0, activeMs + pingIntervalMs);

        void GiveUpAfter(double ms) => (timeoutMs, giveUpAt) = (ms, activeMs + ms);

        void GiveUp()
        {
            if (isLoggingOut) Lost("");
            else if (mayPause) GiveUpAfter(timeoutMs);
            else
            {
                string why = transport != null && transport.HasOpened ? "the world did not answer" : lastFailure;
                End(new GatewayUnreachableException($"no session at {AllUrls()} within {timeoutMs / 1000} s: {why}"));
            }
        }

        string AllUrls() => string.Join(", ", urls.Select(url => url.Text));

        void Ping()
        {
            pingAt = activeMs + pingIntervalMs;
            if (++silentPings <= 2)
            {
                if (!transport!.HasOpened) return;
                pingSentAt = clock();
                Send(writer.Message(Protocol.Ping, 1).Any(++pingNumber).Written);
            }
            else if (!mayPause)
            {
                timedOut |= !transport!.HasOpened;
                Lost("no answer");
            }
        }

        void Receive(ReadOnlySpan<byte> data)
        {
            silentPings = 0;
            BytesReceived += data.Length;
            try
            {
                var reader = new MsgpackReader(data);
                int items = reader.ReadArrayLength() - 1;
                if (items < 0) throw new FormatException("a message has no tag");
                long tag = reader.ReadValue().AsLong();
                if (tag == Protocol.Frame) session.ReceiveFrame(new FrameMessage(reader, items));
                else if (tag == Protocol.Ping || tag == Protocol.Pong)
                {
                    var number = reader.ReadValue();
                    reader.SkipToEnd(items - 1);
                    if (tag == Protocol.Ping) Send(writer.Message(Protocol.Pong, 1).Any(number).Written);
                    else if (number == pingNumber && pingSentAt is double sentAt)
                    {
                        RoundTrip = TimeSpan.FromTicks((long)((clock() - sentAt) * TimeSpan.TicksPerMillisecond));
                    }
                }
                else Receive(tag, Value.Unpack(data));
            }
            catch (Exception cause) when (IsUnreadable(cause))
            {
                End(new DisconnectedException("bad_message", $"the gateway broke the protocol: {cause.Message}", cause));
            }
        }

        void Receive(long tag, Value message)
        {
            switch (tag)
            {
                case Protocol.Goodbye:
                    var error = DisconnectedException.OfGoodbye(
                        message[1].AsString(), message[2].AsString(), State != ClientState.Connecting);
                    if (Protocol.IsResumable(error.Code)) Lost(error.Reason, error);
                    else End(error);
                    break;
                case Protocol.Redirect:
                    Redirect(Url.Follow(message[1].Kind == ValueKind.String ? message[1].AsString() : null));
                    break;
                case Protocol.Queued:
                    if (isLoggingOut || State == ClientState.Connected) break;
                    GiveUpAfter(loginTimeoutMs + QueueNoticeMs);
                    Queued.Post(message[1].AsInt());
                    break;
                case Protocol.Development:
                    (mayPause, Mistake) = (true, message[1].AsStringOrNull());
                    break;
                default:
                    session.Receive(tag, message);
                    break;
            }
        }

        void Redirect(GatewayUrl? target)
        {
            if (target == null || State != ClientState.Connected || isLoggingOut || standby != null) return;
            try
            {
                standby = new Standby(target, Open(target), activeMs);
            }
            catch (Exception)
            {
                // If the program's own transport will not open that URL, the session stays where it is.
            }
        }

        void PollStandby()
        {
            if (standby == null || standby.Poll(activeMs)) return;
            standby.Transport.Dispose();
            standby = null;
        }

        void SwitchTo(Standby next)
        {
            urls = configuredUrls.Where(url => url.Uri != next.Url.Uri).Prepend(next.Url).ToArray();
            (standby, attempt, wasRedirected) = (null, 0, true);
            Use(next.Transport);
            if (next.Development != null) Receive(next.Development);
            if (next.Welcome != null && Ending == null) Receive(next.Welcome);
        }

        /// <summary>Replaces a lost transport. A login tries each gateway once, and a resume goes on to its timeout.</summary>
        void Lost(string failure, DisconnectedException? refusal = null)
        {
            if (isLoggingOut)
            {
                End(new DisconnectedException("logged_out", "the client logged out"));
                return;
            }
            timedOut |= refusal?.Code == "timeout";
            CloseTransport();
            PollStandby();
            if (standby != null)
            {
                SwitchTo(standby);
                return;
            }
            lastFailure = failure;
            if (State == ClientState.Connecting && (attempt + 1) % urls.Length == 0)
            {
                if (!timedOut)
                {
                    End(refusal ?? new GatewayUnreachableException($"cannot connect to {AllUrls()}: {failure}"));
                    return;
                }
                timedOut = false;
            }
            if (!wasRedirected) attempt++;
            wasRedirected = false;
            retryAt = activeMs + backoffMs * (1 + random.NextDouble()) / 2;
            backoffMs = Math.Min(2 * backoffMs, MaxBackoffMs);
            if (State != ClientState.Connected) return;
            GiveUpAfter(resumeTimeoutMs ?? GraceMs + LossDetectionMs);
            StateChanged.Post(State = ClientState.Resuming);
        }

        void CloseTransport()
        {
            transport?.Dispose();
            (transport, mayPause, Mistake, pingAt) = (null, false, null, Never);
            session.ConnectionLost();
        }

        void End(DisconnectedException ending)
        {
            if (Ending != null) return;
            Ending = ending;
            standby?.Transport.Dispose();
            (standby, retryAt, giveUpAt) = (null, Never, Never);
            CloseTransport();
            session.Ended(ending);
            callbacks.Fail(Ready, ending);
            callbacks.Post(() => _ = Ready.Task.Exception); // A program need not await it, so it counts as observed.
            StateChanged.Post(State = ClientState.Closed);
            callbacks.Complete(Closed, ending);
        }
    }
}
