// The client against a scripted socket and a scripted clock. test_client.py runs this file.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { connect, DotFlag, inspect, msgpack } from "../../../gateway/javascript/worldshard.js";
import { afterStep } from "../../../gateway/javascript/src/movement-rule.js";
import { Prediction } from "../../../gateway/javascript/src/prediction.js";
import { KnownTerrain } from "../../../gateway/javascript/src/terrain.js";

const PAGE = readFileSync(new URL("../../../docs/reference/protocol.md", import.meta.url), "utf8");
const GOLDEN = Object.fromEntries(
  [...PAGE.matchAll(/^# (\w+):.*\n((?:[0-9a-f]{2}[ \n])+)/gm)].map(([, name, hex]) => [
    name,
    new Uint8Array(Buffer.from(hex.replace(/\s/g, ""), "hex")),
  ]),
);
const TICK_MS = 50;

let now = 0;
performance.now = () => now;

const nextTask = () => new Promise((resolve) => setTimeout(resolve, 1));

function motion(x, y = 0, vx = 0) {
  const steps = new Uint32Array([x * 1024, y * 1024, 0, 0, 0].map(Math.round));
  new Float32Array(steps.buffer)[3] = vx;
  return new Uint8Array([...new Uint8Array(steps.buffer), 0, 0]);
}

const state = (id, props = {}, ...rest) => [id, motion(0, ...rest), "Hero", props];
const move = (id, x, vx) => new Uint8Array([id, 0, 0, 0, 0, 0, 0, 0, ...motion(x, 0, vx)]);

function frame(tick, items = {}) {
  const { applied = 0, snapshot = false, left = [], states = [], moves = new Uint8Array() } = items;
  const { changes = [], events = [], results = [], view = [] } = items;
  return [0, tick, applied, snapshot, left, states, moves, changes, events, results, view, []];
}

/** A fake gateway. `accept` opens and returns the next socket that its `WebSocket` has made. */
function gateway() {
  const sockets = [];
  class WebSocket {
    readyState = 0;
    sent = [];

    constructor(url) {
      this.url = url;
      sockets.push(this);
    }

    send(data) {
      this.sent.push(data);
      if (msgpack.decode(data)[0] === 7) queueMicrotask(() => this.deliver(GOLDEN.goodbye));
    }

    close() {
      this.readyState = 3;
    }

    deliver(...messages) {
      for (const message of messages) {
        const bytes = message instanceof Uint8Array ? message : msgpack.encode(message);
        this.onmessage({ data: bytes.slice().buffer });
      }
    }

    takeSent() {
      return this.sent.splice(0).map(msgpack.decode);
    }
  }
  const accept = async () => {
    while (sockets.length === 0) await nextTask();
    const socket = sockets.shift();
    socket.readyState = 1;
    socket.onopen();
    return socket;
  };
  return { WebSocket, accept, sockets };
}

/** Player 7 at tick 100, with no timer that would keep Node running. */
async function playing(settings = {}, states = [state(7)]) {
  const { WebSocket, accept } = gateway();
  const defaults = { name: "ann", WebSocket, pingIntervalMs: 0 };
  const opening = connect(["ws://a.test", "ws://b.test"], { ...defaults, ...settings });
  const socket = await accept();
  now = 100 * TICK_MS;
  socket.deliver(GOLDEN.welcome, frame(100, { snapshot: true, states }));
  const client = await opening;
  await nextTask();
  socket.takeSent();
  return { client, socket, accept };
}

