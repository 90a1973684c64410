// Two ways to draw many dots. A painter's `dot` takes a look and a radius, and its `ring` a colour
// and a radius. Each returns a function that draws one at (left, top). Call its `end` last.

import { marker, ring } from "./shapes.js";

/** How far off the canvas a dot's centre may be. No dot's radius is larger. */
export const MARGIN = 8;
const MAX_PIXELS = 2_000_000;

/** Draws smooth shapes, at a few microseconds each. A dot takes its facing too, or null. */
export function pathPainter(context) {
  return {
    dot: (look, radius) => (left, top, facing) => marker(context, left, top, radius, look, facing),
    ring: (colour, radius) => (left, top) => ring(context, [left, top], radius, colour, 1),
    end() {},
  };
}

/** The image of the last drawing, which the next uses again if its size is the same. */
let image;
const layer = document.createElement("canvas").getContext("2d");

/** Writes pixels into an image, whose margin is so wide that no write needs a bounds check. */
export function pixelPainter(context, { width, height }) {
  const ratio = Math.min(devicePixelRatio, Math.max(Math.sqrt(MAX_PIXELS / (width * height)), 1));
  const [columns, rows] = [width, height].map((css) => Math.ceil((css + 4 * MARGIN) * ratio));
  if (image?.width !== columns || image.height !== rows) {
    Object.assign(layer.canvas, { width: columns, height: rows });
    image = new ImageData(columns, rows);
  }
  const pixels = new Uint32Array(image.data.buffer).fill(0);

  const known = new Map();
  function drawFunction(...settings) {
    const key = settings.join();
    if (!known.has(key)) known.set(key, newDrawFunction(...settings));
    return known.get(key);
  }

  /** `colour` is #rrggbb or #rrggbbaa. The dot's centre is the nearest corner of a pixel. */
  function newDrawFunction(colour, inner, outer) {
    const channels = `${colour}ff`.match(/\w\w/g).slice(0, 4);
    const [value] = new Int32Array(Uint8Array.from(channels, (hex) => parseInt(hex, 16)).buffer);
    const [offsets, reach] = [[], Math.ceil(outer * ratio)];
    for (let y = -reach; y < reach; y++) {
      for (let x = -reach; x < reach; x++) {
        const distance = Math.hypot(x + 0.5, y + 0.5) / ratio;
        if (distance >= inner && distance <= outer) offsets.push(y * columns + x);
      }
    }
    const shift = 2 * MARGIN * ratio + 0.5;
    return (left, top) => {
      const centre = ((top * ratio + shift) | 0) * columns + ((left * ratio + shift) | 0);
      for (let i = 0; i < offsets.length; i++) pixels[centre + offsets[i]] = value;
    };
  }

  return {
    dot: ({ colour, style }, radius) =>
      drawFunction(colour, style === "hollow" && radius > 2 ? radius - 1 : 0, radius),
    ring: (colour, radius) => drawFunction(colour, radius - 0.5, radius + 0.5),
    end() {
      layer.putImageData(image, 0, 0);
      context.drawImage(layer.canvas, -2 * MARGIN, -2 * MARGIN, columns / ratio, rows / ratio);
    },
  };
}
