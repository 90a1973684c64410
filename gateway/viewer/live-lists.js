// Lists that change several times a second, and can still be clicked, selected and copied from.

import { element, setText } from "./dom.js";

const LINE_CHARACTERS = 32;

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

/** A value in full, much as JSON. What does not fit on a line is indented. */
function wholeText(value, indent = "") {
  if (typeof value === "string") return JSON.stringify(value);
  if (value instanceof Uint8Array)
    return `0x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  if (value === null || typeof value !== "object") return String(value);
  const [isList, deeper] = [Array.isArray(value), `${indent}  `];
  const parts = Object.entries(value).map(
    ([key, part]) => (isList ? "" : `${JSON.stringify(key)}: `) + wholeText(part, deeper),
  );
  const [[open, close], line] = [isList ? "[]" : "{}", parts.join(", ")];
  const isFlat = isList && value.every((part) => part === null || typeof part !== "object");
  if (isFlat || indent.length + line.length <= LINE_CHARACTERS) return open + line + close;
  return `${open}\n${deeper}${parts.join(`,\n${deeper}`)}\n${indent}${close}`;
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
    setLiveText(cell, typeof value === "string" && value ? value : wholeText(value));
    cell.classList.toggle("nested", typeof value === "object" && value !== null);
  });
}