test("the client and the protocol page do not drift apart", async () => {
  const { WebSocket, accept } = gateway();
  const opening = connect("ws://a.test", { name: "ann", options: { at: [990, 500] }, WebSocket });
  const first = await accept();
  assert.deepEqual(first.sent, [GOLDEN.hello]);
  first.deliver(GOLDEN.welcome, GOLDEN.snapshot);
  const client = await opening;
  assert.deepEqual(client.me.props, { name: "ann", gold: 1000 });
  assert.deepEqual(client.view, { shape: "circle", radius: 50, leaveRadius: 55 });
  assert.deepEqual(client.entities.get(9).position, [1000, 500]);
  client.moveTo(1010, 500);
  const call = client.call("give", { to: 9, amount: 5 });
  assert.equal(client.unappliedInputs, 2);
  first.deliver(GOLDEN.frame);
  assert.equal(await call, null);
  assert.equal(client.unappliedInputs, 0);
  assert.deepEqual(
    [client.me.position, client.me.velocity],
    [
      [990.25, 500],
      [5, 0],
    ],
  );
  assert.deepEqual(first.sent.slice(1), [GOLDEN.move, GOLDEN.call, GOLDEN.ack]);
  first.onclose();
  const second = await accept();
  await client.close();
  assert.deepEqual(second.sent, [GOLDEN.resume, GOLDEN.bye]);
});

test("terrain comes in blocks, which last until they leave the window", async () => {
  const { client, socket } = await playing();
  const bits = (place, value) => new Uint8Array(128).fill(value, place, place + 1);
  const send = (tick, terrain) => {
    socket.deliver(frame(tick, { view: [["circle", 50, 55, null, null, terrain]] }));
    return client.terrain;
  };
  const head = [2, [10, 0, 200, 60]];
  assert.equal(client.terrain, null);

  const blocks = [
    [0, 0, bits(4, 0x40)],
    [1, 0, bits(0, 0x80)],
  ];
  const first = send(101, [...head, [0, 0, 2, 1], blocks]);
  const second = send(102, [...head, [1, 0, 3, 1], [[2, 0, bits(0, 0)]]]);

  const probe = (terrain) => [13, 15, 75, 139, 5].map((x) => terrain.isFree(x, x < 20 ? 3 : 1));
  assert.deepEqual(probe(first), [false, true, false, null, false]);
  assert.deepEqual(probe(second), [null, null, false, true, false]);
  assert.deepEqual([second.cell, second.known, second.changedAt], [2, [74, 0, 200, 60], 102]);
  assert.equal(send(103, []), null);
  await client.close();
});

test("exactly the goodbyes that the page allows are resumed", async () => {
  const codes = [...PAGE.matchAll(/^\| `(\w+)` \| (yes|no) \|/gm)].map((match) => match.slice(1));
  assert.ok(codes.length > 10);
  for (const [code, again] of [...codes, ["from_the_future", "no"]]) {
    const { client, socket } = await playing();
    socket.deliver([2, code, "a \x1b reason"]);
    assert.equal(client.state, again === "yes" ? "resuming" : "closed", code);
    await client.close();
    assert.doesNotMatch(client.ending.message, /\x1b/);
  }
});

test("a listener added after connect misses no frame", async () => {
  const { WebSocket, accept } = gateway();
  const opening = connect("ws://a.test", { name: "ann", WebSocket, pingIntervalMs: 0 });
  (await accept()).deliver(GOLDEN.welcome, GOLDEN.snapshot, GOLDEN.frame);
  const [client, seen] = [await opening, []];
  client.on("frame", ({ entered, left }) => seen.push([entered, left, client.entities.size]));
  await nextTask();
  assert.deepEqual(seen, [
    [[9], [], 1],
    [[], [9], 0],
  ]);
});

test("unknown tags and trailing items are ignored, and a ping is answered", async () => {
  const { client, socket } = await playing();
  socket.deliver(
    [99, "news"],
    [...frame(101, { states: [[...state(8), "more"]] }), "more"],
    [9, 5, 0],
  );
  assert.deepEqual([client.tick, client.entities.size, socket.takeSent()], [101, 1, [[10, 5]]]);
});

