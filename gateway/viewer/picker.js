// Turns clicks, boxes and keys into a selection, and marks it on the map.
//
// It works on a scene, which is what a mode drew last:
// - `entitiesIn([left, top, right, bottom])` lists what is drawn there, as `{ id, group, at }`.
// - `find(id)` gives an entity's `title`, `group`, `position`, `facts`, `props`, and its place `at`
//   on the screen. If it is no longer in the scene, `absence` says why and `at` is null.
// - `selectedPlaces()` lists where the selected entities are on the screen.
// - `isDestroyed(id)` says whether a selected entity is known to be destroyed.
// - `countGroups()` lists the groups of looks.js, each with its `count`.

import * as palette from "./palette.js";
import { selection } from "./selection.js";
import { brackets, crosshair, ring } from "./shapes.js";
import { distance } from "./viewport.js";

export const MOUSE_REACH = 11;
export const FINGER_REACH = 18;
export const MAX_SELECTED = 2000;
/** Entities this close count as equally near. */
const SAME_SPOT_PIXELS = 4;

export class Picker {
  /** The ids on the spot where the user last picked one, which may hide each other. */
  stack = [];
  /** How many the last box or button left out, being over the limit. */
  leftOut = 0;
  #mode;
  /** The ids that the keys go through. Their order holds while entities move. */
  #round = [];
  #tappedAt = [Infinity, Infinity];

  constructor(currentMode) {
    this.#mode = currentMode;
    selection.onChange((what) => {
      if (what !== "entities") return;
      this.leftOut = 0;
      if (!this.stack.includes(selection.id)) this.stack = [];
      if (!this.#round.includes(selection.id)) this.#round = [];
    });
  }

  /** The entities at a point on the screen, nearest first. On one spot the player comes last. */
  entitiesAt([left, top], reach = MOUSE_REACH) {
    const { scene, ownId } = this.#mode();
    const near = scene?.entitiesIn([left - reach, top - reach, left + reach, top + reach]) ?? [];
    const away = ({ id, at }) => distance(at, [left, top]) + (id === ownId ? SAME_SPOT_PIXELS : 0);
    return near
      .filter(({ at }) => distance(at, [left, top]) <= reach)
      .sort((a, b) => away(a) - away(b) || b.id - a.id);
  }

  /** Another tap on a stack takes its next entity. With `adds`, the player never walks. */
  tap(pointer, reach, adds) {
    const mode = this.#mode();
    const ids = this.entitiesAt(pointer, reach).map(({ id }) => id);
    if (ids.length === 0) {
      if (this.choosePoint(pointer) && !adds) mode.walkTo?.(selection.point);
    } else if (adds) {
      const unselected = ids.find((id) => !selection.ids.includes(id));
      if (unselected === undefined) selection.remove([ids[0]]);
      else selection.add([unselected]);
    } else {
      const isAgain = selection.ids.length === 1 && distance(pointer, this.#tappedAt) < reach / 2;
      selection.set([ids[isAgain ? (ids.indexOf(selection.id) + 1) % ids.length : 0]]);
    }
    this.#tappedAt = pointer;
    if (ids.length > 0) this.stack = ids;
  }

  /** Returns whether there is a map to choose it on. */
  choosePoint(pointer) {
    const { scene, viewport } = this.#mode();
    if (scene) selection.setPoint(viewport.withinMap(viewport.toMap(...pointer)));
    return Boolean(scene);
  }

  /** A box takes the player only if it holds nothing else. */
  addBox(box) {
    const { scene, ownId } = this.#mode();
    const ids = scene?.entitiesIn(box).map(({ id }) => id) ?? [];
    this.#selectMany(ids.length > 1 ? ids.filter((id) => id !== ownId) : ids, true);
  }

  /** Selects those on the screen whose group is wanted, other than the player if there are any. */
  selectAll(isWanted, adds = false) {
    const wanted = this.#onScreen().filter(({ group }) => isWanted(group));
    const others = wanted.filter(({ id }) => id !== this.#mode().ownId);
    const ids = (others.length > 0 ? others : wanted).map(({ id }) => id);
    this.#selectMany(ids, adds);
  }

  /** Selects all on the screen that have the selected entity's kind and team. */
  selectAlike() {
    const like = this.#mode().scene?.find(selection.id).group;
    if (like)
      this.selectAll(({ kind, team }) => kind === like.kind && team.name === like.team.name);
  }

  /** Goes to the next (1) or previous (-1) entity on the screen, from the middle outwards. */
  step(direction, adds) {
    const entities = this.#onScreen();
    if (entities.length === 0) return;
    const { viewport, ownId } = this.#mode();
    const middle = [viewport.width / 2, viewport.height / 2];
    const away = ({ id, at }) => (id === ownId ? Number.MAX_VALUE : distance(at, middle));
    const present = new Set(entities.sort((a, b) => away(a) - away(b)).map(({ id }) => id));
    const round = [...new Set([...this.#round.filter((id) => present.has(id)), ...present])];
    const from = this.#round.length > 0 ? round.indexOf(selection.id) : -1;
    const id = round.at(from < 0 ? Math.min(direction, 0) : (from + direction) % round.length);
    selection[adds ? "add" : "set"]([id]);
    this.#round = round;
    this.stack = this.entitiesAt(entities.find((each) => each.id === id).at).map((each) => each.id);
  }

  /** Walks to the selected entity, or else to the chosen point. */
  walkToSelection() {
    const mode = this.#mode();
    const position = selection.id !== null && mode.scene?.find(selection.id).position;
    if (position) mode.walkUpTo?.(position);
    else if (selection.id === null && selection.point) mode.walkTo?.(selection.point);
  }

  draw(context) {
    const { scene, viewport } = this.#mode();
    if (!scene) return;
    if (selection.ids.length > 1)
      for (const at of scene.selectedPlaces())
        ring(context, at, scene.markerRadius + 3.5, palette.WARN, 1);
    const last = selection.id !== null && scene.find(selection.id).at;
    if (last) brackets(context, last, scene.markerRadius + 7, palette.WARN);
    if (selection.point) crosshair(context, viewport.toScreen(...selection.point), palette.WARN);
  }

  #onScreen() {
    const { scene, viewport } = this.#mode();
    return scene?.entitiesIn([0, 0, viewport.width, viewport.height]) ?? [];
  }

  #selectMany(ids, adds) {
    const all = [...new Set([...(adds ? selection.ids : []), ...ids])];
    selection.set(all.slice(0, MAX_SELECTED));
    this.leftOut = Math.max(all.length - MAX_SELECTED, 0);
    this.stack = [];
  }
}
