// Where one step takes a player: "The movement rule" of the protocol's page.

/** In cells. A step ends this far short of a wall. */
const WALL_MARGIN = 1 / 256;

const onMap = (value, high) => Math.min(Math.max(value, 0), high);

const cellOf = ({ bounds, cell }, point) =>
  point.map((at, axis) => Math.floor((at - bounds[axis]) / cell));

/** A cell that has not been sent counts as free. */
const isBlocked = (terrain, cell) => terrain.isCellFree(...cell) === false;

function slide(terrain, start, axis, to) {
  const [at, origin, cell] = [start[axis], terrain.bounds[axis], cellOf(terrain, start)];
  const way = Math.sign(to - at);
  const last = Math.floor((to - origin) / terrain.cell + way * WALL_MARGIN);
  while (way * (last - cell[axis]) > 0) {
    cell[axis] += way;
    if (!isBlocked(terrain, cell)) continue;
    if (way > 0) return Math.max(at, origin + (cell[axis] - WALL_MARGIN) * terrain.cell);
    return Math.min(at, origin + (cell[axis] + 1 + WALL_MARGIN) * terrain.cell);
  }
  return to;
}

export function afterStep(start, [dx, dy], speed, tickRate, mapSize, terrain) {
  if (!(dx || dy) || (terrain && isBlocked(terrain, cellOf(terrain, start)))) return start;
  const length = Math.sqrt(dx * dx + dy * dy);
  const [toX, toY] = [dx, dy].map((part, axis) =>
    onMap(start[axis] + Math.fround((part / length) * speed) / tickRate, mapSize[axis]),
  );
  if (!terrain) return [toX, toY];
  const x = slide(terrain, start, 0, toX);
  return [x, slide(terrain, [x, start[1]], 1, toY)];
}
