// Fills a command's arguments from the map: ids from the selection, and x and y from a chosen point.
//
// An id is a plain integer in the description, so only its name says that an argument is one. Those
// with such a name follow the selection. Any other integer has a button, so that an id never lands
// in an amount of gold by itself.

import { button } from "./command-fields.js";
import { element, setText } from "./dom.js";
import { titleOf } from "./format.js";
import { selection } from "./selection.js";

const NAMES_OF_IDS =
  /^(to|who|other|target|partner|entity|entities|player|enemy|enemies|id|.*_id)s?$/;

/** Looks through `T | None`. */
const mainType = (type) => type.options?.find((option) => option.type !== "null") ?? type;
const isNumber = (type) => ["int", "float"].includes(mainType(type).type);

export class Targets {
  #client;
  #ids = [];
  /** The control for x, the one for y, and their types, or null. */
  #point = null;

  /** `kinds` are the description's, and `controls` has each argument's control by its name. */
  constructor(client, kinds, fields, controls) {
    this.#client = client;
    for (const { name, type } of fields) {
      const { type: outer, item } = mainType(type);
      const isList = outer === "list";
      if ((isList ? item.type : outer) === "int" && name !== "x" && name !== "y")
        this.#addIds(name, isList, controls.get(name), kinds);
    }
    this.#addPoint(fields, controls);
  }

  get takesPoint() {
    return this.#point?.[0].control.node.checkVisibility() ?? false;
  }

  /** Takes up the selected entities. */
  followSelection() {
    for (const target of this.#ids) {
      const entities = selection.ids.map((id) => this.#entity(id));
      const fitting = entities.filter((entity) => !target.kinds || target.kinds.has(entity.kind));
      target.use.hidden = target.follows || entities.length === 0;
      if (target.follows && (fitting.length || target.isFilled)) this.#fill(target, fitting);
    }
    if (this.#point) this.#point.use.hidden = !this.#entity(selection.id).position;
  }

  followPoint() {
    if (this.#point && selection.point) this.#setPoint(selection.point);
  }

  #setPoint(point) {
    this.#point.forEach(({ control, type }, axis) => {
      control.write(+point[axis].toFixed(mainType(type).type === "int" ? 0 : 1));
    });
  }

  #entity(id) {
    const { me, entities } = this.#client;
    return id === me.id ? me : (entities.get(id) ?? { id, kind: "Entity", props: {} });
  }

  #addIds(name, isList, control, kinds) {
    const isNamed = (kind) => [name, name.replace(/(_id)?s?$/, "")].includes(snakeCase(kind));
    const named = kinds.filter((kind) => [kind.name, ...kind.bases].some(isNamed));
    const target = {
      control,
      isList,
      kinds: named.length ? new Set(named.map((kind) => kind.name)) : null,
      follows: named.length > 0 || NAMES_OF_IDS.test(name),
      isFilled: false,
      note: element("small"),
    };
    const selected = () => selection.ids.map((id) => this.#entity(id));
    target.use = button("Use the selection", () => this.#fill(target, selected()));
    const aids = element("div", "", "aids");
    aids.append(target.note, target.use);
    if (isList && Array.isArray(this.#client.me.props[name])) {
      const own = () => this.#client.me.props[name].map((id) => this.#entity(id));
      aids.append(button(`All your ${name}`, () => this.#fillByHand(target, own())));
    }
    control.node.after(aids);
    control.node.addEventListener("input", () => {
      target.isFilled = false;
      setText(target.note, "");
    });
    this.#fill(target, [], false);
    this.#ids.push(target);
  }

  #fillByHand(target, entities) {
    this.#fill(target, entities);
    target.isFilled = false;
  }

  #fill(target, entities, writes = true) {
    const chosen = target.isList ? entities : entities.slice(-1);
    if (writes) target.control.write(chosen.map(({ id }) => id).join(", "));
    target.isFilled = chosen.length > 0;
    const advice = target.follows ? `Select ${target.isList ? "them" : "it"} on the map` : "";
    const count = chosen.length > 1 ? `${chosen.length} entities` : advice;
    setText(target.note, chosen.length === 1 ? titleOf(chosen[0]) : count);
  }

  /** A point is the arguments x and y, or else the first that is a pair of floats. */
  #addPoint(fields, controls) {
    const axes = ["x", "y"].map((axis) => fields.find(({ name }) => name === axis));
    const isPair = ({ items }) =>
      items?.length === 2 && items.every(({ type }) => type === "float");
    const pair = fields.find(({ type }) => isPair(mainType(type)));
    if (axes.every((field) => field && isNumber(field.type))) {
      this.#point = axes.map(({ name, type }) => ({ control: controls.get(name), type }));
    } else if (pair) {
      const parts = [...controls.get(pair.name).controls.values()];
      this.#point = parts.map((control) => ({ control, type: { type: "float" } }));
    } else return;
    const atSelection = () =>
      this.#setPoint(this.#entity(selection.id).position ?? this.#client.me.position);
    this.#point.use = button("At the selection", atSelection);
    const aids = element("div", "", "aids");
    aids.append(element("small", "Choose the point on the map"), this.#point.use);
    this.#point[1].control.node.after(aids);
  }
}

const snakeCase = (name) => name.replace(/(?<=[a-z\d])(?=[A-Z])/g, "_").toLowerCase();
