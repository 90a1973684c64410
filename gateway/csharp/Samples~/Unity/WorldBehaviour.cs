using UnityEngine;
using Worldshard;

/// <summary>Put this on an empty object. The world's x and y are Unity's x and z.</summary>
public class WorldBehaviour : MonoBehaviour
{
    public string url = "ws://127.0.0.1:7777";
    public string playerName = "ann";

    Client client;

    void Start()
    {
        Application.runInBackground = true;
        client = Client.Connect(url, new ClientOptions { Name = playerName });
        client.FrameReceived += OnFrame;
        client.EventReceived += gameEvent => Debug.Log(gameEvent);
        client.StateChanged += state => Debug.Log($"{state} {client.Ending?.Message}");
        Say("hello"); // It waits for the login.
    }

    void Update()
    {
        client.Poll();
        if (client.Me == null || client.Ending != null) return;

        // These are the old Input Manager's axes. A world that allows no steering takes MoveTo.
        client.Steer(Input.GetAxisRaw("Horizontal"), Input.GetAxisRaw("Vertical"));

        double tick = client.RenderTick();
        Draw(client.Me, client.PredictedPosition, client.PredictedFacing);
        foreach (var entity in client.Entities) Draw(entity, entity.PositionAt(tick), entity.FacingAt(tick));
        if (Camera.main != null) Follow(Camera.main.transform, BodyOf(client.Me).transform);
    }

    void OnDestroy() => client?.Dispose();

    void OnFrame(Frame frame)
    {
        foreach (var entity in frame.Left)
        {
            if (entity.UserData is GameObject body) Destroy(body);
        }
    }

    async void Say(string text)
    {
        try
        {
            await client.Call("say", ("text", text));
        }
        catch (ClientException error)
        {
            Debug.LogWarning(error.Message);
        }
    }

    static GameObject BodyOf(Entity entity) =>
        (GameObject)(entity.UserData ??= GameObject.CreatePrimitive(PrimitiveType.Cube));

    static void Draw(Entity entity, Vector2d at, double facing) => BodyOf(entity).transform.SetPositionAndRotation(
        new Vector3((float)at.X, (float)entity.Altitude, (float)at.Y),
        Quaternion.Euler(0, 90 - (float)facing * Mathf.Rad2Deg, 0));

    static void Follow(Transform eye, Transform player)
    {
        eye.position = player.position + new Vector3(0, 30, -20);
        eye.LookAt(player);
    }
}
