// Simple shapes on the canvas.

import * as palette from "./palette.js";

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

/** A speech bubble whose tail points at (left, top). */
export function bubble(context, [left, top], words) {
  context.font = palette.font(13);
  const width = context.measureText(words).width + 20;
  context.fillStyle = palette.TEXT;
  context.beginPath();
  context.roundRect(left - width / 2, top - 32, width, 26, 8);
  context.moveTo(left - 5, top - 6);
  context.lineTo(left + 5, top - 6);
  context.lineTo(left, top);
  context.fill();
  context.fillStyle = palette.BACKGROUND;
  context.save();
  context.clip(); // Stacked combining marks would spill out of the bubble.
  context.fillText(words, left, top - 14.5);
  context.restore();
}
