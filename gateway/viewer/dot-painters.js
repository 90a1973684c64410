// Two ways to draw many dots of one colour. Call `begin` first and `end` last. In between, `disc`
// and `ring` each return a function that draws one dot at (left, top).

import { circle } from "./shapes.js";

/** How far off the canvas a dot's centre may be. No dot's radius is larger. */
export const MARGIN = 8;
const MAX_PIXELS = 2_000_000;

/** Draws smooth circles, at a few microseconds each. */
export class PathPainter {
  #context;

  begin(context) {
    this.#context = context;
  }

  disc(colour, radius) {
    this.#context.fillStyle = colour;
    return this.#drawFunction(radius, "fill");
  }

  ring(colour, radius) {
    Object.assign(this.#context, { strokeStyle: colour, lineWidth: 1 });
    return this.#drawFunction(radius, "stroke");
  }

  end() {}

  #drawFunction(radius, paint) {
    const context = this.#context;
    return (left, top) => {
      context.beginPath();
      circle(context, left, top, radius);
      context[paint]();
    };
  }
}

/** Writes pixels into an image, whose margin is so wide that no write needs a bounds check. */
export class PixelPainter {
  #layer = document.createElement("canvas").getContext("2d");
  #context;
  #image;
  #pixels;
  #ratio;

  begin(context, { width, height }) {
    this.#context = context;
    this.#ratio = Math.min(devicePixelRatio, Math.max(Math.sqrt(MAX_PIXELS / (width * height)), 1));
    const [columns, rows] = [width, height].map((css) =>
      Math.ceil((css + 4 * MARGIN) * this.#ratio),
    );
    if (this.#image?.width === columns && this.#image.height === rows) this.#pixels.fill(0);
    else {
      Object.assign(this.#layer.canvas, { width: columns, height: rows });
      this.#image = new ImageData(columns, rows);
      this.#pixels = new Uint32Array(this.#image.data.buffer);
    }
  }

  disc(colour, radius) {
    return this.#drawFunction(colour, 0, radius);
  }

  ring(colour, radius) {
    return this.#drawFunction(colour, radius - 0.5, radius + 0.5);
  }

  end() {
    const size = [this.#image.width / this.#ratio, this.#image.height / this.#ratio];
    this.#layer.putImageData(this.#image, 0, 0);
    this.#context.drawImage(this.#layer.canvas, -2 * MARGIN, -2 * MARGIN, ...size);
  }

  /** `colour` is #rrggbb or #rrggbbaa. The dot's centre is the nearest corner of a pixel. */
  #drawFunction(colour, inner, outer) {
    const [pixels, stride, ratio] = [this.#pixels, this.#image.width, this.#ratio];
    const channels = `${colour}ff`.match(/\w\w/g).slice(0, 4);
    const [value] = new Int32Array(Uint8Array.from(channels, (hex) => parseInt(hex, 16)).buffer);
    const [offsets, reach] = [[], Math.ceil(outer * ratio)];
    for (let y = -reach; y < reach; y++) {
      for (let x = -reach; x < reach; x++) {
        const distance = Math.hypot(x + 0.5, y + 0.5) / ratio;
        if (distance >= inner && distance <= outer) offsets.push(y * stride + x);
      }
    }
    const shift = 2 * MARGIN * ratio + 0.5;
    return (left, top) => {
      const centre = ((top * ratio + shift) | 0) * stride + ((left * ratio + shift) | 0);
      for (let i = 0; i < offsets.length; i++) pixels[centre + offsets[i]] = value;
    };
  }
}
