#nullable enable

namespace Worldshard
{
    using System;
    using static System.Buffers.Binary.BinaryPrimitives;

    /// <summary>
    /// A stretch of straight movement, read from one motion record. It is drawn from the tick
    /// <see cref="Start"/> on. An offset joins it to the previous segment, and fades over some ticks.
    /// </summary>
    internal struct Segment
    {
        /// <summary>How long the drawn position takes to catch up with a record that came late.</summary>
        const double CatchUpSeconds = 0.25;
        /// <summary>A jump that the entity's speed cannot explain in this long is a teleport.</summary>
        const double MaxLatenessSeconds = 1.5;
        /// <summary>How long a drawn entity takes to turn. A player who only aims is updated this often.</summary>
        const double TurnSeconds = 0.1;
        /// <summary>At most, while a player who steers makes up for a delay.</summary>
        const int StepsPerTick = 2;

        public readonly long Tick;
        public double Start;
        readonly uint x, y;
        readonly int altitude;
        readonly float vx, vy;
        readonly short facing;
        Vector2d offset;
        float easingTicks;
        /// <summary>How far it is from its facing at the start.</summary>
        float turn;

        public Segment(ReadOnlySpan<byte> motion, long tick)
        {
            x = ReadUInt32LittleEndian(motion);
            y = ReadUInt32LittleEndian(motion.Slice(4));
            altitude = ReadInt32LittleEndian(motion.Slice(8));
            vx = BitConverter.Int32BitsToSingle(ReadInt32LittleEndian(motion.Slice(12)));
            vy = BitConverter.Int32BitsToSingle(ReadInt32LittleEndian(motion.Slice(16)));
            facing = ReadInt16LittleEndian(motion.Slice(20));
            Start = Tick = tick;
            (offset, easingTicks, turn) = (default, 1, 0);
        }

        public readonly double Altitude => (double)altitude / Protocol.StepsPerUnit;

        public readonly Vector2d Velocity => new Vector2d(vx, vy);

        public readonly double Facing => facing * Math.PI / Protocol.HalfTurn;

        public readonly Vector2d ExactAt(double tick, double rate) =>
            new Vector2d(x, y) * (1.0 / Protocol.StepsPerUnit) + Velocity * ((tick - Tick) / rate);

        public readonly Vector2d DrawnAt(double tick, double rate) =>
            ExactAt(tick, rate) + offset * Math.Max(1 - (tick - Start) / easingTicks, 0);

        public readonly double FacingAt(double tick, double rate) =>
            Wrapped(Facing + turn * Math.Max(1 - (tick - Start) / (TurnSeconds * rate), 0));

        /// <summary>Eases in from where the previous segment is drawn, unless the entity has teleported.</summary>
        public void BlendFrom(in Segment previous, RenderClock clock)
        {
            double rate = clock.Rate;
            double jump = (ExactAt(Tick, rate) - previous.ExactAt(Tick, rate)).Length - 2.0 / Protocol.StepsPerUnit;
            double speeds = previous.Velocity.Length + Velocity.Length;
            double seconds = Math.Min(Math.Max(Tick - previous.Tick, StepsPerTick) / rate, MaxLatenessSeconds);
            if (jump > (clock.TeleportDistance ?? speeds * seconds))
            {
                Start = Math.Max(Tick, previous.Start);
                return;
            }
            Start = Math.Max(Math.Max(Tick - 1, previous.Start), clock.RenderTick);
            offset = previous.DrawnAt(Start, rate) - ExactAt(Start, rate);
            turn = (float)Wrapped(previous.FacingAt(Start, rate) - Facing);
            bool settled = (previous.DrawnAt(Start, rate) - previous.ExactAt(Start, rate)).Length <= 2.0 / Protocol.StepsPerUnit;
            bool onTime = settled && Start == Tick - 1 && jump <= StepsPerTick * speeds / rate;
            easingTicks = onTime ? 1 : (float)Math.Max(CatchUpSeconds * rate, 1);
        }

        static double Wrapped(double angle) => angle - 2 * Math.PI * Math.Round(angle / (2 * Math.PI));
    }
}