test("a property called __proto__ is only a property", async () => {
  const { client, socket } = await playing();
  const changed = [];
  client.on("frame", (frame) => changed.push(frame.changed.get(7)));
  socket.deliver(frame(101, { changes: [[7, JSON.parse('{"__proto__": {"admin": true}}')]] }));
  for (const props of [client.me.props, changed[0]]) {
    assert.deepEqual([Object.keys(props), props.admin], [["__proto__"], undefined]);
  }
});

test("a map in another order is a change", async () => {
  const { client, socket } = await playing({}, [state(7, { queues: [{ ann: 1, bob: 2 }] })]);
  const changed = [];
  client.on("frame", (frame) => changed.push(frame.changed.has(7)));
  socket.deliver(frame(101, { changes: [[7, { queues: [{ bob: 2, ann: 1 }] }]] }));
  assert.deepEqual([Object.keys(client.me.props.queues[0]), changed], [["bob", "ann"], [true]]);
});

test("a snapshot is reported as differences", async () => {
  const before = [state(7), state(8, { bag: [1], secret: 1, hp: 1 }), state(9)];
  const { client, socket } = await playing({}, before);
  const frames = [];
  client.on("frame", ({ entered, left, changed }) => frames.push([entered, left, [...changed]]));
  const states = [state(7), state(8, { bag: [1], hp: 2 }), state(10)];
  socket.deliver(frame(105, { snapshot: true, states }));
  assert.deepEqual(frames, [[[10], [9], [[8, { hp: 2 }]]]]);
  assert.deepEqual(client.entities.get(8).props, { bag: [1], hp: 2 });
});

test("a snapshot drops the own properties that it does not restate", async () => {
  const { client, socket } = await playing({}, [state(7, { name: "ann", constructor: 1 })]);
  const states = [state(7, { rank: 1 }), state(8, { name: "bob" })];
  socket.deliver(frame(105, { snapshot: true, states, changes: [[7, { gems: 2 }]] }));
  assert.deepEqual(client.me.props, { rank: 1, gems: 2 });
});

test("a broken frame ends the session", async () => {
  const broken = [frame(100), frame(101, { left: [3] }), [0, 101], 5, GOLDEN.welcome];
  for (const message of [...broken, frame(101, { moves: new Uint8Array(5) })]) {
    const { client, socket } = await playing();
    socket.deliver(message);
    assert.equal(client.ending.code, "bad_message");
  }
});

test("inputs keep to the window, and only a move that was never sent is replaced", async () => {
  const { client, socket, accept } = await playing();
  for (let x = 1; x <= 128; x++) client.moveTo(x, 0);
  assert.equal(socket.takeSent().length, 128);
  socket.deliver(frame(101, { applied: 126 }));
  socket.onclose();
  client.moveTo(500, 0);
  client.moveTo(501, 0);
  client.moveCamera(1, 2, 3, 4);
  const next = await accept();
  assert.equal(next.url, "ws://b.test/");
  next.deliver(GOLDEN.welcome, frame(102, { snapshot: true, applied: 120, states: [state(7)] }));
  const again = [
    [4, 127, 127, 0],
    [4, 128, 128, 0],
    [4, 129, 501, 0],
    [8, 130, 1, 2, 3, 4],
  ];
  assert.deepEqual(next.takeSent().slice(1), again);
  for (let x = 1; x <= 200; x++) client.moveTo(x, 0);
  assert.equal(next.takeSent().length, 124);
});

test("an ack never passes a call that still waits", async () => {
  const { client, socket } = await playing();
  const [slow, quick] = [client.call("slow"), client.call("quick")];
  socket.takeSent();
  socket.deliver(frame(101, { applied: 2, results: [[2, null, "done"]] }));
  assert.deepEqual([await quick, socket.takeSent()], ["done", []]);
  socket.deliver(
    frame(102, {
      applied: 2,
      results: [
        [2, null, "done"],
        [1, "unknown", "no reply"],
      ],
    }),
  );
  await assert.rejects(slow, { name: "OutcomeUnknown" });
  assert.deepEqual(socket.takeSent(), [[6, 2]]);
});

