#nullable enable

namespace Worldshard
{
    using System;
    using System.IO;
    using System.Security.Cryptography;
    using System.Text;

    /// <summary>
    /// A client's side of RFC 6455, for binary messages. ClientWebSocket would allocate for each message,
    /// and on Unity it cannot be told to trust a certificate.
    /// </summary>
    internal sealed class WebSocketFraming : IDisposable
    {
        public const int Continuation = 0, Binary = 2, Close = 8, Ping = 9, Pong = 10;

        const int MaxHeaderBytes = 16 << 10;
        const int MaxReasonBytes = 300;
        const int MaxControlBytes = 125;

        readonly RandomNumberGenerator random = RandomNumberGenerator.Create();
        readonly ByteBuffer control = new ByteBuffer(MaxControlBytes);
        readonly byte[] mask = new byte[4];
        bool isInMessage;

        /// <summary>What the last ping carried, which its pong must repeat.</summary>
        public ReadOnlySpan<byte> PingPayload => control.Written;

        public static void Handshake(GatewayUrl url, Stream stream, StreamInput input)
        {
            string key = Convert.ToBase64String(Guid.NewGuid().ToByteArray());
            string host = url.Uri.HostNameType == UriHostNameType.IPv6 ? url.Uri.Host : url.Uri.IdnHost;
            byte[] request = Encoding.ASCII.GetBytes(
                $"GET {url.Uri.PathAndQuery} HTTP/1.1\r\nHost: {host}{(url.Uri.IsDefaultPort ? "" : $":{url.Port}")}\r\n"
                + $"Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Key: {key}\r\nSec-WebSocket-Version: 13\r\n\r\n");
            stream.Write(request, 0, request.Length);

            var head = new StringBuilder();
            for (int lineEnds = 0; lineEnds < 2;)
            {
                if (head.Length > MaxHeaderBytes) throw new IOException("the answer is not a WebSocket handshake");
                char next = (char)input.ReadByte();
                if (next == '\r') continue;
                lineEnds = next == '\n' ? lineEnds + 1 : 0;
                head.Append(next);
            }
            string[] lines = head.ToString().Split('\n');
            if (!lines[0].StartsWith("HTTP/1.1 101", StringComparison.Ordinal))
            {
                // A gateway says why in one line of text.
                var why = new ByteBuffer(0);
                if (uint.TryParse(Header(lines, "Content-Length:"), out uint length) && length <= MaxReasonBytes) input.AppendTo(why, length);
                throw new IOException($"the answer was {lines[0]} {Encoding.UTF8.GetString(why.Bytes, 0, why.Length)}".TrimEnd());
            }

#pragma warning disable SYSLIB0021 // Obsolete from .NET 6, where these sources may be compiled too.
            using var sha1 = new SHA1Managed();
#pragma warning restore SYSLIB0021
            string proof = Convert.ToBase64String(sha1.ComputeHash(Encoding.ASCII.GetBytes(key + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")));
            if (Header(lines, "Sec-WebSocket-Accept:") != proof) throw new IOException("the answer is not a WebSocket handshake");
        }

        /// <summary>Reads until the message is whole, or until a ping comes, and returns Binary or Ping.</summary>
        public int Read(StreamInput input, ByteBuffer message)
        {
            while (true)
            {
                int first = input.ReadByte(), second = input.ReadByte(), opcode = first & 0x7f;
                bool isFinal = first >= 0x80;
                if (second >= 0x80) throw new IOException("the gateway sent a masked WebSocket frame");
                ulong length = second < 126 ? (ulong)second : input.ReadBigEndian(second == 126 ? 2 : 8);
                if (opcode == Close) throw new EndOfStreamException("the connection was closed");
                if (opcode is Ping or Pong && isFinal && length <= MaxControlBytes)
                {
                    control.Clear();
                    input.AppendTo(control, length);
                    if (opcode == Ping) return Ping;
                }
                else if (opcode == (isInMessage ? Continuation : Binary))
                {
                    input.AppendTo(message, length);
                    isInMessage = !isFinal;
                    if (isFinal) return Binary;
                }
                else throw new IOException("the gateway sent a WebSocket frame that is no part of a binary message");
            }
        }

        /// <summary>A client's message is never long enough to need a 64-bit length.</summary>
        public void Write(ByteBuffer output, int opcode, ReadOnlySpan<byte> payload)
        {
            output.AddBigEndian(0x80 | opcode, 1);
            output.AddBigEndian(0x80 | Math.Min(payload.Length, 126), 1);
            if (payload.Length >= 126) output.AddBigEndian(payload.Length, 2);
            random.GetBytes(mask);
            output.Add(mask);
            var masked = output.Extend(payload.Length);
            for (int at = 0; at < payload.Length; at++) masked[at] = (byte)(payload[at] ^ mask[at & 3]);
        }

        public void Dispose() => random.Dispose();

        static string? Header(string[] lines, string name) =>
            Array.Find(lines, line => line.StartsWith(name, StringComparison.OrdinalIgnoreCase))?.Substring(name.Length).Trim();
    }
}
