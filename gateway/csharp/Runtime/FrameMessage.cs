#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>A frame as it was sent. The moves stay in the transport's buffer.</summary>
    internal readonly ref struct FrameMessage
    {
        public readonly long Tick, Applied;
        public readonly bool Snapshot;
        public readonly Value[] Left, States, Changes, Events, Results, View, Destroyed, Pending;
        public readonly ReadOnlySpan<byte> Moves, Steering;

        /// <summary>Reads the items that follow the tag.</summary>
        public FrameMessage(MsgpackReader reader, int items)
        {
            if (items < 11) throw new FormatException("a frame is cut short");
            Tick = reader.ReadValue().AsLong();
            if (Tick < 0) throw new FormatException("a frame's tick is negative");
            Applied = reader.ReadValue().AsLong();
            Snapshot = reader.ReadValue().AsBool();
            Left = reader.ReadValue().AsArray();
            States = reader.ReadValue().AsArray();
            Moves = reader.ReadBytes();
            Changes = reader.ReadValue().AsArray();
            Events = reader.ReadValue().AsArray();
            Results = reader.ReadValue().AsArray();
            View = reader.ReadValue().AsArray();
            Destroyed = reader.ReadValue().AsArray();
            Pending = items > 11 ? reader.ReadValue().AsArray() : Array.Empty<Value>();
            Steering = items > 12 ? reader.ReadBytes() : default;
            reader.SkipToEnd(items - 13);
        }
    }
}
