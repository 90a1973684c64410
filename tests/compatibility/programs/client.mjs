// Plays the town with the JavaScript client. Arguments: a gateway's URL, that of a proxy to it, and
// the client's file. The line `cut` on its output asks for the proxy's connections to be cut.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [url, proxyUrl, file] = process.argv.slice(2);
const { connect, inspect, CommandError, LoginRefused, OutcomeUnknown, Replaced } = await import(file);
globalThis.WebSocket ??= createRequire(import.meta.url)("ws");

async function until(condition) {
  const deadline = Date.now() + 100_000;
  while (!condition()) {
    assert(Date.now() < deadline, `gave up waiting for ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

// Logging in
const bob = await connect(url, { name: "node bob", options: { at: [210, 110] } });
const frames = [];
bob.on("frame", (frame) => frames.push(frame));
const ann = await connect(proxyUrl, { name: "node ann", options: { at: [190, 100] } });
assert.deepEqual([ann.me.kind, ann.me.position, ann.me.props.gold], ["Citizen", [190, 100], 100]);
assert.deepEqual([ann.tickRate, ann.mapSize], [20, [400, 400]]);
assert.deepEqual({ ...ann.view }, { shape: "circle", radius: 50, leaveRadius: 55 });
await until(() => frames.some((frame) => frame.entered.includes(ann.me.id)));
const seen = bob.entities.get(ann.me.id);
assert.deepEqual({ ...seen.props }, { name: "node ann" });

// Crossing the border
ann.moveTo(230, 100);
await until(() => ann.me.velocity[0] === 20);
await until(() => Math.abs(seen.position[0] - 230) < 0.01 && seen.velocity[0] === 0);
assert.equal(bob.entities.get(ann.me.id), seen);

// Commands
assert.deepEqual([await ann.call("pay", { amount: 10 }), ann.me.props.gold], [90, 90]);
assert.equal(await ann.call("save", { amount: 3 }), 3);
const samples = { none: null, yes: true, real: 0.1, large: 2 ** 40, text: "é😀", list: [-1] };
assert.deepEqual(await ann.call("samples"), samples);
await ann.call("rename", { name: "Ann" });
await until(() => frames.some((frame) => frame.changed.get(ann.me.id)?.name === "Ann"));
for (const keys of [[1], [1, 2], [2]]) {
  await ann.call("settle", { bag: { keys }, seal: Uint8Array.of(0, 255), secret: 1, group: "b" });
  assert.deepEqual([ann.me.props.bag, [...ann.me.props.seal]], [{ keys }, [0, 255]]);
}

// Errors
for (const [code, command, args] of [
  ["refused", "pay", { amount: 1000 }],
  ["unknown_command", "fly", {}],
  ["bad_arguments", "pay", { amount: "all" }],
  ["failed", "divide", { by: 0 }],
]) {
  const error = await ann.call(command, args).catch((error) => error);
  assert.deepEqual([error instanceof CommandError, error.code], [true, code]);
  if (code === "refused") assert.equal(error.reason, "too little gold");
}

// Events, a destruction and a camera
let said;
bob.on("event", (event) => (said = event));
await ann.call("say", { text: "héllo" });
await until(() => said);
assert.deepEqual({ ...said }, { entity: ann.me.id, name: "say", fields: { text: "héllo" } });
const spark = await ann.call("light");
await until(() => bob.entities.has(spark));
await ann.call("put_out", { spark });
await until(() => frames.some((frame) => frame.destroyed.includes(spark)));
bob.moveCamera(200, 325, 30, 20);
await until(() => [...bob.entities.values()].some((entity) => entity.kind === "Clock"));
assert.deepEqual({ ...bob.camera }, { x: 200, y: 325, halfWidth: 30, halfDepth: 20 });

// The inspector
const inspector = await inspect(url);
const regions = () => [...inspector.regions.values()];
await until(() => regions().some(({ survey }) => survey?.dots.id.includes(ann.me.id)));
assert.equal(inspector.name, "town");
assert.deepEqual(
  regions().map(({ bounds }) => [...bounds]),
  [
    [0, 0, 200, 400],
    [200, 0, 400, 400],
  ],
);
await inspector.close();

// Resuming
let gold = ann.me.props.gold;
console.log("cut");
while (!ann.resumes) {
  const totals = await Promise.all([1, 2, 3].map(() => ann.call("pay", { amount: -1 })));
  assert.deepEqual(totals, [gold + 1, gold + 2, gold + 3]);
  gold += 3;
}
assert.equal(await ann.call("pay", { amount: 0 }), gold);

// The ways in which a session ends
await ann.close();
await until(() => !bob.entities.has(ann.me.id));
await assert.rejects(connect(url, { name: "outlaw" }), LoginRefused);
const again = await connect(url, { name: "node bob" });
assert((await bob.closed) instanceof Replaced);
assert.equal(again.me.id, bob.me.id);
await again.call("misbehave").catch((error) => assert(error instanceof OutcomeUnknown));
const ending = await again.closed;
assert.deepEqual([ending.code, ending.reason], ["kicked", "rude"]);

console.log("done");
