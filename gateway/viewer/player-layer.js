// Draws what one player sees: its view, the entities that enter and leave it, and their speech.
// It is the Play mode's scene, as picker.js describes one.

import { Captions } from "./captions.js";
import { degrees, nameOf, point, shortened, titleOf } from "./format.js";
import { ALLIED, ENEMY, looks, NO_TEAM, numberedTeam, YOURS } from "./looks.js";
import * as palette from "./palette.js";
import { selection } from "./selection.js";
import { circle, disc, marker, ring } from "./shapes.js";
import { clamp } from "./viewport.js";

const FADE_MS = 900;
const SPEECH_MS = 6000;
const MAX_NAMES = 60;
/** An entity with no name is labelled with its kind, up to so many of it on the screen. */
const MAX_OF_A_LABELLED_KIND = 3;
/** With more on the screen, facing is left out. */
const MAX_FACINGS = 1500;
const OFF_SCREEN_PIXELS = 20;
const ROUND_SHAPES = new Set(["circle", "sphere", "cylinder"]);

/** The half-width and half-depth of a view on the map's plane, or null if it has no edge. */
function extent(view, which) {
  const radius = view?.[which] ?? null;
  if (radius === null) return null;
  if (!Array.isArray(radius)) return [radius, radius];
  return view.shape === "cylinder" ? [radius[0], radius[0]] : radius;
}

/** A client knows a team only if the game declares the property `team`. */
const teamNumber = ({ props: { team } }) => (Number.isInteger(team) && team > 0 ? team : 0);

/** An ally is the player's own if one of its other properties holds the player's id. */
function teamOf(entity, me) {
  const [theirs, ours] = [teamNumber(entity), teamNumber(me)];
  if (theirs === 0) return NO_TEAM;
  if (ours === 0) return numberedTeam(theirs);
  if (theirs !== ours) return ENEMY;
  const namesMe = ([name, value]) => value === me.id && name !== "team";
  return entity === me || Object.entries(entity.props).some(namesMe) ? YOURS : ALLIED;
}

export class PlayerLayer {
  hasRegions = false;
  markerRadius = 4;
  #client;
  #walk;
  #viewport;
  #tick = 0;
  #ownPlace = [0, 0];
  /** By id: the `entity`, its `group`, and `since` when it has been in view. */
  #inView = new Map();
  #departed = [];
  /** The same for selected entities that have left, with `isDestroyed`. */
  #lost = new Map();
  #speech = new Map();

