// Walking the player, to a point or by keys, and the line to where it is going.
//
// A move has no result, so what became of it is read from the frames that follow the one in which
// the world applied it. Time is counted in frames, so that a slow link is never taken for a refusal.

import * as palette from "./palette.js";
import { ring } from "./shapes.js";
import { clamp, distance } from "./viewport.js";

/** How long the player may stand before its walk counts as over. A path may take some ticks. */
const STANDING_SECONDS = 0.6;
const MIN_STANDING_FRAMES = 5;
const ARRIVED_WITHIN = 0.1;

export class Walk {
  /** Whether keys moved the player last. A walk to a point is smoother when interpolated. */
  isSteered = false;
  #client;
  #listener;
  /** The walk under way, or null. It is `accepted` once the player is seen to act on it. */
  #walk = null;

  /**
   * `listener.mayStart()` is asked before each walk to a point, and
   * `listener.stopped(words)` is told why a walk did not end at its point.
   */
  constructor(client, listener) {
    [this.#client, this.#listener] = [client, listener];
    client.on("frame", () => this.#follow());
  }

  to(x, y) {
    const { mapSize, me, ending } = this.#client;
    const point = [clamp(x, 0, mapSize[0]), clamp(y, 0, mapSize[1])];
    if (ending || !this.#listener.mayStart()) return;
    const { position, velocity } = me;
    this.#walk = { point, position, velocity, applied: false, accepted: false, standing: 0 };
    this.isSteered = false;
    this.#client.moveTo(...point);
  }

  /** Walks to an entity's place, or beside it if that is in a wall, as a door's is. */
  upTo(x, y) {
    const { terrain, me } = this.#client;
    const sides = terrain?.isFree(x, y) === false ? freePointsBeside(terrain, x, y) : [];
    sides.sort((a, b) => distance(a, me.position) - distance(b, me.position));
    this.to(...(sides[0] ?? [x, y]));
  }

  steer(dx, dy) {
    if (this.#client.ending) return;
    this.#client.steer(dx, dy);
    if (this.#client.canSteer && (dx || dy)) [this.#walk, this.isSteered] = [null, true];
  }

  /** Drops the line, which would otherwise be drawn on the next map. */
  forgetMap() {
    this.#walk = null;
  }

  /** `from` is where the player is on the screen. The line is dashed until the player sets off. */
  draw(context, viewport, from) {
    if (!this.#walk) return;
    const to = viewport.toScreen(...this.#walk.point);
    context.strokeStyle = `${palette.WHITE}50`;
    context.setLineDash(this.#walk.accepted ? [] : [2, 6]);
    context.beginPath();
    context.moveTo(...from);
    context.lineTo(...to);
    context.stroke();
    ring(context, to, 5, palette.WHITE);
    context.setLineDash([]);
  }

  #follow() {
    const [walk, { me, tickRate, unappliedInputs }] = [this.#walk, this.#client];
    if (!walk) return;
    const { position, velocity } = me;
    const hasMoved = distance(position, walk.position) > 0;
    const hasTurned = distance(velocity, walk.velocity) > 0;
    const isWalking = Math.hypot(...velocity) > 0;
    walk.position = position;
    walk.applied ||= unappliedInputs === 0;
    if (!walk.applied) return;

    // An earlier walk that goes on proves nothing: the game may have ignored this one.
    walk.accepted ||= isWalking && (hasTurned || isHeadingFor(walk.point, position, velocity));
    walk.standing = hasMoved || isWalking ? 0 : walk.standing + 1;
    if (!isWalking && distance(position, walk.point) < ARRIVED_WITHIN) this.#walk = null;
    else if (walk.standing >= Math.max(STANDING_SECONDS * tickRate, MIN_STANDING_FRAMES)) {
      this.#walk = null;
      this.#listener.stopped(this.#whyStopped(walk));
    }
  }

  /** A client knows walls and its own speed only in a world that sends them. */
  #whyStopped({ point, position, accepted }) {
    const { terrain, me } = this.#client;
    const left = distance(position, point);
    const what = accepted
      ? `You stopped ${+left.toFixed(1)} short of the point`
      : "You did not go there";
    const step = Math.min((terrain?.cell ?? 0) / 4 / left, 1);
    const ahead = position.map((own, axis) => own + (point[axis] - own) * step);
    if (me.props.speed === 0) return `${what}: your speed is 0.`;
    if (terrain?.isFree(...point) === false) return `${what}: it is inside a wall.`;
    if (terrain?.isFree(...ahead) === false) return `${what}: a wall is in the way.`;
    if (accepted) return `${what}: a wall or the game stopped you.`;
    return `${what}: the game ignored the move, you are held, or no way leads there.`;
  }
}

/** A point just past each free side of the cell that holds (x, y). */
function freePointsBeside(terrain, x, y) {
  const { cell, bounds } = terrain;
  const beyond = (at, origin) => {
    const low = origin + Math.floor((at - origin) / cell) * cell;
    return [low - cell / 4, low + cell + cell / 4];
  };
  const [xs, ys] = [beyond(x, bounds[0]), beyond(y, bounds[1])];
  const points = [...xs.map((each) => [each, y]), ...ys.map((each) => [x, each])];
  return points.filter((point) => terrain.isFree(...point));
}

function isHeadingFor([x, y], [ownX, ownY], [vx, vy]) {
  const [dx, dy] = [x - ownX, y - ownY];
  return dx * vx + dy * vy > 0.9999 * Math.hypot(dx, dy) * Math.hypot(vx, vy);
}
