// A zone is `{ map, instance }`: a seamless map, whose instance is null, or one instance of a map.
// With `onlyLayer`, it stands for that layer of it alone.

import { remembered } from "./remembered.js";

const isSame = (one, other) => one.map === other.map && one.instance === other.instance;

/** For each survey, the zones that it has been cut down to, so that no frame does that again. */
const cutSurveys = new WeakMap();
const layersAmong = remembered((dots) => [...new Set(dots.layer)]);

/** The survey with only the dots of one zone, in that map's own coordinates. */
function cutDown(survey, zone) {
  const [{ dots, places, zones }, layer] = [survey, zone.onlyLayer ?? null];
  if (!places && layer === null) return survey;
  if (!cutSurveys.has(survey)) cutSurveys.set(survey, new Map());
  const [known, wanted] = [cutSurveys.get(survey), zones.findIndex((each) => isSame(each, zone))];
  const key = `${wanted} ${layer}`;
  if (!known.has(key)) {
    const { length, ...columns } = { ...dots, ...places };
    const isInside = (_, index) =>
      (!places || places.zone[index] === wanted) && (layer === null || dots.layer[index] === layer);
    for (const name in columns) columns[name] = columns[name].filter(isInside);
    known.set(key, { ...survey, dots: { ...columns, length: columns.id.length } });
  }
  return known.get(key);
}

/** The part of the zone that a region runs, or null. An instance runs whole in one region. */
function boundsIn({ bounds: [x0, y0, x1, y1], survey }, zone, { size: [width, height], origin }) {
  if (origin === null)
    return survey?.zones.some((each) => isSame(each, zone)) ? [0, 0, width, height] : null;
  const part = [Math.max(x0 - origin, 0), y0, Math.min(x1 - origin, width), Math.min(y1, height)];
  return part[0] < part[2] && part[1] < part[3] ? part : null;
}

/** The regions that run a zone, with their bounds and their dots as they lie on its map. */
export function regionsIn(inspector, zone) {
  const map = inspector?.maps.get(zone.map);
  if (!map) return [];
  return [...inspector.regions.values()].flatMap((region) => {
    const [{ id, survey }, bounds] = [region, boundsIn(region, zone, map)];
    return bounds ? [{ id, bounds, survey: survey && cutDown(survey, zone) }] : [];
  });
}

/** The region that runs a point of a zone, if one is known. */
export function regionAt(inspector, zone, [x, y]) {
  const holds = ({ bounds: [x0, y0, x1, y1] }) => x0 <= x && x <= x1 && y0 <= y && y <= y1;
  return regionsIn(inspector, zone).findLast(holds);
}

/** The layer of an entity, which only an inspector is told. Undefined if it is in no survey. */
export function layerOf(inspector, zone, id) {
  for (const { survey } of regionsIn(inspector, zone)) {
    const index = survey?.dots.id.indexOf(id) ?? -1;
    if (index >= 0) return survey.dots.layer[index];
  }
}

/** The layers of a zone that have entities. */
export function layersIn(inspector, { map, instance }) {
  const surveys = regionsIn(inspector, { map, instance }).flatMap(({ survey }) => survey ?? []);
  return new Set(surveys.flatMap(({ dots }) => layersAmong(dots)));
}

/** What the regions report of a map: an entry for each region and instance. */
export function reportsOf(inspector, map) {
  const all = [...inspector.regions.values()].flatMap(({ survey }) => survey?.zones ?? []);
  return all.filter((zone) => zone.map === map);
}
