#nullable enable

namespace Worldshard
{
    using System;
    using System.Buffers.Binary;
    using System.Collections.Generic;
    using System.Linq;

    /// <summary>What one player sees, kept current by applying each frame.</summary>
    internal sealed class ViewState
    {
        public readonly RenderClock Clock;
        public readonly EntityCollection Entities = new EntityCollection();
        /// <summary>What the newest frame has changed.</summary>
        public readonly Frame Frame = new Frame();
        public long OwnId;
        public Vector2d MainSize;

        /// <summary>The ids that the last snapshot listed as in view, and whose states it left to later frames.</summary>
        readonly HashSet<long> pending = new HashSet<long>();
        /// <summary>Where each entity is in the frame's list of changes.</summary>
        readonly Dictionary<long, int> changePlaces = new Dictionary<long, int>();
        readonly Stack<Segment[]> unusedRings = new Stack<Segment[]>();
        Vector2d? otherSize;

        public ViewState(RenderClock clock) => Clock = clock;

        public Entity? Me { get; private set; }

        public View? View { get; private set; }

        public CameraArea? Camera { get; private set; }

        public string Map { get; private set; } = "main";

        public string? Instance { get; private set; }

        public Vector2d MapSize => otherSize ?? MainSize;

        public KnownTerrain? Terrain { get; private set; }

        public void Apply(in FrameMessage message, double now)
        {
            Frame.Reset(message.Tick, message.Snapshot);
            changePlaces.Clear();
            foreach (var id in message.Left)
            {
                if (Entities.TryGet(id.AsLong(), out var entity)) Remove(entity);
                else if (!message.Snapshot && id != OwnId && !pending.Contains(id.AsLong())) throw NotInView(id.AsLong());
            }
            if (message.Snapshot) RemoveOmitted(message.States, message.Pending);
            if (message.Destroyed.Length > 0) ListDestroyed(message.Destroyed);

            Clock.FrameArrived(message.Tick, now);
            foreach (var state in message.States) ApplyState(state);
            if (message.Moves.Length % Protocol.MoveBytes != 0) throw new FormatException($"frame {message.Tick} has a broken move");
            for (var moves = message.Moves; !moves.IsEmpty; moves = moves.Slice(Protocol.MoveBytes))
            {
                Find(BinaryPrimitives.ReadInt64LittleEndian(moves)).ApplyMotion(moves.Slice(sizeof(long)));
            }
            foreach (var change in message.Changes)
            {
                var entity = Find(change[0].AsLong());
                bool isEdited = change[1].Kind == ValueKind.List;
                ApplyProps(entity, isEdited ? Edits.Apply(entity.Props, change[1].AsArray()) : change[1].AsMap());
            }
            foreach (var sent in message.Events) Frame.Events.Items.Add(new GameEvent(sent));
            foreach (var view in message.View) ApplyView(view);
            if (Me == null) throw new FormatException($"frame {message.Tick} does not hold the player itself");
            if (message.Snapshot) DropLostProps(Me, message.States, message.Changes);
        }

        /// <summary>A snapshot restates all that the player has, so a deploy has removed any other.</summary>
        static void DropLostProps(Entity me, Value[] states, Value[] changes)
        {
            var restated = states.Where(state => state[0] == me.Id).Select(state => state[3])
                .Concat(changes.Where(change => change[0] == me.Id).Select(change => change[1]))
                .Where(props => props.Kind == ValueKind.Map).ToArray();
            me.Props = Value.Map(me.Props.Entries.Where(entry => restated.Any(props => props.TryGet(entry.Key, out _))));
        }

        void RemoveOmitted(Value[] states, Value[] later)
        {
            pending.Clear();
            pending.UnionWith(later.Select(id => id.AsLong()));
            var restated = new HashSet<long>(states.Select(state => state[0].AsLong()));
            foreach (var entity in Entities.ToArray())
            {
                if (!restated.Contains(entity.Id) && !pending.Contains(entity.Id)) Remove(entity);
            }
        }

        void Remove(Entity entity)
        {
            Entities.ById.Remove(entity.Id);
            unusedRings.Push(entity.Leave());
            Frame.Left.Items.Add(entity);
        }

        void ListDestroyed(Value[] ids)
        {
            var destroyed = new HashSet<Value>(ids);
            foreach (var entity in Frame.Left)
            {
                if (destroyed.Contains(entity.Id)) Frame.Destroyed.Items.Add(entity);
            }
        }

        void ApplyState(Value state)
        {
            long id = state[0].AsLong();
            var motion = state[1].AsSpan();
            if (motion.Length != Protocol.MotionBytes) throw new FormatException($"entity {id} has a broken motion");
            string kind = state[2].AsString();
            var props = state[3].AsMap();
            var entity = FindOrNull(id);
            if (entity != null)
            {
                entity.Kind = kind;
                ApplyProps(entity, props);
                // The player's own state leaves out its owner-only properties.
                if (entity != Me) entity.Props = state[3];
            }
            else
            {
                entity = new Entity(id, kind, state[3], Clock, unusedRings.Count > 0 ? unusedRings.Pop() : null);
                if (id == OwnId) Me = entity;
                else
                {
                    Entities.ById.Add(id, entity);
                    Frame.Entered.Items.Add(entity);
                }
            }
            entity.ApplyMotion(motion);
        }

        void ApplyProps(Entity entity, OrderedMap values)
        {
            var changes = Frame.Changed.Items;
            foreach (var (name, value) in values.Entries)
            {
                if (entity.Props.TryGet(name, out var old) && old == value) continue;
                entity.Props = Value.Wrap(entity.Props.AsMap().With(name, value));
                if (changePlaces.TryAdd(entity.Id, changes.Count)) changes.Add(new EntityChange(entity, Value.Wrap(OrderedMap.Empty)));
                int at = changePlaces[entity.Id];
                changes[at] = new EntityChange(entity, Value.Wrap(changes[at].Props.AsMap().With(name, value)));
            }
        }

        void ApplyView(Value view)
        {
            Value map = view.ItemOrNull(4), terrain = view.ItemOrNull(5);
            View = view[0].IsNull ? null : new View(view);
            Camera = view[3].IsNull ? (CameraArea?)null : new CameraArea(view[3]);
            Map = map.IsNull ? "main" : map[0].AsString();
            Instance = map.IsNull ? null : map[1].AsStringOrNull();
            otherSize = map.IsNull ? (Vector2d?)null : new Vector2d(map[2].AsDouble(), map[3].AsDouble());
            if (!terrain.IsNull) Terrain = terrain.Count == 0 ? null : new KnownTerrain(terrain, Clock.Tick, Terrain);
        }

        Entity? FindOrNull(long id) => id == OwnId ? Me : Entities.TryGet(id, out var entity) ? entity : null;

        Entity Find(long id) => FindOrNull(id) ?? throw NotInView(id);

        static FormatException NotInView(long id) => new FormatException($"a frame speaks of entity {id}, which is not in view");
    }
}
