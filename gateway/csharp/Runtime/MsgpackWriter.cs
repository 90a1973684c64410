#nullable enable

namespace Worldshard
{
    using System;
    using System.Text;

    /// <summary>Writes msgpack into a buffer that is used again for each message.</summary>
    internal sealed class MsgpackWriter
    {
        readonly ByteBuffer buffer = new ByteBuffer(512);

        public ReadOnlySpan<byte> Written => buffer.Written;

        /// <summary>Starts a message, in which so many items follow the tag.</summary>
        public MsgpackWriter Message(int tag, int items)
        {
            buffer.Clear();
            Header(1 + items, 0x90, 0xdc);
            return Any(tag);
        }

        public MsgpackWriter Any(Value value, int depth = 0)
        {
            if (depth > MsgpackReader.MaxDepth) throw new ArgumentException("lists and maps are nested too deep");
            switch (value.Kind)
            {
                case ValueKind.Null: Marked(0xc0); break;
                case ValueKind.Bool: Marked(value.AsBool() ? 0xc3 : 0xc2); break;
                case ValueKind.Int when value.IsNegative: Negative(value.AsLong()); break;
                case ValueKind.Int: Positive(value.AsULong()); break;
                case ValueKind.Float: Marked(0xcb, BitConverter.DoubleToInt64Bits(value.AsDouble()), 8); break;
                case ValueKind.String: Text(value.AsString()); break;
                case ValueKind.Bytes: Bytes(value.AsSpan()); break;
                case ValueKind.List:
                    Header(value.Count, 0x90, 0xdc);
                    foreach (var item in value.AsArray()) Any(item, depth + 1);
                    break;
                default:
                    Header(value.Count, 0x80, 0xde);
                    foreach (var entry in value.AsMap().Entries) Any(entry.Key, depth + 1).Any(entry.Value, depth + 1);
                    break;
            }
            return this;
        }

        public MsgpackWriter Bytes(ReadOnlySpan<byte> bytes)
        {
            Sized(0xc4, bytes.Length);
            buffer.Add(bytes);
            return this;
        }

        void Text(string text)
        {
            int length;
            try
            {
                length = MsgpackReader.StrictUtf8.GetByteCount(text);
            }
            catch (EncoderFallbackException cause)
            {
                throw new ArgumentException("text must be valid Unicode", cause);
            }
            if (length < 32) Marked(0xa0 | length);
            else Sized(0xd9, length);
            if (length > 0) MsgpackReader.StrictUtf8.GetBytes(text.AsSpan(), buffer.Extend(length));
        }

        void Positive(ulong value)
        {
            if (value < 128) Marked((int)value);
            else if (value <= uint.MaxValue) Sized(0xcc, (long)value);
            else Marked(0xcf, unchecked((long)value), 8);
        }

        void Negative(long value)
        {
            if (value >= -32) Marked((int)value);
            else if (value >= sbyte.MinValue) Marked(0xd0, value, 1);
            else if (value >= short.MinValue) Marked(0xd1, value, 2);
            else if (value >= int.MinValue) Marked(0xd2, value, 4);
            else Marked(0xd3, value, 8);
        }

        void Header(int length, int fixMarker, int marker16)
        {
            if (length < 16) Marked(fixMarker | length);
            else if (length <= ushort.MaxValue) Marked(marker16, length, 2);
            else Marked(marker16 + 1, length, 4);
        }

        /// <summary>The markers for 8, 16 and 32 bits are consecutive.</summary>
        void Sized(int marker8, long value)
        {
            if (value <= byte.MaxValue) Marked(marker8, value, 1);
            else if (value <= ushort.MaxValue) Marked(marker8 + 1, value, 2);
            else Marked(marker8 + 2, value, 4);
        }

        void Marked(int marker, long value = 0, int size = 0)
        {
            buffer.AddBigEndian(marker, 1);
            buffer.AddBigEndian(value, size);
        }
    }
}
