// W, A, S and D, by their places on the keyboard. The arrows pan the map.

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
  addEventListener("keydown", ({ code, target, ctrlKey, metaKey, altKey }) => {
    if (ctrlKey || metaKey || altKey || target.closest("input, select")) return;
    if (!DIRECTIONS.has(code)) return;
    held.add(code);
    report();
  });
  addEventListener("keyup", ({ code }) => held.delete(code) && report());
  // A key that is released in another window sends no event here.
  addEventListener("blur", () => {
    held.clear();
    report();
  });
}
