// Draws the arena around the player: the player where it is predicted to be, and the others a
// moment in the past, between two frames that have both arrived.

/** How many units the window's longer side shows. */
const SPAN = 80;
const [SHOT_RANGE, SLASH_RANGE, SLASH_ANGLE] = [40, 7, (100 * Math.PI) / 180];
const EFFECT_MS = 250;
const COLOURS = { me: "#6fd3ff", Hero: "#ffc857", Bot: "#ff7a7a", Bolt: "#d9a6ff" };

export class Scene {
  /** Where the last picture showed each entity, by id. */
  drawn = new Map();
  #context;
  #client;
  #centre = [0, 0];
  #scale = 1;
  #effects = [];
  #fullHealth = 1;

  constructor(canvas, client) {
    this.#context = canvas.getContext("2d", { alpha: false });
    this.#client = client;
    client.on("event", ({ entity, name, fields }) => {
      if (name === "hurt" || entity !== client.id) this.#addEffect(name, entity, fields);
    });
  }

  toMap([left, top]) {
    const [x, y] = this.#centre;
    return [x + (left - innerWidth / 2) / this.#scale, y + (top - innerHeight / 2) / this.#scale];
  }

  toScreen([x, y]) {
    const [dx, dy] = [x - this.#centre[0], y - this.#centre[1]];
    return [innerWidth / 2 + dx * this.#scale, innerHeight / 2 + dy * this.#scale];
  }

  /** Shows it at once, and not a round trip later. Only the server says what it has hit. */
  showOwnAttack(command, aim) {
    const { id, terrain } = this.#client;
    if (command === "slash") this.#addEffect("slash", id, { to: aim });
    if (command !== "shoot") return;
    const [x, y] = this.#centre;
    const angle = Math.atan2(aim[1] - y, aim[0] - x);
    const at = (distance) => [x + distance * Math.cos(angle), y + distance * Math.sin(angle)];
    let reach = 0;
    while (reach < SHOT_RANGE && terrain.isFree(...at(reach))) reach += 0.1;
    this.#addEffect("shot", id, { to: at(reach) });
  }

  draw(now) {
    const client = this.#client;
    const tick = client.renderTick(now);
    this.#centre = client.predictedPosition;
    this.drawn = new Map([[client.id, this.#centre]]);
    for (const [id, entity] of client.entities) this.drawn.set(id, entity.positionAt(tick));

    this.#clear();
    this.#drawWalls();
    for (const entity of client.entities.values()) {
      if (entity.kind === "Bolt") this.#drawBolt(entity);
      else this.#drawFighter(entity, entity.facingAt(tick), COLOURS[entity.kind]);
    }
    this.#drawFighter(client.me, client.predictedFacing, COLOURS.me);
    this.#effects = this.#effects.filter(({ since }) => now - since < EFFECT_MS);
    for (const effect of this.#effects) this.#drawEffect(effect, now);
  }

  #addEffect(name, entity, fields) {
    this.#effects.push({ ...fields, name, entity, since: performance.now() });
  }

  /** Afterwards the context draws in the map's units. */
  #clear() {
    const context = this.#context;
    const [width, height] = [innerWidth, innerHeight].map((css) =>
      Math.round(css * devicePixelRatio),
    );
    const { canvas } = context;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    this.#scale = Math.max(innerWidth, innerHeight) / SPAN;
    context.resetTransform();
    Object.assign(context, { fillStyle: "#11151c", globalAlpha: 1 });
    context.fillRect(0, 0, width, height);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(...this.toScreen([0, 0]));
    context.scale(this.#scale, this.#scale);
  }

  #drawWalls() {
    const [context, { terrain }] = [this.#context, this.#client];
    const { cell, known } = terrain;
    const walls = new Path2D();
    context.fillStyle = "#2a3342";
    for (let y = known[1]; y < known[3]; y += cell) {
      for (let x = known[0]; x < known[2]; x += cell) {
        if (!terrain.isFree(x + cell / 2, y + cell / 2)) walls.rect(x, y, cell, cell);
        else context.fillRect(x - 0.1, y - 0.1, 0.2, 0.2);
      }
    }
    context.fillStyle = "#3b475c";
    context.fill(walls);
  }

  #drawBolt({ id, facing }) {
    const [x, y] = this.drawn.get(id);
    this.#line([x, y], [x - 2 * Math.cos(facing), y - 2 * Math.sin(facing)], COLOURS.Bolt, 0.5);
  }

  #drawFighter({ id, props: { name, health } }, facing, colour) {
    const [context, [x, y]] = [this.#context, this.drawn.get(id)];
    this.#fullHealth = Math.max(this.#fullHealth, health);
    Object.assign(context, { fillStyle: colour, globalAlpha: health > 0 ? 1 : 0.25 });
    context.beginPath();
    context.arc(x, y, 1, 0, 2 * Math.PI);
    context.fill();
    this.#line([x, y], [x + 1.9 * Math.cos(facing), y + 1.9 * Math.sin(facing)], colour, 0.4);
    this.#line([x - 1.5, y - 2.4], [x + 1.5, y - 2.4], "#000", 0.35);
    const left = (3 * health) / this.#fullHealth;
    this.#line([x - 1.5, y - 2.4], [x - 1.5 + left, y - 2.4], "#7be495", 0.35);
    this.#write(name, [x, y + 3.2], "#e6eaf0");
    context.globalAlpha = 1;
  }

  #drawEffect({ name, entity, to, damage, since }, now) {
    const [context, from] = [this.#context, this.drawn.get(entity)];
    if (!from) return;
    const age = Math.max(now - since, 0) / EFFECT_MS;
    context.globalAlpha = 1 - age;
    if (name === "shot") this.#line(from, to, "#fff", 0.15);
    if (name === "hurt") this.#write(`-${damage}`, [from[0], from[1] - 3 - age], "#ff5050");
    if (name === "slash") {
      const angle = Math.atan2(to[1] - from[1], to[0] - from[0]);
      context.fillStyle = "#fff6";
      context.beginPath();
      context.moveTo(...from);
      context.arc(...from, SLASH_RANGE, angle - SLASH_ANGLE / 2, angle + SLASH_ANGLE / 2);
      context.fill();
    }
  }

  #line(from, to, strokeStyle, lineWidth) {
    const context = Object.assign(this.#context, { strokeStyle, lineWidth });
    context.beginPath();
    context.moveTo(...from);
    context.lineTo(...to);
    context.stroke();
  }

  #write(text, at, fillStyle) {
    const context = this.#context;
    context.save();
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    Object.assign(context, { fillStyle, font: "13px system-ui", textAlign: "center" });
    context.fillText(text, ...this.toScreen(at));
    context.restore();
  }
}
