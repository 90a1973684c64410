// A command as a line of text: `/order units=[1, 2] x=150 y=150`.

import { fromJson, readJson, readValue } from "./command-types.js";

export const USAGE = 'Write a command as /name, /name key=value … or /name {"key": "value"}';

const DOUBLE_QUOTED = /"(?:\\.|[^"\\])*"/s.source;
/** A phone's keyboard makes curly quotes. */
const QUOTED = new RegExp(`^(?:${DOUBLE_QUOTED}|'[^']*'|[“”][^“”]*[“”]|[‘’][^‘’]*[‘’])`, "s");
const TEXT_OR_BRACKET = new RegExp(`${DOUBLE_QUOTED}|[[\\]{}]`, "gs");
const KEY = /^([^\s=]+)=/;

/** Returns the command's name and its arguments. `commands` are those whose types are known. */
export function parseCommand(line, commands) {
  const body = line.slice(1);
  const [word] = QUOTED.exec(body) ?? /^[^\s{]*/.exec(body);
  if (!word) throw new SyntaxError(USAGE);
  const name = QUOTED.test(word) ? unquoted(word) : word;
  let rest = body.slice(word.length).trim();
  const fields = commands.find((command) => command.name === name)?.arguments ?? [];
  if (rest.startsWith("{"))
    return [name, fromJson(parseJson(rest, "the arguments"), { type: "record", fields })];

  const values = new Map();
  while (rest) {
    const [prefix, key] = KEY.exec(rest) ?? [];
    if (!key) {
      throw new SyntaxError(
        values.size ? 'put text with spaces in quotes: key="two words"' : USAGE,
      );
    }
    if (values.has(key)) throw new SyntaxError(`"${key}" is given twice`);
    rest = rest.slice(prefix.length);
    const type = fields.find((field) => field.name === key)?.type;
    const text = firstValue(rest, key);
    values.set(key, valueOf(text, type, key));
    rest = rest.slice(text.length).trimStart();
  }
  return [name, values];
}

/** The line that `parseCommand` reads as this command. */
export function commandLine(name, values) {
  const pairs = [...values].map(([key, value]) => ` ${key}=${written(value)}`);
  return `/${/^[\w.:-]+$/.test(name) ? name : JSON.stringify(name)}${pairs.join("")}`;
}

function written(value) {
  if (value instanceof Uint8Array)
    return `"${btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join(""))}"`;
  if (Array.isArray(value)) return `[${value.map(written)}]`;
  if (value instanceof Map)
    return `{${[...value].map(([key, part]) => `${JSON.stringify(key)}:${written(part)}`)}}`;
  return typeof value === "bigint" ? String(value) : JSON.stringify(value);
}

/** The start of `text`, up to its closing quote or bracket, or else up to a space. */
function firstValue(text, key) {
  if (/^["'“”‘’]/.test(text)) {
    if (!QUOTED.test(text)) throw new SyntaxError(`the quote after "${key}=" is not closed`);
    return QUOTED.exec(text)[0];
  }
  if (!/^[[{]/.test(text)) return /^\S*/.exec(text)[0];
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(TEXT_OR_BRACKET)) {
    if (token.length === 1) depth += "[{".includes(token) ? 1 : -1;
    if (depth === 0) return text.slice(0, index + 1);
  }
  throw new SyntaxError(`the bracket after "${key}=" is not closed`);
}

function valueOf(text, type, key) {
  if (QUOTED.test(text)) return fromJson(unquoted(text), type);
  if (/^[[{]/.test(text) && type?.type !== "str")
    return fromJson(parseJson(text, `"${key}"`), type);
  return readValue(text, type, key);
}

const unquoted = (text) => (text[0] === '"' ? parseJson(text, "quoted text") : text.slice(1, -1));

function parseJson(text, what) {
  try {
    return readJson(text);
  } catch {
    throw new SyntaxError(`${what} must be valid JSON, with any text in double quotes`);
  }
}
