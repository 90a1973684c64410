// The Inspect mode's form that finds a player by name, or any entity by its id.

import { byId, element, setText } from "./dom.js";
import { sentence } from "./format.js";

export class PlayerSearch {
  #seek;
  /** Counts the searches, so that a late answer to an earlier one is dropped. */
  #latest = 0;

  /** `seek(id)` selects an entity and goes to it. */
  constructor(currentInspector, seek) {
    this.#seek = seek;
    byId("search").addEventListener("submit", (event) => {
      event.preventDefault();
      const text = byId("sought").value.trim();
      if (text) this.#search(currentInspector(), text);
    });
  }

  async #search(inspector, text) {
    const number = ++this.#latest;
    this.#show("Searching…", []);
    const id = /^\d+$/.test(text) && Number.isSafeInteger(+text) ? +text : null;
    let [players, outcome] = [[], `No player is named “${text}”. Upper and lower case count.`];
    try {
      players = await inspector.findPlayers(text);
    } catch (error) {
      outcome = sentence(error.message);
    }
    if (number !== this.#latest) return;
    const found = players.map(({ id, name, guest, online }) => {
      return {
        id,
        label: `${name}, ${guest ? "guest" : "account"}, ${online ? "online" : "offline"}`,
      };
    });
    if (id !== null) found.push({ id, label: `Entity ${id}` });
    this.#show(found.length > 0 ? "" : outcome, found);
    if (found.length > 0) this.#seek(found[0].id);
  }

  #show(outcome, found) {
    setText(byId("search-outcome"), outcome);
    const buttons = found.map(({ id, label }) => {
      const button = element("button", label);
      button.type = "button";
      button.addEventListener("click", () => this.#seek(id));
      return button;
    });
    byId("search-results").replaceChildren(...buttons);
  }
}
