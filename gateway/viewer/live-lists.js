// Lists that change several times a second, and can still be clicked, selected and copied from.

import { element, setText } from "./dom.js";
import { inFull } from "./format.js";

/**
 * Gives a list one child for each key, which `create(key)` makes when it is new, and returns them.
 * A child that stays is left in place, so that it keeps its focus and a click on it is not lost.
 */
export function showKeyed(list, keys, create) {
  const [wanted, known] = [new Set(keys), new Map()];
  for (const child of [...list.children]) {
    if (wanted.has(child.listKey)) known.set(child.listKey, child);
    else child.remove();
  }
  return keys.map((key, index) => {
    const child = known.get(key) ?? Object.assign(create(key), { listKey: key });
    if (list.children[index] !== child) list.insertBefore(child, list.children[index] ?? null);
    return child;
  });
}

/** Text that the user is selecting, or has selected, stands still until they let go of it. */
function setLiveText(node, text) {
  if (node.textContent === text) return;
  const selected = getSelection();
  const isHeld =
    node.matches(":active") || (!selected.isCollapsed && selected.containsNode(node, true));
  if (!isHeld || !node.textContent) setText(node, text);
}

/** Fills a `dl` from [name, value] pairs, with nothing rounded or cut short. */
export function showValues(list, values) {
  const newRow = (name) => {
    const row = element("div");
    row.append(element("dt", name), element("dd"));
    return row;
  };
  const names = values.map(([name]) => name);
  showKeyed(list, names, newRow).forEach(({ lastChild: cell }, index) => {
    const [, value] = values[index];
    setLiveText(cell, inFull(value));
    cell.classList.toggle("nested", typeof value === "object" && value !== null);
  });
}
