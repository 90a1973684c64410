// The constants of the wire protocol, and the packing of a client's messages.

import { Float, pack } from "./msgpack.js";

export const VERSION = 2;

// A message is an array that starts with one of these tags.
export const FRAME = 0;
export const WELCOME = 1;
export const GOODBYE = 2;
export const HELLO = 3;
export const MOVE = 4;
export const CALL = 5;
export const ACK = 6;
export const BYE = 7;
export const CAMERA = 8;
export const PING = 9;
export const PONG = 10;
export const CHART = 11;
export const SURVEY = 12;
export const REDIRECT = 13;
export const QUEUED = 14;
export const DEVELOPMENT = 15;
export const STEER = 16;
export const FINGERPRINT = 17;
export const DESCRIBE = 18;
export const DESCRIPTION = 19;
export const LOOK = 20;
export const FOLLOW = 21;
export const FIND = 22;
export const PLAN = 23;
export const TRAPS = 24;
export const DETAILS = 25;
export const FOUND = 26;
export const DECLINED = 27;

// An edit is an array that starts with one of these.
export const SET = 0;
export const DELETE = 1;
export const SPLICE = 2;

const MAX_MESSAGE_BYTES = 8192;
const MAX_NESTING = 8;
export const INPUT_WINDOW = 128;
export const STEPS_PER_UNIT = 1024;
export const HALF_TURN = 32767;
export const MOTION_BYTES = 22;
export const MOVE_BYTES = 30;
export const DOT_BYTES = 28;
export const PLACE_BYTES = 18;
export const TRAITS_BYTES = 12;
export const TRAP_BYTES = 20;

/** The goodbye codes after which a client may connect again and resume its session. */
export const RESUMABLE = new Set([
  "superseded",
  "too_slow",
  "timeout",
  "unavailable",
  "too_many",
  "shutting_down",
]);

/**
 * Packs a message, and throws if a gateway would refuse it. `envelopeDepth` is the number of the
 * protocol's own arrays and maps around the game's data, which do not count as its nesting.
 */
export function packMessage(message, envelopeDepth = 1) {
  const data = pack(message, envelopeDepth + MAX_NESTING);
  if (data.length > MAX_MESSAGE_BYTES) {
    throw new RangeError(`a message of ${data.length} bytes is over ${MAX_MESSAGE_BYTES}`);
  }
  return data;
}

export function coordinates(...numbers) {
  if (numbers.some((number) => typeof number !== "number")) {
    throw new TypeError("coordinates must be numbers");
  }
  return numbers.map((number) => new Float(number));
}

/** Reads a little-endian 64-bit entity id. */
export const readId = (view, at) =>
  view.getUint32(at, true) + view.getUint32(at + 4, true) * 2 ** 32;
