// Simple shapes on the canvas.

import * as palette from "./palette.js";

/** A plain marker so large has a dark edge, which parts it from those under it. */
const MIN_EDGED_RADIUS = 4.5;

/** Adds a circle to the current path. */
export function circle(context, left, top, radius) {
  context.moveTo(left + radius, top);
  context.arc(left, top, radius, 0, 2 * Math.PI);
}

export function disc(context, at, radius, colour) {
  context.fillStyle = colour;
  context.beginPath();
  circle(context, ...at, radius);
  context.fill();
}

export function ring(context, at, radius, colour, width = 1.5) {
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.beginPath();
  circle(context, ...at, radius);
  context.stroke();
}

/** The corners of a polygon around (0, 0). They take the given distances in turn. */
function polygon(corners, turn, ...distances) {
  return Array.from({ length: corners }, (_, index) => {
    const angle = 2 * Math.PI * (turn + index / corners);
    const distance = distances[index % distances.length];
    return [distance * Math.sin(angle), -distance * Math.cos(angle)];
  });
}

/** It would be taken for an arrow, so it turns to face the way that its entity does. */
const TRIANGLE = polygon(3, 0, 1.45);
const CROSS = [0, 1, 2, 3].flatMap((quarter) => [
  ...polygon(1, quarter / 4 - 0.055, 1.4),
  ...polygon(1, quarter / 4 + 0.055, 1.4),
  ...polygon(1, quarter / 4 + 1 / 8, 0.67),
]);

/** What tells kinds apart without colour. Null is a circle, and each looks about as large. */
export const SHAPES = [
  null,
  polygon(4, 1 / 8, 1.25),
  TRIANGLE,
  polygon(4, 0, 1.35),
  polygon(10, 0, 1.5, 0.7),
  CROSS,
  polygon(8, 1 / 8, 1.6, 0.65),
];

/** Draws an entity in a look from looks.js. `facing` is in radians, or null to leave it out. */
export function marker(context, left, top, radius, { colour, shape, style }, facing = null) {
  const isHollow = style === "hollow";
  if (facing !== null) {
    if (shape === TRIANGLE) shape = polygon(3, facing / (2 * Math.PI) + 1 / 4, 1.45);
    const [x, y] = [Math.cos(facing) * radius, Math.sin(facing) * radius];
    context.beginPath();
    context.moveTo(left, top);
    context.lineTo(left + 2.5 * x, top + 2.5 * y);
    context.strokeStyle = colour;
    context.lineWidth = 1.5;
    context.stroke();
  }
  context.beginPath();
  if (!shape) circle(context, left, top, radius);
  else for (const [x, y] of shape) context.lineTo(left + x * radius, top + y * radius);
  context.closePath();
  context.fillStyle = isHollow ? palette.BACKGROUND : colour;
  context.fill();
  if (style === "plain" && radius < MIN_EDGED_RADIUS) return;
  context.strokeStyle = isHollow ? colour : style === "plain" ? palette.BACKGROUND : palette.WHITE;
  context.lineWidth = isHollow ? Math.min(radius / 2, 2) : Math.min(radius / 4, 1.25);
  context.stroke();
}

/** Four corners around a point, which mark what is selected. */
export function brackets(context, [left, top], reach, colour) {
  context.strokeStyle = colour;
  context.lineWidth = 1.5;
  context.beginPath();
  for (const x of [-reach, reach]) {
    for (const y of [-reach, reach]) {
      context.moveTo(left + x, top + y / 2);
      context.lineTo(left + x, top + y);
      context.lineTo(left + x / 2, top + y);
    }
  }
  context.stroke();
}

export function crosshair(context, [left, top], colour) {
  context.fillStyle = colour;
  for (const offset of [-10, 3]) {
    context.fillRect(left + offset, top - 0.75, 7, 1.5);
    context.fillRect(left - 0.75, top + offset, 1.5, 7);
  }
}
