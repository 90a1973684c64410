// Draws what lies under and over the entities: the map, its grid, the regions and the scale.

import { count, percent } from "./format.js";
import * as palette from "./palette.js";
import { clamp } from "./viewport.js";

const GRID_PIXELS = 70;
/** The height of the strip at the bottom of the canvas that holds the hint and the buttons. */
const CONTROLS_PIXELS = 50;
const NARROW_PIXELS = 600;
const SCALE_PIXELS = 20;
/** A map so narrow has no room for the regions' labels. */
const PHONE_PIXELS = 400;
const SILENT_MS = 2500;

export const isSilent = ({ survey }, now) => !survey || now - survey.receivedAt > SILENT_MS;

/** Bounds as [left, top, width, height] in whole pixels, cut off just outside the canvas. */
function onScreen(viewport, [x0, y0, x1, y1]) {
  const cut = (at, limit) => Math.round(clamp(at, -4, limit + 4));
  const corner = ([x, y]) => [cut(x, viewport.width), cut(y, viewport.height)];
  const [left, top] = corner(viewport.toScreen(x0, y0));
  const [right, bottom] = corner(viewport.toScreen(x1, y1));
  return [left, top, right - left, bottom - top];
}

/** The smallest of 1, 2 or 5 times a power of ten that is wide enough on the screen. */
function gridStep(viewport) {
  const least = GRID_PIXELS / viewport.scale;
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((times) => times * power >= least);
}

export function drawMap(context, viewport, regions) {
  const [left, top, width, height] = onScreen(viewport, [0, 0, ...viewport.mapSize]);
  context.fillStyle = palette.MAP;
  context.fillRect(left, top, width, height);

  const [step, corner] = [gridStep(viewport), viewport.toMap(left, top)];
  const [firstX, firstY] = viewport.toScreen(...corner.map((at) => Math.ceil(at / step) * step));
  context.fillStyle = `${palette.WHITE}09`;
  const spacing = step * viewport.scale;
  for (let x = firstX; x < left + width; x += spacing) context.fillRect(x, top, 1, height);
  for (let y = firstY; y < top + height; y += spacing) context.fillRect(left, y, width, 1);

  context.lineWidth = 1;
  context.strokeStyle = palette.LINE;
  context.strokeRect(left - 0.5, top - 0.5, width + 1, height + 1);
  for (const { id, bounds } of regions) {
    const [left, top, width, height] = onScreen(viewport, bounds);
    context.fillStyle = `${palette.regionColour(id)}12`;
    context.fillRect(left, top, width, height);
    context.strokeStyle = `${palette.regionColour(id)}a0`;
    context.strokeRect(left + 0.5, top + 0.5, width - 1, height - 1);
  }
}

/** Puts each label in the visible corner of its region that is farthest from the map's middle. */
export function drawRegionLabels(context, viewport, regions, now) {
  if (viewport.width < PHONE_PIXELS) return;
  context.textAlign = "left";
  for (const region of regions) {
    const [left, top, width, height] = onScreen(viewport, region.bounds);
    if (width < 100 || height < 44) continue;
    const silent = isSilent(region, now);
    const { entities, load } = region.survey?.figures ?? {};
    const title = `Region ${region.id}`;
    const detail = silent ? "no report" : `${count(entities)} entities · ${percent(load)} load`;
    context.font = palette.font(12);
    const detailWidth = context.measureText(detail).width;
    context.font = palette.font(12, 700);
    const titleWidth = context.measureText(title).width;
    const detailFits = viewport.width > NARROW_PIXELS && width > titleWidth + detailWidth + 50;
    const length = titleWidth + 16 + (detailFits ? detailWidth + 8 : 0);
    const [x0, y0, x1, y1] = region.bounds;
    const isRight = x0 + x1 > 1.01 * viewport.mapSize[0];
    const lowest = viewport.height - CONTROLS_PIXELS - (isRight ? 0 : SCALE_PIXELS);
    const x = isRight ? left + width - length - 12 : left + 12;
    // The label of a map's only region goes above it, and so hides nothing of a small instance.
    const isAbove = regions.length === 1 && top > 36;
    const y = Math.max(
      isAbove ? top - 30 : top + 12,
      y0 + y1 > 1.01 * viewport.mapSize[1] ? Math.min(top + height, lowest) - 36 : 0,
    );
    context.fillStyle = `${palette.BACKGROUND}f0`;
    context.beginPath();
    context.roundRect(x, y, length, 24, 6);
    context.fill();
    context.fillStyle = palette.regionColour(region.id);
    context.fillText(title, x + 8, y + 16);
    if (!detailFits) continue;
    context.font = palette.font(12);
    context.fillStyle = silent ? palette.BAD : palette.MUTED;
    context.fillText(detail, x + 16 + titleWidth, y + 16);
  }
}

export function drawScale(context, viewport) {
  const step = gridStep(viewport);
  const bottom = viewport.height - CONTROLS_PIXELS - 6;
  const length = step * viewport.scale;
  context.fillStyle = palette.MUTED;
  context.fillRect(16, bottom, length, 1);
  for (const x of [16, 15 + length]) context.fillRect(x, bottom - 4, 1, 4);
  context.font = palette.font(11);
  context.textAlign = "left";
  context.fillText(`${step < 1 ? step.toFixed(1) : count(step)} units`, 22, bottom - 6);
}
