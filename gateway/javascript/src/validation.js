// Checks of the arguments that a program passes to the client.

import { isPlainObject } from "./msgpack.js";

const MAX_NAME_LENGTH = 64;
const BANNED_IN_NAME =
  /[\0-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\u2800\u3164\ud800-\udfff\ufeff\uffa0\ufff0-\uffff]/u;
const BLANK = String.raw` \xa0\u1680\u180e\u2000-\u200d\u202f\u205f\u3000`;
const MODIFIER = String.raw`\u180b-\u180f\ufe00-\ufe0f\u{e0000}-\u{e0fff}`;
const BAD_END_OF_NAME = new RegExp(`^[${BLANK}${MODIFIER}]|[${BLANK}]$`, "u");

export function checkName(name, what) {
  if (typeof name !== "string") throw new TypeError(`${what} must be a string`);
  if (!name || [...name].length > MAX_NAME_LENGTH) {
    throw new RangeError(`${what} must have 1 to ${MAX_NAME_LENGTH} characters`);
  }
  const banned = BANNED_IN_NAME.exec(name)?.[0].charCodeAt(0).toString(16).toUpperCase();
  if (banned) {
    throw new RangeError(
      `${what} may not hold U+${banned.padStart(4, "0")}, which is not printable`,
    );
  }
  if (BAD_END_OF_NAME.test(name)) {
    throw new RangeError(`${what} may not start or end with a space or an invisible character`);
  }
}

export function checkMap(map, what) {
  if (!isPlainObject(map) && !(map instanceof Map)) {
    throw new TypeError(`${what} must be a plain object`);
  }
}

/** Turns one URL or an array of them into an array of ws: or wss: URLs. */
export function gatewayUrls(urls) {
  const given = Array.isArray(urls) ? urls : [urls];
  if (given.length === 0) throw new TypeError("give the URL of at least one gateway");
  return given.map((url) => {
    const address = String(url).replace(/^http/i, "ws");
    try {
      if (/^wss?:\/\/[^#]+$/i.test(address)) return new URL(address).href;
    } catch {
      // A malformed URL is reported below, with an example.
    }
    throw new TypeError(`"${url}" is not a gateway's URL, such as ws://127.0.0.1:7777`);
  });
}

/** Refuses every key of `unknown`, and each of `amounts` that is given and not a number >= 0. */
export function checkSettings(unknown, amounts) {
  for (const name of Object.keys(unknown)) throw new TypeError(`there is no setting "${name}"`);
  for (const [name, value] of Object.entries(amounts)) {
    if (value !== undefined && !(typeof value === "number" && value >= 0)) {
      throw new RangeError(`${name} must be a number, 0 or more`);
    }
  }
}
