// What one player sees, kept current by applying each frame.

import { Originals } from "./edits.js";
import { applyMotion, Entity, freezeMotion } from "./entity.js";
import { dataView, setOwn } from "./msgpack.js";
import { MOTION_BYTES, MOVE_BYTES, readId } from "./protocol.js";
import { KnownTerrain } from "./terrain.js";

/** Deep equality, in which the order of a map's keys counts. */
function equal(a, b) {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return Object.is(a, b);
  const [keys, others] = [Object.keys(a), Object.keys(b)];
  return (
    Object.getPrototypeOf(a) === Object.getPrototypeOf(b) &&
    keys.length === others.length &&
    keys.every((key, index) => key === others[index] && equal(a[key], b[key]))
  );
}

const gameEvent = ([entity, name, fields, channel]) =>
  channel == null ? { entity, name, fields } : { entity, name, fields, channel };

export class ViewState {
  ownId = null;
  me = null;
  entities = new Map();
  view = null;
  camera = null;
  map = "main";
  instance = null;
  /** Empty on `main`, whose size is in the welcome. */
  mapSize = [];
  terrain = null;
  /** The ids that the last snapshot listed as in view, and whose states it left to later frames. */
  #pending = new Set();
  #originals = new Originals();

  constructor(clock) {
    this.clock = clock;
  }

  /** Applies a frame message, and returns what changed as the `Frame` that listeners get. */
  apply([, tick, , snapshot, left, states, moves, changes, events, , view, destroyed, pending]) {
    const gone = this.#remove(left, snapshot ? states : null, pending ?? []);
    const frame = {
      tick,
      snapshot,
      left: gone,
      entered: [],
      destroyed: destroyed.filter((id) => gone.includes(id)),
      changed: new Map(),
      events: events.map(gameEvent),
    };
    this.clock.frameArrived(tick, performance.now());
    for (const state of states) this.#applyState(state, frame);
    if (moves.length % MOVE_BYTES) throw new RangeError(`frame ${tick} has a broken move`);
    const records = dataView(moves);
    for (let at = 0; at < moves.length; at += MOVE_BYTES) {
      applyMotion(this.#entity(readId(records, at)), records, at + 8);
    }
    for (const [id, change] of changes) {
      const entity = this.#entity(id);
      const isEdited = Array.isArray(change);
      if (!isEdited) this.#originals.remember(entity, change);
      this.#applyProps(entity, isEdited ? this.#originals.edit(entity, change) : change, frame);
    }
    for (const [shape, radius, leaveRadius, camera, map, terrain] of view) {
      if (terrain?.length) this.terrain = new KnownTerrain(terrain, tick, this.terrain);
      else if (terrain) this.terrain = null;
      [this.map, this.instance, ...this.mapSize] = map ?? ["main", null];
      this.view = shape === null ? null : { shape, radius, leaveRadius };
      const [x, y, halfWidth, halfDepth] = camera ?? [];
      this.camera = camera && { x, y, halfWidth, halfDepth };
    }
    if (this.me === null) throw new RangeError(`frame ${tick} does not hold the player itself`);
    if (snapshot) this.#dropLostProps(states, changes);
    return frame;
  }

  /** A snapshot restates all that the player has, so a deploy has removed any other. */
  #dropLostProps(states, changes) {
    const restated = [
      ...states.filter(([id]) => id === this.ownId).map(([, , , props]) => props),
      ...changes.filter(([id]) => id === this.ownId).map(([, change]) => change),
    ].filter((props) => !Array.isArray(props));
    for (const name of Object.keys(this.me.props)) {
      if (!restated.some((props) => Object.hasOwn(props, name))) delete this.me.props[name];
    }
  }

  /** Removes the entities that left or that a snapshot omits, and returns their ids. */
  #remove(left, snapshotStates, pending) {
    let gone = left.filter((id) => id !== this.ownId);
    if (snapshotStates) {
      this.#pending = new Set(pending);
      const staying = new Set([...snapshotStates.map(([id]) => id), ...pending]);
      for (const id of gone) staying.delete(id);
      gone = [...this.entities.keys()].filter((id) => !staying.has(id));
    } else gone = gone.filter((id) => this.entities.has(id) || !this.#pending.has(id));
    for (const id of gone) {
      freezeMotion(this.#entity(id));
      this.entities.delete(id);
    }
    return gone;
  }

  #applyState([id, motion, kind, props], frame) {
    if (motion.length !== MOTION_BYTES) throw new RangeError(`entity ${id} has a broken motion`);
    const own = id === this.ownId;
    let entity = own ? this.me : this.entities.get(id);
    if (entity) {
      entity.kind = kind;
      this.#applyProps(entity, props, frame);
      // The player's own state leaves out its owner-only properties.
      for (const name of own ? [] : Object.keys(entity.props)) {
        if (!Object.hasOwn(props, name)) delete entity.props[name];
      }
    } else {
      entity = new Entity(id, kind, props, this.clock);
      if (own) this.me = entity;
      else {
        this.entities.set(id, entity);
        frame.entered.push(id);
      }
    }
    this.#originals.remember(entity, props);
    applyMotion(entity, dataView(motion), 0);
  }

  #applyProps({ id, props }, values, frame) {
    for (const [name, value] of Object.entries(values)) {
      if (Object.hasOwn(props, name) && equal(props[name], value)) continue;
      if (!frame.changed.has(id)) frame.changed.set(id, {});
      setOwn(frame.changed.get(id), name, value);
      setOwn(props, name, value);
    }
  }

  #entity(id) {
    const entity = id === this.ownId ? this.me : this.entities.get(id);
    if (!entity) throw new RangeError(`a frame speaks of entity ${id}, which is not in view`);
    return entity;
  }
}
