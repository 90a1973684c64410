#nullable enable

namespace Worldshard
{
    using System;

    /// <summary>Applies edits. Only the lists and maps along an edit's path are copied.</summary>
    internal static class Edits
    {
        /// <summary>Returns a map of the properties that the edits concern, with their new values.</summary>
        public static OrderedMap Apply(Value props, Value[] edits)
        {
            var edited = OrderedMap.Empty;
            foreach (var edit in edits)
            {
                var name = edit[1][0];
                if (edit[1].Count > MsgpackReader.MaxDepth) throw DoesNotFit(edit);
                props = Edited(props, edit, 0);
                edited = edited.With(name, props[name]);
            }
            return edited;
        }

        static Value Edited(Value parent, Value edit, int depth)
        {
            int tag = edit[0].AsInt();
            var key = edit[1][depth];
            bool isLast = depth == edit[1].Count - 1, isMap = parent.Kind == ValueKind.Map;
            if (isLast && isMap && tag == Protocol.Set) return Value.Wrap(parent.AsMap().With(key, edit[2]));

            int at = isMap ? parent.AsMap().IndexOf(key) : key.AsInt();
            if (at < 0 || at >= parent.Count) throw DoesNotFit(edit);
            if (isLast && isMap && tag == Protocol.Delete) return Value.Wrap(parent.AsMap().Without(at));

            var part = !isLast ? Edited(parent[key], edit, depth + 1) : tag switch
            {
                Protocol.Set => edit[2],
                Protocol.Splice => Spliced(parent[key].AsArray(), edit),
                _ => throw DoesNotFit(edit),
            };
            if (isMap) return Value.Wrap(parent.AsMap().With(key, part));
            var items = (Value[])parent.AsArray().Clone();
            items[at] = part;
            return Value.Wrap(items);
        }

        static Value Spliced(Value[] old, Value edit)
        {
            int start = edit[2].AsInt(), removed = edit[3].AsInt();
            if (start < 0 || removed < 0 || removed > old.Length - start) throw DoesNotFit(edit);
            var added = edit[4].AsArray();
            var items = new Value[old.Length - removed + added.Length];
            Array.Copy(old, items, start);
            added.CopyTo(items, start);
            Array.Copy(old, start + removed, items, start + added.Length, old.Length - start - removed);
            return Value.Wrap(items);
        }

        static FormatException DoesNotFit(Value edit) => new FormatException($"an edit does not fit the value at {edit[1]}");
    }
}
