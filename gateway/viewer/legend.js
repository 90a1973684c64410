// The legend: each kind, team and layer with its count, its filter and a button that selects it.

import { byId, element, setText } from "./dom.js";
import { count } from "./format.js";
import { showKeyed } from "./live-lists.js";
import { FACETS, looks, NO_TEAM } from "./looks.js";
import * as palette from "./palette.js";
import { marker } from "./shapes.js";

const SWATCH_PIXELS = 20;
const byName = new Intl.Collator("en", { numeric: true }).compare;

export class Legend {
  #picker;
  #scene = null;
  /** For each facet, a group of each name met in this scene. A row stays when its count is 0. */
  #met;
  #chosenColouring = null;

  constructor(picker) {
    this.#picker = picker;
    byId("colouring").addEventListener("change", ({ target }) => {
      this.#chosenColouring = target.value;
      this.update(this.#scene);
    });
  }

  update(scene) {
    byId("legend").hidden = !scene;
    if (scene !== this.#scene) this.#met = { kind: new Map(), team: new Map(), layer: new Map() };
    this.#scene = scene;
    if (!scene) return;
    const groups = scene.countGroups();
    const counts = { kind: new Map(), team: new Map(), layer: new Map() };
    for (const group of groups) {
      for (const [facet, nameOf] of Object.entries(FACETS)) {
        if (group[facet] === undefined || group.count === 0) continue;
        this.#met[facet].set(nameOf(group), group);
        counts[facet].set(nameOf(group), (counts[facet].get(nameOf(group)) ?? 0) + group.count);
      }
    }
    const hasTeams = [...this.#met.team.keys()].some((name) => name !== NO_TEAM.name);
    // Players are white, so with one other kind a colour for each kind would tell nothing.
    const otherKinds = [...this.#met.kind.values()].filter(({ isPlayer }) => !isPlayer).length;
    const usual = hasTeams ? "team" : scene.hasRegions && otherKinds < 2 ? "region" : "kind";
    this.#offerColourings({ kind: true, team: hasTeams, region: scene.hasRegions }, usual);
    const isTelling = { kind: true, team: hasTeams, layer: this.#met.layer.size > 1 };
    for (const facet in FACETS) this.#list(facet, isTelling[facet], counts[facet]);
    byId("play-marks").hidden = scene.hasRegions;
    byId("inspect-marks").hidden = !scene.hasRegions;
  }

  #offerColourings(offered, usual) {
    looks.colouring = offered[this.#chosenColouring] ? this.#chosenColouring : usual;
    byId("colouring").hidden = !offered.team && !offered.region;
    for (const input of byId("colouring").querySelectorAll("input")) {
      input.parentElement.hidden = !offered[input.value];
      input.checked = input.value === looks.colouring;
    }
  }

  #list(facet, isTelling, counts) {
    const [list, met, hidden] = [byId(`legend-${facet}`), this.#met[facet], looks.hidden[facet]];
    // A filter that is on is always listed, so that it can be taken off.
    list.hidden = !isTelling && ![...met.keys()].some((name) => hidden.has(name));
    const byTeam = (a, b) => met.get(a).team.order - met.get(b).team.order;
    const names = [...met.keys()].sort(facet === "team" ? byTeam : byName);
    showKeyed(list, names, (name) => this.#newRow(facet, name)).forEach((row, index) => {
      const name = names[index];
      const [box, swatch, total, button] = row.querySelectorAll("input, canvas, data, button");
      box.checked = !hidden.has(name);
      button.disabled = hidden.has(name) || !counts.has(name);
      setText(total, count(counts.get(name) ?? 0));
      if (facet !== "layer") drawSwatch(swatch, facet, met.get(name));
    });
  }

  #newRow(facet, name) {
    const [row, label, button] = [element("li"), element("label"), element("button", "Select")];
    const box = Object.assign(element("input"), { type: "checkbox", ariaLabel: `Show ${name}` });
    box.addEventListener("change", () => looks.hidden[facet][box.checked ? "delete" : "add"](name));
    button.ariaLabel = button.title = `Select all on screen: ${name}`;
    button.addEventListener("click", ({ shiftKey }) =>
      this.#picker.selectAll((group) => FACETS[facet](group) === name, shiftKey),
    );
    const swatch = Object.assign(element("canvas"), { ariaHidden: true });
    label.append(box, swatch, element("bdi", name));
    row.append(label, element("data"), button);
    return row;
  }
}

/** A swatch has a colour only if that colour means the same on the map. */
function drawSwatch(canvas, facet, { kind, team }) {
  const key = `${looks.colouring} ${devicePixelRatio}`;
  if (canvas.dataset.drawnFor === key) return;
  canvas.dataset.drawnFor = key;
  canvas.width = canvas.height = Math.round(SWATCH_PIXELS * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const look = facet === "kind" ? { ...looks.ofKind(kind), style: "plain" } : { ...team };
  if (looks.colouring !== facet) look.colour = palette.MUTED;
  marker(context, SWATCH_PIXELS / 2, SWATCH_PIXELS / 2, 5.5, look);
}
