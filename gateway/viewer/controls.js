// Mouse, touch and keyboard input on the map. It pans, zooms, or goes to the picker.

import { byId, isKeyTaken } from "./dom.js";
import { FINGER_REACH, MOUSE_REACH } from "./picker.js";
import { selection } from "./selection.js";
import { showTab } from "./tabs.js";
import { clamp } from "./viewport.js";

const DRAG_PIXELS = 5;
const KEY_PIXELS = 60;
const FINE_KEY_PIXELS = 10;
const TAKES_ARROWS = "[type=radio], #log, dd";
/** How long a finger counts as resting where it tapped. */
const TAP_MS = 2500;
const ZOOM_STEP = 1.5;
const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

function showKeys() {
  showTab("legend");
  byId("keys").parentElement.scrollIntoView();
}

/** Puts the focus on the first of those that the mode's panel shows now. */
function focusOn(selector) {
  showTab("mode");
  [...document.querySelectorAll(selector)].find((node) => node.checkVisibility())?.focus();
}

function focusOnCommands() {
  const isOneOpen = document.querySelector("#command-list [open]") !== null;
  focusOn(isOneOpen ? "#command-list [open] form :is(input, select, button)" : "#commands summary");
}

export class Controls {
  /** Where the mouse rests or a finger last tapped, or null. */
  pointer = null;
  /** How near to it an entity must be, to be picked. */
  reach = MOUSE_REACH;
  /** Whether taps and drags add to the selection, as they do while Shift is held. */
  isSelecting = false;
  /** Whether a key was used on the map last, and not a pointer. */
  isKeyed = false;
  #canvas;
  #mode;
  #picker;
  #forgetting;
  /** The two corners of the box that is being dragged, or null. */
  #corners = null;
  #pressed = new Map();
  #dragging = false;

  constructor(canvas, currentMode, picker) {
    this.#picker = picker;
    this.#canvas = canvas;
    this.#mode = currentMode;
    canvas.addEventListener("pointerdown", (event) => this.#press(event));
    canvas.addEventListener("pointermove", (event) => this.#move(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    canvas.addEventListener("pointercancel", (event) => this.#release(event));
    canvas.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.pointer = null;
    });
    canvas.addEventListener("contextmenu", (event) => {
      event.preventDefault();
      if (event.button === 2) picker.choosePoint([event.offsetX, event.offsetY]);
    });
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    addEventListener("keydown", (event) => this.#key(event));
    byId("zoom-in").addEventListener("click", () => this.#viewport.zoom(ZOOM_STEP));
    byId("zoom-out").addEventListener("click", () => this.#viewport.zoom(1 / ZOOM_STEP));
    byId("home").addEventListener("click", () => this.#viewport.show());
    byId("show-keys").addEventListener("click", showKeys);
    byId("select-several").addEventListener("click", () => this.#setSelecting(!this.isSelecting));
  }

  /** The box that is being dragged, as [left, top, right, bottom], or null. */
  get box() {
    if (!this.#corners || !this.#dragging) return null;
    const [[x0, y0], [x1, y1]] = this.#corners;
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  get #viewport() {
    return this.#mode().viewport;
  }

  #press(event) {
    if (event.button !== 0) return;
    this.#canvas.setPointerCapture(event.pointerId);
    this.isKeyed = false;
    const at = [event.offsetX, event.offsetY];
    this.#pressed.set(event.pointerId, at);
    this.reach = event.pointerType === "mouse" ? MOUSE_REACH : FINGER_REACH;
    const startsBox = this.#pressed.size === 1 && (this.isSelecting || event.shiftKey);
    this.#corners = startsBox ? [at, at] : null;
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
    if (this.#corners) return void (this.#corners[1] = [left, top]);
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

  #release({ type, pointerId, pointerType, offsetX, offsetY, shiftKey }) {
    if (!this.#pressed.delete(pointerId)) return;
    if (type === "pointerup" && !this.#dragging) {
      this.pointer = [offsetX, offsetY];
      clearTimeout(this.#forgetting);
      if (pointerType !== "mouse")
        this.#forgetting = setTimeout(() => (this.pointer = null), TAP_MS);
      this.#picker.tap(this.pointer, this.reach, this.isSelecting || shiftKey);
    } else if (type === "pointerup" && this.box) this.#picker.addBox(this.box);
    this.#corners = null;
    if (this.#pressed.size === 0) this.#setDragging(false);
  }

  #setSelecting(isSelecting) {
    byId("select-several").ariaPressed = this.isSelecting = isSelecting;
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
    const { target, shiftKey } = event;
    const isInPanel = target.closest("aside") !== null && !event.isComposing;
    if (event.key === "Escape" && isInPanel) return this.#canvas.focus();
    if (isKeyTaken(event)) return;
    // The slash goes on into the line, where it begins a command.
    if (event.key === "/") return focusOn("#line");
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const [viewport, picker, adds] = [this.#viewport, this.#picker, shiftKey || this.isSelecting];
    const middle = [viewport.width / 2, viewport.height / 2];
    if (ARROWS.has(key) && !target.closest(TAKES_ARROWS)) {
      viewport.pan(
        ...ARROWS.get(key).map((step) => step * (shiftKey ? FINE_KEY_PIXELS : KEY_PIXELS)),
      );
    } else if (key === "+" || key === "=") viewport.zoom(ZOOM_STEP);
    else if (key === "-") viewport.zoom(1 / ZOOM_STEP);
    else if (key === "0") viewport.show();
    else if (key === "Enter" && target === this.#canvas) picker.tap(middle, MOUSE_REACH, adds);
    else if (key === "n" || key === "p") picker.step(key === "n" ? 1 : -1, adds);
    else if (key === "l") picker.selectAlike();
    else if (key === "g") picker.walkToSelection();
    else if (key === "t") focusOn("#name, #line, #sought, #admin-token");
    else if (key === "c") focusOnCommands();
    else if (key === "?") showKeys();
    else if (key === "Escape") {
      selection.clear();
      this.#setSelecting(false);
    } else return;
    [this.pointer, this.isKeyed] = [null, true];
    event.preventDefault();
  }
}
