// Formats numbers, values and names as text.

const LINE_CHARACTERS = 32;
const integers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const count = (number) => integers.format(number);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const point = (x, y) => `${x.toFixed(1)}, ${y.toFixed(1)}`;
export const degrees = (radians) => `${(Math.round((radians * 180) / Math.PI) + 360) % 360}°`;
export const sentence = (text) =>
  text.replace(/^./, (c) => c.toUpperCase()).replace(/(?<![.!?…])$/, ".");

export function shortened(text, length) {
  const characters = [...text.slice(0, 2 * length + 2)];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : text;
}

/** A short text for any value that a game can send. */
export function describe(value, length = 120) {
  const simplify = (_, part) => {
    if (part instanceof Uint8Array) return `${part.length} bytes`;
    if (typeof part === "number")
      return Math.abs(part) < 1 ? +part.toPrecision(3) : +part.toFixed(2);
    return typeof part === "bigint" ? String(part) : part;
  };
  const outer = simplify("", value);
  return shortened(typeof outer === "string" ? outer : JSON.stringify(outer, simplify), length);
}

/** A value in full, much as JSON. What does not fit on a line is indented. */
function wholeText(value, indent = "") {
  if (typeof value === "string") return JSON.stringify(value);
  if (value instanceof Uint8Array)
    return `0x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  if (value === null || typeof value !== "object") return String(value);
  const [isList, deeper] = [Array.isArray(value), `${indent}  `];
  const parts = Object.entries(value).map(
    ([key, part]) => (isList ? "" : `${JSON.stringify(key)}: `) + wholeText(part, deeper),
  );
  const [[open, close], line] = [isList ? "[]" : "{}", parts.join(", ")];
  const isFlat = isList && value.every((part) => part === null || typeof part !== "object");
  if (isFlat || indent.length + line.length <= LINE_CHARACTERS) return open + line + close;
  return `${open}\n${deeper}${parts.join(`,\n${deeper}`)}\n${indent}${close}`;
}

/** Nothing is rounded or cut short. Text by itself has no quotes, unless it is empty. */
export const inFull = (value) => (typeof value === "string" && value ? value : wholeText(value));

export const describeAll = (fields) => Object.entries(fields).map(([k, v]) => [k, describe(v)]);

/** By convention, an entity's name is its property `name`. */
export function nameOf(entity) {
  const { name } = entity.props;
  return typeof name === "string" && name ? shortened(name, 64) : null;
}

export const titleOf = (entity) => nameOf(entity) ?? `${entity.kind} ${entity.id}`;

/** The text and the tone of the header's status, for a client, an inspector or null. */
export function statusOf(session, connecting, otherwise) {
  if (connecting) return ["Connecting…", "busy"];
  if (session?.state === "resuming") return ["Reconnecting…", "busy"];
  return session?.state === "connected" ? ["Connected", "good"] : otherwise;
}
