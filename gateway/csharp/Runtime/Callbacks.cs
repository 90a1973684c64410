#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using System.Runtime.ExceptionServices;
    using System.Threading.Tasks;

    /// <summary>
    /// The only way in which the client runs the program's code. That code waits here until a message
    /// has been applied in full, so that it can neither see nor leave the session half changed.
    /// </summary>
    internal sealed class Callbacks
    {
        readonly Queue<Action> waiting = new Queue<Action>(16);
        readonly List<Exception> errors = new List<Exception>();

        /// <summary>Once set, tasks still complete but listeners hear nothing.</summary>
        public bool IsMuted { get; set; }

        public void Post(Action callback) => waiting.Enqueue(callback);

        public void Complete<T>(TaskCompletionSource<T> task, T result) => Post(() => task.TrySetResult(result));

        public void Fail<T>(TaskCompletionSource<T> task, Exception error) => Post(() => task.TrySetException(error));

        public void Run()
        {
            while (waiting.Count > 0) waiting.Dequeue()();
        }

        public void Invoke<T>(Action<T> listener, T value)
        {
            try
            {
                if (!IsMuted) listener(value);
            }
            catch (Exception error)
            {
                errors.Add(error);
            }
        }

        /// <summary>Throws what listeners have thrown since the last time.</summary>
        public void ThrowErrors()
        {
            if (errors.Count == 0) return;
            var thrown = errors.ToArray();
            errors.Clear();
            if (thrown.Length == 1) ExceptionDispatchInfo.Capture(thrown[0]).Throw();
            throw new AggregateException(thrown);
        }
    }

    /// <summary>The listeners of one event. Unlike in a plain C# event, one that throws stops no other.</summary>
    internal sealed class Listeners<T>
    {
        readonly Callbacks callbacks;
        Action<T>? combined;
        Delegate[] each = Array.Empty<Delegate>();

        public Listeners(Callbacks callbacks) => this.callbacks = callbacks;

        public void Add(Action<T>? listener) => Set(combined + listener);

        public void Remove(Action<T>? listener) => Set(combined - listener);

        public void Post(T value) => callbacks.Post(() => Invoke(value));

        /// <summary>Only for use within a callback that was posted.</summary>
        public void Invoke(T value)
        {
            foreach (var listener in each) callbacks.Invoke((Action<T>)listener, value);
        }

        void Set(Action<T>? listeners) => (combined, each) = (listeners, listeners?.GetInvocationList() ?? Array.Empty<Delegate>());
    }
}
