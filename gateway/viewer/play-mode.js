// The Play mode: joining, the player's panel and its view. Before joining, it shows what Inspect does.

import { Chat } from "./chat.js";
import { byId, setText, showFacts, showProblem } from "./dom.js";
import * as format from "./format.js";
import { drawMap, drawRegionLabels } from "./map-layer.js";
import { PlayerLayer } from "./player-layer.js";
import { watchSteeringKeys } from "./steering-keys.js";
import { SurveyLayer } from "./survey-layer.js";
import { clamp, Viewport } from "./viewport.js";
import { connect, Disconnected } from "./worldshard.js";
import { regionsIn } from "./zones.js";

const DISCONNECT_MESSAGES = new Map([
  ["logged_out", ""],
  ["replaced", "This player has logged in somewhere else."],
  ["expired", "The connection was lost for too long, and the session is over."],
  ["unreachable", "The world does not answer. Is it still running?"],
]);

export class PlayMode {
  viewport = new Viewport();
  #url;
  #inspectMode;
  #client = null;
  #playerLayer = null;
  #surveyLayer = new SurveyLayer();
  #chat = new Chat();
  #connecting = false;
  #offlineStatus = ["Not joined", ""];
  #stats;
  #zone;

  /** `inspectMode` supplies the regions, if this user may inspect the world. */
  constructor(url, inspectMode) {
    this.#url = url;
    this.#inspectMode = inspectMode;
    byId("name").value = `guest-${1000 + Math.floor(9000 * Math.random())}`;
    byId("join").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#play();
    });
    byId("leave").addEventListener("click", () => this.#client?.close());
    addEventListener("pagehide", () => this.#client?.close());
    watchSteeringKeys((dx, dy) => this.#steer(dx, dy));
  }

  get hasPlayer() {
    return this.#client !== null;
  }

  get status() {
    return format.statusOf(this.#client, this.#connecting, this.#offlineStatus);
  }

  get hint() {
    if (!this.#client)
      return this.#inspectMode.inspector ? "The world, live" : "Join to see the world";
    if (this.#client.state === "resuming") return "Your moves and commands will wait";
    if (!this.viewport.following) return "Reset the view (0) to follow your player";
    const walk = this.#client.canSteer ? "Click or use W, A, S and D to walk" : "Click to walk";
    return this.#inspectMode.inspector ? `${walk}. Grey dots are out of view` : walk;
  }

  tap(x, y) {
    if (!this.#client) return;
    const [width, height] = this.#client.mapSize;
    this.#playerLayer.destination = [clamp(x, 0, width), clamp(y, 0, height)];
    this.#playerLayer.isSteered = false;
    this.#client.moveTo(...this.#playerLayer.destination);
  }

  draw(context, now) {
    const [client, viewport] = [this.#client, this.viewport];
    if (!client) return this.#inspectMode.draw(context, now, viewport);
    const regions = regionsIn(this.#inspectMode.inspector, client);
    viewport.mapSize = client.mapSize;
    viewport.advance(now, this.#playerLayer.advance(now));
    drawMap(context, viewport, regions);
    const isSeen = (id) => id === client.me.id || client.entities.has(id);
    this.#surveyLayer.drawUnseen(context, viewport, regions, now, isSeen);
    drawRegionLabels(context, viewport, regions, now);
    this.#playerLayer.draw(context, viewport, now);
  }

  tooltipAt(pointer, now) {
    if (!this.#client) return this.#inspectMode.tooltipAt(pointer, now, this.viewport);
    const { entity, at } = this.#playerLayer.entityAt(this.viewport, pointer) ?? {};
    if (!entity) return null;
    const facts = [
      ["Position", format.point(...entity.position)],
      ...format.describeAll(entity.props),
    ];
    return { at, title: `${entity.kind} ${entity.id}`, facts: facts.slice(0, 12) };
  }

  updatePanel(now) {
    const [client, stats] = [this.#client, this.#stats];
    if (!client) return;
    const { me, roundTripMs, bytesReceived } = client;
    if (now - stats.since >= 1000) {
      const kilobytesPerSecond = (bytesReceived - stats.bytes) / (now - stats.since);
      Object.assign(stats, { since: now, bytes: bytesReceived, kilobytesPerSecond });
    }
    setText(byId("me"), format.titleOf(me));
    setText(byId("in-view"), format.count(client.entities.size));
    setText(byId("entered"), format.count(stats.entered));
    setText(byId("left"), format.count(stats.left));
    showFacts(byId("facts"), [
      ["Entity", `${me.kind} ${me.id}`],
      ["Map", `${client.map}, ${client.mapSize.map(format.count).join(" × ")}`],
      ...(client.instance === null ? [] : [["Instance", client.instance]]),
      ["Position", format.point(...me.position)],
      ...(stats.region === undefined ? [] : [["Region", String(stats.region)]]),
      ["Receiving", `${stats.kilobytesPerSecond?.toFixed(1) ?? "…"} kB/s`],
      ["Round trip", `${roundTripMs?.toFixed(0) ?? "…"} ms`],
    ]);
    byId("own").hidden = Object.keys(me.props).length === 0;
    showFacts(byId("props"), format.describeAll(me.props));
  }

  #steer(dx, dy) {
    if (!this.#client || this.#client.ending) return;
    this.#client.steer(dx, dy);
    if (this.#client.canSteer && (dx || dy)) {
      Object.assign(this.#playerLayer, { destination: null, isSteered: true });
    }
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
    if (this.#client) this.#setClient(null);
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
    const client = this.#client;
    this.#playerLayer = new PlayerLayer(client);
    this.#stats = { entered: 0, left: 0, since: performance.now(), bytes: client.bytesReceived };
    this.#zone = [client.map, client.instance];
    this.#chat.begin(client, (id, words) => this.#playerLayer.say(id, words));
    client.on("frame", (frame) => this.#onFrame(frame));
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
    this.#client = client;
    byId("join").hidden = client !== null;
    byId("playing").hidden = client === null;
    this.viewport.show();
  }

  #enterZone(map, instance) {
    this.#zone = [map, instance];
    this.#stats.region = undefined;
    this.#playerLayer.forgetMap();
    this.viewport.show();
    this.#chat.note(`You entered ${map}${instance === null ? "" : `, instance ${instance}`}.`);
  }

  #onFrame({ entered, left }) {
    const [stats, [x, y]] = [this.#stats, this.#client.me.position];
    stats.entered += entered.length;
    stats.left += left.length;
    const { map, instance } = this.#client;
    if (map !== this.#zone[0] || instance !== this.#zone[1]) this.#enterZone(map, instance);
    const regions = regionsIn(this.#inspectMode.inspector, this.#client);
    const holds = ({ bounds: [x0, y0, x1, y1] }) => x0 <= x && x <= x1 && y0 <= y && y <= y1;
    const [before, region] = [stats.region, regions.findLast(holds)?.id];
    if (before !== undefined && region !== undefined && region !== before) {
      this.#chat.note(`You crossed from region ${before} into region ${region}.`);
    }
    stats.region = region;
  }
}
