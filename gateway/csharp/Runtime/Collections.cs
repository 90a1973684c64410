#nullable enable

namespace Worldshard
{
    using System.Collections;
    using System.Collections.Generic;
    using System.Diagnostics.CodeAnalysis;

    /// <summary>The entities in view. A <c>foreach</c> over it allocates nothing, and must not span a poll.</summary>
    public sealed class EntityCollection : IReadOnlyCollection<Entity>
    {
        internal readonly Dictionary<long, Entity> ById = new Dictionary<long, Entity>();
        readonly Dictionary<long, Entity>.ValueCollection values;

        internal EntityCollection() => values = ById.Values;

        /// <inheritdoc/>
        public int Count => ById.Count;

        /// <summary>The entity with an id. Throws <see cref="KeyNotFoundException"/> if it is not in view.</summary>
        public Entity this[long id] => ById[id];

        /// <summary>Whether the entity with an id is in view.</summary>
        public bool Contains(long id) => ById.ContainsKey(id);

        /// <summary>Finds the entity with an id, if it is in view.</summary>
        public bool TryGet(long id, [NotNullWhen(true)] out Entity? entity) => ById.TryGetValue(id, out entity);

        /// <summary>Goes through them in no particular order.</summary>
        public Dictionary<long, Entity>.ValueCollection.Enumerator GetEnumerator() => values.GetEnumerator();

        IEnumerator<Entity> IEnumerable<Entity>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }

    /// <summary>A list of a <see cref="Frame"/>. A <c>foreach</c> over it allocates nothing.</summary>
    public sealed class FrameList<T> : IReadOnlyList<T>
    {
        internal readonly List<T> Items = new List<T>();

        internal FrameList() { }

        /// <inheritdoc/>
        public int Count => Items.Count;

        /// <inheritdoc/>
        public T this[int index] => Items[index];

        /// <summary>Goes through them in order.</summary>
        public List<T>.Enumerator GetEnumerator() => Items.GetEnumerator();

        IEnumerator<T> IEnumerable<T>.GetEnumerator() => GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
    }
}
