// The log of chat and events, and the line that sends chat or any command.

import { byId, element } from "./dom.js";
import { describe, sentence, shortened, titleOf } from "./format.js";

const MAX_LINES = 200;
const USAGE = 'Write a command as /name, /name key=value … or /name {"key": "value"}';

/** Parses "/give to=9 amount=5" as ["give", {to: 9, amount: 5}]. Non-JSON values are text. */
function parseCommand(line) {
  const [, command, rest] = /^\/(\S*)\s*(.*)$/s.exec(line);
  if (rest.startsWith("{")) return [command, JSON.parse(rest)];
  const pair = /([^\s=]+)=("(?:\\.|[^"\\])*"|\S+)\s*/gy;
  if (rest.replace(pair, "")) throw new SyntaxError(USAGE);
  return [command, new Map([...rest.matchAll(pair)].map(([, key, value]) => [key, parse(value)]))];
}

function parse(value) {
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}

export class Chat {
  #client = null;

  constructor() {
    byId("say").addEventListener("submit", (event) => {
      event.preventDefault();
      const line = byId("line").value.trim();
      byId("line").value = "";
      if (line) this.#send(line);
    });
  }

  /** By convention, chat is the command `say` and the event `say`, each with a `text`. */
  begin(client, onSpeech) {
    this.#client = client;
    byId("log").replaceChildren();
    client.on("event", ({ entity: id, name, fields }) => {
      const entity = id === client.me.id ? client.me : client.entities.get(id);
      const who = entity ? titleOf(entity) : `Entity ${id}`;
      if (name === "say" && typeof fields.text === "string") {
        this.note(shortened(fields.text, 1000), who, "said");
        onSpeech(id, fields.text);
      } else this.note(Object.keys(fields).length ? `${name} ${describe(fields)}` : name, who);
    });
  }

  note(words, who = "", className = "") {
    const [log, line] = [byId("log"), element("p", "", className)];
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
    line.append(element("bdi", who), " ", element("bdi", words));
    log.append(line);
    if (log.children.length > MAX_LINES) log.firstChild.remove();
    if (atEnd) log.scrollTop = log.scrollHeight;
  }

  async #send(line) {
    const isCommand = line.startsWith("/");
    try {
      const [command, args] = isCommand ? parseCommand(line) : ["say", { text: line }];
      const result = await this.#client.call(command, args);
      if (isCommand) this.note(result === null ? "done" : describe(result, 1000), `/${command}`);
    } catch (error) {
      const noChat = !isCommand && error.code === "unknown_command";
      const reason = noChat ? `This game has no command "say". ${USAGE}` : error.reason;
      this.note(sentence(reason ?? error.message), "", "failed");
    }
  }
}
