// W, A, S and D, by their places on the keyboard. The arrows pan the map.

import { isKeyTaken } from "./dom.js";

const DIRECTIONS = new Map([
  ["KeyW", [0, -1]],
  ["KeyA", [-1, 0]],
  ["KeyS", [0, 1]],
  ["KeyD", [1, 0]],
]);

/** Calls `steer(dx, dy)` whenever the keys that are held change. */
export function watchSteeringKeys(steer) {
  const held = new Set();
  const report = () => {
    const sum = (axis) => [...held].reduce((total, code) => total + DIRECTIONS.get(code)[axis], 0);
    steer(sum(0), sum(1));
  };
  addEventListener("keydown", (event) => {
    if (isKeyTaken(event) || !DIRECTIONS.has(event.code)) return;
    held.add(event.code);
    report();
  });
  addEventListener("keyup", ({ code }) => held.delete(code) && report());
  // A key that is released in another window sends no event here.
  addEventListener("blur", () => {
    held.clear();
    report();
  });
}
