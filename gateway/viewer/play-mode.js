// The Play mode: the player's picture and its panel. Before joining, it shows what Inspect does.

import { CameraSteering } from "./camera.js";
import { byId, setText, showFacts } from "./dom.js";
import * as format from "./format.js";
import { showValues } from "./live-lists.js";
import { drawMap, drawRegionLabels } from "./map-layer.js";
import { PlaySession } from "./play-session.js";
import { PlayerLayer } from "./player-layer.js";
import { selection } from "./selection.js";
import { SurveyLayer } from "./survey-layer.js";
import { showTab } from "./tabs.js";
import { Viewport } from "./viewport.js";
import { layerOf, regionAt, regionsIn } from "./zones.js";

export class PlayMode {
  viewport = new Viewport();
  #inspectMode;
  #session;
  #client = null;
  #playerLayer = null;
  #surveyLayer = new SurveyLayer();
  #camera;
  #stats;
  #zone;
  /** The player's, as far as it is known. */
  #layer = 0;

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

  get scene() {
    return this.#client ? this.#playerLayer : this.#inspectMode.scene;
  }

  get ownId() {
    return this.#client?.id;
  }

  /** Where the player is, with its layer if this user may inspect the world. */
  get zone() {
    if (!this.#client) return this.#inspectMode.zone;
    const { map, instance, id, me } = this.#client;
    const declared = Number.isInteger(me.props.layer) ? me.props.layer : undefined;
    return {
      map,
      instance,
      layer: declared ?? layerOf(this.#inspectMode.inspector, this.#client, id),
    };
  }

  get ownValues() {
    return this.#client?.me.props;
  }

  hint(isTouch) {
    const client = this.#client;
    if (!client) return this.#inspectMode.inspector ? "The world, live" : "Join to see the world";
    if (this.#session.hint) return this.#session.hint;
    if (client.camera && !client.view)
      return isTouch
        ? "Drag to move the camera"
        : "Drag, scroll or use the arrows to move the camera. Shift-drag selects";
    if (!this.viewport.following)
      return `Reset the view${isTouch ? "" : " (0)"} to follow your player`;
    if (isTouch) return "Tap to walk or to select";
    const keys = client.canSteer ? " or use W, A, S and D" : "";
    return `Click the ground${keys} to walk, an entity to select it`;
  }

  walkTo(point) {
    this.#session.walk?.to(...point);
  }

  walkUpTo(position) {
    this.#session.walk?.upTo(...position);
  }

  draw(context, now) {
    const [client, viewport] = [this.#client, this.viewport];
    if (!client) return this.#inspectMode.draw(context, now, viewport);
    const regions = regionsIn(this.#inspectMode.inspector, client);
    viewport.mapSize = client.mapSize;
    const ownView = this.#playerLayer.advance(now);
    viewport.advance(now, ownView ?? this.#camera.home ?? [0, 0, ...client.mapSize]);
    drawMap(context, viewport, regions);
    const { inspector, scenery } = this.#inspectMode;
    const place = { map: client.map, instance: client.instance, layer: this.#layer };
    scenery.draw(context, viewport, now, inspector, place, client.terrain);
    const isSeen = (id) => id === client.me.id || client.entities.has(id);
    this.#surveyLayer.drawUnseen(context, viewport, regions, now, isSeen);
    drawRegionLabels(context, viewport, regions, now);
    this.#playerLayer.draw(context, now);
  }

  updatePanel(now) {
    const [client, stats] = [this.#client, this.#stats];
    if (!client) return;
    this.#camera.update(this.viewport);
    this.#layer = this.zone.layer ?? this.#layer;
    const { me, camera, roundTripMs, bytesReceived } = client;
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
      ...(camera?.halfWidth ? [["Camera", describeCamera(camera)]] : []),
      ...(region ? [["Region", String(region.id)]] : []),
      ["Receiving", `${stats.kilobytesPerSecond?.toFixed(1) ?? "…"} kB/s`],
      ["Round trip", `${roundTripMs?.toFixed(0) ?? "…"} ms`],
    ]);
    byId("own").hidden = Object.keys(me.props).length === 0;
    showValues(byId("props"), Object.entries(me.props));
    byId("unseen-mark").hidden = !this.#inspectMode.inspector;
  }

  #show(client) {
    this.#client = client;
    this.viewport.show();
    selection.clear();
    showTab("mode");
    if (!client) return;
    this.#playerLayer = new PlayerLayer(client, this.#session.walk, this.viewport);
    this.#camera = new CameraSteering(client);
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
    this.#camera.forgetMap();
    this.viewport.show();
    selection.setPoint(null);
  }
}

function describeCamera({ x, y, halfWidth, halfDepth }) {
  const size = [2 * halfWidth, 2 * halfDepth].map(format.count);
  return `${size.join(" × ")} at ${format.point(x, y)}`;
}
