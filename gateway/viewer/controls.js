// Mouse, touch and keyboard input on the map, which goes to the current mode.

import { byId } from "./dom.js";
import { clamp } from "./viewport.js";

const DRAG_PIXELS = 5;
const KEY_PIXELS = 60;
const ZOOM_STEP = 1.5;
const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

export class Controls {
  /** Where the mouse rests or a finger last tapped, or null. */
  pointer = null;
  #canvas;
  #mode;
  #pressed = new Map();
  #dragging = false;

  constructor(canvas, currentMode) {
    this.#canvas = canvas;
    this.#mode = currentMode;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    canvas.addEventListener("pointercancel", (event) => this.#release(event));
    canvas.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.pointer = null;
    });
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    addEventListener("keydown", (event) => this.#key(event));
    byId("zoom-in").addEventListener("click", () => this.#viewport.zoom(ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.#viewport.zoom(1 / ZOOM_STEP));
    byId("home").addEventListener("click", () => this.#viewport.show());
  }

  get #viewport() {
    return this.#mode().viewport;
  }

  #press(event) {
    if (event.button !== 0) return;
    this.#canvas.setPointerCapture(event.pointerId);
    this.#pressed.set(event.pointerId, [event.offsetX, event.offsetY]);
    this.#setDragging(this.#pressed.size > 1);
  }

  #move({ pointerId, offsetX: left, offsetY: top }) {
    const before = this.#pressed.get(pointerId);
    this.pointer = before ? null : [left, top];
    if (!before) return;
    const [right, down] = [before[0] - left, before[1] - top];
    if (!this.#dragging && Math.hypot(right, down) < DRAG_PIXELS) return;
    this.#setDragging(true);
    this.#pressed.set(pointerId, [left, top]);
    const [, other] = [...this.#pressed].find(([id]) => id !== pointerId) ?? [];
    if (!other) return this.#viewport.pan(right, down);
    const span = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
    this.#viewport.pan(right / 2, down / 2);
    this.#viewport.zoom(
      span([left, top]) / span(before),
      (left + other[0]) / 2,
      (top + other[1]) / 2,
    );
  }

  #release({ type, pointerId, offsetX, offsetY }) {
    if (!this.#pressed.delete(pointerId)) return;
    if (type === "pointerup" && !this.#dragging) {
      this.pointer = [offsetX, offsetY];
      this.#mode().tap(...this.#viewport.toMap(offsetX, offsetY));
    }
    if (this.#pressed.size === 0) this.#setDragging(false);
  }

  #setDragging(dragging) {
    this.#dragging = this.#canvas.classList.toggle("dragging", dragging);
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    const pinched = event.ctrlKey; // A trackpad reports a pinch as small steps with Ctrl held.
    const factor = Math.exp(-clamp(pixels * (pinched ? 0.01 : 0.002), -0.5, 0.5));
    if (this.#mode().hasPlayer && this.#viewport.following) this.#viewport.zoom(factor);
    else this.#viewport.zoom(factor, event.offsetX, event.offsetY);
  }

  #key(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.closest("input, select, #log")) return;
    const viewport = this.#viewport;
    if (ARROWS.has(key)) viewport.pan(...ARROWS.get(key).map((step) => step * KEY_PIXELS));
    else if (key === "+" || key === "=") viewport.zoom(ZOOM_STEP);
    else if (key === "-") viewport.zoom(1 / ZOOM_STEP);
    else if (key === "0") viewport.show();
    else if (key === "Enter" && target === this.#canvas) this.#mode().tap(viewport.x, viewport.y);
    else return;
    event.preventDefault();
  }
}
