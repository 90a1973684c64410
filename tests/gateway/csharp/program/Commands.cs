using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Security.Cryptography.X509Certificates;
using System.Threading;
using System.Threading.Tasks;
using Worldshard;

/// <summary>What a test may ask for. A scripted client has the test's transports and clock.</summary>
sealed class Commands
{
    List<ScriptedTransport> links = new List<ScriptedTransport>();
    List<Value> log = new List<Value>();
    Client client = null!;
    double now;
    bool isInPoll;

    public Value Repack(Value bytes) => Value.Unpack(bytes.AsBytes()).Pack();

    public Value Constants() => Value.Map(typeof(Protocol).GetFields()
        .Select(field => ((Value)field.Name, (Value)(int)field.GetValue(null)!)).ToArray());

    public Value Members(Value type) => ListOf(
        typeof(Client).Assembly.GetType($"Worldshard.{type}")!.GetMembers(BindingFlags.Public | BindingFlags.Instance | BindingFlags.DeclaredOnly)
            .Where(member => !(member is MethodBase method && method.IsSpecialName)),
        member => member.Name);

    public Value Resumable(Value codes) => Value.List(codes.Items.Where(code => Protocol.IsResumable(code.AsString())));

    /// <summary>Each name is a list of UTF-16 units, which may be a lone surrogate.</summary>
    public Value NameFaults(Value names) => ListOf(names.Items, units =>
    {
        try
        {
            Validation.CheckName(new string(units.Items.Select(unit => (char)unit.AsInt()).ToArray()), "it");
            return Value.Null;
        }
        catch (ArgumentException error)
        {
            return error.Message;
        }
    });

    public Value Walk(Value vector, Value terrain)
    {
        var walls = terrain.IsNull ? null : new KnownTerrain(terrain, 0, null);
        var at = VectorOf(vector["start"]);
        return ListOf(vector["steps"].Items, step => Plain(at = MovementRule.AfterStep(
            at, step[0].AsInt(), step[1].AsInt(), vector["speed"].AsDouble(), vector["tick_rate"].AsDouble(), VectorOf(vector["map_size"]), walls)));
    }

    public void Connect(Value urls, Value settings)
    {
        Dispose();
        (links, log, now) = (new List<ScriptedTransport>(), new List<Value>(), 0);
        var options = new ClientOptions { Name = settings["name"].AsString(), Options = settings["options"] };
        if (!settings["trust"].IsNull) options.TrustedCertificates.Add(new X509Certificate2(settings["trust"].AsString()));
        if (settings["scripted"] == true)
        {
            options.Now = () => now;
            options.Transport = url =>
            {
                links.Add(new ScriptedTransport { Url = url });
                return links[links.Count - 1];
            };
        }
        client = Client.Connect(urls.Items.Select(url => url.AsString()), options);
        client.StateChanged += state => Note("state", state.ToString());
        client.Queued += place => Note("queued", place);
        client.FingerprintChanged += fingerprint => Note("fingerprint", fingerprint);
        if (settings["scripted"] != true) return;
        client.EventReceived += sent => Note("event", Value.List(sent.EntityId, sent.Name, sent.Fields, sent.Channel));
        client.FrameReceived += frame => Note("frame", Value.Map(
            ("tick", frame.Tick),
            ("left", ListOf(frame.Left, entity => entity.Id)),
            ("entered", ListOf(frame.Entered, entity => entity.Id)),
            ("destroyed", ListOf(frame.Destroyed, entity => entity.Id)),
            ("changed", ListOf(frame.Changed, change => Value.List(change.Entity.Id, change.Props)))));
    }

    /// <summary>Adds a frame listener that misbehaves, and one after it.</summary>
    public void Misbehave(Value how)
    {
        client.FrameReceived += _ =>
        {
            if (how == "poll") client.Poll();
            else if (how == "dispose") client.Dispose();
            else throw new FormatException("the game's own");
        };
        client.FrameReceived += frame => Note("next listener", frame.Tick);
    }

    public void Feed(Value link, Value message) => links[link.AsInt()].Arrived.Enqueue(message.AsBytes());

    public void Cut(Value link) => links[link.AsInt()].IsCut = true;

    public Value Links() => ListOf(links, link => Value.List(link.Url, !link.IsDisposed));

    public Value Sent(Value link) => Drain(links[link.AsInt()].Sent);

    public Value Log() => Drain(log);

    /// <summary>Polls once, so many of the script's milliseconds later.</summary>
    public void Poll(Value later)
    {
        now += later.AsDouble();
        isInPoll = true;
        try
        {
            client.Poll();
        }
        finally
        {
            isInPoll = false;
        }
    }

