// Maps local time to the fractional tick to draw, from the times at which frames arrive.

/** How far the render tick may run past the newest frame. */
const MAX_LEAD_SECONDS = 0.5;
const MAX_JITTER_MS = 250;
/** A program that has not asked for the render tick for so long is not drawing. */
const DRAWING_MS = 500;
/** How many of the latest arrivals the latency is estimated from. */
export const ARRIVALS_KEPT = 40;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class RenderClock {
  /** The tick of the newest frame. */
  tick = -1;
  rate = 1;
  /** The last tick that `read` returned. It goes back only if the world's ticks go back. */
  renderTick = -Infinity;
  #renderedAt = 0;
  /** For each recent frame, its arrival time minus its tick's time on the world's clock. */
  #lags = [];
  #delayMs;
  #offsetMs = 0;

  constructor(delayMs, teleportDistance) {
    this.#delayMs = delayMs;
    this.teleportDistance = teleportDistance;
  }

  /** Forgets the measured latency, which belonged to the previous connection. */
  reset(rate) {
    this.rate = rate;
    this.#lags = [];
  }

  frameArrived(tick, now) {
    if (tick <= this.tick) this.renderTick = -Infinity;
    this.tick = tick;
    const tickMs = 1000 / this.rate;
    if (this.#lags.push(now - tick * tickMs) > ARRIVALS_KEPT) this.#lags.shift();
    const lags = [...this.#lags].sort((a, b) => a - b);
    const jitter = Math.min(lags[Math.floor(0.9 * lags.length)] - lags[0], MAX_JITTER_MS);
    this.#offsetMs = lags[0] + (this.#delayMs ?? 1.5 * tickMs + jitter);
  }

  /** The tick to draw. It runs a little fast or slow to catch up, and jumps only if far behind. */
  read(now) {
    const target = ((now - this.#offsetMs) / 1000) * this.rate;
    const elapsed = (Math.max(now - this.#renderedAt, 0) / 1000) * this.rate;
    const behind = target - (this.renderTick + elapsed);
    const pace = 1 + clamp((2 * behind) / this.rate, -0.5, 0.5);
    const jumps = behind > this.rate || elapsed > this.rate;
    const next = jumps ? target : this.renderTick + elapsed * pace;
    this.#renderedAt = Math.max(now, this.#renderedAt);
    const latest = this.tick + MAX_LEAD_SECONDS * this.rate;
    this.renderTick = Math.max(this.renderTick, Math.min(next, latest));
    return this.renderTick;
  }

  /** The tick that the program is looking at: the last that it drew, or else the newest. */
  shown(now) {
    const isDrawing = this.renderTick > -Infinity && now - this.#renderedAt <= DRAWING_MS;
    return isDrawing ? this.renderTick : this.tick;
  }
}
