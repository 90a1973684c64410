// The C# client's driver. docs/internals/conformance.md says what it reads and writes.

using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Linq;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;
using Worldshard;

static class Driver
{
    static readonly Dictionary<long, Client> clients = new();
    static readonly List<Client> polled = new();

    /// <summary>One thread does everything, as in a game: it takes the requests, and then polls.</summary>
    static void Main()
    {
        var lines = new BlockingCollection<string>();
        new Thread(() =>
        {
            while (Console.ReadLine() is string line) lines.Add(line);
            lines.CompleteAdding();
        }).Start();
        while (!lines.IsCompleted)
        {
            int wait = polled.Count > 0 ? 8 : 1000;
            for (; lines.TryTake(out string? line, wait); wait = 0) Answer(JsonDocument.Parse(line).RootElement);
            foreach (var client in polled.ToArray()) client.Poll();
            polled.RemoveAll(client => client.Closed.IsCompleted);
        }
    }

    static void Write(object line) => Console.WriteLine(JsonSerializer.Serialize(line));

    static async void Answer(JsonElement request)
    {
        long id = request.GetProperty("id").GetInt64();
        try
        {
            Write(new { id, value = await Perform(request) });
        }
        catch (Exception error)
        {
            Write(new { id, error = ErrorJson(error) });
        }
    }

    static async Task<object?> Perform(JsonElement request)
    {
        double Number(string name) => request.GetProperty(name).GetDouble();
        IEnumerable<JsonElement> Items(string name) => request.GetProperty(name).EnumerateArray();

        long session = request.GetProperty("session").GetInt64();
        string action = request.GetProperty("do").GetString()!;
        var client = action == "connect" ? clients[session] = Connect(session, request) : clients[session];
        switch (action)
        {
            case "connect":
                await client.Ready;
                break;
            case "call":
                string command = request.GetProperty("command").GetString()!;
                return ToJson(await client.Call(command, FromJson(request.GetProperty("arguments"))));
            case "move_to":
                client.MoveTo(Number("x"), Number("y"));
                break;
            case "move_camera":
                client.MoveCamera(Number("x"), Number("y"), Number("half_width"), Number("half_depth"));
                break;
            case "steer":
                client.Steer(Number("dx"), Number("dy"), Optional(request, "facing")?.GetDouble());
                break;
            case "describe":
                return ToJson(await client.Describe());
            case "draw":
                double[] predicted = Pose(client.PredictedPosition, client.PredictedFacing);
                double tick = client.RenderTick();
                return new { tick, predicted, entities = client.Entities.Select(e => Pose(e, tick).Prepend(e.Id)) };
            case "poses":
                var entity = client.Entities[request.GetProperty("entity").GetInt64()];
                return Items("ticks").Select(at => Pose(entity, at.GetDouble()));
            case "is_free":
                return Items("points").Select(at => client.Terrain!.IsFree(at[0].GetDouble(), at[1].GetDouble()));
            case "close":
                await client.Close();
                break;
        }
        return null;
    }

    static Client Connect(long session, JsonElement request)
    {
        var options = new ClientOptions
        {
            Name = Optional(request, "name")?.GetString(),
            Token = Optional(request, "token")?.GetString(),
            Options = FromJson(request.GetProperty("options")),
        };
        if (Optional(request, "login_timeout") is { } login) options.LoginTimeout = TimeSpan.FromSeconds(login.GetDouble());
        if (Optional(request, "resume_timeout") is { } resume) options.ResumeTimeout = TimeSpan.FromSeconds(resume.GetDouble());
        var client = Client.Connect(request.GetProperty("urls").EnumerateArray().Select(url => url.GetString()!), options);
        client.FrameReceived += frame => Write(new { session, frame = FrameJson(frame), state = StateJson(client) });
        client.FingerprintChanged += fingerprint => Write(new { session, fingerprint });
        client.StateChanged += state =>
        {
            bool isLogin = state == ClientState.Connected && client.Resumes == 0;
            if (!isLogin) Write(new { session, connection = state.ToString().ToLowerInvariant() });
            if (state == ClientState.Closed) Write(new { session, ending = ErrorJson(client.Ending!) });
        };
        polled.Add(client);
        return client;
    }

    static JsonElement? Optional(JsonElement request, string name) =>
        request.TryGetProperty(name, out var item) && item.ValueKind != JsonValueKind.Null ? item : null;

