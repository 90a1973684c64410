#nullable enable

namespace Worldshard
{
    using System;
    using System.IO;
    using System.Net;
    using System.Net.Sockets;
    using System.Security.Cryptography.X509Certificates;
    using System.Threading;

    /// <summary>
    /// The client's own transport. One thread connects and then reads, and another writes and at last
    /// closes. They block, where asynchronous calls would allocate. The reader answers the gateway's pings
    /// itself, so that a session outlasts a program that is paused.
    /// </summary>
    internal sealed class SocketTransport : ITransport
    {
        /// <summary>How long one of a host's addresses may take, if there is another to try.</summary>
        const int AddressTimeoutMs = 2000;
        const int SendTimeoutMs = 15_000;
        /// <summary>How long the gateway may take to close its side.</summary>
        const int CloseTimeoutMs = 2000;
        /// <summary>Twice a full window of the longest calls.</summary>
        const int MaxUnsentBytes = 2 * Protocol.InputWindow * Protocol.MaxMessageBytes;

        static readonly byte[] NormalClosure = { 0x03, 0xe8 };

        readonly GatewayUrl url;
        readonly X509Certificate2[] trusted;
        readonly WebSocketFraming? webSocket;
        readonly Inbox inbox = new Inbox();
        readonly Thread reader;

        // The gate guards the four fields after it, and wakes the writer.
        readonly object gate = new object();
        ByteBuffer unsent = new ByteBuffer(Protocol.MaxMessageBytes);
        Socket? socket;
        Stream? stream;
        bool isClosing;

        public SocketTransport(GatewayUrl url, X509Certificate2[] trusted)
        {
#if UNITY_WEBGL && !UNITY_EDITOR
            if (url != null) throw new PlatformNotSupportedException("WebGL has no sockets: set ClientOptions.Transport");
#endif
            (this.url, this.trusted) = (url!, trusted);
            webSocket = this.url.IsWebSocket ? new WebSocketFraming() : null;
            reader = new Thread(Read) { IsBackground = true, Name = "Worldshard reader" };
            reader.Start();
            new Thread(Write) { IsBackground = true, Name = "Worldshard writer" }.Start();
        }

        public bool HasOpened
        {
            get
            {
                lock (gate) return stream != null;
            }
        }

        public string? Failure => inbox.Failure;

        public bool TryReceive(out ReadOnlySpan<byte> message) => inbox.TryTake(out message);

        public void Send(ReadOnlySpan<byte> message) => Send(WebSocketFraming.Binary, message);

        public void Dispose()
        {
            lock (gate)
            {
                if (webSocket != null) Send(WebSocketFraming.Close, NormalClosure);
                isClosing = true;
                Monitor.Pulse(gate);
            }
        }

        void Send(int opcode, ReadOnlySpan<byte> message)
        {
            lock (gate)
            {
                if (isClosing) return;
                if (unsent.Length > MaxUnsentBytes)
                {
                    inbox.Fail("the gateway has stopped reading");
                    isClosing = true;
                }
                else if (webSocket != null) webSocket.Write(unsent, opcode, message);
                else
                {
                    unsent.AddBigEndian(message.Length, sizeof(int));
                    unsent.Add(message);
                }
                Monitor.Pulse(gate);
            }
        }

        void Read()
        {
            try
            {
                Stream opened = new NetworkStream(Connect());
                if (url.IsEncrypted) opened = Tls.Handshake(opened, url.Uri.IdnHost, trusted);
                var input = new StreamInput(opened);
                if (webSocket != null) WebSocketFraming.Handshake(url, opened, input);
                lock (gate)
                {
                    stream = opened;
                    Monitor.Pulse(gate);
                }
                var message = new ByteBuffer(64 << 10);
                for (; ; message.Clear())
                {
                    if (webSocket == null) input.AppendTo(message, input.ReadBigEndian(sizeof(int)));
                    else
                    {
                        while (webSocket.Read(input, message) == WebSocketFraming.Ping) Send(WebSocketFraming.Pong, webSocket.PingPayload);
                    }
                    Deliver(message.Bytes.AsSpan(0, message.Length));
                }
            }
            catch (Exception error)
            {
                inbox.Fail(error.Message);
                Dispose();
            }
        }

        void Deliver(Span<byte> message)
        {
            const int fixArray = 0x90, longestPing = 11;
            int tag = message.Length > 2 && (message[0] & 0xf0) == fixArray ? message[1] : -1;
            if (tag == Protocol.Ping && message[0] == fixArray + 2 && message.Length <= longestPing)
            {
                message[1] = Protocol.Pong;
                Send(message);
            }
            else inbox.Add(message, tag == Protocol.Goodbye);
        }

        Socket Connect()
        {
            string host = url.Uri.IdnHost;
            var addresses = IPAddress.TryParse(host, out var literal) ? new[] { literal } : Dns.GetHostAddresses(host);
            for (int at = 0; at < addresses.Length; at++)
            {
                bool isLast = at == addresses.Length - 1;
                Socket? tried = null;
                try
                {
                    tried = new Socket(addresses[at].AddressFamily, SocketType.Stream, ProtocolType.Tcp);
                    lock (gate) socket = isClosing ? throw new IOException("the connection was closed") : tried;
                    using (new Timer(_ => tried.Dispose(), null, isLast ? Timeout.Infinite : AddressTimeoutMs, Timeout.Infinite))
                    {
                        tried.Connect(addresses[at], url.Port);
                    }
                    (tried.NoDelay, tried.SendTimeout) = (true, SendTimeoutMs);
                    return tried;
                }
                catch (Exception error)
                {
                    tried?.Dispose();
                    if (isLast || error is IOException) throw;
                }
            }
            throw new IOException($"{host} has no address");
        }

        void Write()
        {
            var sending = new ByteBuffer(Protocol.MaxMessageBytes);
            try
            {
                for (bool isLast = false; !isLast; sending.Clear())
                {
                    lock (gate)
                    {
                        while (!isClosing && (stream == null || unsent.Length == 0)) Monitor.Wait(gate);
                        if (stream == null) return;
                        (sending, unsent, isLast) = (unsent, sending, isClosing);
                    }
                    if (sending.Length > 0) stream.Write(sending.Bytes, 0, sending.Length);
                }
                socket!.Shutdown(SocketShutdown.Send);
                // To close with unread data would reset the connection, and the gateway might lose a bye.
                reader.Join(CloseTimeoutMs);
            }
            catch (Exception error)
            {
                reader.Join(CloseTimeoutMs); // It may yet find a goodbye that says why.
                inbox.Fail(error.Message);
            }
            finally
            {
                lock (gate) isClosing = true;
                Release();
            }
        }

        void Release()
        {
            try
            {
                socket?.Dispose();
                webSocket?.Dispose();
                reader.Join(CloseTimeoutMs);
                stream?.Dispose();
            }
            catch (Exception)
            {
                // The connection is over either way, and an error that left this thread would end the program.
            }
        }
    }
}
