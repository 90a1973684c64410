// An entity in view, and the interpolation of its movement.

import { HALF_TURN, STEPS_PER_UNIT } from "./protocol.js";

/** How far back `positionAt` reaches. */
const HISTORY_SECONDS = 2;
/** How long the drawn position takes to catch up with a record that came late. */
const CATCH_UP_SECONDS = 0.25;
/** A jump that the entity's speed cannot explain in this long is a teleport. */
const MAX_LATENESS_SECONDS = 1.5;
/** How long a drawn entity takes to turn. A player who only aims is updated this often. */
const TURN_SECONDS = 0.1;
/** At most, while a player who steers makes up for a delay. */
const STEPS_PER_TICK = 2;

const wrapped = (angle) => angle - 2 * Math.PI * Math.round(angle / (2 * Math.PI));

/**
 * A stretch of straight movement, read from one motion record. It is drawn from the tick `start`
 * on. The offset (dx, dy) joins it to the previous segment, and fades over `easingTicks` ticks.
 */
class Segment {
  dx = 0;
  dy = 0;
  easingTicks = 1;
  /** How far it is from its facing at `start`. */
  turn = 0;

  constructor(view, at, tick, rate) {
    this.x = view.getUint32(at, true) / STEPS_PER_UNIT;
    this.y = view.getUint32(at + 4, true) / STEPS_PER_UNIT;
    this.altitude = view.getInt32(at + 8, true) / STEPS_PER_UNIT;
    this.vx = view.getFloat32(at + 12, true);
    this.vy = view.getFloat32(at + 16, true);
    this.facing = (view.getInt16(at + 20, true) * Math.PI) / HALF_TURN;
    this.start = this.tick = tick;
    this.rate = rate;
  }

  exactAt(tick) {
    const seconds = (tick - this.tick) / this.rate;
    return [this.x + this.vx * seconds, this.y + this.vy * seconds];
  }

  drawnAt(tick) {
    const [x, y] = this.exactAt(tick);
    const share = Math.max(1 - (tick - this.start) / this.easingTicks, 0);
    return [x + this.dx * share, y + this.dy * share];
  }

  facingAt(tick) {
    const share = Math.max(1 - (tick - this.start) / (TURN_SECONDS * this.rate), 0);
    return wrapped(this.facing + this.turn * share);
  }

  /** Eases in from where the previous segment is drawn, unless the entity has teleported. */
  blendFrom(previous, clock) {
    const [expectedX, expectedY] = previous.exactAt(this.tick);
    const jump = Math.hypot(this.x - expectedX, this.y - expectedY) - 2 / STEPS_PER_UNIT;
    const speeds = Math.hypot(previous.vx, previous.vy) + Math.hypot(this.vx, this.vy);
    const ticks = Math.max(this.tick - previous.tick, STEPS_PER_TICK);
    const seconds = Math.min(ticks / this.rate, MAX_LATENESS_SECONDS);
    if (jump > (clock.teleportDistance ?? speeds * seconds)) {
      this.start = Math.max(this.tick, previous.start);
      return;
    }
    this.start = Math.max(this.tick - 1, previous.start, clock.renderTick);
    const [[fromX, fromY], [toX, toY]] = [previous.drawnAt(this.start), this.exactAt(this.start)];
    [this.dx, this.dy] = [fromX - toX, fromY - toY];
    this.turn = wrapped(previous.facingAt(this.start) - this.facing);
    const [exactX, exactY] = previous.exactAt(this.start);
    const settled = Math.hypot(fromX - exactX, fromY - exactY) <= 2 / STEPS_PER_UNIT;
    const inOneTick = jump <= (STEPS_PER_TICK * speeds) / this.rate;
    const onTime = settled && this.start === this.tick - 1 && inOneTick;
    this.easingTicks = onTime ? 1 : Math.max(CATCH_UP_SECONDS * this.rate, 1);
  }
}

// Functions and not methods, so that `ViewState` can change an entity and a program cannot.
export let applyMotion, freezeMotion;

export class Entity {
  #clock;
  #segments = [];
  /** The tick at which the entity left the view, or null. */
  #lastTick = null;

  constructor(id, kind, props, clock) {
    Object.assign(this, { id, kind, props });
    this.#clock = clock;
  }

  get position() {
    return this.#segments.at(-1).exactAt(this.#lastTick ?? this.#clock.tick);
  }

  get altitude() {
    return this.#segments.at(-1).altitude;
  }

  get facing() {
    return this.#segments.at(-1).facing;
  }

  get velocity() {
    const { vx, vy } = this.#segments.at(-1);
    return [vx, vy];
  }

  positionAt(tick) {
    const [segment, at] = this.#segmentAt(tick);
    return segment.drawnAt(at);
  }

  facingAt(tick) {
    const [segment, at] = this.#segmentAt(tick);
    return segment.facingAt(at);
  }

  /** Also returns the tick, held to those that the entity has been seen at. */
  #segmentAt(tick) {
    const at = Math.max(Math.min(tick, this.#lastTick ?? tick), this.#segments[0].start);
    return [this.#segments.findLast((segment) => segment.start <= at), at];
  }

  static {
    applyMotion = (entity, view, at) => {
      const [clock, segments] = [entity.#clock, entity.#segments];
      const segment = new Segment(view, at, clock.tick, clock.rate);
      if (segments.at(-1)?.tick === clock.tick) segments.pop(); // As for a state and a move.
      if (segments.at(-1)?.tick > clock.tick) segments.length = 0;
      if (segments.length > 0) segment.blendFrom(segments.at(-1), clock);
      segments.push(segment);
      while (segments[1]?.start < clock.tick - HISTORY_SECONDS * clock.rate) segments.shift();
    };
    freezeMotion = (entity) => {
      entity.#lastTick = entity.#clock.tick;
    };
  }
}