    /// <summary>Polls until something of this sort is in the log, and returns it.</summary>
    public Value Await(Value sort)
    {
        for (var waited = Stopwatch.StartNew(); !log.Any(entry => entry[0] == sort); Thread.Sleep(2))
        {
            if (waited.Elapsed.TotalSeconds > 30) throw new TimeoutException($"only {Log()}");
            Poll(0);
        }
        var found = log.First(entry => entry[0] == sort);
        log.Remove(found);
        return found[1];
    }

    public void Call(Value command, Value arguments) => Watch(client.Call(command.AsString(), arguments));

    public void Describe() => Watch(client.Describe());

    public void Move(Value x, Value y) => client.MoveTo(x.AsDouble(), y.AsDouble());

    public void Camera(Value x, Value y, Value halfWidth, Value halfDepth) =>
        client.MoveCamera(x.AsDouble(), y.AsDouble(), halfWidth.AsDouble(), halfDepth.AsDouble());

    public void Steer(Value dx, Value dy, Value facing) =>
        client.Steer(dx.AsDouble(), dy.AsDouble(), facing.IsNull ? (double?)null : facing.AsDouble());

    public void Close() => client.Close();

    public void Dispose() => client?.Dispose();

    public Value State() => Value.Map(
        ("state", client.State.ToString()),
        ("url", client.Url),
        ("unapplied", client.UnappliedInputs),
        ("resumes", client.Resumes),
        ("ending", client.Ending == null ? Value.Null : Value.List(client.Ending.GetType().Name, client.Ending.Code)),
        ("reason", client.Ending?.Reason),
        ("mistake", client.Mistake),
        ("fingerprint", client.Fingerprint),
        ("map", Value.List(client.Map, client.Instance, Plain(client.MapSize))),
        ("view", client.View is View view ? Value.List(view.Shape, view.Radius, view.LeaveRadius) : Value.Null),
        ("entities", Value.Map(client.Entities.Prepend(client.Me).OfType<Entity>()
            .Select(entity => ((Value)entity.Id, Value.List(entity.Kind, Plain(entity.Position), entity.Props))).ToArray())));

    public Value IsFree(Value x, Value y) => client.Terrain?.IsFree(x.AsDouble(), y.AsDouble()) is bool free ? free : Value.Null;

    /// <summary>The numbers that a game would draw from just now.</summary>
    public Value Picture(Value other)
    {
        double tick = client.RenderTick();
        var entity = client.Entities[other.AsLong()];
        Vector2d at = entity.PositionAt(tick), me = client.PredictedPosition;
        return Value.List(tick, at.X, at.Y, entity.FacingAt(tick), me.X, me.Y, client.PredictedFacing, client.Correction);
    }

    public Value Heap() => GC.GetTotalMemory(true);

    /// <summary>
    /// Plays as a game does, and returns the bytes that all threads allocate in so many frames after the
    /// first few. Each move asks the test's server for the next frame.
    /// </summary>
    public Value Play(Value warmUp, Value counted)
    {
        long frames = 0, before = 0, first = warmUp.AsLong(), last = first + counted.AsLong();
        double drawn = 0;
        client.FrameReceived += frame =>
        {
            foreach (var entity in frame.Entered) drawn += entity.Altitude;
            foreach (var change in frame.Changed) drawn += change.Props.Count;
            if (++frames == first) before = AllocatedBytes();
            client.MoveTo(frames, 1);
        };
        while (frames < last)
        {
            Poll(0);
            client.Steer(Math.Cos(frames / 10), Math.Sin(frames / 10), frames);
            double tick = client.RenderTick();
            drawn += client.PredictedPosition.X + client.PredictedFacing + (client.Me?.Props["gold"].AsInt() ?? 0);
            foreach (var entity in client.Entities) drawn += entity.PositionAt(tick).X + entity.FacingAt(tick);
            Thread.Sleep(5);
        }
        long allocated = AllocatedBytes() - before;
        return Value.Map(("bytes", allocated), ("drawn", drawn), ("entities", client.Entities.Count), ("pinged", client.RoundTrip != null));
    }

    static long AllocatedBytes() => GC.GetTotalAllocatedBytes(precise: true);

    static Value ListOf<T>(IEnumerable<T> items, Func<T, Value> plain) => Value.List(items.Select(plain));

    static Value Plain(Vector2d vector) => Value.List(vector.X, vector.Y);

    static Vector2d VectorOf(Value pair) => new Vector2d(pair[0].AsDouble(), pair[1].AsDouble());

    static Value Drain(List<Value> items)
    {
        var all = Value.List(items);
        items.Clear();
        return all;
    }

    async void Watch(Task<Value> task)
    {
        try
        {
            Note("result", await task);
        }
        catch (ClientException error)
        {
            Note("result", error.GetType().Name);
        }
    }

    /// <summary>The flag is set on the main thread, and only while it polls.</summary>
    void Note(string sort, Value what) =>
        log.Add(Value.List(isInPoll && Environment.CurrentManagedThreadId == 1 ? sort : $"{sort} outside a poll", what));
}
