// The Play mode: the player's picture and its panel. Before joining, it shows what Inspect does.

import { byId, setText, showFacts } from "./dom.js";
import * as format from "./format.js";
import { drawMap, drawRegionLabels } from "./map-layer.js";
import { PlaySession } from "./play-session.js";
import { PlayerLayer } from "./player-layer.js";
import { selection } from "./selection.js";
import { SurveyLayer } from "./survey-layer.js";
import { Viewport } from "./viewport.js";
import { regionAt, regionsIn } from "./zones.js";

export class PlayMode {
  viewport = new Viewport();
  #inspectMode;
  #session;
  #client = null;
  #playerLayer = null;
  #surveyLayer = new SurveyLayer();
  #stats;
  #zone;

  /** `inspectMode` supplies the regions, if this user may inspect the world. */
  constructor(url, inspectMode) {
    this.#inspectMode = inspectMode;
    this.#session = new PlaySession(url, inspectMode, {
      show: (client) => this.#show(client),
      say: (id, words) => this.#playerLayer.say(id, words),
    });
  }

  get hasPlayer() {
    return this.#client !== null;
  }

  get status() {
    return this.#session.status;
  }

  get hint() {
    if (!this.#client)
      return this.#inspectMode.inspector ? "The world, live" : "Join to see the world";
    if (this.#session.hint) return this.#session.hint;
    if (!this.viewport.following) return "Reset the view (0) to follow your player";
    const walk = this.#client.canSteer ? "Click or use W, A, S and D to walk" : "Click to walk";
    return this.#inspectMode.inspector ? `${walk}. Grey dots are out of view` : walk;
  }

  tap(x, y) {
    if (!this.#client) return;
    const found = this.#playerLayer.entityAt(this.viewport, this.viewport.toScreen(x, y));
    if (found) return selection.set([found.entity.id]);
    selection.setPoint([x, y]);
    this.#session.walk.to(x, y);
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
    const region = regionAt(this.#inspectMode.inspector, client, me.position);
    setText(byId("me"), format.titleOf(me));
    setText(byId("in-view"), format.count(client.entities.size));
    setText(byId("entered"), format.count(stats.entered));
    setText(byId("left"), format.count(stats.left));
    showFacts(byId("facts"), [
      ["Entity", `${me.kind} ${me.id}`],
      ["Map", `${client.map}, ${client.mapSize.map(format.count).join(" × ")}`],
      ...(client.instance === null ? [] : [["Instance", client.instance]]),
      ["Position", format.point(...me.position)],
      ...(region ? [["Region", String(region.id)]] : []),
      ["Receiving", `${stats.kilobytesPerSecond?.toFixed(1) ?? "…"} kB/s`],
      ["Round trip", `${roundTripMs?.toFixed(0) ?? "…"} ms`],
    ]);
    byId("own").hidden = Object.keys(me.props).length === 0;
    showFacts(byId("props"), format.describeAll(me.props));
  }

  #show(client) {
    this.#client = client;
    this.viewport.show();
    selection.clear();
    if (!client) return;
    this.#playerLayer = new PlayerLayer(client, this.#session.walk);
    this.#stats = { entered: 0, left: 0, since: performance.now(), bytes: client.bytesReceived };
    this.#zone = [client.map, client.instance];
    client.on("frame", (frame) => this.#onFrame(frame));
  }

  #onFrame({ entered, left }) {
    this.#stats.entered += entered.length;
    this.#stats.left += left.length;
    const { map, instance } = this.#client;
    if (map === this.#zone[0] && instance === this.#zone[1]) return;
    this.#zone = [map, instance];
    this.#playerLayer.forgetMap();
    this.viewport.show();
    selection.setPoint(null);
  }
}
