// The Inspect mode's choice of a map and of one of its instances.

import { byId, setText } from "./dom.js";
import { count } from "./format.js";
import { reportsOf } from "./zones.js";

/** Those with the most players are offered. */
const MAX_INSTANCES = 500;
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
  zone = { map: "main", instance: null };

  constructor(onChange) {
    const choose = (map, instance) => {
      this.zone = { map, instance };
      onChange();
    };
    byId("chosen-map").addEventListener("change", ({ target }) => choose(target.value, null));
    byId("chosen-instance").addEventListener("change", ({ target }) =>
      choose(this.zone.map, target.value),
    );
  }

  update(inspector) {
    const { maps } = inspector;
    if (!maps.has(this.zone.map)) this.zone = { map: "main", instance: null };
    const { instanced } = maps.get(this.zone.map);
    byId("chooser").hidden = maps.size === 1;
    byId("chosen-instance").parentElement.hidden = !instanced;
    offer(byId("chosen-map"), [...maps.keys()], this.zone.map);
    const reports = reportsOf(inspector, this.zone.map);
    if (instanced) this.#offerInstances(reports);
    else this.zone.instance = null;
    setText(byId("zone-note"), this.#describe(reports, instanced));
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
