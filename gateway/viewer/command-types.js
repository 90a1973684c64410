// The types of a command's arguments, as the game's description gives them: their names and limits,
// and how typed text is read as one of their values.

const WHOLE = /^[+-]?\d+$/;
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const NAMES = {
  null: "none",
  bool: "true or false",
  int: "whole number",
  float: "number",
  str: "text",
  bytes: "bytes in base64",
  any: "JSON",
};
const LIMITS = [
  ["min", "at least", (value, limit) => value >= limit],
  ["max", "at most", (value, limit) => value <= limit],
  ["above", "above", (value, limit) => value > limit],
  ["below", "below", (value, limit) => value < limit],
];

/** The commands of a kind, with each named type's definition in place of its name. */
export function commandsOf(description, kind) {
  const definitions = new Map(description.types.map((type) => [type.name, type]));
  const inlined = (type) => {
    const whole = { ...type, ...(type.type === "named" && definitions.get(type.name)) };
    for (const key of ["item", "key", "value"]) whole[key] &&= inlined(whole[key]);
    for (const key of ["items", "options"]) whole[key] &&= whole[key].map(inlined);
    return { ...whole, fields: whole.fields?.map(inlinedField) };
  };
  const inlinedField = (field) => ({ ...field, type: inlined(field.type) });
  const { commands = [] } = description.kinds.find(({ name }) => name === kind) ?? {};
  return commands.map((each) => ({ ...each, arguments: each.arguments.map(inlinedField) }));
}

export function typeName(type) {
  if (type.type === "choice") return type.values.map(String).join(" or ");
  if (type.type === "union") return type.options.map(typeName).join(" or ");
  if (type.type === "list") return `list (${typeName(type.item)})`;
  return type.name ?? type.format ?? NAMES[type.type] ?? type.type;
}

/** Such as "at least 1, at most 9". It leaves out bounds that nobody could type by accident. */
export function limitsOf(type) {
  const bounds = LIMITS.filter(([key]) => Math.abs(Number(type[key])) < 1e15);
  const { min_length: least, max_length: most } = type;
  const length = most === undefined ? least && `${least} or more` : `${least ?? 0} to ${most}`;
  const texts = bounds.map(([key, words]) => `${words} ${type[key]}`);
  return [...texts, ...(length ? [`length ${length}`] : [])].join(", ");
}

/** Returns the value, or throws if it is outside its type's limits. */
export function withinLimits(value, type, name) {
  for (const [key, words, holds] of ["number", "bigint"].includes(typeof value) ? LIMITS : []) {
    if (key in type && !holds(value, type[key]))
      throw new RangeError(`"${name}" must be ${words} ${type[key]}`);
  }
  const length = typeof value === "string" ? [...value].length : (value?.size ?? value?.length);
  if (length < type.min_length)
    throw new RangeError(`the length of "${name}" must be at least ${type.min_length}`);
  if (length > type.max_length)
    throw new RangeError(`the length of "${name}" must be at most ${type.max_length}`);
  return value;
}

/** Reads text that has no quotes around it. With no type it is JSON if it can be, or else text. */
export function readValue(text, type, name) {
  const value = attempt(text, type ?? { type: "any" });
  if (value === undefined) throw new SyntaxError(`"${name}" takes: ${typeName(type)}`);
  return value;
}

/** As `JSON.parse`, but a large whole number keeps its digits, where the browser gives them. */
export function readJson(text) {
  const exact = (_, value, { source = "" } = {}) =>
    WHOLE.test(source) ? attempt(source, { type: "int" }) : value;
  return JSON.parse(text, exact);
}

/** JSON has only text for bytes and for an enum's names, so those are read at any depth. */
export function fromJson(value, type) {
  if (!type || value === null) return value;
  if (type.type === "union") {
    const options = type.options.filter((option) => option.type !== "null");
    return options.length === 1 ? fromJson(value, options[0]) : value;
  }
  if (typeof value === "string") {
    const isSpelled = type.type === "bytes" || type.members?.every((each) => each.value !== value);
    return isSpelled ? (attempt(value, type) ?? value) : value;
  }
  if (Array.isArray(value))
    return value.map((item, index) => fromJson(item, type.item ?? type.items?.[index]));
  if (typeof value !== "object") return value;
  const typeOf = (key) => type.value ?? type.fields?.find(({ name }) => name === key)?.type;
  return new Map(Object.entries(value).map(([key, part]) => [key, fromJson(part, typeOf(key))]));
}

/** Undefined if the text is no value of that type. */
function attempt(text, type) {
  switch (type.type) {
    case "str":
      return text;
    case "null":
      return /^(null|none)$/i.test(text) ? null : undefined;
    case "bool":
      return /^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined;
    case "int":
      if (!WHOLE.test(text)) return undefined;
      return Number.isSafeInteger(Number(text)) ? Number(text) + 0 : BigInt(text);
    case "float":
      return DECIMAL.test(text) ? Number(text) : undefined;
    case "bytes":
      return orUndefined(() => Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)));
    case "choice":
      return type.values.find((value) => String(value) === text);
    case "enum": {
      const isMeant = ({ name, value }) => name === text || String(value) === text;
      const member = type.members.find(isMeant);
      return member ? member.value : type.flags ? attempt(text, { type: "int" }) : undefined;
    }
    case "union": {
      // Text comes last, because anything is text.
      const options = type.options.toSorted((a, b) => (a.type === "str") - (b.type === "str"));
      return options.map((option) => attempt(text, option)).find((value) => value !== undefined);
    }
    case "list":
    case "tuple":
      return text.startsWith("[") ? orUndefined(() => readJson(text)) : attemptItems(text, type);
    case "any": {
      const value = attempt(text, { type: "int" }) ?? orUndefined(() => readJson(text));
      return value === undefined && !/^[[{]/.test(text) ? text : value;
    }
    default:
      return text.startsWith("{") ? orUndefined(() => readJson(text)) : undefined;
  }
}

/** Items that only commas or spaces divide. */
function attemptItems(text, { item, items }) {
  const parts = text.split(/[\s,]+/).filter(Boolean);
  if (items && parts.length !== items.length) return undefined;
  const values = parts.map((part, index) => attempt(part, item ?? items[index]));
  return values.includes(undefined) ? undefined : values;
}

function orUndefined(read) {
  try {
    return read();
  } catch {
    return undefined;
  }
}
