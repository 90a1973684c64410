// Draws the walls, rooms and traps, and keeps the inspector looking at what is on the screen.

import { byId, showProblem } from "./dom.js";
import { count } from "./format.js";
import * as palette from "./palette.js";
import { remembered } from "./remembered.js";
import { circle } from "./shapes.js";

const LOOK_INTERVAL_MS = 150;
const DECLINED_MS = 3000;
/** The red, green and blue of a wall, and its opacity for each of a square's four values. */
const WALL = [0x56, 0x63, 0x7d];
const OPACITIES = [0, 90, 170, 255];
const ROOM = "#8fa8d8";
const TRAP = "#e8a04c";
/** More are drawn fainter, so that the entities still stand out. */
const FEW_TRAPS = 20;

/** The screen's part of the map, grown to round numbers so that a small move asks for nothing. */
function boundsAround(viewport) {
  const [low, high] = [viewport.toMap(0, 0), viewport.toMap(viewport.width, viewport.height)];
  const tile = 2 ** Math.ceil(Math.log2(Math.max(high[0] - low[0], high[1] - low[1]) / 16));
  return [
    ...viewport.withinMap(low.map((at) => tile * Math.floor(at / tile - 0.5))),
    ...viewport.withinMap(high.map((at) => tile * Math.ceil(at / tile + 0.5))),
  ];
}

/** The terrain that a player's client has been sent, in the form of an inspector's walls. */
function wallsOf(terrain) {
  const { cell, bounds, known } = terrain;
  const [column0, row0, column1, row1] = known.map((at, i) =>
    Math.round((at - bounds[i % 2]) / cell),
  );
  const [columns, rows] = [column1 - column0, row1 - row0];
  const squares = new Uint8Array(columns * rows).map((_, at) =>
    terrain.isCellFree(column0 + (at % columns), row0 + Math.floor(at / columns)) === false ? 3 : 0,
  );
  return { cell, bounds, cellsPerSquare: 1, x: known[0], y: known[1], columns, rows, squares };
}

/** An image with a pixel for each square, or null if there is none. */
function imageOf({ columns, rows, squares }) {
  if (squares.length === 0) return null;
  const pixels = new ImageData(columns, rows);
  const colours = OPACITIES.map((opacity) => [...WALL, opacity]);
  squares.forEach((value, at) => value && pixels.data.set(colours[value], 4 * at));
  const image = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  image.getContext("2d").putImageData(pixels, 0, 0);
  return image;
}

const [rememberedWalls, rememberedImage] = [wallsOf, imageOf].map(remembered);

function addRectangle(context, viewport, [x0, y0, x1, y1]) {
  context.rect(
    ...viewport.toScreen(x0, y0),
    (x1 - x0) * viewport.scale,
    (y1 - y0) * viewport.scale,
  );
}

function drawWalls(context, viewport, walls) {
  const side = walls.cell * walls.cellsPerSquare * viewport.scale;
  context.save();
  context.beginPath(); // The part of the map that lies outside the terrain is blocked too.
  addRectangle(context, viewport, [0, 0, ...viewport.mapSize]);
  addRectangle(context, viewport, walls.bounds);
  context.fillStyle = `rgba(${WALL}, 0.35)`;
  context.fill("evenodd");
  context.beginPath();
  addRectangle(context, viewport, walls.bounds);
  context.clip();
  context.imageSmoothingEnabled = side < 1;
  const [image, corner] = [rememberedImage(walls), viewport.toScreen(walls.x, walls.y)];
  if (image) context.drawImage(image, ...corner, walls.columns * side, walls.rows * side);
  context.restore();
}

