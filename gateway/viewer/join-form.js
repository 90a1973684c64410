// The form that logs a player in. A reload keeps its name and options, and never its token.

import { byId, showProblem } from "./dom.js";
import { recall, remember } from "./tab-storage.js";

export class JoinForm {
  constructor(onSubmit) {
    const guest = `guest-${1000 + Math.floor(9000 * Math.random())}`;
    const { name = guest, options = "", usedToken = false } = recall("login") ?? {};
    [byId("name").value, byId("options").value] = [name, options];
    byId("more").open = usedToken || options !== "";
    if (usedToken) this.showProblem("A token is never kept. Enter it again, or join as a guest.");
    byId("join").addEventListener("submit", (event) => {
      event.preventDefault();
      const [name, options, token] = ["name", "options", "token"].map(typed);
      remember("login", { name, options, usedToken: token !== "" });
      this.showProblem("");
      onSubmit();
    });
  }

  /** The settings for `connect`. `options` is undefined if none are typed. */
  read() {
    const login = typed("token") ? { token: typed("token") } : { name: typed("name") };
    if (!typed("options")) return login;
    const options = parseOptions();
    if (!options) throw new SyntaxError('the options must be JSON, such as {"at": [100, 200]}');
    return { ...login, options };
  }

  showProblem(text) {
    showProblem(byId("join-problem"), text);
  }

  /** Shows why a login failed, and unfolds the field that has to change. */
  showRefusal(text, code) {
    this.showProblem(text);
    const words = new Set(text.toLowerCase().split(/[^\p{L}\p{N}_]+/u));
    const names = ["option", "options", ...Object.keys(parseOptions() ?? {})];
    const namesOption = names.some((name) => words.has(name.toLowerCase()));
    const field = code === "unauthorized" ? "token" : namesOption ? "options" : null;
    if (field) {
      byId("more").open = true;
      byId(field).focus();
    }
    byId("join-problem").scrollIntoView({ block: "nearest" });
  }
}

const typed = (id) => byId(id).value.trim();

function parseOptions() {
  try {
    const options = JSON.parse(typed("options"));
    return typeof options === "object" && !Array.isArray(options) ? options : null;
  } catch {
    return null;
  }
}
