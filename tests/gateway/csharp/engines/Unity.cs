// Stand-ins for what the sample uses, and for common names that the client's must not clash with.
#nullable disable
namespace UnityEngine
{
    public class Object { public static void Destroy(Object target) { } }
    public class Component : Object { public Transform transform => null; }
    public class MonoBehaviour : Component { }
    public class Camera : Component { public static Camera main => null; }
    public class Terrain { }
    public class Event { }
    public struct Bounds { }
    public struct Vector2 { }
    public enum PrimitiveType { Cube }
    public static class Application { public static bool runInBackground { get; set; } }
    public static class Input { public static float GetAxisRaw(string axis) => 0; }
    public static class Mathf { public const float Rad2Deg = 57.29578f; }
    public struct Quaternion { public static Quaternion Euler(float x, float y, float z) => default; }

    public static class Debug
    {
        public static void Log(object message) { }
        public static void LogWarning(object message) { }
    }

    public class GameObject : Object
    {
        public Transform transform => null;
        public static GameObject CreatePrimitive(PrimitiveType type) => null;
    }

    public class Transform : Component
    {
        public Vector3 position { get; set; }
        public void SetPositionAndRotation(Vector3 position, Quaternion rotation) { }
        public void LookAt(Transform target) { }
    }

    public struct Vector3
    {
        public Vector3(float x, float y, float z) { }
        public static Vector3 operator +(Vector3 a, Vector3 b) => default;
    }
}
