#nullable enable

namespace Worldshard
{
    using System;
    using System.Buffers.Binary;

    /// <summary>
    /// Carries messages from the thread that reads a socket to the one that polls, in two buffers that
    /// change places. A program that stops polling costs bounded memory: once too much waits, the rest is
    /// dropped, and the connection counts as lost when polling goes on. The resume then brings a snapshot.
    /// </summary>
    internal sealed class Inbox
    {
        /// <summary>The longest message does not count, or a huge snapshot could never get through.</summary>
        const int MaxWaitingBytes = 4 << 20;
        const int InitialBytes = 256 << 10;

        readonly object gate = new object();
        ByteBuffer filling = new ByteBuffer(InitialBytes);
        int longest;
        string? failure;
        bool hasOverflowed, hasLastWord;

        // Only the polling thread uses these.
        ByteBuffer draining = new ByteBuffer(InitialBytes);
        int taken;
        bool isInBatch;

        public string? Failure
        {
            get
            {
                lock (gate) return filling.Length == 0 && taken == draining.Length ? failure : null;
            }
        }

        /// <summary>A goodbye is kept even after an overflow, because it may forbid the resume.</summary>
        public void Add(ReadOnlySpan<byte> message, bool isGoodbye)
        {
            lock (gate)
            {
                if (filling.Length - longest > MaxWaitingBytes && !hasOverflowed)
                {
                    hasOverflowed = true;
                    failure ??= "the program did not poll for too long";
                }
                if (hasOverflowed && (!isGoodbye || hasLastWord)) return;
                hasLastWord = hasOverflowed;
                longest = Math.Max(longest, message.Length);
                filling.AddBigEndian(message.Length, sizeof(int));
                filling.Add(message);
            }
        }

        public void Fail(string why)
        {
            lock (gate) failure ??= why;
        }

        /// <summary>Returns false after each batch, so that a poll ends however fast messages come.</summary>
        public bool TryTake(out ReadOnlySpan<byte> message)
        {
            if (!isInBatch)
            {
                draining.Clear();
                taken = 0;
                lock (gate) (filling, draining, longest) = (draining, filling, 0);
            }
            message = default;
            isInBatch = taken < draining.Length;
            if (!isInBatch) return false;
            int length = BinaryPrimitives.ReadInt32BigEndian(draining.Written.Slice(taken));
            message = draining.Written.Slice(taken + sizeof(int), length);
            taken += sizeof(int) + length;
            return true;
        }
    }
}
