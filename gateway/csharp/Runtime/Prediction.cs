#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using static System.Buffers.Binary.BinaryPrimitives;

    /// <summary>
    /// Turns a player's steering into steps, and shows the player where they will take it. Times are in
    /// milliseconds. "Steering" in the protocol's page says what a client has to do.
    /// </summary>
    internal sealed class Prediction
    {
        const double AheadMs = 1500;
        /// <summary>What is left of a correction falls to a third in about this time.</summary>
        const double EaseMs = 100;
        /// <summary>Between two messages, so that a high tick rate stays within a gateway's limit.</summary>
        const double LeastGapMs = 1000.0 / 60;
        /// <summary>Steps that were missed by more than this, for want of a poll, are not made up.</summary>
        const double MaxLatenessMs = 250;

        readonly ViewState view;
        /// <summary>Those that no frame has shown as run. The last is numbered <see cref="newest"/>.</summary>
        readonly List<Step> steps = new List<Step>(Protocol.MaxSteps);
        readonly byte[] packed = new byte[Protocol.MaxSteps * Protocol.StepBytes];
        Step wanted = new Step(0, 0, null), last = new Step(0, 0, null);
        long newest;
        double speed;
        double stepAt = double.NegativeInfinity, sendAt = double.NegativeInfinity, sentAt = double.NegativeInfinity;
        /// <summary>Where its steps lead. It is drawn on its way there from <see cref="start"/>.</summary>
        Vector2d goal;
        bool hasGoal;
        Vector2d start, offset;
        double leftAt, arrivesAt, offsetAt;

        public Prediction(ViewState view) => this.view = view;

        public bool IsAllowed { get; private set; }

        public double Correction { get; private set; }

        /// <summary>That of its steering, while some of that has yet to come back from the server.</summary>
        public double? Facing
        {
            get
            {
                if (!IsAllowed || !(steps.Count > 0 || WantsStep)) return null;
                if (wanted.Turn != Protocol.NoFacing) return wanted.Turn * Math.PI / Protocol.HalfTurn;
                return wanted.Walks ? Math.Atan2(wanted.Dy, wanted.Dx) : (double?)null;
            }
        }

        double TickMs => 1000 / view.Clock.Rate;

        bool WantsStep => wanted.Walks || last.Walks || wanted.Turn != last.Turn;

        bool HasRoom => IsAllowed && steps.Count < Math.Min(Protocol.MaxSteps, Math.Ceiling(AheadMs / TickMs));

        /// <summary>The gateway's limit counts a long message as several.</summary>
        double LeastGap => LeastGapMs * (steps.Count > Protocol.MaxSteps / 2 ? 2 : 1);

        /// <summary>A new direction takes the next step early, so that it shows at once.</summary>
        public void Steer(double dx, double dy, double? facing, double now)
        {
            wanted = new Step(dx, dy, facing);
            bool turns = wanted.Walks && (wanted.Dx != last.Dx || wanted.Dy != last.Dy);
            if (turns && now < stepAt && stepAt <= now + TickMs && HasRoom) TakeStep(now);
        }

        /// <summary>Takes the steps that are due. If a message is due too, writes it and returns true.</summary>
        public bool Advance(double now, MsgpackWriter writer)
        {
            if (!last.Walks || now - stepAt > MaxLatenessMs) stepAt = Math.Max(stepAt, now);
            while (WantsStep && HasRoom && stepAt <= now) TakeStep(stepAt);
            if (steps.Count == 0 || now < sendAt) return false;
            // The next step would bring them along, so this is only for when there is none.
            (sentAt, sendAt) = (now, now + Math.Max(1.5 * TickMs, LeastGap));
            for (int at = 0; at < steps.Count; at++) steps[at].WriteTo(packed.AsSpan(at * Protocol.StepBytes));
            writer.Message(Protocol.Steer, 2).Any(newest - steps.Count + 1)
                .Bytes(packed.AsSpan(0, steps.Count * Protocol.StepBytes));
            return true;
        }

        /// <summary>Takes a frame's item. If the player jumps to another map, nothing is eased.</summary>
        public void TakeProgress(ReadOnlySpan<byte> progress, double now, bool jumps)
        {
            if (progress.IsEmpty)
            {
                IsAllowed = hasGoal = false;
                steps.Clear();
                return;
            }
            if (progress.Length != Protocol.ProgressBytes) throw new FormatException("its steering record is broken");
            long done = ReadUInt32LittleEndian(progress);
            var place = new Vector2d(DoubleAt(progress, 4), DoubleAt(progress, 12));
            (speed, IsAllowed) = (DoubleAt(progress, 20), progress[28] != 0);
            newest = Math.Max(newest, done);
            steps.RemoveRange(0, (int)Math.Max(steps.Count - (newest - done), 0));
            for (int at = 0; IsAllowed && at < steps.Count; at++) place = After(place, steps[at]);

            bool eases = hasGoal && !jumps;
            Vector2d drawn = Position(now) ?? place, shift = place - goal;
            (goal, hasGoal) = (place, true);
            Correction = eases ? shift.Length : 0;
            if (!eases || Correction > Math.Max(speed, 5)) (start, offset) = (goal, default);
            else if (Correction > 0)
            {
                start += shift;
                (offset, offsetAt) = (drawn - OnWay(now), now);
            }
        }

        /// <summary>Where to draw it, or null if the world does not let it steer.</summary>
        public Vector2d? Position(double now) =>
            hasGoal ? OnWay(now) + offset * Math.Exp(Math.Min(offsetAt - now, 0) / EaseMs) : (Vector2d?)null;

        static double DoubleAt(ReadOnlySpan<byte> bytes, int at) =>
            Validation.CheckFinite(BitConverter.Int64BitsToDouble(ReadInt64LittleEndian(bytes.Slice(at))));

        Vector2d After(Vector2d place, Step step) =>
            MovementRule.AfterStep(place, step.Dx, step.Dy, speed, view.Clock.Rate, view.MapSize, view.Terrain);

        void TakeStep(double now)
        {
            stepAt += TickMs;
            (start, leftAt, arrivesAt) = (OnWay(now), now, stepAt);
            goal = After(goal, wanted);
            steps.Add(last = wanted);
            newest++;
            sendAt = sentAt + LeastGap;
        }

        Vector2d OnWay(double now) =>
            now >= arrivesAt ? goal : start + (goal - start) * (Math.Max(now - leftAt, 0) / (arrivesAt - leftAt));

        readonly struct Step
        {
            public readonly short Dx, Dy, Turn;

            public Step(double dx, double dy, double? facing)
            {
                double longer = Math.Max(Math.Abs(Validation.CheckFinite(dx)), Math.Abs(Validation.CheckFinite(dy)));
                double angle = Validation.CheckFinite(facing ?? 0);
                Dx = Scaled(longer > 0 ? dx / longer : 0);
                Dy = Scaled(longer > 0 ? dy / longer : 0);
                Turn = facing == null ? (short)Protocol.NoFacing : Scaled(Math.Atan2(Math.Sin(angle), Math.Cos(angle)) / Math.PI);
            }

            public bool Walks => Dx != 0 || Dy != 0;

            public void WriteTo(Span<byte> bytes)
            {
                WriteInt16LittleEndian(bytes, Dx);
                WriteInt16LittleEndian(bytes.Slice(2), Dy);
                WriteInt16LittleEndian(bytes.Slice(4), Turn);
            }

            static short Scaled(double share) => (short)Math.Floor(share * Protocol.HalfTurn + 0.5);
        }
    }
}
