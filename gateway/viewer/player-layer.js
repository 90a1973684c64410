// Draws what one player sees: its view, the entities that enter and leave it, and their speech.

import { nameOf, shortened } from "./format.js";
import * as palette from "./palette.js";
import { bubble, circle, disc, ring } from "./shapes.js";
import { clamp } from "./viewport.js";

const FADE_MS = 900;
const SPEECH_MS = 6000;
const MAX_LABELS = 60;
const PICK_RADIUS_PIXELS = 14;
const ROUND_SHAPES = new Set(["circle", "sphere", "cylinder"]);

/** The half-width and half-depth of a view on the map's plane, or null if it has no edge. */
function extent(view, which) {
  const radius = view?.[which] ?? null;
  if (radius === null) return null;
  if (!Array.isArray(radius)) return [radius, radius];
  return view.shape === "cylinder" ? [radius[0], radius[0]] : radius;
}

export class PlayerLayer {
  #client;
  #walk;
  #tick = 0;
  #ownPlace = [0, 0];
  #inView = new Map();
  #departed = [];
  #speech = new Map();

  constructor(client, walk) {
    this.#walk = walk;
    this.#client = client;
    client.on("frame", (frame) => this.#onFrame(frame, performance.now()));
  }

  say(id, words) {
    if (id !== this.#client.me.id && !this.#inView.has(id)) return;
    this.#speech.set(id, { words: shortened(words, 48), since: performance.now() });
  }

  /** Drops what would otherwise be drawn on the next map. */
  forgetMap() {
    this.#departed = [];
  }

  /** Sets the time to draw, and returns the bounds that show the player's whole view. */
  advance(now) {
    const { view, mapSize } = this.#client;
    this.#tick = this.#client.renderTick(now);
    this.#ownPlace = this.#walk.isSteered
      ? this.#client.predictedPosition
      : this.#client.me.positionAt(this.#tick);
    const halfSize = extent(view, "leaveRadius");
    if (!halfSize) return [0, 0, ...mapSize];
    const [x, y] = this.#ownPlace;
    const [halfWidth, halfDepth] = halfSize.map((length) => 1.1 * Math.max(length, 1));
    return [x - halfWidth, y - halfDepth, x + halfWidth, y + halfDepth];
  }

  draw(context, viewport, now) {
    const { me } = this.#client;
    const onScreen = (entity) => viewport.toScreen(...this.#placeOf(entity));
    const ageOf = (since) => clamp((now - since) / FADE_MS, 0, 1);
    const size = clamp(2.2 * Math.sqrt(viewport.scale), 2, 7);
    this.#drawView(context, viewport, onScreen(me));
    this.#walk.draw(context, viewport, onScreen(me));
    for (const { entity, since } of this.#departed) {
      const age = ageOf(since);
      context.globalAlpha = 1 - age;
      disc(context, onScreen(entity), size, palette.BAD);
      ring(context, onScreen(entity), size + 12 * (1 - age), palette.BAD);
    }
    const labels = [];
    for (const { entity, since } of this.#inView.values()) {
      const [at, name, age] = [onScreen(entity), nameOf(entity), ageOf(since)];
      context.globalAlpha = 1 - age;
      if (age < 1) ring(context, at, size + 14 * Math.sqrt(age), palette.GOOD);
      context.globalAlpha = 1;
      if (name) disc(context, at, size + 1, palette.WARN);
      else disc(context, at, size - 0.5, palette.kindColour(entity.kind));
      if (name) labels.push([name, at]);
    }
    context.globalAlpha = 1;
    disc(context, onScreen(me), size + 7, `${palette.WHITE}22`);
    disc(context, onScreen(me), size + 2, palette.WHITE);

    context.textAlign = "center";
    context.font = palette.font(12, 600);
    context.fillStyle = palette.TEXT;
    for (const [name, [left, top]] of labels.length > MAX_LABELS ? [] : labels) {
      context.fillText(shortened(name, 24), left, top + size + 17);
    }
    context.fillText(shortened(nameOf(me) ?? "you", 24), ...shifted(onScreen(me), size + 22));
    for (const [id, { words, since }] of this.#speech) {
      const speaker = id === me.id ? me : this.#inView.get(id)?.entity;
      if (!speaker || now - since > SPEECH_MS) this.#speech.delete(id);
      else bubble(context, shifted(onScreen(speaker), -size - 9), words);
    }
  }

  /** The entity nearest to a point on the screen and where it is drawn, or null. */
  entityAt(viewport, [left, top]) {
    let [nearest, best] = [null, PICK_RADIUS_PIXELS];
    for (const entity of [this.#client.me, ...this.#client.entities.values()]) {
      const at = viewport.toScreen(...this.#placeOf(entity));
      const distance = Math.hypot(at[0] - left, at[1] - top);
      if (distance < best) [nearest, best] = [{ entity, at }, distance];
    }
    return nearest;
  }

  #placeOf(entity) {
    return entity === this.#client.me ? this.#ownPlace : entity.positionAt(this.#tick);
  }

  #onFrame({ left, entered }, now) {
    this.#departed = this.#departed.filter(({ since }) => now - since < FADE_MS);
    for (const id of left) {
      this.#departed.push({ entity: this.#inView.get(id).entity, since: now });
      this.#inView.delete(id);
    }
    for (const id of entered) {
      this.#inView.set(id, { entity: this.#client.entities.get(id), since: now });
    }
  }

  #drawView(context, viewport, [left, top]) {
    const { view, camera } = this.#client;
    context.lineWidth = 1;
    context.strokeStyle = `${palette.WHITE}70`;
    context.font = palette.font(11);
    context.textAlign = "center";
    if (camera) {
      const { x, y, halfWidth, halfDepth } = camera;
      const size = [2 * halfWidth * viewport.scale, 2 * halfDepth * viewport.scale];
      context.strokeRect(...viewport.toScreen(x - halfWidth, y - halfDepth), ...size);
    }
    for (const which of ["radius", "leaveRadius"]) {
      const [halfSize, inner] = [extent(view, which), which === "radius"];
      if (!halfSize) continue;
      const [halfWidth, halfDepth] = halfSize.map((length) => length * viewport.scale);
      context.beginPath();
      if (ROUND_SHAPES.has(view.shape)) circle(context, left, top, halfWidth);
      else context.rect(left - halfWidth, top - halfDepth, 2 * halfWidth, 2 * halfDepth);
      context.fillStyle = `${palette.WHITE}0a`;
      if (inner) context.fill();
      context.setLineDash(inner ? [] : [4, 6]);
      context.stroke();
      context.setLineDash([]);
      if (halfDepth < 90) continue;
      const caption = `${inner ? "enters within" : "leaves past"} ${+halfSize[1].toFixed(1)}`;
      context.fillStyle = palette.MUTED;
      context.fillText(caption, left, top - halfDepth + (inner ? 17 : -8));
    }
  }
}

const shifted = ([left, top], down) => [left, top + down];
