#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>Bytes that are added at the end. It keeps its memory when it is cleared.</summary>
    internal sealed class ByteBuffer
    {
        public ByteBuffer(int capacity) => Bytes = new byte[capacity];

        public byte[] Bytes { get; private set; }

        public int Length { get; private set; }

        public ReadOnlySpan<byte> Written => Bytes.AsSpan(0, Length);

        public void Clear() => Length = 0;

        /// <summary>Adds room for the caller to fill.</summary>
        public Span<byte> Extend(int size)
        {
            if (Length + size > Bytes.Length)
            {
                var grown = new byte[Math.Max(Length + size, 2 * Bytes.Length)];
                Written.CopyTo(grown);
                Bytes = grown;
            }
            Length += size;
            return Bytes.AsSpan(Length - size, size);
        }

        public void Add(ReadOnlySpan<byte> bytes) => bytes.CopyTo(Extend(bytes.Length));

        /// <summary>Adds the lowest bytes of a number, the most significant first.</summary>
        public void AddBigEndian(long value, int size)
        {
            var room = Extend(size);
            for (int at = size - 1; at >= 0; at--, value >>= 8) room[at] = (byte)(value & 0xff);
        }
    }
}
