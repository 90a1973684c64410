// Which part of the map the canvas shows. Screen lengths are CSS pixels, and y grows downwards.

const MAX_SCALE = 400;
const TRANSITION_MS = 110;
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);

export class Viewport {
  x = 0;
  y = 0;
  /** Pixels per map unit. */
  scale = 1;
  width = 1;
  height = 1;
  mapSize = null;
  /** Whether the centre and the scale follow the target. Panning and zooming switch them off. */
  following = true;
  #autoScale = true;
  /** The bounds given to `show`, or null if the target is the mode's default bounds. */
  #chosenBounds = null;
  /** What is left of a transition: the offset from the target, and the log of the scales' ratio. */
  #gap = null;
  /** The first drawing is infinitely late, so it jumps to the target. */
  #advancedAt = -Infinity;

  /** Whether the user has panned or zoomed since the last `show`. */
  get isAdjusted() {
    return !this.#autoScale;
  }

  withinMap(point) {
    return point.map((at, axis) => clamp(at, 0, this.mapSize?.[axis] ?? 0));
  }

  toScreen(x, y) {
    return [
      (x - this.x) * this.scale + this.width / 2,
      (y - this.y) * this.scale + this.height / 2,
    ];
  }

  toMap(left, top) {
    return [
      this.x + (left - this.width / 2) / this.scale,
      this.y + (top - this.height / 2) / this.scale,
    ];
  }

  /** The centre and scale that show these bounds with a margin. */
  fit([x0, y0, x1, y1]) {
    const room = (length) => Math.max(length - 2 * Math.min(0.08 * length, 56), 1);
    const scale = Math.min(room(this.width) / (x1 - x0), room(this.height) / (y1 - y0), MAX_SCALE);
    return { x: (x0 + x1) / 2, y: (y0 + y1) / 2, scale };
  }

  /** Moves smoothly to these bounds, or back to the mode's default bounds. */
  show(bounds = null) {
    this.#chosenBounds = bounds;
    this.following = this.#autoScale = true;
    this.#gap = null;
  }

  pan(right, down) {
    this.following = this.#autoScale = false;
    [this.x, this.y] = this.withinMap([this.x + right / this.scale, this.y + down / this.scale]);
  }

  /** Zooms about the point (left, top). Without one, the centre goes on following the target. */
  zoom(factor, left, top) {
    const smallest = this.mapSize ? this.fit([0, 0, ...this.mapSize]).scale / 2 : this.scale;
    const before = this.scale;
    this.scale = clamp(before * factor, smallest, MAX_SCALE);
    this.#autoScale = false;
    if (left === undefined) return;
    const growth = this.scale / before - 1;
    this.pan((left - this.width / 2) * growth, (top - this.height / 2) * growth);
  }

  /** Call it before each drawing, with the mode's default bounds. */
  advance(now, defaultBounds) {
    const target = this.fit(this.#chosenBounds ?? defaultBounds);
    const kept = reducedMotion.matches ? 0 : Math.exp((this.#advancedAt - now) / TRANSITION_MS);
    const gap = this.#gap ?? [
      this.x - target.x,
      this.y - target.y,
      Math.log(this.scale / target.scale),
    ];
    // The distance closes faster than the scale, so that a zoom does not overshoot its target.
    const [dx, dy, ratio] = (this.#gap = [gap[0] * kept ** 2, gap[1] * kept ** 2, gap[2] * kept]);
    this.#advancedAt = now;
    if (this.following) [this.x, this.y] = [target.x + dx, target.y + dy];
    if (this.#autoScale) this.scale = target.scale * Math.exp(ratio);
  }
}
