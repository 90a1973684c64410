// Walking the player, to a point or by keys, and the line to where it is going.

import * as palette from "./palette.js";
import { ring } from "./shapes.js";
import { clamp } from "./viewport.js";

export class Walk {
  /** Whether keys moved the player last. A walk to a point is smoother when interpolated. */
  isSteered = false;
  #client;
  #destination = null;

  constructor(client) {
    this.#client = client;
  }

  to(x, y) {
    const [width, height] = this.#client.mapSize;
    this.#destination = [clamp(x, 0, width), clamp(y, 0, height)];
    this.isSteered = false;
    this.#client.moveTo(...this.#destination);
  }

  steer(dx, dy) {
    if (this.#client.ending) return;
    this.#client.steer(dx, dy);
    if (this.#client.canSteer && (dx || dy)) [this.#destination, this.isSteered] = [null, true];
  }

  /** Drops the line, which would otherwise be drawn on the next map. */
  forgetMap() {
    this.#destination = null;
  }

  /** `from` is where the player is on the screen. */
  draw(context, viewport, from) {
    if (!this.#destination) return;
    const to = viewport.toScreen(...this.#destination);
    if (Math.hypot(to[0] - from[0], to[1] - from[1]) < 2) return void (this.#destination = null);
    context.strokeStyle = `${palette.WHITE}50`;
    context.beginPath();
    context.moveTo(...from);
    context.lineTo(...to);
    context.stroke();
    ring(context, to, 5, palette.WHITE);
  }
}
