// A player's session, from the join form to its ending, with its commands, its log and its walk.

import { Calls } from "./calls.js";
import { ChatLine } from "./chat-line.js";
import { CommandList } from "./command-list.js";
import { byId, element, showProblem } from "./dom.js";
import * as format from "./format.js";
import { JoinForm } from "./join-form.js";
import { Log } from "./log.js";
import { watchSteeringKeys } from "./steering-keys.js";
import { Walk } from "./walk.js";
import { connect, Disconnected } from "./worldshard.js";
import { regionAt } from "./zones.js";

const NOTICE_MS = 6000;
const DISCONNECT_MESSAGES = new Map([
  ["logged_out", ""],
  ["replaced", "This player has logged in somewhere else."],
  ["expired", "The connection was lost for too long, and the session is over."],
  ["unreachable", "The world does not answer. Is it still running?"],
]);

export class PlaySession {
  /** These two are null while there is no player. */
  client = null;
  walk = null;
  #url;
  #inspectMode;
  #picture;
  #form = new JoinForm(() => this.#play());
  #log = new Log();
  #calls = new Calls();
  #commands = new CommandList((...command) => this.#run(...command));
  #line = new ChatLine(
    (...command) => this.#run(...command),
    () => this.#commands.commands,
  );
  #walkNotice = element("p");
  #noticeTimer;
  #connecting = false;
  #offlineStatus = ["Not joined", ""];
  /** The player's map, instance and position in the last frame. */
  #place;

  /** Calls `picture.show(client)` when the client changes, and `picture.say(id, words)`. */
  constructor(url, inspectMode, picture) {
    this.#url = url;
    this.#inspectMode = inspectMode;
    this.#picture = picture;
    Object.assign(this.#walkNotice, { id: "walk-notice", hidden: true });
    byId("map").after(this.#walkNotice);
    byId("leave").addEventListener("click", () => this.client?.close());
    addEventListener("pagehide", () => this.client?.close());
    watchSteeringKeys((dx, dy) => this.walk?.steer(dx, dy));
  }

  get status() {
    return format.statusOf(this.client, this.#connecting, this.#offlineStatus);
  }

  /** What the map's hint should say in place of its usual advice, or null. */
  get hint() {
    if (this.client?.state === "resuming") return "Your moves and commands will wait";
    const command = this.#commands.wantingPoint;
    return command && `Click the map to choose the point for ${command}. Fold it to walk`;
  }

  async #play() {
    const ending = await this.#join().then(
      (client) => client.closed,
      (error) => error,
    );
    const reason = format.sentence(ending.reason ?? ending.message);
    const kicked = ending.code === "kicked" ? `You were removed from the world. ${reason}` : null;
    const problem = kicked ?? DISCONNECT_MESSAGES.get(ending.code) ?? reason;
    const failed = problem && ending instanceof Disconnected;
    this.#offlineStatus = failed
      ? [ending.name === "LoginRefused" ? "Refused" : "Disconnected", "bad"]
      : ["Not joined", ""];
    if (!this.client) return this.#form.showRefusal(problem, ending.code);
    this.#setClient(null);
    this.#form.showProblem(problem);
    await this.#calls.end(problem);
  }

  async #join() {
    this.#connecting = byId("join-button").disabled = true;
    try {
      const settings = { options: this.#usualOptions(), ...this.#form.read() };
      this.#setClient(await connect(this.#url, settings));
    } finally {
      this.#connecting = byId("join-button").disabled = false;
    }
    const client = this.client;
    this.#place = placeOf(client);
    this.#log.begin(client, (id, words) => this.#picture.say(id, words));
    this.#commands.begin(client);
    this.#line.clearProblem();
    client.on("frame", () => this.#noteCrossings(client));
    client.on("state", (state) => state === "connected" && this.#log.note("Reconnected."));
    byId("map").focus({ preventScroll: true });
    return client;
  }

  /** The demo starts its players near the middle, where they find each other and the borders. */
  #usualOptions() {
    const { inspector } = this.#inspectMode;
    const near = (side) => side / 2 - Math.min(side / 2, 8 + 20 * Math.random());
    return inspector?.name === "demo" ? { at: inspector.maps.get("main").size.map(near) } : {};
  }

  #setClient(client) {
    const listener = {
      mayStart: () => {
        this.#showWalkNotice("");
        return !this.#commands.hasJustTakenPoint;
      },
      stopped: (words) => {
        this.#log.note(words, "", "stopped");
        this.#showWalkNotice(words);
      },
    };
    this.client = client;
    this.walk = client && new Walk(client, listener);
    byId("join").hidden = client !== null;
    byId("playing").hidden = client === null;
    this.#showWalkNotice("");
    this.#picture.show(client);
  }

  #showWalkNotice(words) {
    clearTimeout(this.#noticeTimer);
    showProblem(this.#walkNotice, words);
    if (words) this.#noticeTimer = setTimeout(() => this.#showWalkNotice(""), NOTICE_MS);
  }

  /** Chat that goes through needs no line of its own, since it comes back as an event. */
  async #run(line, name, values) {
    const title = format.shortened(line, 80);
    const rewrite = line.startsWith("/") ? this.#log.note("waiting…", title) : null;
    this.#log.scrollToEnd();
    this.#line.addToHistory(line);
    const outcome = await this.#calls.send(this.client, line, name, values);
    if (rewrite) rewrite(outcome.words, outcome.state);
    else if (outcome.state !== "done") this.#log.note(outcome.words, title, outcome.state);
    return outcome;
  }

  /** Both positions are judged by the borders of now, so a border that moves is no crossing. */
  #noteCrossings(client) {
    const [before, now] = [this.#place, (this.#place = placeOf(client))];
    const { map, instance } = now;
    if (map !== before.map || instance !== before.instance) {
      this.walk?.forgetMap();
      this.#log.note(`You entered ${map}${instance === null ? "" : `, instance ${instance}`}.`);
      return;
    }
    const regionOf = ({ position }) => regionAt(this.#inspectMode.inspector, now, position)?.id;
    const [from, to] = [before, now].map(regionOf);
    if (from !== undefined && to !== undefined && from !== to) {
      this.#log.note(`You crossed from region ${from} into region ${to}.`);
    }
  }
}

const placeOf = ({ map, instance, me }) => ({ map, instance, position: me.position });