test("a call that was never sent is not left in doubt", async () => {
  const { client, socket } = await playing({ resumeTimeoutMs: 1 });
  const sent = assert.rejects(client.call("sent"), { name: "OutcomeUnknown" });
  socket.onclose();
  await assert.rejects(client.call("unsent"), { name: "Unreachable" });
  await sent;
});

test("a silent gateway is left for the next", async () => {
  const { client, socket, accept } = await playing({ pingIntervalMs: 20 });
  assert.equal((await accept()).url, "ws://b.test/");
  assert.equal(socket.readyState, 3);
  await client.close();
});

test("what a gateway would refuse is not sent and takes no number", async () => {
  const { client, socket } = await playing();
  const cycle = {};
  cycle.cycle = cycle;
  const values = [NaN, 2n ** 64n, "\ud800", "x".repeat(8192), new Date(), () => {}, cycle];
  for (const value of values)
    await assert.rejects(client.call("echo", { value }), /Range|TypeError/);
  for (const name of ["", " a", "a\n", "x".repeat(65), 5]) await assert.rejects(client.call(name));
  await assert.rejects(client.call("echo", [1]), TypeError);
  assert.throws(() => client.moveTo(Infinity, 0), RangeError);
  assert.throws(() => client.moveTo("1", 0), TypeError);
  assert.throws(() => client.moveCamera(0, 0, -1, 1), RangeError);
  client.moveTo(1, 2);
  assert.deepEqual(socket.takeSent(), [[4, 1, 1, 2]]);
});