    static double[] Pair(Vector2d vector) => new[] { vector.X, vector.Y };

    static double[] Corners(Area area) => new[] { area.Min.X, area.Min.Y, area.Max.X, area.Max.Y };

    static double[] Pose(Vector2d place, double facing) => new[] { place.X, place.Y, facing };

    static double[] Pose(Entity entity, double tick) => Pose(entity.PositionAt(tick), entity.FacingAt(tick));

    static object? ToJson(Value value) => value.Kind switch
    {
        ValueKind.Null => null,
        ValueKind.Bool => value.AsBool(),
        ValueKind.Int => new { @int = value.ToString() },
        ValueKind.Float => new { @float = BitConverter.DoubleToInt64Bits(value.AsDouble()).ToString("x16") },
        ValueKind.String => value.AsString(),
        ValueKind.Bytes => new { bytes = Convert.ToHexString(value.AsBytes()) },
        ValueKind.Map => new { map = value.Entries.Select(entry => new[] { ToJson(entry.Key), ToJson(entry.Value) }) },
        _ => value.Items.Select(ToJson),
    };

    static Value FromJson(JsonElement data)
    {
        if (data.ValueKind == JsonValueKind.Null) return Value.Null;
        if (data.ValueKind == JsonValueKind.String) return data.GetString();
        if (data.ValueKind == JsonValueKind.Array) return Value.List(data.EnumerateArray().Select(FromJson));
        if (data.ValueKind != JsonValueKind.Object) return data.GetBoolean();
        var (form, inner) = data.EnumerateObject().Select(only => (only.Name, only.Value)).Single();
        if (form == "map") return Value.Map(inner.EnumerateArray().Select(pair => (FromJson(pair[0]), FromJson(pair[1]))).ToArray());
        string text = inner.GetString()!;
        if (form == "bytes") return Convert.FromHexString(text);
        if (form == "float") return BitConverter.Int64BitsToDouble(Convert.ToInt64(text, 16));
        return long.TryParse(text, out long number) ? (Value)number : (Value)ulong.Parse(text);
    }

    static object ErrorJson(Exception error)
    {
        string type = error.GetType().Name.Replace("Exception", "").Replace("Gateway", "");
        return error switch
        {
            CommandException refusal => new { type = "CommandError", code = refusal.Code, reason = refusal.Reason },
            DisconnectedException ending => new { type, code = ending.Code, reason = ending.Reason },
            OutcomeUnknownException => new { type },
            ArgumentException => new { type = "BadInput", reason = error.Message },
            _ => new { type = "Bug", reason = error.ToString() },
        };
    }

    static object EntityJson(Entity entity) => new
    {
        id = entity.Id,
        kind = entity.Kind,
        position = Pair(entity.Position),
        altitude = entity.Altitude,
        velocity = Pair(entity.Velocity),
        facing = entity.Facing,
        props = ToJson(entity.Props),
    };

    static object StateJson(Client client) => new
    {
        tick = client.Tick,
        tick_rate = client.TickRate,
        map = client.Map,
        instance = client.Instance,
        map_size = Pair(client.MapSize),
        url = client.Url,
        resumes = client.Resumes,
        round_trip = client.RoundTrip?.TotalSeconds,
        fingerprint = client.Fingerprint,
        can_steer = client.CanSteer,
        correction = client.Correction,
        me = EntityJson(client.Me!),
        entities = client.Entities.Select(EntityJson),
        view = client.View is { } view ? new object[] { view.Shape, view.Radius.AsDouble(), view.LeaveRadius.AsDouble() } : null,
        camera = client.Camera is { } area ? new[] { area.X, area.Y, area.HalfWidth, area.HalfDepth } : null,
        terrain = client.Terrain is { } walls
            ? new { cell = walls.Cell, bounds = Corners(walls.Bounds), known = Corners(walls.Known), changed_at = walls.ChangedAt }
            : null,
    };

    static object FrameJson(Frame frame) => new
    {
        tick = frame.Tick,
        snapshot = frame.Snapshot,
        entered = frame.Entered.Select(entity => entity.Id),
        left = frame.Left.Select(entity => entity.Id),
        destroyed = frame.Destroyed.Select(entity => entity.Id),
        changed = frame.Changed.Select(change => new[] { change.Entity.Id, ToJson(change.Props) }),
        events = frame.Events.Select(e => new { entity = e.EntityId, name = e.Name, fields = ToJson(e.Fields), channel = e.Channel }),
    };
}
