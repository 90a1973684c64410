// On a small screen the panels share one place, and tabs tell style.css which to show.

import { byId } from "./dom.js";

const tabs = [...byId("tabs").children];

/** `name` is "mode", "selection" or "legend". */
export function showTab(name) {
  document.body.dataset.tab = name;
  for (const tab of tabs) tab.ariaPressed = tab.value === name;
}

for (const tab of tabs) tab.addEventListener("click", () => showTab(tab.value));
