#nullable enable

namespace Worldshard
{
    using System;
    using System.Collections.Generic;
    using System.Globalization;
    using System.Linq;

    /// <summary>What a <see cref="Value"/> holds.</summary>
    public enum ValueKind : byte
    {
        /// <summary>Nothing: Python's None.</summary>
        Null,
        /// <summary>True or false.</summary>
        Bool,
        /// <summary>An integer that fits a long or a ulong.</summary>
        Int,
        /// <summary>A double.</summary>
        Float,
        /// <summary>Text.</summary>
        String,
        /// <summary>Bytes.</summary>
        Bytes,
        /// <summary>Values in order: a list, a tuple or a set of the game's.</summary>
        List,
        /// <summary>Values by key, in order: a dict or a record of the game's.</summary>
        Map,
    }

    /// <summary>
    /// A property, an argument, a result or an event's field. It never changes, so it is safe to keep.
    /// Numbers, text and booleans convert to it. Reading it as what it is not throws
    /// <see cref="InvalidCastException"/>.
    /// </summary>
    public readonly struct Value : IEquatable<Value>
    {
        readonly object? reference;
        readonly long bits;
        readonly bool isAboveLong;

        Value(ValueKind kind, long bits = 0, object? reference = null, bool isAboveLong = false)
        {
            Kind = kind;
            this.bits = bits;
            this.reference = reference;
            this.isAboveLong = isAboveLong;
        }

        /// <summary>The same as <c>default</c>.</summary>
        public static Value Null => default;

        /// <summary>What it holds.</summary>
        public ValueKind Kind { get; }

        /// <summary>Whether it holds nothing.</summary>
        public bool IsNull => Kind == ValueKind.Null;

        /// <summary>How many items a list has, or entries a map.</summary>
        public int Count => Kind == ValueKind.Map ? AsMap().Entries.Length : AsArray().Length;

        /// <summary>The items of a list.</summary>
        public IReadOnlyList<Value> Items => AsArray();

        /// <summary>The entries of a map, in order. A key is text or an integer.</summary>
        public IReadOnlyList<KeyValuePair<Value, Value>> Entries => AsMap().Entries;

        /// <summary>A list's item at an index, or a map's value for a key. A missing key gives Null.</summary>
        public Value this[Value key] =>
            Kind == ValueKind.List ? AsArray()[key.AsInt()] : TryGet(key, out var found) ? found : Null;

        /// <summary>Looks a key up in a map, and tells a missing key from one whose value is Null.</summary>
        public bool TryGet(Value key, out Value value)
        {
            var map = AsMap();
            int at = map.IndexOf(key);
            value = at < 0 ? Null : map.Entries[at].Value;
            return at >= 0;
        }

        /// <summary>Reads a boolean.</summary>
        public bool AsBool() => Kind == ValueKind.Bool ? bits != 0 : throw IsNot("a boolean");

        /// <summary>Reads an integer that fits an int. An entity's id needs <see cref="AsLong"/>.</summary>
        public int AsInt() => AsLong() == (int)bits ? (int)bits : throw IsNot("an int");

        /// <summary>Reads an integer that fits a long.</summary>
        public long AsLong() => Kind == ValueKind.Int && !isAboveLong ? bits : throw IsNot("a long");

        /// <summary>Reads an integer that is not negative.</summary>
        public ulong AsULong() =>
            Kind == ValueKind.Int && !IsNegative ? unchecked((ulong)bits) : throw IsNot("a ulong");

        /// <summary>Reads a float or an integer.</summary>
        public double AsDouble() => Kind switch
        {
            ValueKind.Float => BitConverter.Int64BitsToDouble(bits),
            ValueKind.Int => isAboveLong ? (double)AsULong() : bits,
            _ => throw IsNot("a number"),
        };

        /// <summary>Reads a float or an integer, rounded to single precision.</summary>
        public float AsFloat() => (float)AsDouble();

        /// <summary>Reads text.</summary>
        public string AsString() => reference as string ?? throw IsNot("text");

        /// <summary>Reads bytes, as a copy.</summary>
        public byte[] AsBytes() => AsSpan().ToArray();

        /// <summary>Makes a list, as in <c>Value.List(990, 500)</c>.</summary>
        public static Value List(params Value[] items) => List((IEnumerable<Value>)items);

        /// <summary>Makes a list.</summary>
        public static Value List(IEnumerable<Value> items) => Wrap(items.ToArray());

        /// <summary>Makes a map, as in <c>Value.Map(("to", 9), ("amount", 5))</c>.</summary>
        public static Value Map(params (Value Key, Value Value)[] entries) =>
            Map(entries.Select(entry => new KeyValuePair<Value, Value>(entry.Key, entry.Value)));

        /// <summary>Makes a map. Of two entries with one key, the later gives the value.</summary>
        public static Value Map(IEnumerable<KeyValuePair<Value, Value>> entries) =>
            Wrap(OrderedMap.Empty.With(entries));

        /// <summary>Reads one msgpack value. Malformed data throws <see cref="FormatException"/>.</summary>
        public static Value Unpack(ReadOnlySpan<byte> data)
        {
            var reader = new MsgpackReader(data);
            var value = reader.ReadValue();
            reader.ExpectEnd();
            return value;
        }

        /// <summary>Writes it as msgpack.</summary>
        public byte[] Pack() => new MsgpackWriter().Any(this).Written.ToArray();

        /// <summary>Wraps a boolean.</summary>
        public static implicit operator Value(bool value) => new Value(ValueKind.Bool, value ? 1 : 0);

        /// <summary>Wraps an integer.</summary>
        public static implicit operator Value(int value) => new Value(ValueKind.Int, value);

        /// <summary>Wraps an integer.</summary>
        public static implicit operator Value(uint value) => new Value(ValueKind.Int, value);

        /// <summary>Wraps an integer.</summary>
        public static implicit operator Value(long value) => new Value(ValueKind.Int, value);

        /// <summary>Wraps an integer.</summary>
        public static implicit operator Value(ulong value) =>
            new Value(ValueKind.Int, unchecked((long)value), null, value > long.MaxValue);

        /// <summary>Wraps a float.</summary>
        public static implicit operator Value(double value) =>
            new Value(ValueKind.Float, BitConverter.DoubleToInt64Bits(value));

        /// <summary>Wraps text, or null.</summary>
        public static implicit operator Value(string? value) =>
            value == null ? Null : new Value(ValueKind.String, 0, value);

        /// <summary>Wraps a copy of some bytes, or null.</summary>
        public static implicit operator Value(byte[]? value) => value == null ? Null : CopyOf(value);

        /// <summary>See <see cref="Equals(Value)"/>.</summary>
        public static bool operator ==(Value left, Value right) => left.Equals(right);

        /// <summary>See <see cref="Equals(Value)"/>.</summary>
        public static bool operator !=(Value left, Value right) => !left.Equals(right);

        /// <summary>Compares contents. The order of a map's keys counts, and 1 is not 1.0.</summary>
        public bool Equals(Value other)
        {
            if (Kind != other.Kind || bits != other.bits || isAboveLong != other.isAboveLong) return false;
            if (ReferenceEquals(reference, other.reference)) return true;
            return Kind switch
            {
                ValueKind.String => AsString() == other.AsString(),
                ValueKind.Bytes => AsSpan().SequenceEqual(other.AsSpan()),
                ValueKind.List => AsArray().AsSpan().SequenceEqual(other.AsArray()),
                _ => AsMap().HasSameEntries(other.AsMap()),
            };
        }

        /// <inheritdoc/>
        public override bool Equals(object? other) => other is Value value && Equals(value);

        /// <inheritdoc/>
        public override int GetHashCode() => Kind switch
        {
            ValueKind.String => AsString().GetHashCode(),
            ValueKind.Bytes => AsSpan().Length,
            ValueKind.List => Count,
            ValueKind.Map => Count,
            _ => bits.GetHashCode(),
        };

        /// <summary>For people to read. Text is quoted only inside a list or a map.</summary>
        public override string ToString() => Kind switch
        {
            ValueKind.Null => "null",
            ValueKind.Bool => AsBool() ? "true" : "false",
            ValueKind.Int when isAboveLong => AsULong().ToString(CultureInfo.InvariantCulture),
            ValueKind.Int => bits.ToString(CultureInfo.InvariantCulture),
            ValueKind.Float => AsDouble().ToString("R", CultureInfo.InvariantCulture),
            ValueKind.String => AsString(),
            ValueKind.Bytes => $"<{AsSpan().Length} bytes>",
            ValueKind.List => "[" + string.Join(", ", Items.Select(item => item.Quoted)) + "]",
            _ => "{" + string.Join(", ", Entries.Select(e => $"{e.Key.Quoted}: {e.Value.Quoted}")) + "}",
        };

        internal bool IsNegative => bits < 0 && !isAboveLong;

        string Quoted => Kind == ValueKind.String ? $"\"{reference}\"" : ToString();

        internal static Value Wrap(Value[] items) => new Value(ValueKind.List, 0, items);

        internal static Value Wrap(OrderedMap map) => new Value(ValueKind.Map, 0, map);

        internal static Value CopyOf(ReadOnlySpan<byte> bytes) => new Value(ValueKind.Bytes, 0, bytes.ToArray());

        internal Value[] AsArray() => reference as Value[] ?? throw IsNot("a list");

        internal OrderedMap AsMap() => reference as OrderedMap ?? throw IsNot("a map");

        internal ReadOnlySpan<byte> AsSpan() => reference as byte[] ?? throw IsNot("bytes");

        internal string? AsStringOrNull() => IsNull ? null : AsString();

        /// <summary>An item that a list may lack, because the server leaves it out at the end.</summary>
        internal Value ItemOrNull(int index) => index < AsArray().Length ? AsArray()[index] : Null;

        InvalidCastException IsNot(string wanted)
        {
            string found = reference == null ? ToString() : $"a value of the kind {Kind}";
            return new InvalidCastException($"expected {wanted}, but found {found}");
        }
    }
}
