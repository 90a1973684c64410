// The JavaScript client's driver. docs/internals/conformance.md says what it reads and writes.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { ClientError, connect } from "../../../gateway/javascript/worldshard.js";

const WebSocket = globalThis.WebSocket ?? createRequire(import.meta.url)("ws");
const clients = new Map();
const write = (line) => console.log(JSON.stringify(line));
const milliseconds = (seconds) => seconds && 1000 * seconds;

function toJson(value) {
  if (typeof value === "bigint" || (Number.isSafeInteger(value) && !Object.is(value, -0))) {
    return { int: String(value) };
  }
  if (typeof value === "number") {
    const bits = Buffer.alloc(8);
    bits.writeDoubleBE(value);
    return { float: bits.toString("hex") };
  }
  if (value instanceof Uint8Array) return { bytes: Buffer.from(value).toString("hex") };
  if (Array.isArray(value)) return value.map(toJson);
  if (value === null || typeof value !== "object") return value;
  return { map: Object.entries(value).map(([key, item]) => [key, toJson(item)]) };
}

function fromJson(data) {
  if (Array.isArray(data)) return data.map(fromJson);
  if (data === null || typeof data !== "object") return data;
  if ("int" in data) return Number.isSafeInteger(+data.int) ? +data.int : BigInt(data.int);
  if ("float" in data) return Buffer.from(data.float, "hex").readDoubleBE();
  if ("bytes" in data) return Uint8Array.from(Buffer.from(data.bytes, "hex"));
  return Object.fromEntries(data.map.map(([key, item]) => [key, fromJson(item)]));
}

function errorJson(error) {
  const { name: type, code, reason } = error;
  if (error instanceof ClientError) return { type, code, reason };
  if (error instanceof TypeError || error instanceof RangeError) {
    return { type: "BadInput", reason: error.message };
  }
  return { type: "Bug", reason: error.stack };
}

function entityJson({ id, kind, position, altitude, velocity, facing, props }) {
  return { id, kind, position, altitude, velocity, facing, props: toJson(props) };
}

function stateJson(client) {
  const { tick, map, instance, url, resumes, fingerprint, correction } = client;
  const { view, camera, terrain } = client;
  return {
    ...{ tick, map, instance, url, resumes, fingerprint, correction },
    tick_rate: client.tickRate,
    map_size: client.mapSize,
    round_trip: client.roundTripMs && client.roundTripMs / 1000,
    can_steer: client.canSteer,
    me: entityJson(client.me),
    entities: [...client.entities.values()].map(entityJson),
    view: view && [view.shape, view.radius, view.leaveRadius],
    camera: camera && [camera.x, camera.y, camera.halfWidth, camera.halfDepth],
    terrain: terrain && {
      cell: terrain.cell,
      bounds: terrain.bounds,
      known: terrain.known,
      changed_at: terrain.changedAt,
    },
  };
}

function frameJson({ tick, snapshot, entered, left, destroyed, changed, events }) {
  return {
    ...{ tick, snapshot, entered, left, destroyed },
    changed: [...changed].map(([id, props]) => [id, toJson(props)]),
    events: events.map((event) => ({ channel: null, ...event, fields: toJson(event.fields) })),
  };
}

const pose = (entity, tick) => [...entity.positionAt(tick), entity.facingAt(tick)];

const requests = {
  async connect(_, { session, urls, name, token, options, login_timeout, resume_timeout }) {
    const client = await connect(urls, {
      ...{ name, token, WebSocket },
      options: fromJson(options),
      loginTimeoutMs: milliseconds(login_timeout),
      resumeTimeoutMs: milliseconds(resume_timeout),
    });
    clients.set(session, client);
    client.on("frame", (frame) => {
      write({ session, frame: frameJson(frame), state: stateJson(client) });
    });
    client.on("state", (connection) => write({ session, connection }));
    client.on("fingerprint", (fingerprint) => write({ session, fingerprint }));
    client.closed.then((ending) => write({ session, ending: errorJson(ending) }));
  },
  call: (client, request) => client.call(request.command, fromJson(request.arguments)).then(toJson),
  move_to: (client, { x, y }) => client.moveTo(x, y),
  move_camera: (client, to) => client.moveCamera(to.x, to.y, to.half_width, to.half_depth),
  steer: (client, { dx, dy, facing }) => client.steer(dx, dy, facing),
  describe: (client) => client.describe().then(toJson),
  draw(client) {
    const predicted = [...client.predictedPosition, client.predictedFacing];
    const tick = client.renderTick();
    const entities = [...client.entities].map(([id, entity]) => [id, ...pose(entity, tick)]);
    return { tick, entities, predicted };
  },
  poses: (client, { entity, ticks }) => ticks.map((at) => pose(client.entities.get(entity), at)),
  is_free: (client, { points }) => points.map(([x, y]) => client.terrain.isFree(x, y)),
  close: (client) => client.close(),
};

async function answer(request) {
  const { id, session } = request;
  try {
    write({ id, value: await requests[request.do](clients.get(session), request) });
  } catch (error) {
    write({ id, error: errorJson(error) });
  }
}

for await (const line of createInterface({ input: process.stdin })) answer(JSON.parse(line));
process.exit();
