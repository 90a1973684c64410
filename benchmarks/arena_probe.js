// Runs in the arena's page, and records what it draws and sends. It gives no input.

async () => {
  const { client, scene } = await import("./main.js");
  const probe = (window.probe = { client, scene, corrections: [], presses: [], shots: [] });
  const AXES = { KeyW: [1, -1], KeyA: [0, -1], KeyS: [1, 1], KeyD: [0, 1] };
  const own = (probe.own = () => scene.drawn.get(client.id));
  let press = null;
  let isHeld = false;
  let onPicture = () => {};

  client.on("frame", () => probe.corrections.push(client.correction));
  addEventListener("keydown", ({ code }) => {
    if (code in AXES) press = { way: AXES[code], from: own(), pictures: 0 };
  });

  const draw = scene.draw.bind(scene);
  scene.draw = (now) => {
    if (isHeld) return;
    draw(now);
    onPicture();
    if (!press) return;
    const [axis, sign] = press.way;
    press.pictures++;
    if (sign * (own()[axis] - press.from[axis]) > 1e-9) {
      probe.presses.push(press.pictures);
      press = null;
    }
    if (press) press.from = own();
  };

  /** Keeps the next picture on the screen until a shot, so that a slow mouse is still dead on. */
  probe.holdPicture = (id) =>
    new Promise((resolve) => {
      onPicture = () => {
        if (!scene.drawn.has(id)) return;
        [isHeld, onPicture] = [true, () => {}];
        resolve(scene.toScreen(scene.drawn.get(id)).map(Math.round));
      };
    });

  const call = client.call.bind(client);
  client.call = (command, aim) => {
    const [result, from] = [call(command, aim), own()];
    probe.shots.push(result.then((hit) => [from, [aim.x, aim.y], hit]));
    isHeld = false;
    return result;
  };
  await new Promise(requestAnimationFrame);
};
