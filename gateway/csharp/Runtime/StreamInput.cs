#nullable enable

namespace Worldshard
{
    using System;
    using System.IO;

    /// <summary>Reads exact amounts from a stream, through a buffer. It blocks.</summary>
    internal sealed class StreamInput
    {
        /// <summary>Far above the snapshot of any crowd.</summary>
        const int MaxMessageBytes = 64 << 20;

        readonly Stream stream;
        readonly byte[] buffer = new byte[64 << 10];
        int start, end;

        public StreamInput(Stream stream) => this.stream = stream;

        public byte ReadByte() => Take(1)[0];

        public ulong ReadBigEndian(int size)
        {
            ulong value = 0;
            for (; size > 0; size--) value = value << 8 | ReadByte();
            return value;
        }

        /// <summary>The message grows as its bytes come, so a false length costs no memory.</summary>
        public void AppendTo(ByteBuffer message, ulong length)
        {
            if (length > (ulong)(MaxMessageBytes - message.Length))
            {
                throw new IOException($"the gateway sent a message of over {MaxMessageBytes} bytes");
            }
            for (int left = (int)length; left > 0;)
            {
                var part = Take(left);
                message.Add(part);
                left -= part.Length;
            }
        }

        ReadOnlySpan<byte> Take(int atMost)
        {
            if (start == end) (start, end) = (0, stream.Read(buffer, 0, buffer.Length));
            if (end == 0) throw new EndOfStreamException("the connection was closed");
            var taken = buffer.AsSpan(start, Math.Min(atMost, end - start));
            start += taken.Length;
            return taken;
        }
    }
}
