// A session that watches the whole world, which `inspect` opens.

import { Connection } from "./connection.js";
import { Inspection } from "./inspection.js";
import { dataView } from "./msgpack.js";
import {
  CHART,
  DOT_BYTES,
  HELLO,
  packMessage,
  PLACE_BYTES,
  readId,
  SURVEY,
  TRAITS_BYTES,
  VERSION,
} from "./protocol.js";
import { ARRIVALS_KEPT } from "./render-clock.js";
import { Session } from "./session.js";

export const DotFlag = Object.freeze({ GHOST: 1, PLAYER: 2, HANDED_OFF: 4 });

/** Unpacks a survey's records, one for each entity or ghost, into columns. */
function readDots(bytes) {
  if (bytes.length % DOT_BYTES) throw new RangeError("a survey has a broken dot");
  const [view, length] = [dataView(bytes), bytes.length / DOT_BYTES];
  const id = new Float64Array(length);
  const [x, y, vx, vy] = Array.from({ length: 4 }, () => new Float32Array(length));
  const [kind, flags] = [new Uint16Array(length), new Uint16Array(length)];
  for (let i = 0, at = 0; i < length; i++, at += DOT_BYTES) {
    id[i] = readId(view, at);
    x[i] = view.getFloat32(at + 8, true);
    y[i] = view.getFloat32(at + 12, true);
    vx[i] = view.getFloat32(at + 16, true);
    vy[i] = view.getFloat32(at + 20, true);
    kind[i] = view.getUint16(at + 24, true);
    flags[i] = view.getUint16(at + 26, true);
  }
  return { length, id, x, y, vx, vy, kind, flags };
}

/** Unpacks the facing, the layer and the team of each of so many dots. */
function readTraits(length, bytes) {
  if (bytes.length !== length * TRAITS_BYTES) throw new RangeError("a survey has broken traits");
  const [view, facing] = [dataView(bytes), new Float32Array(length)];
  const [layer, team] = [new Uint32Array(length), new Uint32Array(length)];
  for (let i = 0, at = 0; i < length; i++, at += TRAITS_BYTES) {
    facing[i] = view.getFloat32(at, true);
    layer[i] = view.getUint32(at + 4, true);
    team[i] = view.getUint32(at + 8, true);
  }
  return { facing, layer, team };
}

/** Unpacks where each of so many dots is on its own map. */
function readPlaces(bytes, length) {
  if (bytes.length !== length * PLACE_BYTES) throw new RangeError("a survey has a broken place");
  const [view, zone] = [dataView(bytes), new Uint16Array(length)];
  const [x, y, vx, vy] = Array.from({ length: 4 }, () => new Float32Array(length));
  for (let i = 0, at = 0; i < length; i++, at += PLACE_BYTES) {
    x[i] = view.getFloat32(at, true);
    y[i] = view.getFloat32(at + 4, true);
    vx[i] = view.getFloat32(at + 8, true);
    vy[i] = view.getFloat32(at + 12, true);
    zone[i] = view.getUint16(at + 16, true);
  }
  return { x, y, vx, vy, zone };
}

const readZone = ([map, instance, entities, players]) => ({ map, instance, entities, players });

class Inspector extends Session {
  #connection;
  #inspection;
  #chart;
  #regions = new Map();
  /** For each recent survey, its arrival time minus its tick's time on the world's clock. */
  #lags = [];

  static async open(urls, { token, ...settings }) {
    if (token != null && typeof token !== "string") throw new TypeError("a token must be a string");
    const hello = packMessage([HELLO, VERSION, { inspect: true, token: token ?? undefined }]);
    const events = ["chart", "survey", "plan", "traps", "details", "declined"];
    const connection = new Connection(urls, events, settings);
    const inspector = new Inspector(connection);
    inspector.#connection = connection;
    const inspection = (inspector.#inspection = new Inspection(connection));
    await connection.open({
      hello: () => hello,
      receive: (message) => {
        if (message[0] === CHART) inspector.#onChart(message);
        else if (message[0] === SURVEY) inspector.#onSurvey(message);
        else inspection.receive(message);
      },
      lost: () => inspection.lost(),
      ended: (error) => inspection.ended(error),
    });
    return inspector;
  }

  get name() {
    return this.#chart.name;
  }

  get tickRate() {
    return this.#chart.tickRate;
  }

  get mapSize() {
    return this.#chart.mapSize;
  }

  get maps() {
    return this.#chart.maps;
  }

  get regions() {
    return this.#regions;
  }

  get plan() {
    return this.#inspection.plan;
  }

  get traps() {
    return this.#inspection.traps;
  }

  get details() {
    return this.#inspection.details;
  }

  look(area) {
    this.#inspection.look(area);
  }

  follow(id) {
    this.#inspection.follow(id);
  }

  findPlayers(name) {
    return this.#inspection.find(name);
  }

  #onChart([, name, tickRate, width, height, regions, maps = [["main", width, height, 0]]]) {
    this.#chart = { name, tickRate, mapSize: [width, height], maps: new Map() };
    for (const [name, width, height, origin] of maps)
      this.#chart.maps.set(name, { size: [width, height], instanced: origin === null, origin });
    const before = new Map(this.#regions);
    this.#regions.clear();
    for (const [id, x0, y0, x1, y1] of regions) {
      const region = before.get(id) ?? { id, survey: null };
      this.#regions.set(id, Object.assign(region, { bounds: [x0, y0, x1, y1] }));
    }
    this.#inspection.established();
    this.#connection.established();
    this.#connection.emit("chart", this.#regions);
  }

  #onSurvey([, id, tick, figures, kinds, dotBytes, zoneEntries = [], placeBytes, traitBytes]) {
    const region = this.#regions.get(id);
    if (!region) return; // The region is not in the chart yet, or has been removed.
    const [receivedAt, worldMs] = [performance.now(), (1000 * tick) / this.tickRate];
    if (this.#lags.push(receivedAt - worldMs) > ARRIVALS_KEPT) this.#lags.shift();
    const takenAt = worldMs + Math.min(...this.#lags);
    const [dots, zones] = [readDots(dotBytes), zoneEntries.map(readZone)];
    Object.assign(dots, readTraits(dots.length, traitBytes));
    const places = this.maps.size > 1 ? readPlaces(placeBytes, dots.length) : null;
    region.survey = { tick, takenAt, receivedAt, figures, kinds, dots, zones, places };
    this.#connection.emit("survey", region);
  }
}

export function inspect(urls, settings = {}) {
  return Inspector.open(urls, settings);
}