test("mistakes in connect are named, and a login can be cancelled", async () => {
  const { WebSocket, sockets } = gateway();
  const login = { name: "ann", WebSocket };
  await assert.rejects(connect("ws://a.test", { ...login, WebSocket: null }), /experimental-webs/);
  await assert.rejects(connect("a.test:7777", login), /not a gateway's URL/);
  await assert.rejects(connect("ws://a.test", { ...login, token: "t" }), /either a name or/);
  await assert.rejects(connect("ws://a.test", { ...login, timeout: 1 }), /no setting "timeout"/);
  const cancel = new AbortController();
  const opening = connect("ws://a.test", { ...login, signal: cancel.signal });
  cancel.abort();
  await assert.rejects(opening, { name: "AbortError" });
  assert.deepEqual(
    sockets.map((socket) => socket.readyState),
    [3],
  );
});

/** The player's x as drawn 100 times a second, as frames up to tick 200 arrive in order. */
async function drawnPositions(movesAt, lateMs = () => 0) {
  const { client, socket } = await playing();
  const xs = [];
  for (let tick = 101; now < 200 * TICK_MS; now += 10) {
    for (; tick * TICK_MS + lateMs(tick) <= now; tick++) {
      socket.deliver(frame(tick, { moves: movesAt[tick] }));
    }
    xs.push(client.me.positionAt(client.renderTick())[0]);
  }
  return { xs, steps: xs.slice(1).map((x, index) => x - xs[index]) };
}

test("jitter does not show in a walk, nor does the walk overshoot its end", async () => {
  const moves = { 150: move(7, 0.25, 5), 180: move(7, 7.625, 0) };
  const { xs, steps } = await drawnPositions(moves, (tick) => (tick * 7919) % 120);
  const walking = steps.filter((_, index) => xs[index] > 0 && xs[index] < 7.4);
  assert.ok(walking.length > 100 && walking.every((step) => Math.abs(step - 0.05) < 0.005));
  assert.deepEqual([Math.max(...xs), xs.at(-1)], [7.625, 7.625]);
});

test("a punctual turn just after a teleport is drawn on time", async () => {
  const { client, socket } = await playing();
  socket.deliver(frame(101, { moves: move(7, 50, 5) }), frame(102, { moves: move(7, 50, -5) }));
  assert.deepEqual(client.me.positionAt(102), client.me.position);
});

test("two steps in one tick, and a state beside a move, are drawn within their tick", async () => {
  const { client, socket } = await playing();
  const both = { states: [[7, motion(50.5, 0, 5), "Hero", {}]], moves: move(7, 50.5, 5) };
  socket.deliver(frame(101, { moves: move(7, 50, 5) }), frame(102, { moves: move(7, 49.5, -5) }));
  socket.deliver(frame(103, { moves: move(7, 50.25, 5) }), frame(104, both));
  const drawn = [101.5, 102.5, 103, 103.5].map((tick) => client.me.positionAt(tick)[0]);
  assert.deepEqual(drawn, [49.75, 49.875, 50.25, 50.375]);
});

test("a record that comes late is caught up with smoothly", async () => {
  const thinned = await drawnPositions({ 150: move(7, 2.5, 5), 180: move(7, 8, 0) });
  const stalled = await drawnPositions({ 150: move(7, 0.25, 5), 170: move(7, 5.25, 0) }, (tick) =>
    tick >= 168 ? Math.max((178 - tick) * TICK_MS, 0) : 0,
  );
  for (const { steps } of [thinned, stalled])
    assert.ok(steps.every((step) => Math.abs(step) < 0.2));
  assert.deepEqual([thinned.xs.at(-1), stalled.xs.at(-1)], [8, 5.25]);
});

test("a facing is drawn at its own tick, and turns the short way round", async () => {
  const { client, socket } = await playing();
  const turned = (angle) => {
    const record = move(7, 0, 0);
    new DataView(record.buffer).setInt16(28, Math.round((angle / Math.PI) * 32767), true);
    return record;
  };
  socket.deliver(frame(101, { moves: turned(3) }), frame(111, { moves: turned(-2.5) }));
  const drawn = [109, 111, 112, 115].map((tick) => +client.me.facingAt(tick).toFixed(2));
  assert.deepEqual(drawn, [3, -2.89, -2.5, -2.5]);
});

test("a teleport is not drawn as a walk", async () => {
  const { xs } = await drawnPositions({ 120: move(7, 0.25, 5), 150: move(7, 100, 0) });
  assert.ok(xs.every((x) => x < 8 || x === 100) && xs.at(-1) === 100);
});

test("drawing stops soon after the frames do, and follows ticks that start again", async () => {
  const { client, socket, accept } = await playing();
  socket.onclose();
  now += 60_000;
  assert.equal(client.renderTick(), 110);
  (await accept()).deliver(GOLDEN.welcome, frame(5, { snapshot: true, states: [state(7, {}, 3)] }));
  assert.deepEqual([client.renderTick(), client.me.positionAt(3.5)], [3.5, [0, 3]]);
});

test("a call carries the tick last drawn, and keeps it when it is sent again", async () => {
  const { client, socket, accept } = await playing();
  const drawn = client.renderTick();
  now += 10;
  client.call("shoot");
  now += 600;
  client.call("shoot");
  const ticks = (sent) => sent.filter(([tag]) => tag === 5).map((call) => call[4]);
  assert.deepEqual([drawn, ticks(socket.takeSent())], [98.5, [98.5, 100]]);
  socket.onclose();
  const second = await accept();
  second.deliver(GOLDEN.welcome, frame(120, { snapshot: true, states: [state(7)] }));
  assert.deepEqual(ticks(second.takeSent()), [98.5, 100]);
});

test("an inspector's requests are answered, and sent again on its next socket", async () => {
  const { WebSocket, accept } = gateway();
  const opening = inspect("ws://a.test", { WebSocket, pingIntervalMs: 0 });
  const chart = [11, "demo", 20, 400, 200, [[0, 0, 0, 400, 200]]];
  const socket = await accept();
  socket.deliver(chart);
  const inspector = await opening;
  await nextTask();
  assert.throws(() => inspector.look({ bounds: [5, 0, 1, 1] }), RangeError);
  assert.throws(() => inspector.look({ layer: 0.5, bounds: [0, 0, 1, 1] }), RangeError);
  assert.throws(() => inspector.follow("7"), TypeError);
  inspector.look({ layer: 2, bounds: [0, 0, 9, 9] });
  inspector.follow(7);
  const [ann, bob, eve] = ["ann", "bob", "eve"].map((name) => inspector.findPlayers(name));
  socket.onclose();
  const next = await accept();
  next.deliver(chart, chart);
  const area = ["main", null, 2, 0, 0, 9, 9];
  const searches = ["ann", "bob", "eve"].map((name) => [22, name]);
  assert.deepEqual(next.takeSent().slice(1), [[20, area], [21, 7], ...searches]);

  const trap = new Uint8Array(new Float32Array([0, 0, 3, 4, 5]).buffer).fill(9, 0, 1);
  const details = (id) => [25, id, "present", ["ann", true], {}, 5, true, [1, [[9, "Wolf"]]], [0, []]];
  next.deliver(
    [23, area, [1, [0, 0, 4, 1], 1, 0, 0, 4, 1, Uint8Array.of(0b00011011)], [], 0],
    [23, ["main", null, 0, 0, 0, 9, 9], null, [], 0], // of what it no longer looks at
    [24, area, trap, 1],
    details(7),
    details(8),
    [26, "ann", [[7, "ann", true, false]]],
    [27, [22, "bob"], "the store does not answer"],
  );
  assert.deepEqual([...inspector.plan.walls.squares], [0, 1, 2, 3]);
  assert.deepEqual(inspector.traps.circles, [{ entity: 9, x: 3, y: 4, radius: 5 }]);
  const { id, account, sees } = inspector.details;
  assert.deepEqual([id, account.name, sees.entities], [7, "ann", [{ id: 9, kind: "Wolf" }]]);
  assert.deepEqual(await ann, [{ id: 7, name: "ann", guest: true, online: false }]);
  await assert.rejects(bob, /does not answer/);
  inspector.look({ bounds: [0, 0, 9, 9] });
  inspector.follow(null);
  assert.deepEqual([inspector.plan, inspector.traps, inspector.details], [null, null, null]);
  next.deliver([2, "unauthorized", "the token has expired"]);
  await assert.rejects(eve, /expired/);
});

test("an inspector follows charts and surveys, and comes back with its token", async () => {
  const { WebSocket, accept } = gateway();
  const opening = inspect("ws://a.test", { token: "t", WebSocket, pingIntervalMs: 0 });
  const socket = await accept();
  const chart = (...regions) => [11, "demo", 20, 400, 200, regions];
  const dot = new Uint8Array(28);
  new Uint32Array(dot.buffer).set([5, 1]);
  new Float32Array(dot.buffer).set([1, 2, 3, 4], 2);
  new Uint16Array(dot.buffer).set([1, 6], 12);
  const [none, traits] = [new Uint8Array(), new Uint8Array(12)];
  new Float32Array(traits.buffer)[0] = 1.5;
  new Uint32Array(traits.buffer).set([7, 8], 1);
  const survey = (region) => [12, region, 50, { load: 0.5 }, ["Wolf", "Hero"], dot, [], none, traits];
  socket.deliver(chart([0, 0, 0, 200, 200], [1, 200, 0, 400, 200]), survey(1), survey(9));
  const inspector = await opening;
  await nextTask();
  const { length, ...columns } = inspector.regions.get(1).survey.dots;
  const flags = DotFlag.PLAYER | DotFlag.HANDED_OFF;
  assert.deepEqual(
    Object.values(columns).map(([x]) => x),
    [2 ** 32 + 5, 1, 2, 3, 4, 1, flags, 1.5, 7, 8],
  );
  now += 80;
  socket.deliver(survey(0));
  const [late, prompt] = [0, 1].map((id) => inspector.regions.get(id).survey);
  assert.deepEqual([late.takenAt, late.receivedAt], [prompt.takenAt, prompt.receivedAt + 80]);
  socket.onclose();
  const next = await accept();
  assert.deepEqual(next.takeSent(), [[3, 2, { inspect: true, token: "t" }]]);
  next.deliver(chart([1, 0, 0, 400, 200]));
  assert.deepEqual(
    [...inspector.regions.values()].map(({ bounds }) => bounds),
    [[0, 0, 400, 200]],
  );
  assert.deepEqual([length, inspector.state], [1, "connected"]);
});

test("a second socket is held until the first ends, and its URL is tried first later", async () => {
  const { client, socket, accept } = await playing();
  const seen = [];
  client.on("frame", ({ tick }) => seen.push(tick));
  client.on("state", (state) => seen.push(state));
  socket.deliver([13, "ws://c.test"], [13, "ws://d.test"]);
  const second = await accept();
  second.deliver(GOLDEN.welcome, frame(102, { snapshot: true, states: [state(7)] }));
  client.moveTo(1010, 500);
  socket.deliver(frame(101), [2, "superseded", "moved"]);
  assert.deepEqual(seen, [101, 102]);
  assert.deepEqual(second.sent, [GOLDEN.resume, GOLDEN.move]);
  second.onclose();
  assert.equal((await accept()).url, "ws://c.test/");
  await client.close();
});

test("a redirect that fails, is malformed or drops TLS leaves the session alone", async () => {
  const { client, socket, accept } = await playing();
  socket.deliver([13, "junk"], [13, "ws://c.test"]);
  (await accept()).deliver([2, "too_many", "full"]);
  socket.deliver(frame(101), GOLDEN.redirect);
  assert.deepEqual([client.tick, client.url], [101, "ws://a.test/"]);
  const secure = await accept();
  socket.deliver([2, "superseded", "moved"]);
  secure.deliver(GOLDEN.welcome, frame(102, { snapshot: true, states: [state(7)] }));
  secure.deliver([13, "ws://plain.test"], [13, "wss://d.test"]);
  assert.equal((await accept()).url, "wss://d.test/");
  assert.deepEqual([client.state, client.resumes], ["connected", 0]);
  await client.close();
});

test("pending entities stay in view, and may leave unseen", async () => {
  const { client, socket } = await playing({}, [state(7), state(8), state(9)]);
  const left = [];
  client.on("frame", (frame) => left.push([frame.left, frame.destroyed]));
  socket.deliver([...frame(101, { snapshot: true, states: [state(7)] }), [8, 10]]);
  socket.deliver(frame(102, { left: [10] }).with(11, [10]));
  assert.deepEqual(left.flat(), [[9], [], [], []]);
  assert.deepEqual([...client.entities.keys()], [8]);
  await client.close();
});

test("the grace period sets how long a session is tried for", async (t) => {
  const { client, socket } = await playing();
  t.mock.timers.enable({ apis: ["setTimeout"] });
  socket.onclose();
  t.mock.timers.tick(40_000);
  assert.match(client.ending.reason, /within 40 s/);
});

test("a login in the gateway's queue does not time out", async (t) => {
  const { WebSocket, accept } = gateway();
  const places = [];
  const settings = { name: "ann", WebSocket, pingIntervalMs: 0, loginTimeoutMs: 1000 };
  const opening = connect("ws://a.test", { ...settings, onQueued: (place) => places.push(place) });
  const socket = await accept();
  socket.deliver([14, 3]);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  for (const place of [2, 1, 0]) {
    socket.deliver([14, place]);
    t.mock.timers.tick(2000);
  }
  assert.equal(socket.readyState, 1);
  t.mock.timers.tick(1000);
  await assert.rejects(opening, { name: "Unreachable" });
  assert.deepEqual(places, [3, 2, 1, 0]);
});

test("a line has its channel, and another event has none", async () => {
  const { client, socket } = await playing();
  const seen = [];
  client.on("event", (event) => seen.push(event));
  const events = [
    [0, "chat", { text: "hi" }, "guild:7"],
    [7, "wave", {}],
  ];
  socket.deliver(frame(101, { events }));
  assert.deepEqual(seen, [
    { entity: 0, name: "chat", fields: { text: "hi" }, channel: "guild:7" },
    { entity: 7, name: "wave", fields: {} },
  ]);
  await client.close();
});

test("the movement rule matches the protocol's test vectors", () => {
  const file = new URL("../../../docs/reference/steering-vectors.json", import.meta.url);
  for (const vector of JSON.parse(readFileSync(file, "utf8"))) {
    let [terrain, place] = [null, vector.start];
    if (vector.terrain) {
      const { cell, origin, rows } = vector.terrain;
      const bits = new Uint8Array(128);
      const blocked = (row) => parseInt(row.padEnd(8, "#").replace(/./g, (m) => +(m === "#")), 2);
      rows.forEach((row, at) => (bits[4 * at] = blocked(row)));
      const corner = [origin[0] + rows[0].length * cell, origin[1] + rows.length * cell];
      terrain = new KnownTerrain([cell, [...origin, ...corner], [0, 0, 1, 1], [[0, 0, bits]]], 0);
    }
    vector.steps.forEach((step, at) => {
      place = afterStep(place, step, vector.speed, vector.tick_rate, vector.map_size, terrain);
      const [x, y] = vector.positions[at];
      assert.ok(Math.hypot(place[0] - x, place[1] - y) < 1e-9, `${vector.name}, step ${at}`);
    });
  }
});

test("a full message of steps is repeated only 30 times a second at a high tick rate", () => {
  const prediction = new Prediction((place) => place);
  prediction.tickMs = 1000 / 240;
  prediction.takeProgress(Uint8Array.of(...new Uint8Array(28), 1), 0, false);
  prediction.steer(1, 0, null, 0);
  const messages = Array.from({ length: 2000 }, (_, ms) => prediction.advance(ms));
  const repeats = messages.slice(1000).filter(Boolean).length;
  assert.ok(repeats >= 25 && repeats <= 30, `${repeats} repeats`);
});

test("steering shows at once, is repeated until done, and is corrected smoothly", async () => {
  const { client, socket } = await playing();
  const progress = (tick, done, x) => {
    const view = new DataView(new ArrayBuffer(29));
    view.setUint32(0, done, true);
    [x, 10, 8].forEach((value, at) => view.setFloat64(4 + 8 * at, value, true));
    view.setUint8(28, 1);
    socket.deliver([...frame(tick), [], new Uint8Array(view.buffer)]);
  };
  const sent = () => socket.takeSent().map(([tag, first, steps]) => [tag, first, steps.length / 6]);
  client.steer(1, 0);
  assert.deepEqual([client.canSteer, sent()], [false, []]);

  progress(101, 40, 10);
  now += 25;
  assert.deepEqual([client.predictedPosition, client.predictedFacing], [[10.2, 10], 0]);
  now += 25;
  assert.deepEqual(client.predictedPosition, [10.4, 10]);
  assert.deepEqual(sent(), [
    [16, 41, 1],
    [16, 41, 2],
  ]);
  progress(102, 41, 10.4);
  assert.equal(client.correction, 0);

  client.steer(0, 0);
  progress(103, 42, 11.8);
  assert.ok(Math.abs(client.correction - 1) < 1e-9);
  assert.ok(Math.abs(client.predictedPosition[0] - 10.4) < 1e-9);
  now += 1000;
  assert.ok(Math.abs(client.predictedPosition[0] - 11.8) < 1e-3);
  assert.deepEqual(sent(), [[16, 43, 1]]);
  assert.throws(() => client.steer(NaN, 0), /finite/);
  await client.close();
});
