// Draws the entities in the inspector's surveys as dots.
// It is the Inspect mode's scene, as picker.js describes one.

import { Captions } from "./captions.js";
import { MARGIN, pathPainter, pixelPainter } from "./dot-painters.js";
import { degrees, point } from "./format.js";
import { looks, NO_TEAM, numberedTeam } from "./looks.js";
import * as palette from "./palette.js";
import { selection } from "./selection.js";
import { ring } from "./shapes.js";
import { clamp } from "./viewport.js";
import { DotFlag } from "./worldshard.js";

const { GHOST, PLAYER, HANDED_OFF } = DotFlag;
/** How long a dot goes on moving at its velocity when no new survey comes. */
const MAX_EXTRAPOLATION_SECONDS = 0.75;
/** With more dots than this on the screen, they are written as pixels, which costs far less. */
const MAX_CIRCLES = 1500;
const RIPPLE_MS = 1100;
const MAX_RIPPLES = 150;
/** Smaller dots are drawn without their facing. */
const MIN_FACING_RADIUS = 3;
/** With few dots on the screen they are drawn larger, so that their shapes can be told apart. */
const FEW_DOTS = 300;

/** What is worked out once for a survey's dots, and not for every picture. */
const [groupings, subsets] = [new WeakMap(), new WeakMap()];

/** A survey's `groups`, each with the `count` of its entities, and each dot's index among them. */
function grouped({ dots, kinds }) {
  if (groupings.has(dots)) return groupings.get(dots);
  const [groups, groupOf, known] = [[], new Uint32Array(dots.length), new Map()];
  const { kind, team, layer, flags } = dots;
  for (let i = 0; i < dots.length; i++) {
    const key = team[i] || layer[i] ? `${kind[i]} ${team[i]} ${layer[i]}` : kind[i];
    let index = known.get(key);
    if (index === undefined) {
      known.set(key, (index = groups.length));
      const group = { kind: kinds[kind[i]], team: numberedTeam(team[i]), layer: layer[i] };
      groups.push({ ...group, isPlayer: false, count: 0 });
    }
    groupOf[i] = index;
    if (!(flags[i] & GHOST)) groups[index].count++;
    if (flags[i] & PLAYER) groups[index].isPlayer = true;
  }
  groupings.set(dots, { groups, groupOf });
  return groupings.get(dots);
}

/** The index of each of these entities that is among the dots, by its id. */
function among(dots, ids) {
  if (!subsets.has(dots)) subsets.set(dots, new WeakMap());
  const known = subsets.get(dots);
  if (!known.has(ids)) {
    const [wanted, indexes] = [new Set(ids), new Map()];
    if (wanted.size > 0) dots.id.forEach((id, index) => wanted.has(id) && indexes.set(id, index));
    known.set(ids, indexes);
  }
  return known.get(ids);
}

const secondsSince = ({ takenAt }, now) =>
  clamp((now - takenAt) / 1000, 0, MAX_EXTRAPOLATION_SECONDS);

/**
 * Counts the dots on screen whose flags under `mask` are `wanted`. For each group that no filter
 * hides it calls `visitorFor(group, region)`, and the function that this returns with
 * (left, top, index) for each of its dots.
 */
function eachDot(viewport, regions, now, mask, wanted, visitorFor) {
  const { scale, width, height } = viewport;
  const [originX, originY] = viewport.toScreen(0, 0);
  let visited = 0;
  for (const region of regions.filter(({ survey }) => survey)) {
    const { length, x, y, vx, vy, flags } = region.survey.dots;
    const seconds = secondsSince(region.survey, now);
    const { groups, groupOf } = grouped(region.survey);
    const visitors = groups.map((group) =>
      looks.isShown(group) ? visitorFor(group, region) : null,
    );
    for (let i = 0; i < length; i++) {
      if ((flags[i] & mask) !== wanted) continue;
      const left = originX + (x[i] + vx[i] * seconds) * scale;
      const top = originY + (y[i] + vy[i] * seconds) * scale;
      if (left > -MARGIN && top > -MARGIN && left < width + MARGIN && top < height + MARGIN) {
        const visit = visitors[groupOf[i]];
        if (visit === null) continue;
        visit(left, top, i);
        visited++;
      }
    }
  }
  return visited;
}

