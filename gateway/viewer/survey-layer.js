// Draws the entities in the inspector's surveys as dots, and finds the dot under the pointer.

import { MARGIN, PathPainter, PixelPainter } from "./dot-painters.js";
import * as palette from "./palette.js";
import { circle } from "./shapes.js";
import { DotFlag } from "./worldshard.js";

const { GHOST, PLAYER, HANDED_OFF } = DotFlag;
/** How long a dot goes on moving at its velocity when no new survey comes. */
const MAX_EXTRAPOLATION_SECONDS = 0.75;
/** With more dots than this on the screen, they are written as pixels, which costs far less. */
const MAX_CIRCLES = 1500;
const RIPPLE_MS = 1100;
const MAX_RIPPLES = 150;
const PICK_RADIUS_PIXELS = 12;

const secondsSince = (survey, now) =>
  Math.min(Math.max(now - survey.takenAt, 0) / 1000, MAX_EXTRAPOLATION_SECONDS);

/** Calls `visit(left, top, index)` for each dot on screen with these flags, and counts them. */
function eachDot(viewport, survey, now, mask, wanted, visit) {
  const { length, x, y, vx, vy, flags } = survey.dots;
  const { scale, width, height } = viewport;
  const [[originX, originY], seconds] = [viewport.toScreen(0, 0), secondsSince(survey, now)];
  let visited = 0;
  for (let i = 0; i < length; i++) {
    if ((flags[i] & mask) !== wanted) continue;
    const left = originX + (x[i] + vx[i] * seconds) * scale;
    const top = originY + (y[i] + vy[i] * seconds) * scale;
    if (left > -MARGIN && top > -MARGIN && left < width + MARGIN && top < height + MARGIN) {
      visit(left, top, i);
      visited++;
    }
  }
  return visited;
}

export class SurveyLayer {
  /** How many dots were on the screen in the last drawing. */
  shown = 0;
  #ripples = [];
  #pathPainter = new PathPainter();
  #pixelPainter = new PixelPainter();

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
    const surveyed = regions.filter(({ survey }) => survey);
    const crowded = this.shown > MAX_CIRCLES;
    const painter = crowded ? this.#pixelPainter : this.#pathPainter;
    const radius = Math.min(Math.max((crowded ? 1.6 : 2) * Math.sqrt(viewport.scale), 1), 4);
    const paint = (survey, mask, wanted, dot) => eachDot(viewport, survey, now, mask, wanted, dot);
    painter.begin(context, viewport);
    for (const { id, survey } of surveyed) {
      const faint = `${palette.regionColour(id)}${crowded ? "70" : "c0"}`;
      paint(survey, GHOST, GHOST, painter.ring(faint, 1.4 * radius + 1.2));
    }
    this.shown = 0;
    for (const { id, survey } of surveyed) {
      this.shown += paint(
        survey,
        GHOST | PLAYER,
        0,
        painter.disc(palette.regionColour(id), radius),
      );
    }
    for (const { survey } of surveyed) {
      this.shown += paint(
        survey,
        GHOST | PLAYER,
        PLAYER,
        painter.disc(palette.WHITE, radius + 1.5),
      );
    }
    painter.end();
    this.#drawRipples(context, viewport, now);
  }

  /** Draws, faintly, the entities that the world has and a player is not sent. */
  drawUnseen(context, viewport, regions, now, isSeen) {
    const crowded = this.shown > MAX_CIRCLES;
    const painter = crowded ? this.#pixelPainter : this.#pathPainter;
    painter.begin(context, viewport);
    const dot = painter.disc(`${palette.MUTED}70`, crowded ? 1 : 2);
    this.shown = 0;
    for (const { survey } of regions.filter(({ survey }) => survey)) {
      this.shown += eachDot(viewport, survey, now, GHOST, 0, (left, top, index) => {
        if (!isSeen(survey.dots.id[index])) dot(left, top);
      });
    }
    painter.end();
  }

  #drawRipples(context, viewport, now) {
    context.strokeStyle = palette.WARN;
    context.lineWidth = 2;
    for (const { x, y, since } of this.#ripples) {
      const age = Math.max(now - since, 0) / RIPPLE_MS;
      if (age >= 1) continue;
      context.globalAlpha = 1 - age;
      context.beginPath();
      circle(context, ...viewport.toScreen(x, y), 4 + 10 * Math.sqrt(age));
      context.stroke();
    }
    context.globalAlpha = 1;
  }
}

/** The entity nearest to a point on the screen, with the regions that hold its ghosts, or null. */
export function dotAt(viewport, regions, now, [pointerLeft, pointerTop]) {
  const surveyed = regions.filter(({ survey }) => survey);
  let [nearest, best] = [null, PICK_RADIUS_PIXELS ** 2];
  for (const region of surveyed) {
    eachDot(viewport, region.survey, now, GHOST, 0, (left, top, index) => {
      const squared = (left - pointerLeft) ** 2 + (top - pointerTop) ** 2;
      if (squared < best) [nearest, best] = [{ region, index, left, top }, squared];
    });
  }
  if (!nearest) return null;
  const { region, index, left, top } = nearest;
  const { dots, kinds } = region.survey;
  const id = dots.id[index];
  return {
    id,
    kind: kinds[dots.kind[index]],
    isPlayer: (dots.flags[index] & PLAYER) !== 0,
    speed: Math.hypot(dots.vx[index], dots.vy[index]),
    at: [left, top],
    region: region.id,
    ghostsIn: surveyed
      .filter((r) => r !== region && r.survey.dots.id.includes(id))
      .map((r) => r.id),
  };
}
