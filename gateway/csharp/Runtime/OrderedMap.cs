#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using Entry = System.Collections.Generic.KeyValuePair<Value, Value>;

    /// <summary>The entries of a map, in order. It never changes: an edit makes a new one.</summary>
    internal sealed class OrderedMap
    {
        /// <summary>A map with more entries than this is searched through an index.</summary>
        const int MaxScanned = 16;

        public static readonly OrderedMap Empty = new OrderedMap(Array.Empty<Entry>());

        public readonly Entry[] Entries;
        Dictionary<Value, int>? index;

        public OrderedMap(Entry[] entries) => Entries = entries;

        public int IndexOf(Value key)
        {
            if (Entries.Length > MaxScanned) return (index ??= BuildIndex()).TryGetValue(key, out int at) ? at : -1;
            for (int at = 0; at < Entries.Length; at++)
            {
                if (Entries[at].Key == key) return at;
            }
            return -1;
        }

        public OrderedMap With(Value key, Value value)
        {
            int at = IndexOf(key);
            var entries = new Entry[Entries.Length + (at < 0 ? 1 : 0)];
            Entries.CopyTo(entries, 0);
            entries[at < 0 ? Entries.Length : at] = new Entry(key, value);
            return new OrderedMap(entries) { index = at < 0 ? null : index };
        }

        public OrderedMap With(IEnumerable<Entry> changes)
        {
            var entries = new List<Entry>(Entries);
            var places = BuildIndex();
            foreach (var change in changes)
            {
                if (places.TryAdd(change.Key, entries.Count)) entries.Add(change);
                else entries[places[change.Key]] = change;
            }
            return new OrderedMap(entries.ToArray());
        }

        public OrderedMap Without(int at)
        {
            var entries = new List<Entry>(Entries);
            entries.RemoveAt(at);
            return new OrderedMap(entries.ToArray());
        }

        public bool HasSameEntries(OrderedMap other)
        {
            if (Entries.Length != other.Entries.Length) return false;
            for (int at = 0; at < Entries.Length; at++)
            {
                Entry mine = Entries[at], theirs = other.Entries[at];
                if (mine.Key != theirs.Key || mine.Value != theirs.Value) return false;
            }
            return true;
        }

        Dictionary<Value, int> BuildIndex()
        {
            var places = new Dictionary<Value, int>(Entries.Length);
            for (int at = 0; at < Entries.Length; at++) places[Entries[at].Key] = at;
            return places;
        }
    }
}
