// How an entity is drawn, and whether it is: the user's choice of colours, and the filters.
//
// A group is `{ kind, team, layer }`, and all its entities look the same. A look is a `colour`, a
// `shape` and a `style`. The shape always tells the kind, and the style the team, so that neither
// depends on telling colours apart.

import * as palette from "./palette.js";
import { SHAPES } from "./shapes.js";

const STYLES = ["plain", "hollow", "outlined"];

/** A team, as the legend lists it. */
export const NO_TEAM = { name: "No team", order: Infinity, colour: palette.MUTED, style: "plain" };
export const YOURS = { name: "Yours", order: -2, colour: palette.OWN, style: "outlined" };
export const ALLIED = { name: "Allied", order: -1, colour: palette.ALLY, style: "plain" };
export const ENEMY = { name: "Enemy", order: 0, colour: palette.ENEMY, style: "hollow" };

export function numberedTeam(number) {
  if (number === 0) return NO_TEAM;
  const inTurn = (list) => list[(number - 1) % list.length];
  const [colour, style] = [inTurn(palette.TEAM_COLOURS), inTurn(STYLES)];
  return { name: `Team ${number}`, order: number, colour, style };
}

/** The legend's name for a group, under each of the headings that it can be filtered by. */
export const FACETS = {
  kind: ({ kind }) => kind,
  team: ({ team }) => team.name,
  layer: ({ layer }) => `Layer ${layer}`,
};

class Looks {
  /** "kind", "team" or "region". */
  colouring = "kind";
  hidden = { kind: new Set(), team: new Set(), layer: new Set() };
  #kinds = new Map();

  /** A kind looks the same on every page, unless another has taken its colour or shape. */
  ofKind(kind) {
    if (!this.#kinds.has(kind)) {
      let hash = 0;
      for (const character of kind) hash = (hash * 31 + character.codePointAt(0)) >>> 0;
      const firstFree = (choices, part) => {
        const taken = new Set([...this.#kinds.values()].map((look) => look[part]));
        const inTurn = choices.map((_, step) => choices[(hash + step) % choices.length]);
        return inTurn[
          Math.max(
            inTurn.findIndex((choice) => !taken.has(choice)),
            0,
          )
        ];
      };
      const colour = firstFree(palette.KIND_COLOURS, "colour");
      this.#kinds.set(kind, { colour, shape: firstFree(SHAPES, "shape") });
    }
    return this.#kinds.get(kind);
  }

  isShown(group) {
    for (const facet in FACETS) {
      const hidden = this.hidden[facet];
      if (hidden.size > 0 && hidden.has(FACETS[facet](group))) return false;
    }
    return true;
  }

  /** Null if a filter hides the group. */
  of(group, regionId) {
    if (!this.isShown(group)) return null;
    let { colour, shape } = this.ofKind(group.kind);
    if (this.colouring === "team") colour = group.team.colour;
    if (this.colouring === "region") colour = palette.regionColour(regionId ?? 0);
    return { colour, shape, style: group.team.style };
  }
}

export const looks = new Looks();