  constructor(client, walk, viewport) {
    [this.#client, this.#walk, this.#viewport] = [client, walk, viewport];
    this.#track(client.me, -Infinity);
    client.on("frame", (frame) => this.#onFrame(frame, performance.now()));
  }

  say(id, words) {
    if (!this.#inView.has(id)) return;
    this.#speech.set(id, { words: shortened(words, 80), since: performance.now() });
  }

  /** Drops what would otherwise be drawn on the next map. */
  forgetMap() {
    this.#departed = [];
  }

  /** Sets the time to draw, and returns the bounds that show the player's view, if it has edges. */
  advance(now) {
    const client = this.#client;
    this.#tick = client.renderTick(now);
    this.#ownPlace = this.#walk.isSteered
      ? client.predictedPosition
      : client.me.positionAt(this.#tick);
    const halfSize = extent(client.view, "leaveRadius");
    if (!halfSize) return null;
    const [x, y] = this.#ownPlace;
    const [halfWidth, halfDepth] = halfSize.map((length) => 1.1 * Math.max(length, 1));
    return [x - halfWidth, y - halfDepth, x + halfWidth, y + halfDepth];
  }

  draw(context, now) {
    const [{ me }, viewport] = [this.#client, this.#viewport];
    const ageOf = (since) => clamp((now - since) / FADE_MS, 0, 1);
    const size = (this.markerRadius = clamp(2.4 * Math.sqrt(viewport.scale), 3, 7));
    const ownAt = this.#onScreen(me);
    this.#drawCamera(context);
    this.#drawView(context, ownAt);
    this.#walk.draw(context, viewport, ownAt);
    for (const { entity, group, since } of this.#departed) {
      if (!looks.isShown(group)) continue;
      const [age, at] = [ageOf(since), this.#onScreen(entity)];
      context.globalAlpha = 1 - age;
      disc(context, at, size, palette.BAD);
      ring(context, at, size + 12 * (1 - age), palette.BAD);
    }
    context.globalAlpha = 1;
    // The player is drawn first and larger, so that what it stands on shows.
    const ownLook = { colour: palette.WHITE, shape: null, style: "plain" };
    disc(context, ownAt, size + 9, `${palette.WHITE}22`);
    marker(context, ...ownAt, size + 2.5, ownLook, this.#facingOf(me));

    const [margin, { width, height }] = [OFF_SCREEN_PIXELS, viewport];
    const near = this.entitiesIn([-margin, -margin, width + margin, height + margin]);
    const others = near.filter(({ entity }) => entity !== me);
    for (const { entity, group, since, at } of others) {
      const age = ageOf(since);
      if (age < 1) {
        context.globalAlpha = 1 - age;
        ring(context, at, size + 14 * Math.sqrt(age), palette.GOOD);
        context.globalAlpha = 1;
      }
      const facing = others.length > MAX_FACINGS ? null : this.#facingOf(entity);
      marker(context, ...at, size, looks.of(group), facing);
    }
    this.#drawCaptions(context, near, now);
  }

  entitiesIn([left, top, right, bottom]) {
    const found = [];
    for (const { entity, group, since } of this.#inView.values()) {
      const at = this.#onScreen(entity);
      if (at[0] < left || at[0] > right || at[1] < top || at[1] > bottom) continue;
      if (entity === this.#client.me || looks.isShown(group))
        found.push({ id: entity.id, entity, group, since, at });
    }
    return found;
  }

  find(id) {
    const isInView = this.#inView.has(id);
    const { entity, group, isDestroyed } = this.#inView.get(id) ?? this.#lost.get(id) ?? {};
    if (!entity) {
      const absence = "It is not in your player's view.";
      return { id, title: `Entity ${id}`, facts: [], at: null, absence };
    }
    const { kind, position, velocity, altitude, facing, props } = entity;
    const facts = [
      ["Kind", entity === this.#client.me ? `${kind}, your player` : kind],
      ...(group.team === NO_TEAM ? [] : [["Team", group.team.name]]),
      ["Position", point(...position)],
      ...(altitude ? [["Altitude", altitude.toFixed(1)]] : []),
      ["Facing", degrees(facing)],
      ["Speed", Math.hypot(...velocity).toFixed(1)],
    ];
    const found = { id, title: titleOf(entity), group, position, facts, props };
    if (isInView) return { ...found, at: this.#onScreen(entity) };
    const fate = isDestroyed ? "It was destroyed" : "It has left your view";
    return { ...found, at: null, absence: `${fate}. These are its last values.` };
  }

  isDestroyed(id) {
    return this.#lost.get(id)?.isDestroyed ?? false;
  }

  selectedPlaces() {
    const selected = selection.ids.flatMap((id) => this.#inView.get(id) ?? []);
    return selected.map(({ entity }) => this.#onScreen(entity));
  }

  countGroups() {
    const groups = new Map();
    for (const { group } of this.#inView.values()) {
      const key = `${group.team.name} ${group.kind}`;
      if (!groups.has(key)) groups.set(key, { ...group, count: 0 });
      groups.get(key).count++;
    }
    return [...groups.values()];
  }

  #onScreen(entity) {
    const place = entity === this.#client.me ? this.#ownPlace : entity.positionAt(this.#tick);
    return this.#viewport.toScreen(...place);
  }

  #facingOf(entity) {
    const isPredicted = entity === this.#client.me && this.#walk.isSteered;
    return isPredicted ? this.#client.predictedFacing : entity.facingAt(this.#tick);
  }

  #track(entity, since) {
    const group = { kind: entity.kind, team: teamOf(entity, this.#client.me) };
    this.#inView.set(entity.id, { entity, group, since });
  }

  #onFrame({ left, entered, destroyed, changed }, now) {
    const { me, entities } = this.#client;
    this.#departed = this.#departed.filter(({ since }) => now - since < FADE_MS);
    const selected = new Set(selection.ids);
    for (const id of this.#lost.keys()) if (!selected.has(id)) this.#lost.delete(id);
    for (const id of left) {
      const gone = { ...this.#inView.get(id), since: now };
      this.#departed.push(gone);
      if (selected.has(id)) this.#lost.set(id, { ...gone, isDestroyed: destroyed.includes(id) });
      this.#inView.delete(id);
    }
    for (const id of entered) {
      this.#track(entities.get(id), now);
      this.#lost.delete(id);
    }
    const hasChangedSides = "team" in (changed.get(me.id) ?? {});
    for (const id of hasChangedSides ? this.#inView.keys() : changed.keys()) {
      const known = this.#inView.get(id);
      if (known) known.group.team = teamOf(known.entity, me);
    }
  }

  #drawCaptions(context, onScreen, now) {
    const [{ me }, captions] = [this.#client, new Captions(context, this.#viewport)];
    const gap = this.markerRadius + 9;
    for (const [id, speech] of this.#speech) {
      const speaker = this.#inView.get(id)?.entity;
      if (!speaker || now - speech.since > SPEECH_MS) this.#speech.delete(id);
      else captions.bubble(speech, shifted(this.#onScreen(speaker), -gap));
    }
    const ofKind = new Map();
    for (const { group } of onScreen) ofKind.set(group.kind, (ofKind.get(group.kind) ?? 0) + 1);
    const [first, named, unnamed] = [[], [], []];
    for (const each of onScreen) {
      if (each.entity === me || each.id === selection.id) first.push(each);
      else if (nameOf(each.entity)) named.push(each);
      else if (ofKind.get(each.group.kind) <= MAX_OF_A_LABELLED_KIND) unnamed.push(each);
    }
    for (const { entity, at } of [first, named.length > MAX_NAMES ? [] : named, unnamed].flat()) {
      const name = nameOf(entity) ?? (entity === me ? "you" : null);
      const colour = name ? palette.TEXT : palette.MUTED;
      captions.name(shortened(name ?? entity.kind, 24), shifted(at, gap), colour);
    }
  }

  /** A player with no view of its own sees only through its camera, so the rest is darkened. */
  #drawCamera(context) {
    const [{ view, camera }, viewport] = [this.#client, this.#viewport];
    if (!camera?.halfWidth) return;
    const { x, y, halfWidth, halfDepth } = camera;
    const size = [2 * halfWidth * viewport.scale, 2 * halfDepth * viewport.scale];
    const [left, top] = viewport.toScreen(x - halfWidth, y - halfDepth);
    if (!view) {
      context.beginPath();
      context.rect(0, 0, viewport.width, viewport.height);
      context.rect(left, top, ...size);
      context.fillStyle = `${palette.BACKGROUND}70`;
      context.fill("evenodd");
    }
    Object.assign(context, { lineWidth: 1, strokeStyle: `${palette.WHITE}70` });
    context.strokeRect(left, top, ...size);
    Object.assign(context, {
      font: palette.font(11),
      textAlign: "center",
      fillStyle: palette.MUTED,
    });
    context.fillText("camera", left + size[0] / 2, top - 6);
  }

  #drawView(context, [left, top]) {
    const { view } = this.#client;
    context.lineWidth = 1;
    context.strokeStyle = `${palette.WHITE}70`;
    context.font = palette.font(11);
    context.textAlign = "center";
    for (const which of ["radius", "leaveRadius"]) {
      const [halfSize, inner] = [extent(view, which), which === "radius"];
      if (!halfSize) continue;
      const [halfWidth, halfDepth] = halfSize.map((length) => length * this.#viewport.scale);
      context.beginPath();
      if (ROUND_SHAPES.has(view.shape)) circle(context, left, top, halfWidth);
      else context.rect(left - halfWidth, top - halfDepth, 2 * halfWidth, 2 * halfDepth);
      context.fillStyle = `${palette.WHITE}0a`;
      if (inner) context.fill();
      context.setLineDash(inner ? [] : [4, 6]);
      context.stroke();
      context.setLineDash([]);
      if (halfDepth < 90) continue;
      const caption = `${inner ? "enters within" : "leaves past"} ${+halfSize[1].toFixed(1)}`;
      context.fillStyle = palette.MUTED;
      context.fillText(caption, left, top - halfDepth + (inner ? 17 : -8));
    }
  }
}

const shifted = ([left, top], down) => [left, top + down];
