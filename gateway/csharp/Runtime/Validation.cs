#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>Refuses what a gateway would end the session for, before it is sent.</summary>
    internal static class Validation
    {
        public static void CheckName(string name, string what)
        {
            if (name == null) throw new ArgumentException($"{what} must not be null");
            int count = 0;
            for (int at = 0; at < name.Length && count <= Protocol.MaxNameLength; at++)
            {
                int point = char.IsSurrogatePair(name, at) ? char.ConvertToUtf32(name, at++) : name[at];
                if (IsBanned(point)) throw new ArgumentException($"{what} may not hold U+{point:X4}, which is not printable");
                bool isFirst = count++ == 0, isLast = at == name.Length - 1;
                if (((isFirst || isLast) && IsBlank(point)) || (isFirst && IsModifier(point)))
                {
                    throw new ArgumentException($"{what} may not start or end with a space or an invisible character");
                }
            }
            if (count == 0 || count > Protocol.MaxNameLength)
            {
                throw new ArgumentException($"{what} must have 1 to {Protocol.MaxNameLength} characters");
            }
        }

        /// <summary>Returns arguments or options as they are sent. Null stands for none.</summary>
        public static Value CheckMap(Value map, string what)
        {
            if (map.IsNull) return Value.Wrap(OrderedMap.Empty);
            if (map.Kind != ValueKind.Map) throw new ArgumentException($"{what} must be a map");
            CheckValue(map, Protocol.MaxNesting);
            return map;
        }

        public static double CheckFinite(double number) =>
            double.IsFinite(number) ? number : throw new ArgumentException($"a number must be finite, not {number}");

        public static byte[] CheckSize(ReadOnlySpan<byte> message) =>
            message.Length <= Protocol.MaxMessageBytes
                ? message.ToArray()
                : throw new ArgumentException($"a message of {message.Length} bytes is over {Protocol.MaxMessageBytes}");

        static void CheckValue(Value value, int depthLeft)
        {
            if (value.Kind == ValueKind.Float) CheckFinite(value.AsDouble());
            if (value.Kind != ValueKind.List && value.Kind != ValueKind.Map) return;
            if (depthLeft == 0) throw new ArgumentException($"lists and maps may be nested {Protocol.MaxNesting} deep at most");
            if (value.Kind == ValueKind.List)
            {
                foreach (var item in value.AsArray()) CheckValue(item, depthLeft - 1);
                return;
            }
            foreach (var entry in value.AsMap().Entries)
            {
                if (entry.Key.Kind != ValueKind.String) throw new ArgumentException("the keys of a map that is sent must be text");
                CheckValue(entry.Value, depthLeft - 1);
            }
        }

        static bool IsBanned(int point) => point is <= 0x1f or (>= 0x7f and <= 0x9f) or 0xad or 0x34f or 0x61c
            or 0x115f or 0x1160 or 0x17b4 or 0x17b5 or 0x200b or 0x200e or 0x200f or (>= 0x2028 and <= 0x202e)
            or (>= 0x2060 and <= 0x206f) or 0x2800 or 0x3164 or (>= 0xd800 and <= 0xdfff) or 0xfeff or 0xffa0
            or (>= 0xfff0 and <= 0xffff);

        static bool IsBlank(int point) =>
            point is 0x20 or 0xa0 or 0x1680 or 0x180e or (>= 0x2000 and <= 0x200d) or 0x202f or 0x205f or 0x3000;

        static bool IsModifier(int point) =>
            point is (>= 0x180b and <= 0x180f) or (>= 0xfe00 and <= 0xfe0f) or (>= 0xe0000 and <= 0xe0fff);
    }
}
