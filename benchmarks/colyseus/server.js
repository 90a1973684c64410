// One Colyseus room in which players walk, and each is sent only those in its view.
// The argument is the settings, as JSON. It prints one line when it listens.

import { Room, defineRoom, defineServer } from "@colyseus/core";
import { Encoder, StateView, schema, t } from "@colyseus/schema";
import { WebSocketTransport } from "@colyseus/ws-transport";

import { Grid } from "./grid.js";

const { port, clients, side, radius, step, tickMs, sync } = JSON.parse(process.argv[2]);
const OWNER = 1; // the view tag of fields that only the player itself is sent

Encoder.BUFFER_SIZE = clients * 8 * 1024; // one buffer holds a tick's patches for all the views

// With legs, x and y are the position at the tick `since`, and vx and vy are in units a tick.
const leg = { vx: t.float32(), vy: t.float32(), since: t.uint32() };
const Player = schema(
  {
    name: t.string(),
    x: t.float32(),
    y: t.float32(),
    applied: t.uint16().view(OWNER),
    ...(sync === "legs" ? leg : {}),
  },
  "Player",
);
const World = schema({ tick: t.uint32(), players: t.map(Player).view() }, "World");

class Field extends Room {
  state = new World({ tick: 0 });
  grid = new Grid(clients, side, radius);
  walkers = []; // by their number in the grid
  moves = [];

  onCreate() {
    this.onMessage("move", (client, move) => this.moves.push([client.userData, ...move]));
    // Sent when all have joined, so that joining never has to compete with the ticks.
    this.onMessage("start", () => {
      this.setTimestep(() => this.tick(), tickMs);
      this.patchRate = null; // each tick sends its own patch, so none waits for a second timer
    });
    // Arrives between two ticks, so each client gets the broadcast with the same tick applied.
    this.onMessage("check", (client) => {
      const positions = this.walkers.map(({ player, x, y }) => [player.name, [x, y]]);
      client.send("positions", Object.fromEntries(positions));
      this.broadcast("check");
    });
  }

  onJoin(client, { name, at: [x, y] }) {
    const player = new Player({ name, x, y, applied: 0 });
    this.state.players.set(client.sessionId, player);
    client.view = new StateView();
    client.view.add(player, OWNER);
    client.userData = { player, view: client.view, x, y, vx: 0, vy: 0, stepsLeft: 0 };
    this.walkers.push(client.userData);
    this.setOff(client.userData, x, y);
  }

  tick() {
    for (const [walker, number, x, y] of this.moves.splice(0)) {
      this.setOff(walker, Math.min(Math.max(x, 0), side), Math.min(Math.max(y, 0), side));
      walker.player.applied = number;
    }
    this.state.tick++;
    for (const walker of this.walkers) {
      if (walker.stepsLeft > 0) this.advance(walker);
    }
    this.grid.update(this.walkers, this.enter, this.leave);
    this.broadcastPatch();
  }

  enter = (watcher, other) => this.walkers[watcher].view.add(this.walkers[other].player);
  leave = (watcher, other) => this.walkers[watcher].view.remove(this.walkers[other].player);

  setOff(walker, toX, toY) {
    const { player, x, y } = walker;
    const distance = Math.hypot(toX - x, toY - y);
    walker.stepsLeft = Math.floor(distance / step);
    const scale = walker.stepsLeft > 0 ? step / distance : 0;
    walker.vx = (toX - x) * scale;
    walker.vy = (toY - y) * scale;
    if (sync === "legs") {
      player.x = x;
      player.y = y;
      player.vx = walker.vx;
      player.vy = walker.vy;
      player.since = this.state.tick;
    }
  }

  advance(walker) {
    walker.x += walker.vx;
    walker.y += walker.vy;
    if (sync === "positions") {
      walker.player.x = walker.x;
      walker.player.y = walker.y;
    }
    if (--walker.stepsLeft === 0) this.setOff(walker, walker.x, walker.y);
  }
}

const server = defineServer({
  rooms: { field: defineRoom(Field) },
  transport: new WebSocketTransport(),
  greet: false,
});
await server.listen(port, "127.0.0.1");
console.log("{}");
process.stdin.on("end", () => process.exit()).resume(); // never outlive the benchmark
