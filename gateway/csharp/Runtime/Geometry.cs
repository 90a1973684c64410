#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>A position, a velocity or a size on a map. Floats are too coarse for a large one.</summary>
    public readonly struct Vector2d : IEquatable<Vector2d>
    {
        /// <summary>Makes one of its two parts.</summary>
        public Vector2d(double x, double y) => (X, Y) = (x, y);

        /// <summary>The part along the map's width.</summary>
        public double X { get; }

        /// <summary>The part along the map's height.</summary>
        public double Y { get; }

        /// <summary>The distance from (0, 0).</summary>
        public double Length => Math.Sqrt(X * X + Y * Y);

        /// <summary>Allows <c>var (x, y) = entity.Position</c>.</summary>
        public void Deconstruct(out double x, out double y) => (x, y) = (X, Y);

        /// <summary>The sum.</summary>
        public static Vector2d operator +(Vector2d a, Vector2d b) => new Vector2d(a.X + b.X, a.Y + b.Y);

        /// <summary>The difference.</summary>
        public static Vector2d operator -(Vector2d a, Vector2d b) => new Vector2d(a.X - b.X, a.Y - b.Y);

        /// <summary>Scales it.</summary>
        public static Vector2d operator *(Vector2d a, double factor) => new Vector2d(a.X * factor, a.Y * factor);

        /// <summary>Whether both parts are the same.</summary>
        public static bool operator ==(Vector2d a, Vector2d b) => a.Equals(b);

        /// <summary>Whether a part differs.</summary>
        public static bool operator !=(Vector2d a, Vector2d b) => !a.Equals(b);

        /// <inheritdoc/>
        public bool Equals(Vector2d other) => X.Equals(other.X) && Y.Equals(other.Y);

        /// <inheritdoc/>
        public override bool Equals(object? other) => other is Vector2d vector && Equals(vector);

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(X, Y);

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X}, {Y})");
    }

    /// <summary>A rectangle on a map, by two corners.</summary>
    public readonly struct Area
    {
        internal Area(Vector2d min, Vector2d max) => (Min, Max) = (min, max);

        /// <summary>The corner with the lowest x and y.</summary>
        public Vector2d Min { get; }

        /// <summary>The corner with the highest x and y.</summary>
        public Vector2d Max { get; }
    }

    /// <summary>The rectangle that a player sees beside its own view.</summary>
    public readonly struct CameraArea
    {
        internal CameraArea(Value camera) => (X, Y, HalfWidth, HalfDepth) =
            (camera[0].AsDouble(), camera[1].AsDouble(), camera[2].AsDouble(), camera[3].AsDouble());

        /// <summary>The x of its centre.</summary>
        public double X { get; }

        /// <summary>The y of its centre.</summary>
        public double Y { get; }

        /// <summary>Half its size along x.</summary>
        public double HalfWidth { get; }

        /// <summary>Half its size along y.</summary>
        public double HalfDepth { get; }
    }

    /// <summary>How far a player sees.</summary>
    public sealed class View
    {
        internal View(Value view) => (Shape, Radius, LeaveRadius) = (view[0].AsString(), view[1], view[2]);

        /// <summary>A name such as <c>circle</c>.</summary>
        public string Shape { get; }

        /// <summary>Where entities enter: a number, a list of two, or Null, as the shape has it.</summary>
        public Value Radius { get; }

        /// <summary>Where they leave, in the same form.</summary>
        public Value LeaveRadius { get; }
    }
}
