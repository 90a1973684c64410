#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using System.Threading.Tasks;

    /// <summary>Where a session stands.</summary>
    public enum ClientState
    {
        /// <summary>The first frame has not come yet.</summary>
        Connecting,
        /// <summary>Frames are coming.</summary>
        Connected,
        /// <summary>The connection was lost, and the client is getting it back. Inputs wait.</summary>
        Resuming,
        /// <summary>The session is over, and <see cref="Client.Ending"/> says why.</summary>
        Closed,
    }

    /// <summary>
    /// A player's session. Use it from one thread, and call <see cref="Poll"/> for each picture: that is
    /// where its state changes, its events are raised and its tasks complete.
    /// </summary>
    public sealed class Client : IDisposable, ISession
    {
        enum Expected { Welcome, Snapshot, Frame }

        readonly Callbacks callbacks = new Callbacks();
        readonly MsgpackWriter writer = new MsgpackWriter();
        readonly Func<double> now;
        readonly Connection connection;
        readonly ViewState view;
        readonly InputQueue inputs;
        readonly Prediction prediction;
        readonly Listeners<Frame> frameReceived;
        readonly Listeners<GameEvent> eventReceived;
        readonly Listeners<string> fingerprintChanged;
        /// <summary>Made once, because a delegate is an allocation.</summary>
        readonly Action announceFrame;
        /// <summary>The tasks of <see cref="Describe"/> that wait for one answer.</summary>
        readonly List<TaskCompletionSource<Value>> describing = new List<TaskCompletionSource<Value>>();
        byte[] hello;
        Expected expected;
        bool isPolling;

        Client(IEnumerable<string> urls, ClientOptions options)
        {
            hello = Validation.CheckSize(PackHello(options.Greeting()));
            now = options.Now;
            connection = new Connection(urls, options, this, callbacks);
            view = new ViewState(new RenderClock(options.Delay?.TotalMilliseconds, options.TeleportDistance));
            inputs = new InputQueue(connection, callbacks);
            prediction = new Prediction(view);
            frameReceived = new Listeners<Frame>(callbacks);
            eventReceived = new Listeners<GameEvent>(callbacks);
            fingerprintChanged = new Listeners<string>(callbacks);
            announceFrame = AnnounceFrame;
            connection.Start();
        }

        /// <summary>Raised just after each frame has been applied.</summary>
        public event Action<Frame> FrameReceived { add => frameReceived.Add(value); remove => frameReceived.Remove(value); }

        /// <summary>Raised after that for each of the frame's events.</summary>
        public event Action<GameEvent> EventReceived { add => eventReceived.Add(value); remove => eventReceived.Remove(value); }

        /// <summary>Raised with each new <see cref="State"/>.</summary>
        public event Action<ClientState> StateChanged { add => connection.StateChanged.Add(value); remove => connection.StateChanged.Remove(value); }

        /// <summary>Raised with the login's place in the gateway's queue, and then with 0.</summary>
        public event Action<int> Queued { add => connection.Queued.Add(value); remove => connection.Queued.Remove(value); }

        /// <summary>Raised when a deploy or a reload changes the <see cref="Fingerprint"/>, and not for the first.</summary>
        public event Action<string> FingerprintChanged { add => fingerprintChanged.Add(value); remove => fingerprintChanged.Remove(value); }

        /// <summary>Completes with the first frame, or fails with the <see cref="Ending"/> of the login.</summary>
        public Task Ready => connection.Ready.Task;

        /// <summary>Completes with the <see cref="Ending"/>.</summary>
        public Task<DisconnectedException> Closed => connection.Closed.Task;

        /// <summary>Where the session stands. A redirect does not change it.</summary>
        public ClientState State => connection.State;

        /// <summary>Whether the state is <see cref="ClientState.Connected"/>.</summary>
        public bool Connected => State == ClientState.Connected;

        /// <summary>What ended the session, or null.</summary>
        public DisconnectedException? Ending => connection.Ending;

        /// <summary>That of the gateway in use.</summary>
        public string Url => connection.Url.Text;

        /// <summary>How often the session was resumed.</summary>
        public int Resumes => connection.Resumes;

        /// <summary>That of the last ping, up to the poll that took its answer, or null before the first.</summary>
        public TimeSpan? RoundTrip => connection.RoundTrip;

        /// <summary>The size of all the messages that polls have taken.</summary>
        public long BytesReceived => connection.BytesReceived;

        /// <summary>Why a world in development has not loaded the game as last saved, or null.</summary>
        public string? Mistake => connection.Mistake;

        /// <summary>That of the running game's description, which comes before the first frame. Null until then.</summary>
        public string? Fingerprint { get; private set; }

        /// <summary>The player, with its owner-only properties. Null until the first frame.</summary>
        public Entity? Me => view.Me;

        /// <summary>The id of the player's entity, or 0 until the login has been accepted.</summary>
        public long Id => view.OwnId;

        /// <summary>Everything else in view.</summary>
        public EntityCollection Entities => view.Entities;

        /// <summary>How far the player sees, or null if it has no view.</summary>
        public View? View => view.View;

        /// <summary>The camera that is in effect, after the world's limits, or null.</summary>
        public CameraArea? Camera => view.Camera;

        /// <summary>That of the newest frame, or -1 before the first.</summary>
        public long Tick => view.Clock.Tick;

        /// <summary>In ticks a second.</summary>
        public double TickRate => view.Clock.Rate;

        /// <summary>The name of the player's map.</summary>
        public string Map => view.Map;

        /// <summary>The name of the player's instance, or null if its map has none.</summary>
        public string? Instance => view.Instance;

        /// <summary>The width and height of the player's map.</summary>
        public Vector2d MapSize => view.MapSize;

        /// <summary>The walls around the player, if its layer has any and the world sends them.</summary>
        public KnownTerrain? Terrain => view.Terrain;

        /// <summary>How many moves, cameras and calls no frame has yet shown as applied.</summary>
        public int UnappliedInputs => inputs.Unapplied;

        /// <summary>Whether the world lets this player steer just now.</summary>
        public bool CanSteer => prediction.IsAllowed;

        /// <summary>Where to draw the player at this moment. It follows <see cref="Steer"/> at once.</summary>
        public Vector2d PredictedPosition => prediction.Position(now()) ?? Me?.PositionAt(RenderTick()) ?? default;

        /// <summary>Which way to draw the player facing, in radians.</summary>
        public double PredictedFacing => prediction.Facing ?? Me?.Facing ?? 0;

        /// <summary>How far the server's last word has moved the predicted player. 0 if it was right.</summary>
        public double Correction => prediction.Correction;

        byte[] ISession.Hello => hello;

        /// <summary>Starts to log in at a <c>ws://</c>, <c>wss://</c>, <c>tcp://</c> or <c>tls://</c> URL, and returns at once.</summary>
        /// <exception cref="ArgumentException">The URL or an option is not valid.</exception>
        public static Client Connect(string url, ClientOptions options) => new Client(new[] { url }, options);

        /// <summary>The same with several gateways of one world. A login tries each once, and a resume goes round them.</summary>
        public static Client Connect(IEnumerable<string> urls, ClientOptions options) => new Client(urls, options);

        /// <summary>
        /// Applies what has arrived, runs the callbacks and takes the steps of steering. It never blocks.
        /// If a callback throws, the poll does all the rest of its work and then throws that error, or an
        /// <see cref="AggregateException"/> of several.
        /// </summary>
        public void Poll()
        {
            if (isPolling) throw new InvalidOperationException("Poll cannot be called from a callback, or from two threads");
            isPolling = true;
            try
            {
                connection.Poll();
                TakeSteps();
            }
            finally
            {
                isPolling = false;
            }
            callbacks.ThrowErrors();
        }

        /// <summary>The fractional tick to draw now. A call carries the last, for lag compensation.</summary>
        public double RenderTick() => view.Clock.Read(now());

        /// <summary>
        /// Walks in a direction at the player's speed until told otherwise. (0, 0) stops. The facing is in
        /// radians. Without it the player faces the way that it walks.
        /// </summary>
        public void Steer(double dx, double dy, double? facing = null)
        {
            if (Ending != null) throw Ending;
            prediction.Steer(dx, dy, facing, now());
            TakeSteps();
        }

        /// <summary>Has the server walk the player to a point, at the game's own speed.</summary>
        public void MoveTo(double x, double y)
        {
            if (Ending != null) throw Ending;
            inputs.Replace(Protocol.Move, Finite(x, y));
        }

        /// <summary>Asks to see a rectangle too. If the game allows it, it applies once the camera is at rest.</summary>
        public void MoveCamera(double x, double y, double halfWidth, double halfDepth)
        {
            if (Ending != null) throw Ending;
            if (halfWidth < 0 || halfDepth < 0) throw new ArgumentException("a camera's size cannot be negative");
            inputs.Replace(Protocol.Camera, Finite(x, y), Finite(halfWidth, halfDepth));
        }

        /// <summary>
        /// Runs a command exactly once, through lost connections too, with a map of arguments. The task
        /// fails with <see cref="CommandException"/> if the world turned it down, with
        /// <see cref="OutcomeUnknownException"/> if the session ended after it was sent, and with
        /// <see cref="DisconnectedException"/> if it ended before.
        /// </summary>
        /// <exception cref="ArgumentException">The call is outside the protocol's limits. Nothing was sent.</exception>
        public Task<Value> Call(string command, Value arguments)
        {
            if (Ending != null) return Task.FromException<Value>(Ending);
            Validation.CheckName(command, "a command's name");
            return inputs.Call(command, Validation.CheckMap(arguments, "arguments"), view.Clock.Shown(now()));
        }

        /// <summary>The same, as in <c>Call("give", ("to", 9), ("amount", 5))</c>.</summary>
        public Task<Value> Call(string command, params (Value Name, Value Value)[] arguments) => Call(command, Value.Map(arguments));

        /// <summary>Asks for the game's description. The result is Null if this client may not have it.</summary>
        public Task<Value> Describe()
        {
            if (Ending != null) return Task.FromException<Value>(Ending);
            if (describing.Count == 0 && expected != Expected.Welcome) AskForDescription();
            var description = new TaskCompletionSource<Value>();
            describing.Add(description);
            return description.Task;
        }

        /// <summary>Logs out. Keep polling until the task completes, which takes 2 s at most.</summary>
        public Task Close()
        {
            connection.LogOut(waits: true);
            return Closed;
        }

        /// <summary>The same as <see cref="Close"/>.</summary>
        public Task LogOut() => Close();

        /// <summary>Logs out with no need for another poll. Unfinished tasks complete here, and no event is raised.</summary>
        public void Dispose()
        {
            callbacks.IsMuted = true;
            connection.LogOut(waits: false);
            if (!isPolling) callbacks.Run();
        }

        void ISession.ReceiveFrame(in FrameMessage frame)
        {
            if (expected == Expected.Frame)
            {
                if (frame.Tick <= Tick) throw new FormatException($"frame {frame.Tick} came after frame {Tick}");
            }
            else if (expected != Expected.Snapshot || !frame.Snapshot)
            {
                throw new FormatException("a connection must start with a welcome and a snapshot");
            }
            expected = Expected.Frame;
            var (map, instance) = (Map, Instance);
            view.Apply(frame, now());
            if (frame.Snapshot || !frame.Steering.IsEmpty)
            {
                prediction.TakeProgress(frame.Steering, now(), jumps: map != Map || instance != Instance);
            }
            connection.Established();
            callbacks.Post(announceFrame);
            inputs.Confirm(frame.Applied, frame.Results);
        }

        void ISession.Receive(long tag, Value message)
        {
            if (tag == Protocol.Welcome) Welcome(message);
            else if (tag == Protocol.Fingerprint)
            {
                string sent = message[1].AsString();
                if (Fingerprint != null && Fingerprint != sent) fingerprintChanged.Post(sent);
                Fingerprint = sent;
            }
            else if (tag == Protocol.Description)
            {
                foreach (var description in describing) callbacks.Complete(description, message[1]);
                describing.Clear();
            }
        }

        void ISession.ConnectionLost()
        {
            expected = Expected.Welcome;
            inputs.Pause();
        }

        void ISession.Ended(DisconnectedException ending)
        {
            inputs.FailAll(ending);
            foreach (var description in describing) callbacks.Fail(description, ending);
        }

        static Vector2d Finite(double x, double y) => new Vector2d(Validation.CheckFinite(x), Validation.CheckFinite(y));

        ReadOnlySpan<byte> PackHello(Value greeting) => writer.Message(Protocol.Hello, 2).Any(Protocol.Version).Any(greeting).Written;

        void Welcome(Value welcome)
        {
            long id = welcome[1].AsLong();
            double tickRate = welcome[3].AsDouble();
            if (expected != Expected.Welcome || (Me != null && id != Id))
            {
                throw new FormatException("it sent a second welcome, or one for another player");
            }
            if (!(tickRate > 0 && double.IsFinite(tickRate))) throw new FormatException("its welcome has no tick rate");
            hello = PackHello(Value.Map(("resume", Value.List(id, welcome[2].AsBytes())))).ToArray();
            view.MainSize = Finite(welcome[4].AsDouble(), welcome[5].AsDouble());
            connection.GraceMs = 1000 * welcome[6].AsDouble();
            view.OwnId = id;
            view.Clock.Reset(tickRate);
            expected = Expected.Snapshot;
            inputs.Resume();
            if (describing.Count > 0) AskForDescription();
        }

        void AskForDescription() => connection.Send(writer.Message(Protocol.Describe, 0).Written);

        void TakeSteps()
        {
            if (Ending == null && prediction.Advance(now(), writer) && expected == Expected.Frame) connection.Send(writer.Written);
        }

        void AnnounceFrame()
        {
            frameReceived.Invoke(view.Frame);
            foreach (var gameEvent in view.Frame.Events) eventReceived.Invoke(gameEvent);
        }
    }
}