function drawRooms(context, viewport, rooms) {
  context.save();
  Object.assign(context, { font: palette.font(11), textAlign: "left", lineWidth: 1 });
  Object.assign(context, { fillStyle: ROOM, strokeStyle: `${ROOM}90` });
  context.beginPath();
  const names = rooms.map(({ name, corners }) => {
    const points = corners.map((corner) => viewport.toScreen(...corner));
    context.moveTo(...points.at(-1));
    for (const point of points) context.lineTo(...point);
    const [lefts, tops] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [left, top] = points.reduce((a, b) => (b[0] + b[1] < a[0] + a[1] ? b : a));
    return { name, left, top, width: Math.max(...lefts) - left, height: Math.max(...tops) - top };
  });
  context.stroke();
  for (const { name, left, top, width, height } of names) {
    if (height > 24 && width > 30 && context.measureText(name).width < width - 12)
      context.fillText(name, left + 6, top + 15);
  }
  context.restore();
}

function drawTraps(context, viewport, circles) {
  context.beginPath();
  for (const { x, y, radius } of circles) {
    const pixels = radius * viewport.scale;
    if (pixels >= 1 && pixels < 1e5) circle(context, ...viewport.toScreen(x, y), pixels);
  }
  Object.assign(context, { strokeStyle: TRAP + (circles.length > FEW_TRAPS ? "38" : "80"), lineWidth: 1 });
  context.stroke();
}

export class SceneryLayer {
  #inspector = null;
  #area = "";
  #nextLookAt = 0;
  #refusal = null;
  #hasWalls = false;

  /** Lists what the last drawing had. */
  updateLegend() {
    const { plan, traps } = this.#inspector ?? {};
    const drawn = { wall: this.#hasWalls, room: plan?.roomCount, trap: traps?.count };
    for (const [name, isDrawn] of Object.entries(drawn))
      byId("scenery-marks").querySelector(`.${name}`).parentElement.hidden = !isDrawn;
    showProblem(byId("scenery-note"), this.#note);
  }

  /** Says what is coarser or fewer on the map than in the world. */
  get #note() {
    const { plan, traps } = this.#inspector ?? {};
    if (this.#refusal) return `No walls, rooms or traps are shown: ${this.#refusal}.`;
    const step = plan?.walls?.cellsPerSquare ?? 1;
    const some = (shown, all, what) =>
      all > shown?.length ? `${count(shown.length)} of ${count(all)} ${what} are shown.` : [];
    const notes = [
      step > 1 ? `Walls are shown in squares of ${step} by ${step} cells.` : [],
      some(plan?.rooms, plan?.roomCount, "rooms"),
      some(traps?.circles, traps?.count, "traps"),
    ].flat();
    return notes.length > 0 ? `${notes.join(" ")} Zoom in for more.` : "";
  }

  /**
   * `place` is a `map`, an `instance` and a `layer`. A player's `terrain` is drawn when there is no
   * `inspector`, or until that has walls.
   */
  draw(context, viewport, now, inspector, place, terrain = null) {
    this.#look(viewport, now, inspector, place);
    const walls = inspector?.plan?.walls ?? (terrain && rememberedWalls(terrain));
    this.#hasWalls = Boolean(walls);
    if (walls) drawWalls(context, viewport, walls);
    drawRooms(context, viewport, inspector?.plan?.rooms ?? []);
    if (byId("draws-traps").checked) drawTraps(context, viewport, inspector?.traps?.circles ?? []);
  }

  #look(viewport, now, inspector, { map, instance, layer }) {
    if (inspector !== this.#inspector) {
      [this.#inspector, this.#area, this.#refusal] = [inspector, "", null];
      inspector?.on("plan", () => (this.#refusal = null));
      inspector?.on("declined", ({ request, reason }) => {
        if (request !== "look") return;
        [this.#refusal, this.#area] = [reason, ""];
        this.#nextLookAt = performance.now() + DECLINED_MS;
      });
    }
    if (!inspector || now < this.#nextLookAt) return;
    const exists = inspector.maps.get(map)?.instanced === (instance !== null);
    const area = exists ? { map, instance, layer, bounds: boundsAround(viewport) } : null;
    if (JSON.stringify(area) === this.#area) return;
    [this.#area, this.#nextLookAt] = [JSON.stringify(area), now + LOOK_INTERVAL_MS];
    inspector.look(area);
  }
}
