// A player's session, from the join form to its ending, with its log and its walk.

import { Chat } from "./chat.js";
import { byId, showProblem } from "./dom.js";
import * as format from "./format.js";
import { watchSteeringKeys } from "./steering-keys.js";
import { Walk } from "./walk.js";
import { connect, Disconnected } from "./worldshard.js";
import { regionAt } from "./zones.js";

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
  #chat = new Chat();
  #connecting = false;
  #offlineStatus = ["Not joined", ""];
  #zone;
  #region;

  /** Calls `picture.show(client)` when the client changes, and `picture.say(id, words)`. */
  constructor(url, inspectMode, picture) {
    this.#url = url;
    this.#inspectMode = inspectMode;
    this.#picture = picture;
    byId("name").value = `guest-${1000 + Math.floor(9000 * Math.random())}`;
    byId("join").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#play();
    });
    byId("leave").addEventListener("click", () => this.client?.close());
    addEventListener("pagehide", () => this.client?.close());
    watchSteeringKeys((dx, dy) => this.walk?.steer(dx, dy));
  }

  get status() {
    return format.statusOf(this.client, this.#connecting, this.#offlineStatus);
  }

  /** What the map's hint should say in place of its usual advice, or null. */
  get hint() {
    return this.client?.state === "resuming" ? "Your moves and commands will wait" : null;
  }

  async #play() {
    showProblem(byId("join-problem"), "");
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
    if (this.client) this.#setClient(null);
    if (ending.code === "unauthorized") byId("more").open = true;
    showProblem(byId("join-problem"), problem);
  }

  async #join() {
    const token = byId("token").value.trim();
    const login = token ? { token } : { name: byId("name").value.trim() };
    this.#connecting = byId("join-button").disabled = true;
    try {
      this.#setClient(await connect(this.#url, { ...login, options: this.#options() }));
    } finally {
      this.#connecting = byId("join-button").disabled = false;
    }
    const client = this.client;
    this.#zone = [client.map, client.instance];
    this.#region = undefined;
    this.#chat.begin(client, (id, words) => this.#picture.say(id, words));
    client.on("frame", () => this.#noteCrossings());
    client.on("state", (state) => state === "connected" && this.#chat.note("Reconnected."));
    byId("map").focus({ preventScroll: true });
    return client;
  }

  /** The demo starts its players near the middle, where they find each other and the borders. */
  #options() {
    const [typed, { inspector }] = [byId("options").value.trim(), this.#inspectMode];
    if (!typed && inspector?.name === "demo") {
      const near = (side) => side / 2 - Math.min(side / 2, 8 + 20 * Math.random());
      return { at: inspector.maps.get("main").size.map(near) };
    }
    try {
      return JSON.parse(typed || "{}");
    } catch {
      throw new SyntaxError('the options must be JSON, such as {"at": [100, 200]}');
    }
  }

  #setClient(client) {
    this.client = client;
    this.walk = client && new Walk(client);
    byId("join").hidden = client !== null;
    byId("playing").hidden = client === null;
    this.#picture.show(client);
  }

  #noteCrossings() {
    const { map, instance, me } = this.client;
    if (map !== this.#zone[0] || instance !== this.#zone[1]) {
      [this.#zone, this.#region] = [[map, instance], undefined];
      this.walk.forgetMap();
      this.#chat.note(`You entered ${map}${instance === null ? "" : `, instance ${instance}`}.`);
    }
    const before = this.#region;
    this.#region = regionAt(this.#inspectMode.inspector, this.client, me.position)?.id;
    if (before !== undefined && this.#region !== undefined && this.#region !== before) {
      this.#chat.note(`You crossed from region ${before} into region ${this.#region}.`);
    }
  }
}
