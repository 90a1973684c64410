// The controls for a value of any type. Each is `{ node, read }`, and `read()` returns the value or
// throws with what is wrong. Those that are one input also have `write(text)`.

import { limitsOf, readValue, typeName, withinLimits } from "./command-types.js";
import { element } from "./dom.js";

const EXAMPLES = {
  datetime: "2030-01-31T12:00:00Z",
  date: "2030-01-31",
  time: "12:00:00",
  uuid: "00000000-0000-0000-0000-000000000000",
};
const NUMBERS = new Set(["int", "float"]);

export function button(text, onClick, label = null) {
  const node = Object.assign(element("button", text), { type: "button" });
  if (label) node.title = node.ariaLabel = label;
  node.addEventListener("click", onClick);
  return node;
}

function group(className, ...children) {
  const node = element("div", "", className);
  node.append(...children);
  return node;
}

function checkbox(text) {
  const [node, input] = [element("label", "", "tick"), element("input")];
  input.type = "checkbox";
  node.append(input, text);
  return [node, input];
}

function menu(texts, name) {
  const node = Object.assign(element("select"), { ariaLabel: name });
  node.append(...texts.map((text) => element("option", text)));
  return node;
}

/** The named fields of a command or a record. `controls` has each one's control by its name. */
export function fieldsControl(fields, prefix = "") {
  const rows = fields.map((field) => fieldRow(field, prefix + field.name));
  const given = () => rows.filter((row) => row.isGiven());
  return {
    node: group("fields", ...rows.map(({ node }) => node)),
    read: () => new Map(given().map(({ name, control }) => [name, control.read()])),
    controls: new Map(rows.map(({ name, control }) => [name, control])),
  };
}

function fieldRow({ name, type, optional, default: usual }, path) {
  const control = controlFor(type, path, usual);
  const isListed = ["choice", "enum", "bool", "union"].includes(type.type);
  const facts = [!isListed && typeName(type), limitsOf(type)];
  if (optional)
    facts.push(
      usual === undefined
        ? "optional"
        : `default ${JSON.stringify(String(usual)).slice(1, -1) || '""'}`,
    );
  const [caption, tick] = optional ? checkbox(name) : [element("span", name)];
  const body = group("value", control.node);
  if (tick) {
    tick.ariaLabel = `Give ${path}`;
    body.hidden = true;
    tick.addEventListener("change", () => (body.hidden = !tick.checked));
  }
  const heading = group("caption", caption, element("small", facts.filter(Boolean).join(", ")));
  return { name, control, node: group("field", heading, body), isGiven: () => !body.hidden };
}

function controlFor(type, name, usual) {
  switch (type.type) {
    case "null":
      return { node: element("span"), read: () => null };
    case "bool":
      return choiceControl([false, true], ["false", "true"], name, usual);
    case "choice":
      return choiceControl(type.values, type.values.map(String), name, usual);
    case "enum": {
      if (type.flags) return flagsControl(type.members);
      const each = (key) => type.members.map((member) => member[key]);
      return choiceControl(each("value"), each("name"), name, usual);
    }
    case "record":
      return fieldsControl(type.fields, `${name}.`);
    case "tuple": {
      const field = (item, index) => ({ name: type.names?.[index] ?? `${index + 1}`, type: item });
      const { node, read, controls } = fieldsControl(type.items.map(field), `${name}.`);
      return { node, controls, read: () => [...read().values()] };
    }
    case "union":
      return unionControl(type, name, usual);
    case "map":
      return mapControl(type, name);
    case "list":
      if (NUMBERS.has(type.item.type)) return textControl(type, name);
      return rowsControl(type, name, (path) => controlFor(type.item, path));
    default:
      return textControl(type, name, usual);
  }
}

function textControl(type, name, usual) {
  const isText = type.type === "str";
  const node = Object.assign(element("input"), {
    ariaLabel: name,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: false,
    placeholder: type.type === "list" ? "1, 2, 3" : (EXAMPLES[type.format] ?? ""),
    value: usual ?? "",
  });
  // A phone's number pad may have no minus sign.
  if (NUMBERS.has(type.type) && (type.min ?? type.above) >= 0) node.inputMode = "decimal";
  const read = () => {
    const value = readValue(isText ? node.value : node.value.trim(), type, name);
    if (type.type === "list") for (const item of value) withinLimits(item, type.item, name);
    return withinLimits(value, type, name);
  };
  return { node, read, write: (text) => (node.value = text) };
}

function choiceControl(values, texts, name, usual) {
  const node = menu(texts, name);
  node.selectedIndex = Math.max(values.indexOf(usual), 0);
  return { node, read: () => values[node.selectedIndex] };
}

function flagsControl(members) {
  const boxes = members.map(({ name }) => checkbox(name));
  const ticked = () => members.filter((_, index) => boxes[index][1].checked);
  const read = () => ticked().reduce((all, { value }) => all | BigInt(value), 0n);
  return { node: group("fields", ...boxes.map(([node]) => node)), read };
}

function unionControl({ options, ...limits }, name, usual) {
  const which = menu(options.map(typeName), `Type of ${name}`);
  const limited = (option) => ({ ...limits, ...option });
  const controls = options.map((option) => controlFor(limited(option), name, usual));
  const shown = group("value");
  const show = () => shown.replaceChildren(controls[which.selectedIndex].node);
  which.selectedIndex = options.findIndex(({ type }) => type !== "null");
  which.addEventListener("change", show);
  show();
  const { write, controls: parts } = controls[which.selectedIndex];
  const read = () => controls[which.selectedIndex].read();
  return { node: group("union", which, shown), read, write, controls: parts };
}

/** A client can send only text as a map's key. */
function mapControl(type, name) {
  const entry = { type: "tuple", names: ["key", "value"], items: [type.key, type.value] };
  const { node, read } = rowsControl(type, name, (path) => controlFor(entry, path));
  return { node, read: () => new Map(read().map(([key, value]) => [String(key), value])) };
}

function rowsControl(type, name, newControl) {
  const controls = new Set();
  let added = 0;
  const addRow = () => {
    const path = `${name}.${++added}`;
    const control = newControl(path);
    const remove = () => {
      controls.delete(control);
      row.remove();
      add.focus();
    };
    const row = group("row", control.node, button("×", remove, `Remove ${path}`));
    controls.add(control);
    add.before(row);
    row.querySelector("input, select")?.focus();
  };
  const add = button("Add", addRow, `Add to ${name}`);
  const values = () => [...controls].map((control) => control.read());
  return { node: group("fields", add), read: () => withinLimits(values(), type, name) };
}
