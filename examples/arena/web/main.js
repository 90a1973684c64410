// Joins the arena, and turns keys and the mouse into steering and attacks.

import { Scene } from "./scene.js";
import { CommandError, connect } from "./worldshard.js";

// By `code`, which is a key's place on the keyboard, whatever its layout.
const LEFT = ["KeyA", "ArrowLeft"];
const RIGHT = ["KeyD", "ArrowRight"];
const UP = ["KeyW", "ArrowUp"];
const DOWN = ["KeyS", "ArrowDown"];
const ATTACK_KEYS = { KeyE: "slash", Space: "throw" };
const ATTACK_BUTTONS = { 0: "shoot", 2: "slash" };

const [canvas, notice, scores] = ["canvas", "#notice", "#scores"].map((selector) =>
  document.querySelector(selector),
);
const query = new URLSearchParams(location.search);
const name =
  query.get("name") ?? (sessionStorage.name ??= `guest-${Math.floor(1e4 * Math.random())}`);
const options = query.has("at") ? { at: query.get("at").split(",").map(Number) } : {};

export const client = await connect(new URL("..", location.href), { name, options }).catch(
  (error) => {
    notice.textContent = `Could not join: ${error.message}`;
    throw error;
  },
);
export const scene = new Scene(canvas, client);

const held = new Set();
let mouse = [innerWidth, innerHeight / 2];
let readyAt = 0;

function steer() {
  if (client.ending) return;
  const pressed = (codes) => Number(codes.some((code) => held.has(code)));
  const facing = Math.atan2(mouse[1] - innerHeight / 2, mouse[0] - innerWidth / 2);
  client.steer(pressed(RIGHT) - pressed(LEFT), pressed(DOWN) - pressed(UP), facing);
}

async function attack(command) {
  if (!client.connected || client.me.props.health === 0 || performance.now() < readyAt) return;
  readyAt = performance.now() + 1000 * client.me.props.reload_seconds;
  const [x, y] = scene.toMap(mouse);
  scene.showOwnAttack(command, [x, y]);
  try {
    await client.call(command, { x, y });
  } catch (error) {
    if (!(error instanceof CommandError && error.code === "refused")) console.warn(error);
  }
}

function showText() {
  const { ending, me } = client;
  if (ending) notice.textContent = `The game is over: ${ending.message}. Reload to play again.`;
  else if (!client.connected) notice.textContent = "Reconnecting…";
  else notice.textContent = me.props.health === 0 ? "You are down. Back in a moment…" : "";
  const fighters = [me, ...client.entities.values()].filter(({ kind }) => kind !== "Bolt");
  fighters.sort((a, b) => b.props.score - a.props.score || a.id - b.id);
  const lines = fighters.filter((fighter, place) => place < 8 || fighter === me);
  scores.replaceChildren(
    ...lines.map((fighter) =>
      Object.assign(document.createElement("li"), {
        textContent: `${fighter.props.name}: ${fighter.props.score}`,
        className: fighter === me ? "me" : "",
      }),
    ),
  );
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.code in ATTACK_KEYS) attack(ATTACK_KEYS[event.code]);
  held.add(event.code);
  steer();
});
addEventListener("keyup", (event) => {
  held.delete(event.code);
  steer();
});
// A key that is released in another window sends no event here.
addEventListener("blur", () => {
  held.clear();
  steer();
});
addEventListener("mousemove", (event) => {
  mouse = [event.clientX, event.clientY];
  steer();
});
addEventListener("mousedown", (event) => {
  mouse = [event.clientX, event.clientY];
  if (event.button in ATTACK_BUTTONS) attack(ATTACK_BUTTONS[event.button]);
});
addEventListener("contextmenu", (event) => event.preventDefault());
addEventListener("pagehide", () => client.close());

showText();
setInterval(showText, 200);
requestAnimationFrame(function draw(now) {
  requestAnimationFrame(draw);
  scene.draw(now);
});
