// The strip above the map: where the picture is of, and the player's own values in brief.

import { byId, element, setText } from "./dom.js";
import { describe } from "./format.js";
import { showKeyed } from "./live-lists.js";

const MAX_CHARACTERS = 24;

/** Numbers come first, since they are what a player watches. The panel has every value in full. */
function brief(values) {
  const isNumber = (value) => typeof value === "number" || typeof value === "bigint";
  const isEmpty = (value) =>
    value === null || value === "" || (Array.isArray(value) && value.length === 0);
  const told = Object.entries(values).filter(([name, value]) => name !== "name" && !isEmpty(value));
  const inBrief = (value) => {
    const text = Array.isArray(value) && value.length > 3 ? "…" : describe(value, MAX_CHARACTERS);
    return Array.isArray(value) && text.endsWith("…") ? `× ${value.length}` : text;
  };
  told.sort(([, a], [, b]) => isNumber(b) - isNumber(a));
  return new Map(told.map(([name, value]) => [name, inBrief(value)]));
}

function newValue(name) {
  const item = element("li");
  item.append(element("bdi", name), " ", element("b"));
  return item;
}

export function showStrip(zone, ownValues = {}) {
  const { map, instance, layer } = zone ?? {};
  const parts = [
    map && `Map ${map}`,
    typeof instance === "string" && `instance ${instance}`,
    layer !== undefined && `layer ${layer}`,
  ];
  setText(byId("zone"), parts.filter(Boolean).join(" · "));
  const values = brief(ownValues);
  for (const item of showKeyed(byId("own-values"), [...values.keys()], newValue))
    setText(item.lastChild, values.get(item.listKey));
}
