// The Inspect mode: the inspector's connection, its panel and the chosen map.

import { DetailsPanel } from "./details-panel.js";
import { byId, element, setText, showFacts, showProblem } from "./dom.js";
import * as format from "./format.js";
import { showKeyed } from "./live-lists.js";
import { drawMap, drawRegionLabels, isSilent } from "./map-layer.js";
import { loadColour, regionColour } from "./palette.js";
import { PlayerSearch } from "./player-search.js";
import { SceneryLayer } from "./scenery-layer.js";
import { selection } from "./selection.js";
import { SurveyLayer } from "./survey-layer.js";
import { clamp, Viewport } from "./viewport.js";
import { inspect } from "./worldshard.js";
import { ZoneChooser } from "./zone-chooser.js";
import { regionsIn } from "./zones.js";

const RETRY_MS = 3000;
const RATE_WINDOW_MS = 4000;
/** How far around an entity the map is shown when it goes to one that has no view. */
const LEAST_REACH = 30;

/** The surveys' dots, with all that the world says of the selected one. */
class InspectedScene extends SurveyLayer {
  #details;

  constructor(details) {
    super();
    this.#details = details;
  }

  find(id) {
    return this.#details.completed(super.find(id));
  }
}

export class InspectMode {
  viewport = new Viewport();
  hasPlayer = false;
  /** Null while this user may not inspect the world, or the world is unreachable. */
  inspector = null;
  /** Play draws it too. */
  scenery = new SceneryLayer();
  #url;
  #connecting = false;
  #retry;
  #failure = "Not connected";
  #details = new DetailsPanel(
    (place) => this.#goTo(place),
    (place) => this.#chooser.shows(place),
  );
  #surveyLayer = new InspectedScene(this.#details);
  #chooser = new ZoneChooser(() => {
    this.viewport.show();
    selection.setPoint(null);
  });
  #handoffs = [];
  #handoffTotals = new Map();
  #openedAt = 0;
  #drawMs = 0;

  constructor(url) {
    this.#url = url;
    byId("unlock").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#stayConnected(byId("admin-token").value.trim() || undefined);
      byId("admin-token").value = "";
    });
    new PlayerSearch(
      () => this.inspector,
      (id) => this.#details.seek(id),
    );
    this.#stayConnected(undefined);
  }

  get regions() {
    return [...(this.inspector?.regions.values() ?? [])];
  }

  /** Those that run the chosen map or instance. */
  get #shownRegions() {
    return regionsIn(this.inspector, this.#chooser.zone);
  }

  get #mapSize() {
    const { maps } = this.inspector;
    return (maps.get(this.#chooser.zone.map) ?? maps.get("main")).size;
  }

  get status() {
    return format.statusOf(this.inspector, this.#connecting && byId("outage").hidden, [
      this.#failure,
      "bad",
    ]);
  }

  get scene() {
    return this.inspector && this.#surveyLayer;
  }

  /** The map and instance that are shown, or null. */
  get zone() {
    return (
      this.inspector && { ...this.#chooser.zone, layer: this.#chooser.zone.onlyLayer ?? undefined }
    );
  }

  hint(isTouch) {
    if (!this.inspector) return "";
    return isTouch ? "Tap an entity to select it" : "Click an entity to select it, or press N";
  }

  draw(context, now, viewport = this.viewport) {
    if (!this.inspector) return;
    const [began, regions] = [performance.now(), this.#shownRegions];
    viewport.mapSize = this.#mapSize;
    viewport.advance(now, [0, 0, ...viewport.mapSize]);
    drawMap(context, viewport, regions);
    const place = { ...this.#chooser.zone, layer: this.#chooser.layer };
    this.scenery.draw(context, viewport, now, this.inspector, place);
    // A label must not hide one of a few entities, and a crowd must not hide the labels.
    const { hasFewDots } = this.#surveyLayer;
    if (hasFewDots) drawRegionLabels(context, viewport, regions, now);
    this.#surveyLayer.draw(context, viewport, regions, now);
    this.#details.draw(context, this.#surveyLayer);
    if (!hasFewDots) drawRegionLabels(context, viewport, regions, now);
    this.#drawMs += (performance.now() - began - this.#drawMs) / 20;
  }

  updatePanel(now) {
    byId("inspecting").hidden = !this.inspector;
    this.#details.update(this.inspector, now);
    if (!this.inspector) return;
    this.#chooser.update(this.inspector);
    const total = (name) => this.regions.reduce((n, r) => n + (r.survey?.figures[name] ?? 0), 0);
    const handoffs = this.#handoffs.filter(({ at }) => now - at < RATE_WINDOW_MS);
    const seconds = clamp(now - this.#openedAt, 1000, RATE_WINDOW_MS) / 1000;
    const rate = handoffs.reduce((sum, { added }) => sum + added, 0) / seconds;
    setText(byId("total-entities"), format.count(total("entities")));
    setText(byId("total-players"), format.count(total("players")));
    setText(byId("handoff-rate"), rate < 10 ? rate.toFixed(1) : format.count(rate));
    const shown = new Set(this.#shownRegions.map(({ id }) => id));
    this.regions.forEach((region, index) => {
      const row = byId("regions").rows[index];
      fillRow(row, region, now);
      row.querySelector("button").disabled = !shown.has(region.id);
    });
    showFacts(byId("world-facts"), [
      ["Map", this.#mapSize.map(format.count).join(" × ")],
      ["Tick rate", `${this.inspector.tickRate} a second`],
      ["Skipped ticks", format.count(total("skipped_ticks"))],
      ["Missed deadlines", format.count(total("missed_deadlines"))],
      ["Drawing", `${format.count(this.#surveyLayer.shown)} dots in ${this.#drawMs.toFixed(1)} ms`],
    ]);
  }

  /** Call it when the page goes to the other mode. */
  leave() {
    this.#details.update(null);
  }

  #goTo(place) {
    const [[x, y], reach] = [place.position, Math.max(place.reach, LEAST_REACH)];
    if (!this.#chooser.shows(place)) selection.setPoint(null);
    this.#chooser.show(place);
    this.viewport.show([x - reach, y - reach, x + reach, y + reach]);
  }

  /** Reconnects until the token is refused. The token is kept in this call and nowhere else. */
  async #stayConnected(token) {
    clearTimeout(this.#retry);
    const ending = await this.#open(token).then(
      (inspector) => inspector.closed,
      (error) => error,
    );
    this.inspector = null;
    const locked = ending.code === "unauthorized" || ending instanceof RangeError;
    const cause = format.sentence(ending.reason ?? ending.message);
    [byId("unlock").hidden, byId("outage").hidden] = [!locked, locked];
    showProblem(byId(locked ? "unlock-problem" : "outage-cause"), cause);
    this.#failure = !locked
      ? "World unreachable"
      : token === undefined
        ? "Needs a token"
        : "Refused";
    if (!locked) this.#retry = setTimeout(() => this.#stayConnected(token), RETRY_MS);
  }

  async #open(token) {
    this.#connecting = byId("unlock-button").disabled = true;
    try {
      this.inspector = await inspect(this.#url, { token, resumeTimeoutMs: 10_000 });
    } finally {
      this.#connecting = byId("unlock-button").disabled = false;
    }
    byId("unlock").hidden = byId("outage").hidden = true;
    this.#openedAt = performance.now();
    this.#handoffTotals.clear();
    this.#listRegions();
    this.inspector.on("chart", () => this.#listRegions());
    this.inspector.on("survey", (region) => this.#countHandoffs(region));
    return this.inspector;
  }

  #listRegions() {
    const ids = this.regions.map(({ id }) => id);
    showKeyed(byId("regions"), ids, (id) => {
      const row = element("tr");
      const cells = Array.from({ length: 5 }, () => row.insertCell());
      const button = cells[0].appendChild(element("button", String(id)));
      button.title = button.ariaLabel = `Zoom to region ${id}`;
      button.style.setProperty("--colour", regionColour(id));
      button.addEventListener("click", () =>
        this.viewport.show(this.#shownRegions.find((region) => region.id === id)?.bounds),
      );
      cells[3].append(element("div", "", "bar"));
      return row;
    });
  }

  /** A region's total falls back to 0 when its process restarts. */
  #countHandoffs({ id, survey }) {
    const [total, at] = [survey.figures.handoffs_in, survey.receivedAt];
    const added = Math.max(total - (this.#handoffTotals.get(id) ?? total), 0);
    this.#handoffTotals.set(id, total);
    this.#handoffs.push({ at, added });
    while (at - this.#handoffs[0].at >= RATE_WINDOW_MS) this.#handoffs.shift();
    const shown = this.#shownRegions.find((region) => region.id === id);
    if (shown) this.#surveyLayer.markHandoffs(shown.survey);
  }
}

function fillRow(row, region, now) {
  const { entities = 0, ghosts = 0, load = 0 } = region.survey?.figures ?? {};
  const silent = row.classList.toggle("silent", isSilent(region, now));
  setText(row.cells[1], format.count(entities));
  setText(row.cells[2], format.count(ghosts));
  setText(row.cells[4], silent ? "silent" : format.percent(load));
  row.style.setProperty("--load", format.percent(silent ? 0 : load));
  row.style.setProperty("--fill", loadColour(load));
}
