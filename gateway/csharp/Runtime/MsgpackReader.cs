#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using System.Text;

    /// <summary>Reads msgpack. Scalars, empty lists and <see cref="ReadBytes"/> allocate nothing.</summary>
    internal ref struct MsgpackReader
    {
        /// <summary>Far more than a game can send, and far less than overflows the stack.</summary>
        public const int MaxDepth = 256;

        public static readonly UTF8Encoding StrictUtf8 = new UTF8Encoding(false, true);

        ReadOnlySpan<byte> rest;
        /// <summary>Each item takes a byte at least, which bounds what false lengths can allocate.</summary>
        long itemsLeft;

        public MsgpackReader(ReadOnlySpan<byte> data)
        {
            rest = data;
            itemsLeft = data.Length;
        }

        /// <summary>Reads the start of an array, and returns how many items follow.</summary>
        public int ReadArrayLength() => Take(1)[0] switch
        {
            var marker when marker >> 4 == 9 => Claim(marker & 15),
            0xdc => Claim(Length(2)),
            0xdd => Claim(Length(4)),
            _ => throw new FormatException("expected an array"),
        };

        public ReadOnlySpan<byte> ReadBytes()
        {
            int marker = Take(1)[0];
            if (marker < 0xc4 || marker > 0xc6) throw new FormatException("expected bytes");
            return Take(Length(1 << (marker - 0xc4)));
        }

        public Value ReadValue(int depth = 0)
        {
            if (depth > MaxDepth) throw new FormatException("lists and maps are nested too deep");
            int marker = Take(1)[0];
            switch (marker)
            {
                case < 0x80: return marker;
                case < 0x90: return Map(marker & 15, depth);
                case < 0xa0: return List(marker & 15, depth);
                case < 0xc0: return Text(marker & 31);
                case 0xc0: return Value.Null;
                case 0xc1: throw new FormatException("0xc1 starts no msgpack value");
                case <= 0xc3: return marker == 0xc3;
                case <= 0xc6: return Value.CopyOf(Take(Length(1 << (marker - 0xc4))));
                case <= 0xc9: return Extension(Length(1 << (marker - 0xc7)));
                case 0xca: return (double)BitConverter.Int32BitsToSingle((int)Signed(4));
                case 0xcb: return BitConverter.Int64BitsToDouble(Signed(8));
                case <= 0xcf: return Unsigned(1 << (marker - 0xcc));
                case <= 0xd3: return Signed(1 << (marker - 0xd0));
                case <= 0xd8: return Extension(1 << (marker - 0xd4));
                case <= 0xdb: return Text(Length(1 << (marker - 0xd9)));
                case <= 0xdd: return List(Length(2 << (marker - 0xdc)), depth);
                case <= 0xdf: return Map(Length(2 << (marker - 0xde)), depth);
                default: return marker - 0x100;
            }
        }

        /// <summary>Passes over the last items of a message, which a later server may have added.</summary>
        public void SkipToEnd(int items)
        {
            for (; items > 0; items--) ReadValue();
            ExpectEnd();
        }

        public void ExpectEnd()
        {
            if (!rest.IsEmpty) throw new FormatException("bytes follow the msgpack value");
        }

        Value List(long length, int depth)
        {
            var items = length == 0 ? Array.Empty<Value>() : new Value[Claim(length)];
            for (int at = 0; at < items.Length; at++) items[at] = ReadValue(depth + 1);
            return Value.Wrap(items);
        }

        Value Map(long length, int depth)
        {
            if (length == 0) return Value.Wrap(OrderedMap.Empty);
            var entries = new KeyValuePair<Value, Value>[Claim(2 * length) / 2];
            for (int at = 0; at < entries.Length; at++)
            {
                entries[at] = new KeyValuePair<Value, Value>(ReadValue(depth + 1), ReadValue(depth + 1));
            }
            return Value.Wrap(new OrderedMap(entries));
        }

        Value Text(long length)
        {
            try
            {
                return length == 0 ? "" : StrictUtf8.GetString(Take(length));
            }
            catch (DecoderFallbackException cause)
            {
                throw new FormatException("text is not UTF-8", cause);
            }
        }

        /// <summary>The protocol has no extension values, but a later server may add one.</summary>
        Value Extension(long length)
        {
            Take(1 + length);
            return Value.Null;
        }

        int Claim(long items) => (itemsLeft -= items) >= 0 ? (int)items : throw CutShort();

        long Length(int size) => (long)Unsigned(size);

        long Signed(int size) => unchecked((long)Unsigned(size)) << (64 - 8 * size) >> (64 - 8 * size);

        ulong Unsigned(int size)
        {
            ulong value = 0;
            foreach (byte part in Take(size)) value = value << 8 | part;
            return value;
        }

        ReadOnlySpan<byte> Take(long size)
        {
            if (size > rest.Length) throw CutShort();
            var taken = rest.Slice(0, (int)size);
            rest = rest.Slice((int)size);
            return taken;
        }

        static FormatException CutShort() => new FormatException("the msgpack is cut short");
    }
}
