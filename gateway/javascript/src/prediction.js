// Turns a player's steering into steps, and shows the player where they will take it.
// Times are in milliseconds. "Steering" in the protocol's page says what a client has to do.

import { dataView } from "./msgpack.js";
import { HALF_TURN, STEER } from "./protocol.js";

const NO_FACING = -32768;
const STEP_BYTES = 6;
const PROGRESS_BYTES = 29;
const MAX_STEPS = 64;
const AHEAD_MS = 1500;
/** What is left of a correction falls to a third in about this time. */
const EASE_MS = 100;
/**
 * Between two messages, so that a high tick rate stays within a gateway's limit.
 * It is doubled for a long message, which that limit counts as several.
 */
const LEAST_GAP_MS = 1000 / 60;
/** Steps that a timer has missed by more than this are not made up. */
const MAX_LATENESS_MS = 250;

const walks = ([dx, dy]) => dx !== 0 || dy !== 0;
const minus = ([x, y], [otherX, otherY]) => [x - otherX, y - otherY];
const plus = ([x, y], [dx, dy], share = 1) => [x + dx * share, y + dy * share];

function stepOf(dx, dy, facing) {
  if (![dx, dy, facing ?? 0].every(Number.isFinite)) {
    throw new TypeError("a direction and a facing must be finite numbers");
  }
  const longer = Math.max(Math.abs(dx), Math.abs(dy)) || 1;
  const turn = Math.atan2(Math.sin(facing), Math.cos(facing)) / Math.PI;
  const step = [dx / longer, dy / longer, turn].map((part) => Math.round(part * HALF_TURN));
  return facing == null ? [step[0], step[1], NO_FACING] : step;
}

export class Prediction {
  tickMs = 1000;
  isAllowed = false;
  /** How far the last frame has moved the place that its steps lead to. */
  correction = 0;
  #rule;
  #wanted = [0, 0, NO_FACING];
  #last = this.#wanted;
  /** Those that no frame has shown as run. The last is numbered `#newest`. */
  #steps = [];
  #newest = 0;
  #speed = 0;
  #stepAt = -Infinity;
  #sendAt = -Infinity;
  #sentAt = -Infinity;
  /** Where its steps lead. It is drawn on its way there from `#start`, over `#span`. */
  #goal = null;
  #start = [0, 0];
  #span = [0, 0];
  #offset = [0, 0];
  #offsetAt = 0;

  /** `rule(place, direction, speed)` returns the place after that step. */
  constructor(rule) {
    this.#rule = rule;
  }

  /** A new direction takes the next step early, so that it shows at once. */
  steer(dx, dy, facing, now) {
    const wanted = (this.#wanted = stepOf(dx, dy, facing));
    const turns = walks(wanted) && walks(minus(wanted, this.#last));
    const isNext = now < this.#stepAt && this.#stepAt <= now + this.tickMs;
    if (turns && isNext && this.#hasRoom) this.#takeStep(now);
  }

  /** Takes the steps that are due, and returns a message if one is. Call it again at `due`. */
  advance(now) {
    if (!walks(this.#last) || now - this.#stepAt > MAX_LATENESS_MS) {
      this.#stepAt = Math.max(this.#stepAt, now);
    }
    while (this.#wantsStep && this.#hasRoom && this.#stepAt <= now) this.#takeStep(this.#stepAt);
    if (this.#steps.length === 0 || now < this.#sendAt) return null;
    // The next step would bring them along, so this is only for when there is none.
    [this.#sentAt, this.#sendAt] = [now, now + Math.max(1.5 * this.tickMs, this.#leastGap)];
    const packed = new Uint8Array(STEP_BYTES * this.#steps.length);
    const view = dataView(packed);
    this.#steps.flat().forEach((part, at) => view.setInt16(2 * at, part, true));
    return [STEER, this.#newest - this.#steps.length + 1, packed];
  }

  get due() {
    const stepsAt = this.#wantsStep && this.#hasRoom ? this.#stepAt : Infinity;
    return Math.min(stepsAt, this.#steps.length > 0 ? this.#sendAt : Infinity);
  }

  /** Takes a frame's item. With `jumps` the player is on another map, and nothing is eased. */
  takeProgress(packed, now, jumps) {
    if (!packed?.length) return void ([this.isAllowed, this.#goal, this.#steps] = [false, null, []]);
    if (packed.length !== PROGRESS_BYTES) throw new RangeError("its steering record is broken");
    const view = dataView(packed);
    const done = view.getUint32(0, true);
    let goal = [view.getFloat64(4, true), view.getFloat64(12, true)];
    [this.#speed, this.isAllowed] = [view.getFloat64(20, true), packed[28] !== 0];
    this.#newest = Math.max(this.#newest, done);
    this.#steps.splice(0, this.#steps.length - (this.#newest - done));
    for (const step of this.isAllowed ? this.#steps : []) goal = this.#rule(goal, step, this.#speed);
    const [old, drawn] = [jumps ? null : this.#goal, this.position(now)];
    this.#goal = goal;
    this.correction = old ? Math.hypot(...minus(goal, old)) : 0;
    if (!old || this.correction > Math.max(this.#speed, 5)) {
      [this.#start, this.#offset] = [goal, [0, 0]];
    } else if (this.correction > 0) {
      this.#start = plus(this.#start, minus(goal, old));
      [this.#offset, this.#offsetAt] = [minus(drawn, this.#onWay(now)), now];
    }
  }

  /** Where to draw it, or null if the world does not let it steer. */
  position(now) {
    const left = Math.exp(Math.min(this.#offsetAt - now, 0) / EASE_MS);
    return this.#goal && plus(this.#onWay(now), this.#offset, left);
  }

  /** That of its steering, while some of that has yet to come back from the server, or null. */
  get facing() {
    const [dx, dy, turn] = this.#wanted;
    if (!this.isAllowed || !(this.#steps.length > 0 || this.#wantsStep)) return null;
    if (turn !== NO_FACING) return (turn * Math.PI) / HALF_TURN;
    return walks(this.#wanted) ? Math.atan2(dy, dx) : null;
  }

  get #wantsStep() {
    return walks(this.#wanted) || this.#wanted.some((part, at) => part !== this.#last[at]);
  }

  get #hasRoom() {
    const most = Math.min(MAX_STEPS, Math.ceil(AHEAD_MS / this.tickMs));
    return this.isAllowed && this.#steps.length < most;
  }

  get #leastGap() {
    return LEAST_GAP_MS * (this.#steps.length > MAX_STEPS / 2 ? 2 : 1);
  }

  #takeStep(now) {
    this.#stepAt += this.tickMs;
    [this.#start, this.#span] = [this.#onWay(now), [now, this.#stepAt]];
    this.#goal = this.#rule(this.#goal, this.#wanted, this.#speed);
    this.#steps.push((this.#last = this.#wanted));
    this.#newest++;
    this.#sendAt = this.#sentAt + this.#leastGap;
  }

  #onWay(now) {
    const [began, ends] = this.#span;
    const share = now >= ends ? 1 : Math.max(now - began, 0) / (ends - began);
    return plus(this.#start, minus(this.#goal, this.#start), share);
  }
}
