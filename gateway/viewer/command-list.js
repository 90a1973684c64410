// The commands of the player's kind, each with its form.

import { fieldsControl } from "./command-fields.js";
import { commandLine } from "./command-syntax.js";
import { Targets } from "./command-targets.js";
import { commandsOf } from "./command-types.js";
import { byId, element, setText, showProblem } from "./dom.js";
import { sentence } from "./format.js";
import { selection } from "./selection.js";
import { Disconnected } from "./worldshard.js";

const NOT_SHARED =
  "This world does not list its commands: its game has not set share_description. " +
  "You can still type one in the chat line, as /name key=value.";

export class CommandList {
  /** The commands of the player's kind. It is empty while they are unknown. */
  commands = [];
  /** Whether the click that is being handled gave a form its point, and so is no walk. */
  hasJustTakenPoint = false;
  #client = null;
  #run;
  #note = element("p", "", "note");
  #list = element("div");
  /** By the text of a command's description, so that a reload spares the forms that it can. */
  #forms = new Map();

  /** `run(line, name, values)` sends a command, and resolves to its outcome. */
  constructor(run) {
    this.#run = run;
    this.#list.id = "command-list";
    byId("commands").append(element("h3", "Commands"), this.#note, this.#list);
    byId("commands").hidden = false;
    selection.onChange((what) => {
      if (what === "entities") this.#open?.targets.followSelection();
      else if (this.wantingPoint !== null) this.#takePoint();
    });
  }

  /** The name of the open command, if a point on the map is to go into its form. */
  get wantingPoint() {
    return this.#open?.targets.takesPoint ? this.#open.name : null;
  }

  begin(client) {
    this.#client = client;
    this.#show(null, "Asking the world for its commands…");
    // A reload or a deploy brings a snapshot. The fingerprint would miss a change of docstrings.
    let hasAsked = false;
    client.on("frame", ({ snapshot }) => {
      if (snapshot || !hasAsked) this.#ask(client);
      hasAsked = true;
    });
  }

  get #open() {
    return [...this.#forms.values()].find(({ node }) => node.open);
  }

  #takePoint() {
    this.#open.targets.followPoint();
    this.hasJustTakenPoint = true;
    queueMicrotask(() => (this.hasJustTakenPoint = false));
  }

  async #ask(client) {
    try {
      const description = await client.describe();
      if (client === this.#client) this.#show(description, description ? "" : NOT_SHARED);
    } catch (error) {
      if (!(error instanceof Disconnected)) throw error;
    }
  }

  #show(description, note) {
    const { kind } = this.#client.me;
    this.commands = description ? commandsOf(description, kind) : [];
    const isEmpty = description && this.commands.length === 0;
    showProblem(this.#note, isEmpty ? `A ${kind} has no commands.` : note);
    const [earlier, openName] = [this.#forms, this.#open?.name];
    const kinds = description?.kinds.map(({ name, bases }) => ({ name, bases }));
    this.#forms = new Map(
      this.commands.map((command) => {
        const key = JSON.stringify([command, kinds], (_, v) =>
          typeof v === "bigint" ? `${v}` : v,
        );
        return [key, earlier.get(key) ?? this.#newForm(command, kinds, command.name === openName)];
      }),
    );
    // A node that is put back loses the focus, so those that are in place are left there.
    for (const [key, { node }] of earlier) if (!this.#forms.has(key)) node.remove();
    [...this.#forms.values()].forEach(({ node }, index) => {
      const there = this.#list.children[index] ?? null;
      if (node !== there) this.#list.insertBefore(node, there);
    });
  }

  #newForm({ name, doc, arguments: fields }, kinds, isOpen) {
    const [node, summary, form] = ["details", "summary", "form"].map((tag) => element(tag));
    const [first, ...further] = (doc ?? "").split(/\n\s*\n/);
    const inputs = fieldsControl(fields);
    const targets = new Targets(this.#client, kinds, fields, inputs.controls);
    const [submit, output] = [
      element("button", `Run ${name}`, "primary"),
      element("p", "", "outcome"),
    ];
    output.ariaLive = "polite";
    summary.append(element("b", name), " ", element("span", first));
    form.append(...further.map((text) => element("p", text, "note")), inputs.node, submit, output);
    node.append(summary, form);
    node.dataset.command = name;
    node.addEventListener("toggle", () => {
      if (!node.open) return;
      for (const other of this.#list.children) other.open = other === node;
      targets.followSelection();
      targets.followPoint();
      node.scrollIntoView({ block: "nearest" });
    });
    node.open = isOpen;

    let latest = 0;
    const show = ({ state, words }) => {
      output.dataset.state = state;
      setText(output, words);
      if (node.open) output.scrollIntoView({ block: "nearest" });
    };
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      const number = ++latest;
      let values;
      try {
        values = inputs.read();
      } catch (error) {
        return show({ state: "failed", words: sentence(error.message) });
      }
      show({ state: "waiting", words: "Waiting…" });
      const outcome = await this.#run(commandLine(name, values), name, values);
      if (number === latest) show(outcome);
    });
    return { name, node, targets };
  }
}
