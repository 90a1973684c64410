// Says what is under the pointer.

import { byId, setText, showFacts, showProblem } from "./dom.js";
import { count, describeAll } from "./format.js";
import { WHITE } from "./palette.js";
import { selection } from "./selection.js";
import { ring } from "./shapes.js";

const MAX_FACTS = 12;
const MAX_OTHERS = 4;
/** More would cover much of its map. */
const MAX_FACTS_ON_A_PHONE = 3;
const phone = matchMedia("(max-width: 559px), (max-height: 499px)");

/** `stack` has the entities under the pointer. It tells of the selected one, or else the first. */
export function showTooltip(context, { scene, viewport }, stack) {
  const tooltip = byId("tooltip");
  tooltip.hidden = stack.length === 0;
  if (tooltip.hidden) return;
  const shown = stack.find(({ id }) => id === selection.id) ?? stack[0];
  const [{ title, facts, props = {} }, [left, top]] = [scene.find(shown.id), shown.at];
  const others = stack.filter((each) => each !== shown);
  const names = others.slice(0, MAX_OTHERS).map(({ id }) => scene.find(id).title);
  if (others.length > MAX_OTHERS) names.push(`${count(others.length - MAX_OTHERS)} more`);
  const isSmall = phone.matches;
  const all = isSmall ? [...describeAll(props), ...facts] : [...facts, ...describeAll(props)];
  const [heading, list, note] = tooltip.children;
  ring(context, shown.at, scene.markerRadius + 6, WHITE);
  setText(heading, title);
  showFacts(
    list,
    all.slice(0, isSmall ? MAX_FACTS_ON_A_PHONE : MAX_FACTS).map((pair) => pair.map(String)),
  );
  showProblem(note, names.length > 0 ? `Also here: ${names.join(", ")}` : "");
  const beside = (at, size, room) => Math.max(at + 16 + size < room ? at + 16 : at - 16 - size, 0);
  const x = beside(left, tooltip.offsetWidth, viewport.width);
  const y = beside(top, tooltip.offsetHeight, viewport.height);
  tooltip.style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
}
