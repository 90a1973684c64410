// The line that sends chat or any command, and its history.

import { button } from "./command-fields.js";
import { parseCommand, USAGE } from "./command-syntax.js";
import { byId, element, showProblem } from "./dom.js";
import { sentence } from "./format.js";

const MAX_HISTORY = 100;

export class ChatLine {
  #input = byId("line");
  #problem = element("p", "", "problem");
  #earlier = button("↑", () => this.#browse(-1), "Earlier line");
  #later = button("↓", () => this.#browse(1), "Later line");
  #history = [];
  /** The place in the history. At its length, the line shows `#draft`. */
  #place = 0;
  #draft = "";
  #run;
  #commands;

  /** `run(line, name, values)` resolves to an outcome. `commands()` gives those that are known. */
  constructor(run, commands) {
    [this.#run, this.#commands] = [run, commands];
    Object.assign(this.#problem, { id: "line-problem", hidden: true, ariaLive: "polite" });
    Object.assign(this.#input, { autocapitalize: "off", enterKeyHint: "send" });
    byId("say").before(this.#problem);
    this.#input.after(this.#earlier, this.#later);
    for (const arrow of [this.#earlier, this.#later]) {
      arrow.className = "history";
      // The focus stays in the line, and with it a phone's keyboard.
      arrow.addEventListener("mousedown", (event) => event.preventDefault());
    }
    this.#input.addEventListener("keydown", (event) => {
      const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
      if (!step || event.isComposing) return;
      event.preventDefault();
      this.#browse(step);
    });
    byId("say").addEventListener("submit", (event) => {
      event.preventDefault();
      const line = this.#input.value.trim();
      if (line) this.#send(line);
    });
    this.#moveTo(0);
  }

  addToHistory(line) {
    if (line !== this.#history.at(-1)) this.#history = [...this.#history, line].slice(-MAX_HISTORY);
    this.#moveTo(this.#history.length);
  }

  clearProblem() {
    showProblem(this.#problem, "");
  }

  #moveTo(place) {
    this.#place = place;
    this.#earlier.disabled = place === 0;
    this.#later.disabled = place === this.#history.length;
  }

  #browse(step) {
    const place = this.#place + step;
    if (place < 0 || place > this.#history.length) return;
    if (this.#place === this.#history.length) this.#draft = this.#input.value;
    this.#moveTo(place);
    this.#input.value = this.#history[place] ?? this.#draft;
  }

  /** By convention, chat is the command `say` with a `text`. */
  async #send(line) {
    const isChat = !line.startsWith("/");
    let command = ["say", { text: line }];
    this.clearProblem();
    try {
      if (!isChat) command = parseCommand(line, this.#commands());
    } catch (error) {
      return this.#showProblem(sentence(error.message));
    }
    this.#input.value = "";
    const { state, words, code } = await this.#run(line, ...command);
    if (state !== "failed") return;
    const noChat = isChat && code === "unknown_command";
    this.#showProblem(noChat ? `This game has no command "say". ${USAGE}` : words);
    if (!this.#input.value) this.#input.value = line; // Otherwise it is in the history.
  }

  #showProblem(words) {
    showProblem(this.#problem, words);
    byId("say").scrollIntoView({ block: "nearest" });
  }
}
