using Godot;
using Worldshard;

/// <summary>Attach this to a Node2D. It keeps the player in the middle of the window.</summary>
public partial class WorldNode : Node2D
{
    const float PixelsPerUnit = 6;

    [Export] public string Url { get; set; } = "ws://127.0.0.1:7777";
    [Export] public string PlayerName { get; set; } = "ann";

    Client client;

    public override void _Ready()
    {
        client = Client.Connect(Url, new ClientOptions { Name = PlayerName });
        client.EventReceived += gameEvent => GD.Print(gameEvent.ToString());
        client.StateChanged += state => GD.Print($"{state} {client.Ending?.Message}");
        Say("hello"); // It waits for the login.
    }

    public override void _Process(double delta)
    {
        client.Poll();
        if (client.Ending != null) return;

        // A world that allows no steering takes MoveTo.
        Vector2 keys = Input.GetVector("ui_left", "ui_right", "ui_up", "ui_down");
        client.Steer(keys.X, keys.Y);
        QueueRedraw();
    }

    public override void _Draw()
    {
        if (client?.Me == null) return;
        Vector2 middle = GetViewportRect().Size / 2;
        Vector2d player = client.PredictedPosition;
        double tick = client.RenderTick();
        foreach (var entity in client.Entities)
        {
            var (x, y) = (entity.PositionAt(tick) - player) * PixelsPerUnit;
            DrawCircle(middle + new Vector2((float)x, (float)y), PixelsPerUnit, Colors.White);
        }
        DrawCircle(middle, PixelsPerUnit, Colors.Orange);
    }

    public override void _ExitTree() => client?.Dispose();

    async void Say(string text)
    {
        try
        {
            await client.Call("say", ("text", text));
        }
        catch (ClientException error)
        {
            GD.PushWarning(error.Message);
        }
    }
}
