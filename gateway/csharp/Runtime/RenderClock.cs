#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>Maps local time, in milliseconds, to the tick to draw, from the times at which frames arrive.</summary>
    internal sealed class RenderClock
    {
        /// <summary>How far the render tick may run past the newest frame.</summary>
        const double MaxLeadSeconds = 0.5;
        const double MaxJitterMs = 250;
        /// <summary>A program that has not asked for the render tick for so long is not drawing.</summary>
        const double DrawingMs = 500;
        /// <summary>How many of the latest arrivals the latency is estimated from.</summary>
        const int ArrivalsKept = 40;

        /// <summary>For each recent frame, its arrival time minus its tick's time on the world's clock.</summary>
        readonly double[] lags = new double[ArrivalsKept], sorted = new double[ArrivalsKept];
        readonly double? delayMs;
        long arrivals;
        double renderedAt, offsetMs;

        public RenderClock(double? delayMs, double? teleportDistance) =>
            (this.delayMs, TeleportDistance) = (delayMs, teleportDistance);

        public double? TeleportDistance { get; }

        /// <summary>That of the newest frame.</summary>
        public long Tick { get; private set; } = -1;

        public double Rate { get; private set; } = 1;

        /// <summary>The last that was read. It goes back only if the world's ticks go back.</summary>
        public double RenderTick { get; private set; } = double.NegativeInfinity;

        /// <summary>Forgets the measured latency, which belonged to the previous connection.</summary>
        public void Reset(double rate) => (Rate, arrivals) = (rate, 0);

        public void FrameArrived(long tick, double now)
        {
            if (tick <= Tick) RenderTick = double.NegativeInfinity;
            Tick = tick;
            double tickMs = 1000 / Rate;
            lags[arrivals++ % ArrivalsKept] = now - tick * tickMs;
            int count = (int)Math.Min(arrivals, ArrivalsKept);
            // An insertion sort, because Array.Sort allocates on some runtimes.
            for (int next = 0; next < count; next++)
            {
                int at = next;
                for (; at > 0 && sorted[at - 1] > lags[next]; at--) sorted[at] = sorted[at - 1];
                sorted[at] = lags[next];
            }
            double jitter = Math.Min(sorted[(int)(0.9 * count)] - sorted[0], MaxJitterMs);
            offsetMs = sorted[0] + (delayMs ?? 1.5 * tickMs + jitter);
        }

        /// <summary>The tick to draw. It runs a little fast or slow to catch up, and jumps only if far behind.</summary>
        public double Read(double now)
        {
            if (Tick < 0) return Tick;
            double target = (now - offsetMs) / 1000 * Rate;
            double elapsed = Math.Max(now - renderedAt, 0) / 1000 * Rate;
            double behind = target - (RenderTick + elapsed);
            double pace = 1 + Math.Clamp(2 * behind / Rate, -0.5, 0.5);
            double next = behind > Rate || elapsed > Rate ? target : RenderTick + elapsed * pace;
            renderedAt = Math.Max(now, renderedAt);
            return RenderTick = Math.Max(RenderTick, Math.Min(next, Tick + MaxLeadSeconds * Rate));
        }

        /// <summary>The tick that the program is looking at: the last that it drew, or else the newest.</summary>
        public Value Shown(double now)
        {
            if (!double.IsInfinity(RenderTick) && now - renderedAt <= DrawingMs) return RenderTick;
            return Tick < 0 ? Value.Null : Tick;
        }
    }
}
