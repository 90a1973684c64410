// Clients of the Colyseus SDK that walk as `wander` in gateway/bots/routes.py does.
// The argument is the settings, as JSON, and the first line of input is where each starts.
// It prints three lines of JSON: the totals before and after the measured time, then the views.

import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "@colyseus/sdk";

const settings = JSON.parse(process.argv[2]);
const { port, side, step, tickMs, sync, turnSeconds, decodeEvery } = settings;
const JOINING_AT_ONCE = 20;

const totals = { frames: 0, bytes: 0, errors: 0, latencies: {} };

class Bot {
  sent = 0;
  timed = null; // the one move whose latency is being measured
  heading = 0;
  turnedAt = null;

  constructor(room, name, [x, y], decodes) {
    Object.assign(this, { room, name, x, y, decodes });
    const { events } = room.connection;
    const decode = events.onmessage;
    events.onmessage = (event) => {
      totals.frames++;
      totals.bytes += event.data.byteLength;
      if (decodes) decode(event);
    };
    room.reconnection.enabled = false;
    room.onLeave(() => totals.errors++);
    room.onError(() => totals.errors++);
    room.onStateChange((state) => {
      if (this.timed && state.players.get(room.sessionId).applied >= this.timed.number) {
        const ms = Math.ceil(performance.now() - this.timed.at);
        totals.latencies[ms] = (totals.latencies[ms] ?? 0) + 1;
        this.timed = null;
      }
    });
  }

  async wander() {
    this.turn();
    await sleep(1000 * turnSeconds * Math.random());
    this.turn();
    setInterval(() => this.turn(), 1000 * turnSeconds);
  }

  /** Heads for a far point. A bot that decodes nothing knows where it is by its own clock. */
  turn() {
    const now = performance.now();
    const walked = (step * (now - (this.turnedAt ?? now))) / tickMs;
    this.x += walked * Math.cos(this.heading);
    this.y += walked * Math.sin(this.heading);
    const angle = 2 * Math.PI * Math.random();
    const inward = (from, by) => (from + by >= 0 && from + by <= side ? by : -by);
    const dx = inward(this.x, (side / 2) * Math.cos(angle));
    const dy = inward(this.y, (side / 2) * Math.sin(angle));
    this.heading = Math.atan2(dy, dx);
    this.turnedAt = now;
    this.room.send("move", [++this.sent, this.x + dx, this.y + dy]);
    if (this.decodes) this.timed ??= { number: this.sent, at: now };
  }

  /** Where this client would draw each player that it knows of. */
  view() {
    const { players, tick } = this.room.state;
    const place = ({ x, y, vx, vy, since }) =>
      sync === "legs" ? [x + vx * (tick - since), y + vy * (tick - since)] : [x, y];
    return Object.fromEntries([...players.values()].map((each) => [each.name, place(each)]));
  }
}

async function join(places) {
  const client = new Client(`http://127.0.0.1:${port}`);
  const bots = [];
  const add = async (number) => {
    const [name, at] = [`bot-00000000-${number}`, places[number]]; // as long as a worldshard bot's
    const room = await client.joinOrCreate("field", { name, at });
    if (!room.state.players) await new Promise((resolve) => room.onStateChange.once(resolve));
    bots[number] = new Bot(room, name, at, number % decodeEvery === 0);
  };
  await add(0); // alone, since it makes the room
  let next = 1;
  const keepAdding = async () => {
    while (next < places.length) await add(next++);
  };
  await Promise.all(Array.from({ length: JOINING_AT_ONCE }, keepAdding));
  return bots;
}

function onMessage(bot, type, read) {
  return new Promise((resolve) => bot.room.onMessage(type, (message) => resolve(read(message))));
}

const input = createInterface({ input: process.stdin });
input.on("close", () => process.exit()); // never outlive the benchmark
const bots = await join(JSON.parse((await once(input, "line"))[0]));
bots[0].room.send("start");
for (const bot of bots) bot.wander();

for (const seconds of [settings.settlingSeconds, settings.seconds]) {
  await sleep(1000 * seconds);
  console.log(JSON.stringify({ ...totals, seconds: performance.now() / 1000 }));
}

const decoding = bots.filter((bot) => bot.decodes);
bots[0].room.send("check");
const [positions, ...views] = await Promise.all([
  onMessage(bots[0], "positions", (message) => message),
  ...decoding.map((bot) => onMessage(bot, "check", () => [bot.name, bot.view()])),
]);
console.log(JSON.stringify({ positions, views: Object.fromEntries(views) }));
