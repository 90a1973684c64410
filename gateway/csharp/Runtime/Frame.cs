#nullable enable
namespace Worldshard
{
    /// <summary>
    /// What one tick has changed. The client fills this one object again for each frame, so copy what
    /// you need after the callback. The entities, changes and events in its lists may be kept.
    /// </summary>
    public sealed class Frame
    {
        internal Frame() { }

        /// <summary>The tick that it describes.</summary>
        public long Tick { get; private set; }

        /// <summary>Whether the server restated the view. The lists are still differences.</summary>
        public bool Snapshot { get; private set; }

        /// <summary>Those that have left the view. Handle them before <see cref="Entered"/>.</summary>
        public FrameList<Entity> Left { get; } = new FrameList<Entity>();

        /// <summary>Those that have come into view, which the player itself never does.</summary>
        public FrameList<Entity> Entered { get; } = new FrameList<Entity>();

        /// <summary>Those of <see cref="Left"/> that were destroyed.</summary>
        public FrameList<Entity> Destroyed { get; } = new FrameList<Entity>();

        /// <summary>One item for each entity whose properties have changed.</summary>
        public FrameList<EntityChange> Changed { get; } = new FrameList<EntityChange>();

        /// <summary>The game's events, in order.</summary>
        public FrameList<GameEvent> Events { get; } = new FrameList<GameEvent>();

        internal void Reset(long tick, bool snapshot)
        {
            (Tick, Snapshot) = (tick, snapshot);
            Left.Items.Clear();
            Entered.Items.Clear();
            Destroyed.Items.Clear();
            Changed.Items.Clear();
            Events.Items.Clear();
        }
    }

    /// <summary>The properties of one entity that have a new value.</summary>
    public readonly struct EntityChange
    {
        internal EntityChange(Entity entity, Value props) => (Entity, Props) = (entity, props);

        /// <summary>The entity, which already has them.</summary>
        public Entity Entity { get; }

        /// <summary>A map of their names and whole new values.</summary>
        public Value Props { get; }
    }

    /// <summary>Something that the game has emitted or published.</summary>
    public sealed class GameEvent
    {
        internal GameEvent(Value sent) => (EntityId, Name, Fields, Channel) =
            (sent[0].AsLong(), sent[1].AsString(), Value.Wrap(sent[2].AsMap()), sent.ItemOrNull(3).AsStringOrNull());

        /// <summary>The entity that emitted it, which need not be in view, or 0 if it was published.</summary>
        public long EntityId { get; }

        /// <summary>Its name, such as <c>level_up</c>.</summary>
        public string Name { get; }

        /// <summary>A map of its fields.</summary>
        public Value Fields { get; }

        /// <summary>The channel that it was published on, or null.</summary>
        public string? Channel { get; }

        /// <inheritdoc/>
        public override string ToString() => $"{Name} {Fields}";
    }
}
