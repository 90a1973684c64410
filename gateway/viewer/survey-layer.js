// Draws the entities in the inspector's surveys as dots, and finds the dot under the pointer.

import { MARGIN, pathPainter, pixelPainter } from "./dot-painters.js";
import * as palette from "./palette.js";
import { ring } from "./shapes.js";
import { clamp } from "./viewport.js";
import { DotFlag } from "./worldshard.js";

const { GHOST, PLAYER, HANDED_OFF } = DotFlag;
/** How long a dot goes on moving at its velocity when no new survey comes. */
const MAX_EXTRAPOLATION_SECONDS = 0.75;
/** With more dots than this on the screen, they are written as pixels, which costs far less. */
const MAX_CIRCLES = 1500;
const RIPPLE_MS = 1100;
const MAX_RIPPLES = 150;
const PICK_RADIUS_PIXELS = 12;

/**
 * Counts the dots on screen whose flags under `mask` are `wanted`. It calls `visitorFor(region)`
 * for each region, and the function that this returns with (left, top, index) for each dot.
 */
function eachDot(viewport, regions, now, mask, wanted, visitorFor) {
  const { scale, width, height } = viewport;
  const [originX, originY] = viewport.toScreen(0, 0);
  let visited = 0;
  for (const region of regions.filter(({ survey }) => survey)) {
    const { length, x, y, vx, vy, flags } = region.survey.dots;
    const seconds = clamp((now - region.survey.takenAt) / 1000, 0, MAX_EXTRAPOLATION_SECONDS);
    const visit = visitorFor(region);
    for (let i = 0; i < length; i++) {
      if ((flags[i] & mask) !== wanted) continue;
      const left = originX + (x[i] + vx[i] * seconds) * scale;
      const top = originY + (y[i] + vy[i] * seconds) * scale;
      if (left > -MARGIN && top > -MARGIN && left < width + MARGIN && top < height + MARGIN) {
        visit(left, top, i);
        visited++;
      }
    }
  }
  return visited;
}

export class SurveyLayer {
  /** How many dots were on the screen in the last drawing. */
  shown = 0;
  #ripples = [];

  /** Starts a ripple at each entity that has just been handed off to the survey's region. */
  markHandoffs({ dots, receivedAt }) {
    this.#ripples = this.#ripples.filter(({ since }) => receivedAt - since < RIPPLE_MS);
    for (let i = 0; i < dots.length && this.#ripples.length < MAX_RIPPLES; i++) {
      if ((dots.flags[i] & (HANDED_OFF | GHOST)) === HANDED_OFF) {
        this.#ripples.push({ x: dots.x[i], y: dots.y[i], since: receivedAt });
      }
    }
  }

  draw(context, viewport, regions, now) {
    const crowded = this.shown > MAX_CIRCLES;
    const painter = (crowded ? pixelPainter : pathPainter)(context, viewport);
    const radius = clamp((crowded ? 1.6 : 2) * Math.sqrt(viewport.scale), 1, 4);
    const faint = (id) => `${palette.regionColour(id)}${crowded ? "70" : "c0"}`;
    const ghosts = ({ id }) => painter.ring(faint(id), 1.4 * radius + 1.2);
    const entities = ({ id }) => painter.disc(palette.regionColour(id), radius);
    const players = () => painter.disc(palette.WHITE, radius + 1.5);
    eachDot(viewport, regions, now, GHOST, GHOST, ghosts);
    this.shown = eachDot(viewport, regions, now, GHOST | PLAYER, 0, entities);
    this.shown += eachDot(viewport, regions, now, GHOST | PLAYER, PLAYER, players);
    painter.end();
    this.#drawRipples(context, viewport, now);
  }

  /** Draws, faintly, the entities that the world has and a player is not sent. */
  drawUnseen(context, viewport, regions, now, isSeen) {
    const crowded = this.shown > MAX_CIRCLES;
    const painter = (crowded ? pixelPainter : pathPainter)(context, viewport);
    const dot = painter.disc(`${palette.MUTED}70`, crowded ? 1 : 2);
    this.shown = eachDot(viewport, regions, now, GHOST, 0, (region) => (left, top, index) => {
      if (!isSeen(region.survey.dots.id[index])) dot(left, top);
    });
    painter.end();
  }

  #drawRipples(context, viewport, now) {
    for (const { x, y, since } of this.#ripples) {
      const age = Math.max(now - since, 0) / RIPPLE_MS;
      if (age >= 1) continue;
      context.globalAlpha = 1 - age;
      ring(context, viewport.toScreen(x, y), 4 + 10 * Math.sqrt(age), palette.WARN, 2);
    }
    context.globalAlpha = 1;
  }
}

/** The `region`, `index` and place `at` of the entity nearest to a point on the screen, or null. */
export function dotAt(viewport, regions, now, [pointerLeft, pointerTop]) {
  let [nearest, best] = [null, PICK_RADIUS_PIXELS ** 2];
  eachDot(viewport, regions, now, GHOST, 0, (region) => (left, top, index) => {
    const squared = (left - pointerLeft) ** 2 + (top - pointerTop) ** 2;
    if (squared < best) [nearest, best] = [{ region, index, at: [left, top] }, squared];
  });
  return nearest;
}
