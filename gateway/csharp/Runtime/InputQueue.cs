#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using System.Threading.Tasks;

    /// <summary>Numbers the inputs, keeps each until the world has applied it, and settles each call once.</summary>
    internal sealed class InputQueue
    {
        readonly Connection connection;
        readonly Callbacks callbacks;
        readonly MsgpackWriter writer = new MsgpackWriter();
        /// <summary>The unconfirmed inputs, in order. The first <see cref="inFlight"/> were sent on this connection.</summary>
        readonly List<Input> queue = new List<Input>(Protocol.InputWindow + 1);
        readonly SortedDictionary<long, OpenCall> calls = new SortedDictionary<long, OpenCall>();
        /// <summary>False between a lost connection and the next welcome.</summary>
        bool maySend;
        int inFlight;
        long lastNumber, lastSent, lastAnswered, acknowledged;

        public InputQueue(Connection connection, Callbacks callbacks) => (this.connection, this.callbacks) = (connection, callbacks);

        public int Unapplied => queue.Count;

        /// <summary>Sends the unconfirmed inputs and the last ack again, on a new connection.</summary>
        public void Resume()
        {
            (maySend, inFlight) = (true, 0);
            Flush();
            if (acknowledged > 0) SendAck();
        }

        public void Pause() => maySend = false;

        /// <summary>Queues a move or a camera. If the last input is of that kind and unsent, it is replaced.</summary>
        public void Replace(int tag, Vector2d point, Vector2d halfSize = default)
        {
            if (lastNumber > lastSent && queue[queue.Count - 1].Tag == tag) queue.RemoveAt(queue.Count - 1);
            else lastNumber++;
            queue.Add(new Input { Tag = tag, Number = lastNumber, Point = point, HalfSize = halfSize });
            Flush();
        }

        /// <summary>If the call cannot be packed, this throws and changes nothing.</summary>
        public Task<Value> Call(string command, Value arguments, Value drawnTick)
        {
            writer.Message(Protocol.Call, 4).Any(lastNumber + 1).Any(command).Any(arguments).Any(drawnTick);
            byte[] packed = Validation.CheckSize(writer.Written);
            var call = new OpenCall(command);
            calls.Add(++lastNumber, call);
            queue.Add(new Input { Tag = Protocol.Call, Number = lastNumber, PackedCall = packed });
            Flush();
            return call.Result.Task;
        }

        /// <summary>Drops the inputs up to the number that was applied, and settles the calls that have a result.</summary>
        public void Confirm(long applied, Value[] results)
        {
            int done = 0;
            while (done < inFlight && queue[done].Number <= applied) done++;
            queue.RemoveRange(0, done);
            inFlight -= done;
            Flush();
            if (results.Length == 0) return;
            foreach (var result in results) Settle(result[0].AsLong(), result[1].AsStringOrNull(), result[2]);
            long complete = calls.Count == 0 ? lastAnswered : Math.Min(lastAnswered, calls.Keys.First() - 1);
            if (complete <= acknowledged) return;
            acknowledged = complete;
            SendAck();
        }

        /// <summary>Fails every unanswered call, because the session has ended.</summary>
        public void FailAll(DisconnectedException ending)
        {
            foreach (var (number, call) in calls)
            {
                string doubt = $"{call.Command} may or may not have taken effect: {ending.Message}";
                callbacks.Fail(call.Result, number <= lastSent ? new OutcomeUnknownException(doubt, ending) : (Exception)ending);
            }
            calls.Clear();
        }

        void Settle(long number, string? error, Value value)
        {
            if (!calls.TryGetValue(number, out var call)) return;
            calls.Remove(number);
            lastAnswered = Math.Max(lastAnswered, number);
            if (error == null) callbacks.Complete(call.Result, value);
            else if (error != "unknown") callbacks.Fail(call.Result, new CommandException(call.Command, error, value.ToString()));
            else callbacks.Fail(call.Result, new OutcomeUnknownException($"{call.Command} may or may not complete: {value}"));
        }

        void SendAck() => connection.Send(writer.Message(Protocol.Ack, 1).Any(acknowledged).Written);

        void Flush()
        {
            while (maySend && inFlight < Math.Min(queue.Count, Protocol.InputWindow))
            {
                var input = queue[inFlight++];
                lastSent = Math.Max(lastSent, input.Number);
                connection.Send(input.Pack(writer));
            }
        }

        /// <summary>A move or a camera is packed only when it is sent, so that it allocates nothing.</summary>
        struct Input
        {
            public int Tag;
            public long Number;
            public Vector2d Point, HalfSize;
            public byte[]? PackedCall;

            public ReadOnlySpan<byte> Pack(MsgpackWriter writer)
            {
                if (PackedCall != null) return PackedCall;
                writer.Message(Tag, Tag == Protocol.Move ? 3 : 5).Any(Number).Any(Point.X).Any(Point.Y);
                return (Tag == Protocol.Move ? writer : writer.Any(HalfSize.X).Any(HalfSize.Y)).Written;
            }
        }

        sealed class OpenCall
        {
            public readonly string Command;
            public readonly TaskCompletionSource<Value> Result = new TaskCompletionSource<Value>();

            public OpenCall(string command) => Command = command;
        }
    }
}
