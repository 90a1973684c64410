// What the world says of the selected entity in Inspect: its values, whom it sees and who sees it.

import { byId, element, setText, showProblem } from "./dom.js";
import { count, point, sentence, shortened } from "./format.js";
import { showKeyed, showValues } from "./live-lists.js";
import * as palette from "./palette.js";
import { selection } from "./selection.js";
import { circle } from "./shapes.js";

const DECLINED_MS = 3000;
const MAX_BUTTONS = 200;
/** With more than this, they get rings alone. */
const MAX_LINES = 100;
/** The facts that the selection's own panel lacks, by their key in the details. */
const FURTHER_FACTS = {
  view: "View",
  groups: "Groups",
  channels: "Channels",
  session: "Session",
  timers: "Timers",
  tables: "Tables",
  left_out: "Too large to show",
};
const ABSENCES = {
  offline: "This player is logged out. These are the stored values.",
  gone: "It is gone: destroyed, set aside, or never there.",
  unreachable: "No region that answers has it. Its own may be down.",
};
const RELATIONS = [
  { key: "sees", id: "sees", title: "Sees", colour: palette.GOOD, gap: 3, dash: [] },
  { key: "seenBy", id: "seen-by", title: "Seen by", colour: palette.BAD, gap: 6, dash: [3, 2] },
];

const isEmpty = (value) => value == null || Object.keys(value).length === 0;

/** Where an entity is by its details, or null. A service is nowhere. */
function placeOf(details) {
  const { map, instance, position, properties, view } = details?.facts ?? {};
  if (!position) return null;
  const reach = Math.max(...[view?.leave_radius ?? 0].flat());
  return { map, instance, layer: properties.layer ?? 0, position: position.slice(0, 2), reach };
}

const nameOfPlace = ({ map, instance, layer }) =>
  `${map}${instance === null ? "" : `, instance ${instance}`}, layer ${layer}`;

export class DetailsPanel {
  #inspector = null;
  #goTo;
  #isShown;
  #followed = null;
  #refusal = null;
  /** The entity to go to as soon as its details come. */
  #sought = null;
  #lastPlace = null;
  /** The ids to mark on the map: for each relation, and the entity's `own`. */
  #marked = {};
  /** The functions that take its listeners off the inspector. */
  #stops = [];

  /** `goTo(place)` shows a place, and `isShown(place)` says whether its layer is shown. */
  constructor(goTo, isShown) {
    [this.#goTo, this.#isShown] = [goTo, isShown];
    byId("go-to-entity").addEventListener("click", () => this.seek(selection.id));
  }

  get #details() {
    return this.#inspector?.details?.id === selection.id ? this.#inspector.details : null;
  }

