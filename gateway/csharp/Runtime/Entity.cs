#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>
    /// Something in view. It is one object for as long as it is in view, and stays as it was last seen
    /// once it has left.
    /// </summary>
    public sealed class Entity
    {
        /// <summary>How far back <see cref="PositionAt"/> reaches.</summary>
        const double HistorySeconds = 2;
        const int MaxSegments = 128;

        readonly RenderClock clock;
        /// <summary>A ring that has its full size from the start, so that no move allocates.</summary>
        Segment[] segments;
        int first, count;
        long? leftAt;

        internal Entity(long id, string kind, Value props, RenderClock clock, Segment[]? unusedRing)
        {
            (Id, Kind, Props, this.clock) = (id, kind, props, clock);
            segments = unusedRing ?? new Segment[(int)Math.Min(HistorySeconds * clock.Rate + 3, MaxSegments)];
        }

        /// <summary>Its id in the world.</summary>
        public long Id { get; }

        /// <summary>The name of its class in the game.</summary>
        public string Kind { get; internal set; }

        /// <summary>A map of its properties, as in <c>Props["gold"].AsInt()</c>. A change makes a new map.</summary>
        public Value Props { get; internal set; }

        /// <summary>Free for the program, such as for the object that draws this entity.</summary>
        public object? UserData { get; set; }

        /// <summary>Where the code that <c>worldshard types</c> writes keeps its object for this entity.</summary>
        [System.ComponentModel.EditorBrowsable(System.ComponentModel.EditorBrowsableState.Never)]
        public object? TypedView { get; set; }

        /// <summary>False once it has left. If it comes back, that is another object.</summary>
        public bool IsInView => leftAt == null;

        /// <summary>Where it is at the newest tick. Draw it at <see cref="PositionAt"/> instead.</summary>
        public Vector2d Position => Newest.ExactAt(leftAt ?? clock.Tick, clock.Rate);

        /// <summary>Its height above the map.</summary>
        public double Altitude => Newest.Altitude;

        /// <summary>In units a second.</summary>
        public Vector2d Velocity => Newest.Velocity;

        /// <summary>In radians, from +x towards +y.</summary>
        public double Facing => Newest.Facing;

        ref Segment Newest => ref SegmentNumber(count - 1);

        /// <summary>Where to draw it at a tick of <see cref="Client.RenderTick"/>.</summary>
        public Vector2d PositionAt(double tick) => SegmentAt(ref tick).DrawnAt(tick, clock.Rate);

        /// <summary>Which way to draw it facing at such a tick.</summary>
        public double FacingAt(double tick) => SegmentAt(ref tick).FacingAt(tick, clock.Rate);

        /// <inheritdoc/>
        public override string ToString() => $"{Kind} {Id}";

        internal void ApplyMotion(ReadOnlySpan<byte> motion)
        {
            var segment = new Segment(motion, clock.Tick);
            if (count > 0 && Newest.Tick == clock.Tick) count--; // A frame can have a state and a move.
            if (count > 0 && Newest.Tick > clock.Tick) count = 0;
            if (count > 0) segment.BlendFrom(Newest, clock);
            double oldest = clock.Tick - HistorySeconds * clock.Rate;
            while (count == segments.Length || (count > 1 && SegmentNumber(1).Start < oldest))
            {
                (first, count) = ((first + 1) % segments.Length, count - 1);
            }
            SegmentNumber(count++) = segment;
        }

        /// <summary>Stops it where it is, and gives up its ring for the next entity that enters.</summary>
        internal Segment[] Leave()
        {
            Segment[] ring = segments, kept = new Segment[count];
            for (int at = 0; at < count; at++) kept[at] = SegmentNumber(at);
            (segments, first, leftAt) = (kept, 0, clock.Tick);
            return ring;
        }

        ref Segment SegmentNumber(int number) => ref segments[(first + number) % segments.Length];

        /// <summary>Also holds the tick to those that the entity has been seen at.</summary>
        ref Segment SegmentAt(ref double tick)
        {
            tick = Math.Max(Math.Min(tick, leftAt ?? tick), SegmentNumber(0).Start);
            int number = count - 1;
            while (SegmentNumber(number).Start > tick) number--;
            return ref SegmentNumber(number);
        }
    }
}
