// A player's session, which `connect` opens.

import { Connection } from "./connection.js";
import { InputQueue } from "./inputs.js";
import { afterStep } from "./movement-rule.js";
import { Prediction } from "./prediction.js";
import {
  CAMERA,
  coordinates,
  FINGERPRINT,
  FRAME,
  HELLO,
  MOVE,
  packMessage,
  VERSION,
  WELCOME,
} from "./protocol.js";
import { RenderClock } from "./render-clock.js";
import { Session } from "./session.js";
import { checkMap, checkName, checkSettings } from "./validation.js";
import { ViewState } from "./view.js";

class Client extends Session {
  #connection;
  #viewState;
  #inputs = new InputQueue();
  #prediction = new Prediction((place, direction, speed) =>
    afterStep(place, direction, speed, this.tickRate, this.mapSize, this.terrain),
  );
  #stepTimer;
  #hello;
  #mapSize;
  #fingerprint = null;
  /** The message that must come next on this socket: "welcome", "snapshot" or any "frame". */
  #expected = "welcome";

  static async open(urls, { name, token, options = {}, delayMs, teleportDistance, ...settings }) {
    if ((name == null) === (token == null)) throw new TypeError("give either a name or a token");
    if (name != null) checkName(name, "a name");
    else if (typeof token !== "string") throw new TypeError("a token must be a string");
    checkMap(options, "options");
    checkSettings({}, { delayMs, teleportDistance });
    const connection = new Connection(urls, ["frame", "event", "fingerprint"], settings);
    const client = new Client(connection);
    client.#connection = connection;
    client.#viewState = new ViewState(new RenderClock(delayMs, teleportDistance));
    const login = name != null ? { name } : { token };
    client.#hello = packMessage([HELLO, VERSION, { ...login, options }], 2);
    await connection.open({
      hello: () => client.#hello,
      receive: (message) => {
        if (message[0] === WELCOME) client.#onWelcome(message);
        else if (message[0] === FRAME) client.#onFrame(message);
        else if (message[0] === FINGERPRINT) client.#onFingerprint(message[1]);
      },
      lost: () => {
        client.#expected = "welcome";
        client.#inputs.pause();
      },
      ended: (ending) => {
        clearTimeout(client.#stepTimer);
        client.#inputs.rejectAll(ending);
      },
    });
    return client;
  }

  get me() {
    return this.#viewState.me;
  }

  get id() {
    return this.me.id;
  }

  get entities() {
    return this.#viewState.entities;
  }

  get view() {
    return this.#viewState.view;
  }

  get camera() {
    return this.#viewState.camera;
  }

  get tick() {
    return this.#viewState.clock.tick;
  }

  get tickRate() {
    return this.#viewState.clock.rate;
  }

  get map() {
    return this.#viewState.map;
  }

  get instance() {
    return this.#viewState.instance;
  }

  get mapSize() {
    return this.map === "main" ? this.#mapSize : this.#viewState.mapSize;
  }

  get terrain() {
    return this.#viewState.terrain;
  }

  get fingerprint() {
    return this.#fingerprint;
  }

  get unappliedInputs() {
    return this.#inputs.unapplied;
  }

  get canSteer() {
    return this.#prediction.isAllowed;
  }

  get predictedPosition() {
    this.#takeSteps(); // A picture may come just before the timer.
    return this.#prediction.position(performance.now()) ?? this.me.positionAt(this.renderTick());
  }

  get predictedFacing() {
    return this.#prediction.facing ?? this.me.facing;
  }

  get correction() {
    return this.#prediction.correction;
  }

  renderTick(now = performance.now()) {
    return this.#viewState.clock.read(now);
  }

  steer(dx, dy, facing = null) {
    if (this.ending) throw this.ending;
    this.#prediction.steer(dx, dy, facing, performance.now());
    this.#takeSteps();
  }

  moveTo(x, y) {
    if (this.ending) throw this.ending;
    this.#inputs.replace(MOVE, coordinates(x, y));
  }

  moveCamera(x, y, halfWidth, halfDepth) {
    if (this.ending) throw this.ending;
    if (halfWidth < 0 || halfDepth < 0) throw new RangeError("a camera's size cannot be negative");
    this.#inputs.replace(CAMERA, coordinates(x, y, halfWidth, halfDepth));
  }

  async call(command, args = {}) {
    if (this.ending) throw this.ending;
    checkName(command, "a command's name");
    checkMap(args, "arguments");
    return this.#inputs.call(command, args, this.#viewState.clock.shown(performance.now()));
  }

  logOut() {
    return this.close();
  }

  #takeSteps() {
    clearTimeout(this.#stepTimer);
    if (this.ending) return;
    const now = performance.now();
    const message = this.#prediction.advance(now);
    if (message && this.#expected === "frame") this.#connection.send(packMessage(message));
    const wait = this.#prediction.due - now;
    if (wait < Infinity) this.#stepTimer = setTimeout(() => this.#takeSteps(), Math.ceil(wait));
  }

  #onWelcome([, entity, secret, tickRate, width, height, grace]) {
    if (this.#expected !== "welcome" || entity !== (this.#viewState.ownId ?? entity)) {
      throw new RangeError("it sent a second welcome, or one for another player");
    }
    if (!(tickRate > 0)) throw new RangeError("its welcome has no tick rate");
    this.#expected = "snapshot";
    this.#hello = packMessage([HELLO, VERSION, { resume: [entity, secret] }]);
    this.#mapSize = [width, height];
    this.#connection.graceMs = 1000 * grace;
    this.#viewState.ownId = entity;
    this.#viewState.clock.reset(tickRate);
    this.#prediction.tickMs = 1000 / tickRate;
    this.#inputs.resume((data) => this.#connection.send(data));
  }

  #onFingerprint(fingerprint) {
    const changed = this.#fingerprint !== null && fingerprint !== this.#fingerprint;
    this.#fingerprint = fingerprint;
    if (changed) this.#connection.emit("fingerprint", fingerprint);
  }

  #onFrame(message) {
    const { 1: tick, 2: applied, 3: snapshot, 9: results, 13: steering } = message;
    if (this.#expected === "frame") {
      if (!(tick > this.tick)) throw new RangeError(`frame ${tick} came after frame ${this.tick}`);
    } else if (this.#expected !== "snapshot" || !snapshot) {
      throw new RangeError("a connection must start with a welcome and a snapshot");
    }
    this.#expected = "frame";
    const [map, instance] = [this.map, this.instance];
    const frame = this.#viewState.apply(message);
    if (steering?.length || snapshot) {
      const jumps = map !== this.map || instance !== this.instance;
      this.#prediction.takeProgress(steering, performance.now(), jumps);
      this.#takeSteps();
    }
    this.#inputs.confirm(applied, results);
    this.#connection.established();
    this.#connection.emit("frame", frame);
    for (const event of frame.events) this.#connection.emit("event", event);
  }
}

export function connect(urls, settings = {}) {
  return Client.open(urls, settings);
}