  /** Selects an entity, and goes to its map and place. */
  seek(id) {
    selection.set([id]);
    const place = placeOf(this.#details);
    if (place) this.#goTo(place);
    else this.#sought = id;
  }

  /** Adds the details to what the surveys show of an entity, as picker.js describes that. */
  completed(found) {
    const details = this.#details;
    if (details?.id !== found.id) return found;
    const [{ account, facts, state }, place] = [details, placeOf(details)];
    const completed = { ...found, props: facts?.properties };
    if (facts?.kind)
      completed.title = account ? shortened(account.name, 64) : `${facts.kind} ${found.id}`;
    if (facts?.kind && (!found.at || state !== "present")) {
      completed.facts = [["Kind", facts.kind]];
      if (place)
        completed.facts.push(["Map", nameOfPlace(place)], ["Position", point(...place.position)]);
      if (facts.region !== null) completed.facts.push(["Run by", `region ${facts.region}`]);
      completed.absence = place && !this.#isShown(place) ? "It is on another map or layer." : "";
    }
    if (account)
      completed.facts = [["Account", account.guest ? "a guest" : "a token's"], ...completed.facts];
    completed.absence = facts?.refusal
      ? sentence(facts.refusal)
      : (ABSENCES[state] ?? completed.absence);
    return completed;
  }

  /** Without an inspector, it follows nothing. */
  update(inspector, now) {
    if (inspector !== this.#inspector) this.#listenTo(inspector);
    const mayRetry = this.#refusal && now > this.#refusal.at + DECLINED_MS;
    if (inspector && (selection.id !== this.#followed || mayRetry)) {
      if (selection.id !== this.#sought) this.#sought = null;
      [this.#followed, this.#refusal, this.#lastPlace] = [selection.id, null, null];
      inspector.follow(selection.id);
    }
    const details = this.#details;
    const inexact = details?.state === "present" && !details.exact;
    const note = inexact ? "A region is late, so those who see it may be incomplete." : "";
    showProblem(byId("details-note"), this.#refusal ? sentence(this.#refusal.reason) : note);
    byId("go-to-entity").hidden = !placeOf(details);
    byId("relations").hidden = details?.state !== "present" || !placeOf(details);
    for (const relation of RELATIONS) this.#list(relation, details?.[relation.key]);
    const further = Object.entries(FURTHER_FACTS).map(([key, term]) => [
      term,
      details?.facts?.[key],
    ]);
    showValues(
      byId("further-facts"),
      further.filter(([, value]) => !isEmpty(value)),
    );
  }

  /** Rings those that the entity sees and those that see it, and joins them to it. */
  draw(context, scene) {
    if (!this.#details || !this.#marked.sees) return;
    const [own] = scene.placesOf(this.#marked.own);
    for (const { key, colour, gap, dash } of RELATIONS) {
      context.beginPath();
      const places = scene.placesOf(this.#marked[key]);
      for (const at of places) circle(context, ...at, scene.markerRadius + 1.5 + gap);
      Object.assign(context, { strokeStyle: colour, lineWidth: 1.5 });
      context.setLineDash(dash);
      context.stroke();
      context.beginPath();
      for (const at of own && places.length <= MAX_LINES ? places : []) {
        context.moveTo(...own);
        context.lineTo(...at);
      }
      Object.assign(context, { strokeStyle: `${colour}70`, lineWidth: 1 });
      context.stroke();
    }
    context.setLineDash([]);
  }

  #listenTo(inspector) {
    this.#inspector?.follow(null);
    for (const stop of this.#stops.splice(0)) stop();
    [this.#inspector, this.#followed, this.#refusal] = [inspector, null, null];
    if (!inspector) return;
    const onDeclined = ({ request, reason }) => {
      if (request === "follow") this.#refusal = { reason, at: performance.now() };
    };
    this.#stops = [
      inspector.on("details", (details) => this.#take(details)),
      inspector.on("declined", onDeclined),
    ];
  }

  /** The picture goes along when the entity leaves it for another map or layer. */
  #take(details) {
    for (const { key } of RELATIONS) this.#marked[key] = details[key].entities.map(({ id }) => id);
    this.#marked.own = [details.id];
    const [place, last] = [placeOf(details), this.#lastPlace];
    const hasLeft = place && last && this.#isShown(last) && !this.#isShown(place);
    if (hasLeft || (place && details.id === this.#sought)) this.#goTo(place);
    [this.#lastPlace, this.#sought] = [place, null];
  }

  #list({ id: listId, title }, { count: total = 0, entities = [] } = {}) {
    setText(byId(`${listId}-title`), `${title} ${count(total)}`);
    const [list, kinds] = [
      byId(listId),
      new Map(entities.slice(0, MAX_BUTTONS).map(({ id, kind }) => [id, kind])),
    ];
    showKeyed(list, [...kinds.keys()], (id) => {
      const button = element("button", `${kinds.get(id)} ${id}`);
      button.addEventListener("click", () => selection.set([id]));
      return button;
    });
    list.dataset.more = total > kinds.size ? `and ${count(total - kinds.size)} more` : "";
  }
}
