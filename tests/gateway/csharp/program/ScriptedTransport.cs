using System;
using System.Collections.Generic;
using Worldshard;

/// <summary>A connection whose other end is the test.</summary>
sealed class ScriptedTransport : ITransport
{
    public readonly Queue<byte[]> Arrived = new Queue<byte[]>();
    public readonly List<Value> Sent = new List<Value>();
    public string Url = "";
    public bool IsCut, IsDisposed;

    public bool HasOpened => true;

    public string? Failure => IsCut && Arrived.Count == 0 ? "cut" : null;

    public void Send(ReadOnlySpan<byte> message) => Sent.Add(message.ToArray());

    public bool TryReceive(out ReadOnlySpan<byte> message)
    {
        bool any = Arrived.TryDequeue(out var next);
        message = next;
        return any;
    }

    public void Dispose() => IsDisposed = true;
}
