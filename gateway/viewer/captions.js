// Names and speech bubbles on the map. They stay on the screen, and none covers another.

import * as palette from "./palette.js";
import { clamp } from "./viewport.js";

const EDGE = 4;
const NAME_HEIGHT = 15;
const BUBBLE_LINE = 17;
const BUBBLE_WIDTH = 240;
const MAX_BUBBLE_LINES = 3;
/** How many places a caption tries, each further from its entity, before it is left out. */
const TRIES = 4;

/** Breaks text into lines, between words where it can. */
function wrap(context, text, width) {
  const lines = [""];
  for (const character of text) {
    const line = lines.pop() + character;
    const cut = line.lastIndexOf(" ") + 1 || line.length - character.length;
    if (context.measureText(line.trimEnd()).width <= width) lines.push(line);
    else lines.push(line.slice(0, cut), line.slice(cut));
  }
  const kept = lines.map((line) => line.trim()).filter(Boolean);
  if (kept.length > MAX_BUBBLE_LINES) kept.splice(MAX_BUBBLE_LINES - 1, Infinity, "…");
  return kept;
}

/** For one picture. What is added first gets the best place. */
export class Captions {
  #context;
  #viewport;
  #taken = [];

  constructor(context, viewport) {
    [this.#context, this.#viewport] = [context, viewport];
  }

  /** Writes a name under a point. */
  name(text, [left, top], colour) {
    const context = this.#context;
    context.font = palette.font(12, 600);
    const width = context.measureText(text).width + 4;
    const box = this.#place(left - width / 2, top, width, NAME_HEIGHT, NAME_HEIGHT);
    if (!box) return;
    this.#within(box, () => {
      Object.assign(context, { strokeStyle: `${palette.BACKGROUND}c0`, lineWidth: 3 });
      context.strokeText(text, box[0] + width / 2, box[1] + 11.5);
      context.fillStyle = colour;
      context.fillText(text, box[0] + width / 2, box[1] + 11.5);
    });
  }

  /** Draws a bubble over a point. `speech` has the `words`, and keeps their lines for next time. */
  bubble(speech, [left, top]) {
    const context = this.#context;
    context.font = palette.font(13);
    const room = Math.min(BUBBLE_WIDTH, this.#viewport.width - 2 * EDGE) - 20;
    if (speech.room !== room)
      Object.assign(speech, { room, lines: wrap(context, speech.words, room) });
    const { lines } = speech;
    if (lines.length === 0) return;
    const width = Math.max(...lines.map((line) => context.measureText(line).width)) + 20;
    const height = lines.length * BUBBLE_LINE + 9;
    const at = [left - width / 2, top - height - 6, width, height];
    const box = this.#place(...at, -height - 2) ?? this.#place(...at, height + 2);
    if (!box) return;
    const [x, y] = box;
    context.fillStyle = palette.TEXT;
    context.beginPath();
    context.roundRect(...box, 8);
    if (Math.abs(y - at[1]) < 1 && left > x + 8 && left < x + width - 8) {
      context.moveTo(left - 5, y + height);
      context.lineTo(left + 5, y + height);
      context.lineTo(left, top);
    }
    context.fill();
    context.fillStyle = palette.BACKGROUND;
    this.#within(box, () =>
      lines.forEach((line, row) =>
        context.fillText(line, x + width / 2, y + 17.5 + row * BUBBLE_LINE),
      ),
    );
  }

  /** Takes the first free box on the screen, going `step` down at each try. Null if none is. */
  #place(left, top, width, height, step) {
    const x = clamp(left, EDGE, this.#viewport.width - width - EDGE);
    const first = clamp(top, EDGE, this.#viewport.height - height - EDGE);
    for (let tried = 0, y = first; tried < TRIES; tried++, y += step) {
      if (y < 0 || y + height > this.#viewport.height) break;
      const covers = ([x0, y0, w, h]) =>
        x < x0 + w && x0 < x + width && y + 0.01 < y0 + h && y0 + 0.01 < y + height;
      if (this.#taken.some(covers)) continue;
      this.#taken.push([x, y, width, height]);
      return this.#taken.at(-1);
    }
    return null;
  }

  /** Stacked combining marks would spill out of a box. */
  #within(box, write) {
    const context = this.#context;
    context.save();
    context.beginPath();
    context.rect(...box);
    context.clip();
    Object.assign(context, { textAlign: "center", lineJoin: "round" });
    write();
    context.restore();
  }
}