export class SurveyLayer {
  /** How many dots were on the screen in the last drawing. */
  shown = 0;
  hasRegions = true;
  markerRadius = 2;
  #ripples = [];
  /** The arguments of the last drawing. */
  #viewport;
  #regions = [];
  #now = 0;
  /** What `find` last gave for the selected entity, which is shown when it has gone. */
  #lastFound = null;

  get hasFewDots() {
    return this.shown <= FEW_DOTS;
  }

  /** Starts a ripple at each entity that has just been handed off to the survey's region. */
  markHandoffs({ dots, receivedAt }) {
    this.#ripples = this.#ripples.filter(({ since }) => receivedAt - since < RIPPLE_MS);
    for (let i = 0; i < dots.length && this.#ripples.length < MAX_RIPPLES; i++) {
      if ((dots.flags[i] & (HANDED_OFF | GHOST)) === HANDED_OFF) {
        this.#ripples.push({ x: dots.x[i], y: dots.y[i], since: receivedAt });
      }
    }
  }

  draw(context, viewport, regions, now) {
    [this.#viewport, this.#regions, this.#now] = [viewport, regions, now];
    const crowded = this.shown > MAX_CIRCLES;
    const painter = (crowded ? pixelPainter : pathPainter)(context, viewport);
    const [least, most] = this.hasFewDots ? [4.5, 6.5] : [1, 4];
    const radius = clamp((crowded ? 1.6 : 2) * Math.sqrt(viewport.scale), least, most);
    this.markerRadius = radius;
    const dotsOf = (look, size, { survey }) => {
      const [draw, { facing }] = [painter.dot(look, size), survey.dots];
      if (crowded) return draw;
      return (left, top, index) => draw(left, top, size < MIN_FACING_RADIUS ? null : facing[index]);
    };
    const faint = (id) => `${palette.regionColour(id)}${crowded ? "70" : "a0"}`;
    const ghosts = (_, { id }) => painter.ring(faint(id), 1.4 * radius + 1.2);
    const entities = (group, region) => dotsOf(looks.of(group, region.id), radius, region);
    const players = (group, region) => {
      const look = looks.of(group, region.id);
      const colour =
        looks.colouring === "team" && group.team !== NO_TEAM ? look.colour : palette.WHITE;
      return dotsOf({ ...look, colour }, radius + 1.5, region);
    };
    eachDot(viewport, regions, now, GHOST, GHOST, ghosts);
    this.shown = eachDot(viewport, regions, now, GHOST | PLAYER, 0, entities);
    this.shown += eachDot(viewport, regions, now, GHOST | PLAYER, PLAYER, players);
    painter.end();
    this.#drawRipples(context, viewport, now);
    const { title, at } = selection.id === null ? {} : this.find(selection.id);
    if (at && at[0] > 0 && at[1] > 0 && at[0] < viewport.width && at[1] < viewport.height)
      new Captions(context, viewport).name(title, [at[0], at[1] + radius + 9], palette.TEXT);
  }

  /** Draws, faintly, the entities that the world has and a player is not sent. */
  drawUnseen(context, viewport, regions, now, isSeen) {
    const crowded = this.shown > MAX_CIRCLES;
    const painter = (crowded ? pixelPainter : pathPainter)(context, viewport);
    const dot = painter.dot({ colour: `${palette.MUTED}70`, style: "plain" }, crowded ? 1 : 2);
    this.shown = eachDot(viewport, regions, now, GHOST, 0, (_, region) => (left, top, index) => {
      if (!isSeen(region.survey.dots.id[index])) dot(left, top);
    });
    painter.end();
  }

  entitiesIn([x0, y0, x1, y1]) {
    const found = [];
    const collect = (group, region) => (left, top, index) => {
      if (left >= x0 && left <= x1 && top >= y0 && top <= y1)
        found.push({ id: region.survey.dots.id[index], group, at: [left, top] });
    };
    if (this.#viewport) eachDot(this.#viewport, this.#regions, this.#now, GHOST, 0, collect);
    return found;
  }

  find(id) {
    const copies = this.#copiesOf(id);
    // While an entity is handed off, the surveys may have only its ghost.
    const own = copies.find(({ isGhost }) => !isGhost);
    const { survey, index } = own ?? copies[0] ?? {};
    if (!survey) {
      const last =
        this.#lastFound?.id === id ? this.#lastFound : { title: `Entity ${id}`, facts: [] };
      return { ...last, id, at: null, absence: "It is not on this map now." };
    }
    const [{ dots }, { groups, groupOf }] = [survey, grouped(survey)];
    const [group, position] = [groups[groupOf[index]], this.#positionOf(survey, index)];
    const ghostsIn = copies.filter(({ isGhost }) => isGhost).map(({ region }) => region.id);
    const facts = [
      ["Kind", dots.flags[index] & PLAYER ? `${group.kind}, a player` : group.kind],
      ...(dots.team[index] ? [["Team", dots.team[index]]] : []),
      ["Layer", group.layer],
      ["Position", point(...position)],
      ["Facing", degrees(dots.facing[index])],
      ["Speed", Math.hypot(dots.vx[index], dots.vy[index]).toFixed(1)],
      ["Run by", own ? `region ${own.region.id}` : "being handed off"],
      ...(ghostsIn.length > 0 ? [["Ghost in", `region ${ghostsIn.join(", ")}`]] : []),
    ];
    const at = this.#viewport.toScreen(...position);
    const found = { id, title: `${group.kind} ${id}`, group, position, facts, at };
    if (id === selection.id) this.#lastFound = found;
    return found;
  }

  /** A survey does not say why an entity is missing. */
  isDestroyed() {
    return false;
  }

  selectedPlaces() {
    return this.placesOf(selection.ids);
  }

  /** Where these entities are on the screen. Give the same list while it stays the same. */
  placesOf(ids) {
    return this.#surveys.flatMap((survey) =>
      [...among(survey.dots, ids).values()]
        .filter((index) => !(survey.dots.flags[index] & GHOST))
        .map((index) => this.#viewport.toScreen(...this.#positionOf(survey, index))),
    );
  }

  countGroups() {
    return this.#surveys.flatMap((survey) => grouped(survey).groups);
  }

  get #surveys() {
    return this.#regions.flatMap(({ survey }) => survey ?? []);
  }

  #copiesOf(id) {
    const isSelected = selection.ids.includes(id);
    return this.#regions.flatMap((region) => {
      const { survey } = region;
      if (!survey) return [];
      const index = isSelected
        ? (among(survey.dots, selection.ids).get(id) ?? -1)
        : survey.dots.id.indexOf(id);
      return index < 0 ? [] : { region, survey, index, isGhost: survey.dots.flags[index] & GHOST };
    });
  }

  #positionOf(survey, index) {
    const [{ x, y, vx, vy }, seconds] = [survey.dots, secondsSince(survey, this.#now)];
    return [x[index] + vx[index] * seconds, y[index] + vy[index] * seconds];
  }

  #drawRipples(context, viewport, now) {
    for (const { x, y, since } of this.#ripples) {
      const age = Math.max(now - since, 0) / RIPPLE_MS;
      if (age >= 1) continue;
      context.globalAlpha = 1 - age;
      ring(context, viewport.toScreen(x, y), 4 + 10 * Math.sqrt(age), palette.WARN, 2);
    }
    context.globalAlpha = 1;
  }
}
