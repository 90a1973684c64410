// The Inspect mode's choice of a map, of one of its instances and of a layer.

import { byId, setText } from "./dom.js";
import { count } from "./format.js";
import { layersIn, reportsOf } from "./zones.js";

/** Those with the most players are offered. */
const MAX_INSTANCES = 500;
const MAX_LAYERS = 500;
const ALL_LAYERS = "All, with the walls of 0";
const byName = new Intl.Collator("en", { numeric: true }).compare;

/** Leaves a list that has not changed alone, since the user may have it open. */
function offer(select, names, chosen) {
  const offered = [...select.options].map(({ value }) => value);
  if (offered.length !== names.length || names.some((name, at) => name !== offered[at]))
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  if (select.value !== (chosen ?? "")) select.value = chosen;
}

export class ZoneChooser {
  /** Its instance is also null while an instanced map has none to show. */
  zone = { map: "main", instance: null, onlyLayer: null };

  constructor(onChange) {
    const choose = (map, instance) => {
      this.zone = { map, instance, onlyLayer: null };
      onChange();
    };
    byId("chosen-map").addEventListener("change", ({ target }) => choose(target.value, null));
    byId("chosen-instance").addEventListener("change", ({ target }) =>
      choose(this.zone.map, target.value),
    );
    byId("chosen-layer").addEventListener("change", ({ target }) => {
      this.zone = { ...this.zone, onlyLayer: target.value === ALL_LAYERS ? null : +target.value };
    });
  }

  /** The layer whose walls, rooms and traps are shown. */
  get layer() {
    return this.zone.onlyLayer ?? 0;
  }

  shows({ map, instance, layer }) {
    const { zone } = this;
    return map === zone.map && instance === zone.instance && layer === (zone.onlyLayer ?? layer);
  }

  show({ map, instance, layer }) {
    this.zone = {
      map,
      instance,
      onlyLayer: layer === 0 && this.zone.onlyLayer === null ? null : layer,
    };
  }

  update(inspector) {
    const { maps } = inspector;
    if (!maps.has(this.zone.map)) this.zone = { map: "main", instance: null, onlyLayer: null };
    const { instanced } = maps.get(this.zone.map);
    const hasLayers = this.#offerLayers(inspector);
    byId("chooser").hidden = maps.size === 1 && !hasLayers;
    byId("chosen-map").parentElement.hidden = byId("zone-note").hidden = maps.size === 1;
    byId("chosen-instance").parentElement.hidden = !instanced;
    offer(byId("chosen-map"), [...maps.keys()], this.zone.map);
    const reports = reportsOf(inspector, this.zone.map);
    if (instanced) this.#offerInstances(reports);
    else this.zone.instance = null;
    setText(byId("zone-note"), this.#describe(reports, instanced));
  }

  /** Returns whether there is a choice. */
  #offerLayers(inspector) {
    const inUse = [...layersIn(inspector, this.zone)].sort((a, b) => a - b).slice(0, MAX_LAYERS);
    const layers = [...new Set([0, ...inUse, this.layer])].sort((a, b) => a - b);
    const select = byId("chosen-layer");
    offer(select, [ALL_LAYERS, ...layers.map(String)], String(this.zone.onlyLayer ?? ALL_LAYERS));
    select.parentElement.hidden = layers.length === 1 && this.zone.onlyLayer === null;
    return !select.parentElement.hidden;
  }

  /** The chosen one stays when it closes, or is between two regions. */
  #offerInstances(reports) {
    reports.sort((a, b) => b.players - a.players || byName(a.instance, b.instance));
    const names = reports.slice(0, MAX_INSTANCES).map(({ instance }) => instance);
    const chosen = (this.zone.instance ??= names[0] ?? null);
    if (chosen !== null) names.push(chosen);
    offer(byId("chosen-instance"), [...new Set(names)].sort(byName), chosen);
  }

  #describe(reports, instanced) {
    const here = reports.filter(({ instance }) => instance === this.zone.instance);
    const total = (name) => count(here.reduce((sum, report) => sum + report[name], 0));
    const counts = `Entities here: ${total("entities")}. Players: ${total("players")}.`;
    if (!instanced) return counts;
    if (this.zone.instance === null) return "No instance is open.";
    return here.length > 0 ? counts : "This instance is not open.";
  }
}
