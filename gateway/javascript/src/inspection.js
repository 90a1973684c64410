// What an inspector asks for beside surveys: an area, an entity to follow, and players by name.

import { ClientError, printable } from "./errors.js";
import { dataView } from "./msgpack.js";
import { coordinates, packMessage, readId, TRAP_BYTES } from "./protocol.js";
import { DECLINED, DETAILS, FIND, FOLLOW, FOUND, LOOK, PLAN, TRAPS } from "./protocol.js";

const MAX_LAYER = 2 ** 31 - 1;

/** Whether two areas, as the protocol has them, are on one layer of one zone. */
const isSameLayer = (one, other) => [0, 1, 2].every((place) => one?.[place] === other?.[place]);

const readArea = ([map, instance, layer, ...bounds]) => ({ map, instance, layer, bounds });

function readWalls([cell, bounds, cellsPerSquare, x, y, columns, rows, bits]) {
  if (bits.length * 4 !== columns * rows) throw new RangeError("a plan has broken walls");
  const squares = new Uint8Array(columns * rows);
  for (let i = 0; i < squares.length; i++) squares[i] = (bits[i >> 2] >> (6 - 2 * (i & 3))) & 3;
  return { cell, bounds, cellsPerSquare, x, y, columns, rows, squares };
}

function readTraps(bytes) {
  if (bytes.length % TRAP_BYTES) throw new RangeError("a trap is cut short");
  const view = dataView(bytes);
  return Array.from({ length: bytes.length / TRAP_BYTES }, (_, index) => {
    const at = index * TRAP_BYTES;
    const [x, y, radius] = [8, 12, 16].map((offset) => view.getFloat32(at + offset, true));
    return { entity: readId(view, at), x, y, radius };
  });
}

const readListed = ([count, pairs]) => ({
  count,
  entities: pairs.map(([id, kind]) => ({ id, kind })),
});

export class Inspection {
  plan = null;
  traps = null;
  details = null;

  #connection;
  #area = null;
  #entity = null;
  /** By name: the promises of `find` that wait for an answer. */
  #searches = new Map();
  /** Whether the socket has been sent the requests that stand. */
  #isCurrent = false;

  constructor(connection) {
    this.#connection = connection;
  }

  look(given) {
    let area = null;
    if (given != null) {
      const { map = "main", instance = null, layer = 0, bounds } = given;
      if (typeof map !== "string" || typeof (instance ?? "") !== "string") {
        throw new TypeError("the names of a map and of an instance must be strings");
      }
      if (!(Number.isInteger(layer) && layer >= 0 && layer <= MAX_LAYER)) {
        throw new RangeError(`a layer is a whole number from 0 to ${MAX_LAYER}`);
      }
      const [x0, y0, x1, y1] = bounds ?? [];
      if (!([x0, y0, x1, y1].every((at) => Math.abs(at) <= 1e9) && x0 <= x1 && y0 <= y1)) {
        throw new RangeError("bounds are [x0, y0, x1, y1] within 1e9, with x0 <= x1 and y0 <= y1");
      }
      area = [map, instance?.normalize() ?? null, layer, ...coordinates(x0, y0, x1, y1)];
    }
    this.#send([LOOK, area]);
    if (!isSameLayer(area, this.#area)) this.plan = this.traps = null;
    this.#area = area;
  }

  follow(entity) {
    entity ??= null;
    if (entity !== null && !(Number.isSafeInteger(entity) && entity >= 0)) {
      throw new TypeError("an entity's id is a whole number from 0 to 2 ** 53 - 1");
    }
    this.#send([FOLLOW, entity]);
    if (entity !== this.#entity) this.details = null;
    this.#entity = entity;
  }

  async find(name) {
    if (typeof name !== "string") throw new TypeError("a name must be a string");
    if (this.#connection.ending) throw this.#connection.ending;
    if (!this.#searches.has(name)) {
      this.#send([FIND, name]);
      this.#searches.set(name, []);
    }
    return new Promise((resolve, reject) => this.#searches.get(name).push({ resolve, reject }));
  }

  /** Call it for each chart. After a socket's first, this sends the requests that stand. */
  established() {
    if (this.#isCurrent) return;
    this.#isCurrent = true;
    if (this.#area) this.#send([LOOK, this.#area]);
    if (this.#entity !== null) this.#send([FOLLOW, this.#entity]);
    for (const name of this.#searches.keys()) this.#send([FIND, name]);
  }

  lost() {
    this.#isCurrent = false;
  }

  ended(error) {
    for (const name of [...this.#searches.keys()]) this.#settle(name, "reject", error);
  }

  receive([tag, subject, ...items]) {
    if (tag === PLAN && isSameLayer(subject, this.#area)) this.#onPlan(subject, items);
    else if (tag === TRAPS && isSameLayer(subject, this.#area)) this.#onTraps(subject, items);
    else if (tag === DETAILS && subject === this.#entity) this.#onDetails(subject, items);
    else if (tag === FOUND) this.#onFound(subject, items);
    else if (tag === DECLINED) this.#onDeclined(subject, items);
  }

  /** It packs the message in any case, so that one that is too large throws to its caller. */
  #send(message) {
    const data = packMessage(message);
    if (this.#isCurrent) this.#connection.send(data);
  }

  #onPlan(area, [walls, listed, roomCount]) {
    const rooms = listed.map(([name, corners]) => ({ name, corners }));
    this.plan = { area: readArea(area), walls: walls && readWalls(walls), rooms, roomCount };
    this.#connection.emit("plan", this.plan);
  }

  #onTraps(area, [bytes, count]) {
    this.traps = { area: readArea(area), circles: readTraps(bytes), count };
    this.#connection.emit("traps", this.traps);
  }

  #onDetails(id, [state, player, facts, tick, exact, sees, seenBy]) {
    const account = player && { name: player[0], guest: player[1] };
    [sees, seenBy] = [sees, seenBy].map(readListed);
    this.details = { id, state, account, facts, tick, exact, sees, seenBy };
    this.#connection.emit("details", this.details);
  }

  #onFound(sought, [players]) {
    const found = players.map(([id, name, guest, online]) => ({ id, name, guest, online }));
    this.#settle(sought, "resolve", found);
  }

  #onDeclined([tag, subject], [reason]) {
    if (tag === FIND) return this.#settle(subject, "reject", new ClientError(printable(reason)));
    this.#connection.emit("declined", { request: tag === LOOK ? "look" : "follow", reason });
  }

  #settle(name, how, value) {
    for (const waiting of this.#searches.get(name) ?? []) waiting[how](value);
    this.#searches.delete(name);
  }
}
