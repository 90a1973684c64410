// Sends commands and follows each to its outcome. Where an outcome is in doubt, or a session's end
// would hide it, a dialog says so before the user can send the command again.
//
// An outcome is `{ state, words }`. The state is "done", "failed", "unknown" or "unsent".

import { button } from "./command-fields.js";
import { element } from "./dom.js";
import { inFull, sentence, shortened } from "./format.js";
import { recall, remember } from "./tab-storage.js";
import { Disconnected, OutcomeUnknown } from "./worldshard.js";

/** An outcome that came this shortly before the session's end has not been read. */
const READING_MS = 2000;
const GROUPS = [
  ["unknown", "May or may not have taken effect", "Check before you send these again."],
  ["unsent", "Never sent", "These had no effect."],
  ["failed", "Refused", ""],
  ["done", "Took effect", ""],
];

function outcomeOfResult(result) {
  return { state: "done", words: result === null ? "done" : shortened(inFull(result), 1000) };
}

function outcomeOfError(error) {
  if (error instanceof OutcomeUnknown)
    return { state: "unknown", words: "It may or may not have taken effect." };
  if (error instanceof Disconnected) return { state: "unsent", words: "It was never sent." };
  const { reason = error.message, command, code } = error;
  const words = reason.startsWith(`${command}: `) ? reason.slice(command.length + 2) : reason;
  return { state: "failed", words: sentence(words || "refused"), code };
}

export class Calls {
  /** Those that wait or have just ended, and those in doubt that the user has yet to confirm. */
  #calls = [];
  #shown = [];
  #dialog = element("dialog");

  constructor() {
    this.#dialog.id = "outcomes";
    this.#dialog.ariaLabel = "Your last commands";
    this.#dialog.addEventListener("close", () => {
      this.#calls = this.#calls.filter((call) => !this.#shown.includes(call));
      this.#save();
    });
    document.body.append(this.#dialog);
    this.#calls = recall("calls") ?? [];
    this.#show("The page was left before you had seen how these commands ended.", this.#calls);
  }

  async send(client, line, name, values) {
    const call = { line: shortened(line, 300), state: "waiting", endedAt: Infinity };
    const isOver = ({ state, endedAt }) =>
      ["done", "failed"].includes(state) && performance.now() - endedAt > READING_MS;
    this.#calls = [...this.#calls.filter((each) => !isOver(each)), call];
    this.#save();
    const outcome = await client.call(name, values).then(outcomeOfResult, outcomeOfError);
    Object.assign(call, outcome, { endedAt: performance.now() });
    this.#save();
    if (outcome.state === "unknown" && !client.ending) {
      const inDoubt = this.#calls.filter(({ state }) => state === "unknown");
      this.#show("The world could not say how a command ended.", inDoubt);
    }
    return outcome;
  }

  /** `problem` says why the session ended. It is empty if the user left. */
  async end(problem) {
    await new Promise((resolve) => setTimeout(resolve)); // Every call has been settled by then.
    const isUnread = ({ state, endedAt }) =>
      ["unknown", "unsent"].includes(state) ||
      (problem && performance.now() - endedAt < READING_MS);
    this.#calls = this.#calls.filter(isUnread);
    this.#show(problem || "You left before every command had been answered.", this.#calls);
  }

  /** After a reload, nobody knows what became of a call that was waiting. */
  #save() {
    const open = this.#calls.filter(({ state }) => !["done", "failed"].includes(state));
    const stored = ({ line, state }) => ({ line, state: state === "unsent" ? state : "unknown" });
    remember("calls", open.map(stored));
  }

  #show(why, calls) {
    if (calls.length === 0) return;
    this.#shown = [...calls];
    // The heading takes the focus, so that an Enter meant for the chat line closes nothing.
    const heading = Object.assign(element("h2", "Your last commands"), { tabIndex: -1 });
    this.#dialog.replaceChildren(heading, element("p", why));
    for (const [state, title, advice] of GROUPS) {
      const [group, list] = [element("div", "", state), element("ul")];
      for (const { line, words } of calls.filter((call) => call.state === state)) {
        list.append(element("li", state === "failed" ? `${line}: ${words}` : line));
      }
      group.append(element("h3", title), list, element("p", advice, "note"));
      if (list.children.length) this.#dialog.append(group);
    }
    this.#dialog.append(button("I have read this", () => this.#dialog.close()));
    if (!this.#dialog.open) this.#dialog.showModal();
    heading.focus();
  }
}
