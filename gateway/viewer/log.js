// The log of chat, events and the outcomes of commands.

import { byId, element } from "./dom.js";
import { describe, shortened, titleOf } from "./format.js";

const MAX_LINES = 200;

export class Log {
  #node = byId("log");
  /** False while the reader has scrolled back, who is then left there. */
  #follows = true;

  constructor() {
    const node = this.#node;
    let lastTop = 0;
    node.addEventListener("scroll", () => {
      const { scrollHeight, scrollTop, clientHeight } = node;
      if (scrollHeight - scrollTop - clientHeight < 30) this.#follows = true;
      else if (scrollTop < lastTop) this.#follows = false;
      lastTop = scrollTop;
    });
    // It shrinks for a refusal under it, and has no size while another panel is shown.
    new ResizeObserver(() => this.#keepEnd()).observe(node);
  }

  /** By convention, chat is the event `say` with a `text`. */
  begin(client, onSpeech) {
    this.#node.replaceChildren();
    this.scrollToEnd();
    client.on("event", ({ entity: id, name, fields }) => {
      const entity = id === client.me.id ? client.me : client.entities.get(id);
      const who = entity ? titleOf(entity) : `Entity ${id}`;
      const [count, hasText] = [Object.keys(fields).length, typeof fields.text === "string"];
      if (name === "say" && hasText) {
        this.note(shortened(fields.text, 1000), who, "said");
        onSpeech(id, fields.text);
      } else if (name === "notice" && hasText)
        this.note(shortened(fields.text, 1000), "", "notice");
      else this.note(count ? `${name} ${describe(fields, 1000)}` : name, who);
    });
  }

  /** Returns a function that rewrites the line's words and their class. */
  note(words, who = "", className = "") {
    const [line, text] = [element("p", "", className), element("bdi", words)];
    line.append(element("bdi", who), " ", text);
    this.#node.append(line);
    if (this.#node.children.length > MAX_LINES) this.#node.firstChild.remove();
    this.#keepEnd();
    return (newWords, newClass) => {
      [text.textContent, text.className] = [newWords, newClass];
      this.#keepEnd();
    };
  }

  scrollToEnd() {
    this.#follows = true;
    this.#keepEnd();
  }

  #keepEnd() {
    if (this.#follows) this.#node.scrollTop = this.#node.scrollHeight;
  }
}
