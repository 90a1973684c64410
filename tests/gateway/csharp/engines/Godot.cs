// Stand-ins for what the sample uses.
#nullable disable
namespace Godot
{
    public class ExportAttribute : System.Attribute { }
    public class StringName { public static implicit operator StringName(string name) => null; }
    public struct Color { }
    public struct Rect2 { public Vector2 Size => default; }

    public static class Colors
    {
        public static Color White => default;
        public static Color Orange => default;
    }

    public static class GD
    {
        public static void Print(string what) { }
        public static void PushWarning(string message) { }
    }

    public static class Input
    {
        public static Vector2 GetVector(StringName left, StringName right, StringName up, StringName down) => default;
    }

    public struct Vector2
    {
        public float X, Y;
        public Vector2(float x, float y) => (X, Y) = (x, y);
        public static Vector2 operator +(Vector2 a, Vector2 b) => default;
        public static Vector2 operator /(Vector2 a, float divisor) => default;
    }

    public class Node
    {
        public virtual void _Ready() { }
        public virtual void _Process(double delta) { }
        public virtual void _ExitTree() { }
    }

    public class Node2D : Node
    {
        public virtual void _Draw() { }
        public void QueueRedraw() { }
        public Rect2 GetViewportRect() => default;
        public void DrawCircle(Vector2 position, float radius, Color color) { }
    }
}
