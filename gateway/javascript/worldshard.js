// The client of a worldshard world, for browsers and Node. It is one file with no imports, so that
// a page can load it as it stands. worldshard.d.ts describes what it exports.
//
// Generated from gateway/javascript/src by `make javascript`. Do not edit it.
// Checksum: 597b01ccf421ef5c86bde6af6cc6d2be1b6d9c2ec2f37bca3df0652043a3b2d3

// The errors that the client throws and rejects with.

class ClientError extends Error {
  name = "ClientError";
}

class CommandError extends ClientError {
  name = "CommandError";

  constructor(command, code, reason) {
    const prefix = String(reason).startsWith(`${command}: `) ? "" : `${command}: `;
    super(printable(`${prefix}${reason} (${code})`));
    Object.assign(this, { command, code, reason });
  }
}

class OutcomeUnknown extends ClientError {
  name = "OutcomeUnknown";
}

class Disconnected extends ClientError {
  name = "Disconnected";

  constructor(code, reason, options) {
    super(printable(`${reason} (${code})`), options);
    Object.assign(this, { code: printable(code), reason: printable(reason) });
  }
}

class Unreachable extends Disconnected {
  name = "Unreachable";
}

class LoginRefused extends Disconnected {
  name = "LoginRefused";
}

class Replaced extends Disconnected {
  name = "Replaced";
}

class Expired extends Disconnected {
  name = "Expired";
}

function goodbyeError(code, reason, loggedIn) {
  if (code === "replaced") return new Replaced(code, reason);
  if (code === "expired") return new Expired(code, reason);
  return loggedIn ? new Disconnected(code, reason) : new LoginRefused(code, reason);
}

/** Escapes control characters, because text from the server ends up in logs and terminals. */
function printable(text) {
  return String(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    return `\\u{${character.codePointAt(0).toString(16)}}`;
  });
}

// A msgpack codec for the values that the protocol carries.

const toUtf8 = new TextEncoder();
const fromUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

const dataView = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
const isPlainObject = (value) =>
  typeof value === "object" &&
  value !== null &&
  Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype) === null;

/** Sets a property. A plain assignment to `__proto__` would replace the prototype instead. */
function setOwn(object, key, value) {
  if (key !== "__proto__") object[key] = value;
  else {
    const descriptor = { value, writable: true, enumerable: true, configurable: true };
    Object.defineProperty(object, key, descriptor);
  }
}

/** A number that is packed as a float even when it is whole. */
class Float {
  constructor(value) {
    this.value = value;
  }
}

class Packer {
  #bytes = new Uint8Array(64);
  #view = dataView(this.#bytes);
  #length = 0;

  packAll(value, depth) {
    this.#value(value, depth);
    return this.#bytes.slice(0, this.#length);
  }

  /** `depth` is how many arrays and maps may still be opened, which also stops a cycle. */
  #value(value, depth) {
    if (value === null || value === undefined) this.#byte(0xc0);
    else if (typeof value === "boolean") this.#byte(value ? 0xc3 : 0xc2);
    else if (typeof value === "bigint") this.#integer(value);
    else if (Number.isSafeInteger(value) && !Object.is(value, -0)) this.#integer(value);
    else if (typeof value === "number") this.#float(value);
    else if (value instanceof Float) this.#float(value.value);
    else if (typeof value === "string") this.#text(value);
    else if (value instanceof Uint8Array) this.#binary(value);
    else if (value instanceof ArrayBuffer) this.#binary(new Uint8Array(value));
    else if (Array.isArray(value)) this.#array(value, depth);
    else if (value instanceof Map) this.#map([...value], depth);
    else if (isPlainObject(value)) this.#map(Object.entries(value), depth);
    else {
      const kinds = "null, booleans, numbers, text, Uint8Arrays, arrays, plain objects and Maps";
      throw new TypeError(`only ${kinds} can be sent, not ${value.constructor?.name}`);
    }
  }

  #array(items, depth) {
    this.#header(items.length, 0x90, 0xdc, depth);
    for (const item of items) this.#value(item, depth - 1);
  }

  #map(entries, depth) {
    const given = entries.filter(([, value]) => value !== undefined);
    this.#header(given.length, 0x80, 0xde, depth);
    for (const [key, value] of given) {
      if (typeof key !== "string") throw new TypeError("the keys of a map must be strings");
      this.#text(key);
      this.#value(value, depth - 1);
    }
  }

  #header(length, fixMarker, marker16, depth) {
    if (depth === 0) throw new RangeError("arrays and maps are nested too deep");
    if (length < 16) this.#byte(fixMarker | length);
    else if (length < 2 ** 16) this.#number(marker16, "setUint16", 2, length);
    else this.#number(marker16 + 1, "setUint32", 4, length);
  }

  #integer(value) {
    if (value >= 2 ** 64 || value < -(2 ** 63)) throw new RangeError("an integer must fit 64 bits");
    const number = Number(value);
    if (number >= 2 ** 32) this.#number(0xcf, "setBigUint64", 8, BigInt(value));
    else if (number >= 128) this.#unsigned(0xcc, number);
    else if (number >= -32) this.#byte(number & 0xff);
    else if (number >= -(2 ** 7)) this.#number(0xd0, "setInt8", 1, number);
    else if (number >= -(2 ** 15)) this.#number(0xd1, "setInt16", 2, number);
    else if (number >= -(2 ** 31)) this.#number(0xd2, "setInt32", 4, number);
    else this.#number(0xd3, "setBigInt64", 8, BigInt(value));
  }

  #float(value) {
    if (!Number.isFinite(value)) throw new RangeError(`a number must be finite, not ${value}`);
    this.#number(0xcb, "setFloat64", 8, value);
  }

  #text(text) {
    if (/\p{Cs}/u.test(text)) throw new RangeError("text must be valid Unicode");
    const bytes = toUtf8.encode(text);
    if (bytes.length < 32) this.#byte(0xa0 | bytes.length);
    else this.#unsigned(0xd9, bytes.length);
    this.#raw(bytes);
  }

  #binary(bytes) {
    this.#unsigned(0xc4, bytes.length);
    this.#raw(bytes);
  }

  /** The markers for 8, 16 and 32 bits are consecutive. */
  #unsigned(marker8, value) {
    if (value < 2 ** 8) this.#number(marker8, "setUint8", 1, value);
    else if (value < 2 ** 16) this.#number(marker8 + 1, "setUint16", 2, value);
    else this.#number(marker8 + 2, "setUint32", 4, value);
  }

  #number(marker, setter, size, value) {
    this.#byte(marker);
    const at = this.#reserve(size);
    this.#view[setter](at, value);
  }

  #byte(byte) {
    const at = this.#reserve(1);
    this.#bytes[at] = byte;
  }

  #raw(bytes) {
    const at = this.#reserve(bytes.length);
    this.#bytes.set(bytes, at);
  }

  /** This may replace `#bytes` and `#view`, so call it before reading either. */
  #reserve(size) {
    const at = this.#length;
    this.#length += size;
    if (this.#length > this.#bytes.length) {
      const grown = new Uint8Array(2 * this.#length);
      grown.set(this.#bytes);
      [this.#bytes, this.#view] = [grown, dataView(grown)];
    }
    return at;
  }
}

class Unpacker {
  #bytes;
  #view;
  #offset = 0;

  constructor(bytes) {
    this.#bytes = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength);
    this.#view = dataView(bytes);
  }

  unpackAll() {
    const value = this.#value();
    if (this.#offset < this.#bytes.length) throw new RangeError("bytes follow the msgpack value");
    return value;
  }

  #value() {
    const view = this.#view;
    const marker = this.#unsigned(0);
    if (marker < 0x80) return marker;
    if (marker < 0x90) return this.#map(marker - 0x80);
    if (marker < 0xa0) return this.#array(marker - 0x90);
    if (marker < 0xc0) return fromUtf8.decode(this.#subarray(marker - 0xa0));
    if (marker >= 0xe0) return marker - 0x100;
    // prettier-ignore
    switch (marker) {
      case 0xc0: return null;
      case 0xc2: return false;
      case 0xc3: return true;
      case 0xc4: case 0xc5: case 0xc6: return this.#subarray(this.#unsigned(marker - 0xc4)).slice();
      case 0xc7: case 0xc8: case 0xc9: return this.#extension(this.#unsigned(marker - 0xc7));
      case 0xca: return view.getFloat32(this.#take(4));
      case 0xcb: return view.getFloat64(this.#take(8));
      case 0xcc: case 0xcd: case 0xce: return this.#unsigned(marker - 0xcc);
      case 0xcf: return toNumberIfSafe(view.getBigUint64(this.#take(8)));
      case 0xd0: return view.getInt8(this.#take(1));
      case 0xd1: return view.getInt16(this.#take(2));
      case 0xd2: return view.getInt32(this.#take(4));
      case 0xd3: return toNumberIfSafe(view.getBigInt64(this.#take(8)));
      case 0xd4: case 0xd5: case 0xd6: case 0xd7: case 0xd8:
        return this.#extension(1 << (marker - 0xd4));
      case 0xd9: case 0xda: case 0xdb:
        return fromUtf8.decode(this.#subarray(this.#unsigned(marker - 0xd9)));
      case 0xdc: case 0xdd: return this.#array(this.#unsigned(marker - 0xdb));
      case 0xde: case 0xdf: return this.#map(this.#unsigned(marker - 0xdd));
      default: throw new RangeError("0xc1 starts no msgpack value");
    }
  }

  #array(length) {
    const items = [];
    while (items.length < length) items.push(this.#value());
    return items;
  }

  #map(length) {
    const map = {};
    for (let left = length; left > 0; left--) {
      setOwn(map, String(this.#value()), this.#value());
    }
    return map;
  }

  /** Skips an extension value. The protocol has none, but a later server may add one. */
  #extension(length) {
    this.#take(1 + length);
    return null;
  }

  #unsigned(log2Bytes) {
    const at = this.#take(1 << log2Bytes);
    if (log2Bytes === 0) return this.#bytes[at];
    return log2Bytes === 1 ? this.#view.getUint16(at) : this.#view.getUint32(at);
  }

  #subarray(length) {
    return this.#bytes.subarray(this.#take(length), this.#offset);
  }

  /** Consumes `size` bytes, and returns the offset of the first. */
  #take(size) {
    if (size > this.#bytes.length - this.#offset) throw new RangeError("the msgpack is cut short");
    this.#offset += size;
    return this.#offset - size;
  }
}

const toNumberIfSafe = (big) => (Number.isSafeInteger(Number(big)) ? Number(big) : big);

const pack = (value, depth) => new Packer().packAll(value, depth);

const msgpack = Object.freeze({
  encode: (value) => pack(value, 64),
  decode: (data) =>
    new Unpacker(ArrayBuffer.isView(data) ? data : new Uint8Array(data)).unpackAll(),
});

// The constants of the wire protocol, and the packing of a client's messages.


const VERSION = 2;

// A message is an array that starts with one of these tags.
const FRAME = 0;
const WELCOME = 1;
const GOODBYE = 2;
const HELLO = 3;
const MOVE = 4;
const CALL = 5;
const ACK = 6;
const BYE = 7;
const CAMERA = 8;
const PING = 9;
const PONG = 10;
const CHART = 11;
const SURVEY = 12;
const REDIRECT = 13;
const QUEUED = 14;
const DEVELOPMENT = 15;
const STEER = 16;
const FINGERPRINT = 17;
const DESCRIBE = 18;
const DESCRIPTION = 19;
const LOOK = 20;
const FOLLOW = 21;
const FIND = 22;
const PLAN = 23;
const TRAPS = 24;
const DETAILS = 25;
const FOUND = 26;
const DECLINED = 27;

// An edit is an array that starts with one of these.
const SET = 0;
const DELETE = 1;
const SPLICE = 2;

const MAX_MESSAGE_BYTES = 8192;
const MAX_NESTING = 8;
const INPUT_WINDOW = 128;
const STEPS_PER_UNIT = 1024;
const HALF_TURN = 32767;
const MOTION_BYTES = 22;
const MOVE_BYTES = 30;
const DOT_BYTES = 28;
const PLACE_BYTES = 18;
const TRAITS_BYTES = 12;
const TRAP_BYTES = 20;

/** The goodbye codes after which a client may connect again and resume its session. */
const RESUMABLE = new Set([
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
function packMessage(message, envelopeDepth = 1) {
  const data = pack(message, envelopeDepth + MAX_NESTING);
  if (data.length > MAX_MESSAGE_BYTES) {
    throw new RangeError(`a message of ${data.length} bytes is over ${MAX_MESSAGE_BYTES}`);
  }
  return data;
}

function coordinates(...numbers) {
  if (numbers.some((number) => typeof number !== "number")) {
    throw new TypeError("coordinates must be numbers");
  }
  return numbers.map((number) => new Float(number));
}

/** Reads a little-endian 64-bit entity id. */
const readId = (view, at) =>
  view.getUint32(at, true) + view.getUint32(at + 4, true) * 2 ** 32;

// The second socket that a client opens when its gateway redirects it to another.


const SOCKET_OPEN = 1;
/** How long the new socket may wait for its welcome. */
const WELCOME_TIMEOUT_MS = 35_000;
/** How long the old socket may stay open after that welcome. */
const SWITCH_TIMEOUT_MS = 2000;

/** Buffers its messages until the old socket has ended, so that frames stay in order. */
class StandbySocket {
  #socket;
  #url;
  #buffered = [];
  #welcomed = false;
  #lost = false;
  #timer;

  constructor(socket, url, hello, onOverdue) {
    [this.#socket, this.#url] = [socket, url];
    this.#timer = setTimeout(() => this.close(), WELCOME_TIMEOUT_MS);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(hello);
    socket.onerror = socket.onclose = () => (this.#welcomed ? (this.#lost = true) : this.close());
    socket.onmessage = ({ data }) => {
      if (this.#lost) return;
      this.#buffered.push(data);
      if (this.#welcomed) return;
      const tag = tagOf(data);
      if (tag === WELCOME) {
        this.#welcomed = true;
        clearTimeout(this.#timer);
        this.#timer = setTimeout(onOverdue, SWITCH_TIMEOUT_MS);
      } else if (tag === GOODBYE || tag === undefined) this.close();
    };
  }

  /** A socket that was welcomed has buffered frames, so it is usable even if it was lost since. */
  get usable() {
    return this.#welcomed || !this.#lost;
  }

  /** Hands the socket and its buffered messages over to the connection. */
  release() {
    clearTimeout(this.#timer);
    return { socket: this.#socket, url: this.#url, buffered: this.#buffered, lost: this.#lost };
  }

  send(data) {
    if (this.#socket.readyState === SOCKET_OPEN) this.#socket.send(data);
  }

  close() {
    clearTimeout(this.#timer);
    if (this.#lost) return;
    this.#lost = true;
    this.#socket.close(1000);
  }
}

function tagOf(data) {
  try {
    return msgpack.decode(data)[0];
  } catch {
    return undefined;
  }
}

// Checks of the arguments that a program passes to the client.


const MAX_NAME_LENGTH = 64;
const BANNED_IN_NAME =
  /[\0-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\u2800\u3164\ud800-\udfff\ufeff\uffa0\ufff0-\uffff]/u;
const BLANK = String.raw` \xa0\u1680\u180e\u2000-\u200d\u202f\u205f\u3000`;
const MODIFIER = String.raw`\u180b-\u180f\ufe00-\ufe0f\u{e0000}-\u{e0fff}`;
const BAD_END_OF_NAME = new RegExp(`^[${BLANK}${MODIFIER}]|[${BLANK}]$`, "u");

function checkName(name, what) {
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

function checkMap(map, what) {
  if (!isPlainObject(map) && !(map instanceof Map)) {
    throw new TypeError(`${what} must be a plain object`);
  }
}

/** Turns one URL or an array of them into an array of ws: or wss: URLs. */
function gatewayUrls(urls) {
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
function checkSettings(unknown, amounts) {
  for (const name of Object.keys(unknown)) throw new TypeError(`there is no setting "${name}"`);
  for (const [name, value] of Object.entries(amounts)) {
    if (value !== undefined && !(typeof value === "number" && value >= 0)) {
      throw new RangeError(`${name} must be a number, 0 or more`);
    }
  }
}

// The socket to a gateway: logging in and out, pings, reconnecting and following redirects.


const LOGOUT_TIMEOUT_MS = 2000;
const FIRST_BACKOFF_MS = 50;
const MAX_BACKOFF_MS = 2000;
/** `setTimeout` fires at once for anything longer. */
const MAX_TIMER_MS = 2 ** 31 - 1;
/** A gateway may take this long to notice a lost connection and start the grace period. */
const LOSS_DETECTION_MS = 30_000;
/** How often a gateway tells a queued login its place. */
const QUEUE_NOTICE_MS = 2000;

/**
 * Keeps one socket open to one of the gateways, and delivers events to the program's listeners.
 *
 * `open` takes a handler. Its `hello()` returns the first message to send on each socket, and
 * `receive(message)`, `lost()` and `ended(error)` are called as those things happen. The handler
 * calls `established()` once a socket has delivered the first frame or chart.
 */
class Connection {
  state = "connecting";
  ending = null;
  resumes = 0;
  roundTripMs = null;
  bytesReceived = 0;
  graceMs = 0;
  mistake = null;

  #configuredUrls;
  #urls;
  #standby = null;
  /** Whether the socket came from a redirect. If it is lost, its URL is tried again first. */
  #redirected = false;
  #attempt = 0;
  #settings;
  #handler;
  #socket = null;
  #opening;
  #onClosed;
  #listeners;
  /** Callbacks that wait until the program has had a chance to add its listeners, or null. */
  #deferred = null;
  /** The promises of `describe` that wait for an answer. */
  #describing = [];
  /** Whether a socket has been lost, and perhaps the question with it. */
  #describeAgain = false;
  #loggingOut = false;
  /** Whether some gateway was too slow to answer in this round of a login, which earns another. */
  #timedOut = false;
  #backoffMs = FIRST_BACKOFF_MS;
  #lastFailure = "no answer";
  #silentPings = 0;
  /** Whether the socket is to a world in development, which may stand in a debugger. */
  #mayPause = false;
  #ping = { number: 0, sentAt: 0 };
  #pingTimer;
  #retryTimer;
  /** Limits how long a login, a resume or a logout may take. */
  #deadlineTimer;

  constructor(urls, events, settings) {
    const {
      WebSocket = globalThis.WebSocket,
      signal,
      loginTimeoutMs = 30_000,
      resumeTimeoutMs,
      pingIntervalMs = 2000,
      onQueued,
      ...unknown
    } = settings;
    const times = { loginTimeoutMs, resumeTimeoutMs, pingIntervalMs };
    checkSettings(unknown, times);
    if (onQueued !== undefined && typeof onQueued !== "function") {
      throw new TypeError("onQueued must be a function");
    }
    if (typeof WebSocket !== "function") {
      throw new TypeError(
        "there is no WebSocket here: use Node 22 or later, run Node 20 with " +
          '--experimental-websocket, or pass { WebSocket } from a package such as "ws"',
      );
    }
    this.#urls = this.#configuredUrls = gatewayUrls(urls);
    this.#settings = { WebSocket, signal, onQueued, ...times };
    this.#listeners = new Map([...events, "state"].map((event) => [event, new Set()]));
    this.closed = new Promise((resolve) => (this.#onClosed = resolve));
  }

  get url() {
    return this.#urls[this.#attempt % this.#urls.length];
  }

  async open(handler) {
    const { signal, loginTimeoutMs } = this.#settings;
    signal?.throwIfAborted();
    const abort = () => {
      this.#opening.reject(signal.reason);
      this.close();
    };
    this.#handler = handler;
    signal?.addEventListener("abort", abort);
    try {
      await new Promise((resolve, reject) => {
        this.#opening = { resolve, reject };
        this.#giveUpAfter(loginTimeoutMs);
        this.#openSocket();
      });
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  async close() {
    if (!this.ending && !this.#loggingOut) {
      this.#loggingOut = true;
      if (this.#socket?.readyState === SOCKET_OPEN) {
        this.send(packMessage([BYE]));
        this.#standby?.send(packMessage([BYE])); // The session may have moved there already.
        clearTimeout(this.#deadlineTimer);
        this.#deadlineTimer = setTimeout(() => this.#socketLost(), LOGOUT_TIMEOUT_MS);
      } else this.#socketLost();
    }
    await this.closed;
  }

  send(data) {
    if (this.#socket?.readyState === SOCKET_OPEN) this.#socket.send(data);
  }

  async describe() {
    if (this.ending) throw this.ending;
    if (!this.#describing.length && !this.#describeAgain) this.send(packMessage([DESCRIBE]));
    return new Promise((resolve, reject) => this.#describing.push({ resolve, reject }));
  }

  established() {
    if (this.#describeAgain && this.#describing.length) this.send(packMessage([DESCRIBE]));
    this.#describeAgain = false;
    if (this.#loggingOut || this.state === "connected") return;
    clearTimeout(this.#deadlineTimer);
    this.#backoffMs = FIRST_BACKOFF_MS;
    const first = this.state === "connecting";
    this.state = "connected";
    if (first) {
      this.#deferEvents();
      this.#opening.resolve();
    } else {
      this.resumes++;
      this.emit("state", this.state);
    }
  }

  on(event, listener) {
    const listeners = this.#listeners.get(event);
    if (!listeners) throw new TypeError(`the events are ${[...this.#listeners.keys()].join(", ")}`);
    if (typeof listener !== "function") throw new TypeError("a listener must be a function");
    listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  /** A listener's error is reported as uncaught, as the DOM does, and harms no other listener. */
  emit(event, value) {
    if (this.#deferred) return void this.#deferred.push(() => this.emit(event, value));
    for (const listener of [...this.#listeners.get(event)]) {
      try {
        listener(value);
      } catch (error) {
        queueMicrotask(() => {
          throw error;
        });
      }
    }
  }

  #deferEvents() {
    const callbacks = (this.#deferred = []);
    setTimeout(() => {
      this.#deferred = null;
      for (const callback of callbacks) callback();
    });
  }

  #giveUpAfter(ms) {
    const giveUp = () => {
      if (this.#mayPause) return this.#giveUpAfter(ms);
      const urls = this.#urls.join(", ");
      const reason = `no session at ${urls} within ${ms / 1000} s: ${this.#lastFailure}`;
      this.#end(new Unreachable("unreachable", reason));
    };
    this.#deadlineTimer = setTimeout(giveUp, Math.min(ms, MAX_TIMER_MS));
  }

  #openSocket() {
    let socket;
    try {
      socket = this.#socket = new this.#settings.WebSocket(this.url);
    } catch (cause) {
      const reason = `cannot connect to ${this.url}: ${cause.message}`;
      return this.#end(new Unreachable("unreachable", reason, { cause }));
    }
    socket.binaryType = "arraybuffer";
    this.#listen(socket);
  }

  #listen(socket) {
    const whileCurrent = (handle) => (event) => {
      const callback = () => socket === this.#socket && handle(event);
      if (this.#deferred) this.#deferred.push(callback);
      else callback();
    };
    socket.onopen = whileCurrent(() => {
      this.#lastFailure = "the world did not answer";
      this.send(this.#handler.hello());
    });
    socket.onmessage = whileCurrent(({ data }) => this.#receive(data));
    socket.onerror = whileCurrent(() => this.#socketLost("the connection failed"));
    socket.onclose = whileCurrent(() => this.#socketLost("the connection was closed"));
    this.#silentPings = 0;
    const interval = Math.min(this.#settings.pingIntervalMs, MAX_TIMER_MS);
    if (interval > 0) this.#pingTimer = setInterval(() => this.#sendPing(), interval);
  }

  #onRedirect(url) {
    if (this.state !== "connected" || this.#loggingOut || this.#standby?.usable) return;
    try {
      const [target] = gatewayUrls(url);
      if (this.url.startsWith("wss:") && !target.startsWith("wss:")) return;
      const socket = new this.#settings.WebSocket(target);
      const onOverdue = () => this.#socketLost("the old connection did not end");
      this.#standby = new StandbySocket(socket, target, this.#handler.hello(), onOverdue);
    } catch {
      // If the URL is malformed, or the page may not open it, the session stays where it is.
    }
  }

  #switchTo(standby) {
    const { socket, url, buffered, lost } = standby.release();
    this.#urls = [url, ...this.#configuredUrls.filter((given) => given !== url)];
    [this.#socket, this.#attempt, this.#redirected] = [socket, 0, true];
    this.#listen(socket);
    for (const data of buffered) socket.onmessage({ data });
    if (lost) socket.onclose();
  }

  /** Silence is counted in pings and not in time: a hidden tab's timers fire once a minute. */
  #sendPing() {
    if (++this.#silentPings > 2) return this.#mayPause || this.#socketLost("no answer");
    this.#ping = { number: this.#ping.number + 1, sentAt: performance.now() };
    this.send(packMessage([PING, this.#ping.number]));
  }

  #receive(data) {
    this.#silentPings = 0;
    try {
      if (typeof data === "string") throw new TypeError("it sent text");
      this.bytesReceived += data.byteLength;
      const message = msgpack.decode(data);
      if (!Array.isArray(message)) throw new TypeError("a message must be an array");
      const [tag, first, second] = message;
      if (tag === GOODBYE) this.#onGoodbye(first, second);
      else if (tag === PING) this.send(packMessage([PONG, first]));
      else if (tag === REDIRECT) this.#onRedirect(first);
      else if (tag === QUEUED) this.#onQueued(first);
      else if (tag === DEVELOPMENT) this.#onDevelopment(first);
      else if (tag === DESCRIPTION) this.#onDescription(first);
      else if (tag !== PONG) this.#handler.receive(message);
      else if (first === this.#ping.number)
        this.roundTripMs = performance.now() - this.#ping.sentAt;
    } catch (cause) {
      const reason = `the gateway broke the protocol: ${cause.message}`;
      this.#end(new Disconnected("bad_message", reason, { cause }));
    }
  }

  /** Time in the gateway's queue does not count against the timeout. */
  #onQueued(place) {
    if (this.#loggingOut || this.state === "connected") return;
    const { loginTimeoutMs, onQueued } = this.#settings;
    clearTimeout(this.#deadlineTimer);
    this.#giveUpAfter(loginTimeoutMs + QUEUE_NOTICE_MS);
    if (onQueued) queueMicrotask(() => onQueued(place));
  }

  #onDevelopment(mistake) {
    [this.#mayPause, this.mistake] = [true, mistake ?? null];
  }

  #onDescription(game) {
    for (const { resolve } of this.#describing.splice(0)) resolve(structuredClone(game ?? null));
  }

  #onGoodbye(code, reason) {
    const error = goodbyeError(code, reason, this.state !== "connecting");
    if (RESUMABLE.has(code)) this.#socketLost(error.reason, error);
    else this.#end(error);
  }

  /** Replaces a lost socket. A login tries each gateway once; a resume goes on to its timeout. */
  #socketLost(failure, refusal) {
    if (this.#loggingOut) return this.#end(new Disconnected("logged_out", "the client logged out"));
    const neverOpened = failure === "no answer" && this.#socket.readyState !== SOCKET_OPEN;
    this.#timedOut ||= neverOpened || refusal?.code === "timeout";
    this.#closeSocket();
    const standby = this.#standby;
    this.#standby = null;
    if (standby?.usable) return this.#switchTo(standby);
    this.#lastFailure = failure;
    if (this.state === "connecting" && (this.#attempt + 1) % this.#urls.length === 0) {
      const reason = `cannot connect to ${this.#urls.join(", ")}: ${failure}`;
      if (!this.#timedOut) return this.#end(refusal ?? new Unreachable("unreachable", reason));
      this.#timedOut = false;
    }
    if (!this.#redirected) this.#attempt++;
    this.#redirected = false;
    const delayMs = (this.#backoffMs * (1 + Math.random())) / 2;
    this.#retryTimer = setTimeout(() => this.#openSocket(), delayMs);
    this.#backoffMs = Math.min(2 * this.#backoffMs, MAX_BACKOFF_MS);
    if (this.state === "connected") {
      this.#giveUpAfter(this.#settings.resumeTimeoutMs ?? this.graceMs + LOSS_DETECTION_MS);
      this.emit("state", (this.state = "resuming"));
    }
  }

  #closeSocket() {
    const socket = this.#socket;
    [this.#socket, this.#mayPause, this.mistake] = [null, false, null];
    this.#describeAgain = true;
    clearInterval(this.#pingTimer);
    this.#handler.lost();
    socket?.close(1000);
  }

  #end(ending) {
    if (this.ending) return;
    this.ending = ending;
    this.#standby?.close();
    this.#closeSocket();
    clearTimeout(this.#retryTimer);
    clearTimeout(this.#deadlineTimer);
    this.#handler.ended(ending);
    for (const { reject } of this.#describing.splice(0)) reject(ending);
    this.#opening.reject(ending);
    this.#onClosed(ending);
    this.emit("state", (this.state = "closed"));
  }
}

// What a player sends: moves, camera changes and calls of commands.


/** Numbers the inputs, keeps each until the world has applied it, and settles each call once. */
class InputQueue {
  /** Null between a lost connection and the next welcome. */
  #send = null;
  /** The unconfirmed inputs, in order. The first `#inFlight` were sent on this connection. */
  #queue = [];
  #inFlight = 0;
  #calls = new Map();
  #lastNumber = 0;
  #lastSent = 0;
  #lastAnswered = 0;
  #acknowledged = 0;

  get unapplied() {
    return this.#queue.length;
  }

  /** Sends the unconfirmed inputs again, on a new connection. */
  resume(send) {
    this.#send = send;
    this.#inFlight = this.#acknowledged = 0;
    this.#flush();
  }

  pause() {
    this.#send = null;
  }

  /** Queues a move or a camera. If the last input is of that kind and unsent, it is replaced. */
  replace(tag, items) {
    const last = this.#queue.at(-1);
    const replaces = last?.tag === tag && last.number > this.#lastSent;
    this.#add(tag, this.#lastNumber + (replaces ? 0 : 1), items);
  }

  call(command, args, drawnTick) {
    const number = this.#lastNumber + 1;
    this.#add(CALL, number, [command, args, drawnTick]);
    return new Promise((resolve, reject) => this.#calls.set(number, { command, resolve, reject }));
  }

  /** Drops the inputs up to the number `applied`, and settles the calls that have a result. */
  confirm(applied, results) {
    while (this.#inFlight > 0 && this.#queue[0].number <= applied) {
      this.#queue.shift();
      this.#inFlight--;
    }
    this.#flush();
    if (results.length === 0) return;
    for (const result of results) this.#settle(...result);
    const [firstUnanswered = Infinity] = this.#calls.keys();
    const complete = Math.min(this.#lastAnswered, firstUnanswered - 1);
    if (complete > this.#acknowledged) {
      this.#acknowledged = complete;
      this.#send?.(packMessage([ACK, complete]));
    }
  }

  /** Rejects every unanswered call, because the session has ended. */
  rejectAll(ending) {
    for (const [number, { command, reject }] of this.#calls) {
      const message = `${command} may or may not have taken effect: ${ending.message}`;
      reject(number <= this.#lastSent ? new OutcomeUnknown(message, { cause: ending }) : ending);
    }
    this.#calls.clear();
  }

  #settle(number, error, value) {
    if (!this.#calls.has(number)) return;
    const { command, resolve, reject } = this.#calls.get(number);
    this.#calls.delete(number);
    this.#lastAnswered = Math.max(this.#lastAnswered, number);
    if (error === null) resolve(value);
    else if (error !== "unknown") reject(new CommandError(command, error, String(value)));
    else reject(new OutcomeUnknown(printable(`${command} may or may not complete: ${value}`)));
  }

  /** If the input cannot be packed, this throws and changes nothing. */
  #add(tag, number, items) {
    const data = packMessage([tag, number, ...items]);
    if (number === this.#lastNumber) this.#queue.pop();
    this.#lastNumber = number;
    this.#queue.push({ tag, number, data });
    this.#flush();
  }

  #flush() {
    while (this.#send && this.#inFlight < Math.min(this.#queue.length, INPUT_WINDOW)) {
      const { number, data } = this.#queue[this.#inFlight++];
      this.#lastSent = Math.max(this.#lastSent, number);
      this.#send(data);
    }
  }
}

// Where one step takes a player: "The movement rule" of the protocol's page.

/** In cells. A step ends this far short of a wall. */
const WALL_MARGIN = 1 / 256;

const onMap = (value, high) => Math.min(Math.max(value, 0), high);

const cellOf = ({ bounds, cell }, point) =>
  point.map((at, axis) => Math.floor((at - bounds[axis]) / cell));

/** A cell that has not been sent counts as free. */
const isBlocked = (terrain, cell) => terrain.isCellFree(...cell) === false;

function slide(terrain, start, axis, to) {
  const [at, origin, cell] = [start[axis], terrain.bounds[axis], cellOf(terrain, start)];
  const way = Math.sign(to - at);
  const last = Math.floor((to - origin) / terrain.cell + way * WALL_MARGIN);
  while (way * (last - cell[axis]) > 0) {
    cell[axis] += way;
    if (!isBlocked(terrain, cell)) continue;
    if (way > 0) return Math.max(at, origin + (cell[axis] - WALL_MARGIN) * terrain.cell);
    return Math.min(at, origin + (cell[axis] + 1 + WALL_MARGIN) * terrain.cell);
  }
  return to;
}

function afterStep(start, [dx, dy], speed, tickRate, mapSize, terrain) {
  if (!(dx || dy) || (terrain && isBlocked(terrain, cellOf(terrain, start)))) return start;
  const length = Math.sqrt(dx * dx + dy * dy);
  const [toX, toY] = [dx, dy].map((part, axis) =>
    onMap(start[axis] + Math.fround((part / length) * speed) / tickRate, mapSize[axis]),
  );
  if (!terrain) return [toX, toY];
  const x = slide(terrain, start, 0, toX);
  return [x, slide(terrain, [x, start[1]], 1, toY)];
}

// Turns a player's steering into steps, and shows the player where they will take it.
// Times are in milliseconds. "Steering" in the protocol's page says what a client has to do.


const NO_FACING = -32768;
const STEP_BYTES = 6;
const PROGRESS_BYTES = 29;
const MAX_STEPS = 64;
const AHEAD_MS = 1500;
/** What is left of a correction falls to a third in about this time. */
const EASE_MS = 100;
/**
 * Between two messages, so that a high tick rate stays within a gateway's limit.
 * It is doubled for a long message, which that limit counts as several.
 */
const LEAST_GAP_MS = 1000 / 60;
/** Steps that a timer has missed by more than this are not made up. */
const MAX_LATENESS_MS = 250;

const walks = ([dx, dy]) => dx !== 0 || dy !== 0;
const minus = ([x, y], [otherX, otherY]) => [x - otherX, y - otherY];
const plus = ([x, y], [dx, dy], share = 1) => [x + dx * share, y + dy * share];

function stepOf(dx, dy, facing) {
  if (![dx, dy, facing ?? 0].every(Number.isFinite)) {
    throw new TypeError("a direction and a facing must be finite numbers");
  }
  const longer = Math.max(Math.abs(dx), Math.abs(dy)) || 1;
  const turn = Math.atan2(Math.sin(facing), Math.cos(facing)) / Math.PI;
  const step = [dx / longer, dy / longer, turn].map((part) => Math.round(part * HALF_TURN));
  return facing == null ? [step[0], step[1], NO_FACING] : step;
}

class Prediction {
  tickMs = 1000;
  isAllowed = false;
  /** How far the last frame has moved the place that its steps lead to. */
  correction = 0;
  #rule;
  #wanted = [0, 0, NO_FACING];
  #last = this.#wanted;
  /** Those that no frame has shown as run. The last is numbered `#newest`. */
  #steps = [];
  #newest = 0;
  #speed = 0;
  #stepAt = -Infinity;
  #sendAt = -Infinity;
  #sentAt = -Infinity;
  /** Where its steps lead. It is drawn on its way there from `#start`, over `#span`. */
  #goal = null;
  #start = [0, 0];
  #span = [0, 0];
  #offset = [0, 0];
  #offsetAt = 0;

  /** `rule(place, direction, speed)` returns the place after that step. */
  constructor(rule) {
    this.#rule = rule;
  }

  /** A new direction takes the next step early, so that it shows at once. */
  steer(dx, dy, facing, now) {
    const wanted = (this.#wanted = stepOf(dx, dy, facing));
    const turns = walks(wanted) && walks(minus(wanted, this.#last));
    const isNext = now < this.#stepAt && this.#stepAt <= now + this.tickMs;
    if (turns && isNext && this.#hasRoom) this.#takeStep(now);
  }

  /** Takes the steps that are due, and returns a message if one is. Call it again at `due`. */
  advance(now) {
    if (!walks(this.#last) || now - this.#stepAt > MAX_LATENESS_MS) {
      this.#stepAt = Math.max(this.#stepAt, now);
    }
    while (this.#wantsStep && this.#hasRoom && this.#stepAt <= now) this.#takeStep(this.#stepAt);
    if (this.#steps.length === 0 || now < this.#sendAt) return null;
    // The next step would bring them along, so this is only for when there is none.
    [this.#sentAt, this.#sendAt] = [now, now + Math.max(1.5 * this.tickMs, this.#leastGap)];
    const packed = new Uint8Array(STEP_BYTES * this.#steps.length);
    const view = dataView(packed);
    this.#steps.flat().forEach((part, at) => view.setInt16(2 * at, part, true));
    return [STEER, this.#newest - this.#steps.length + 1, packed];
  }

  get due() {
    const stepsAt = this.#wantsStep && this.#hasRoom ? this.#stepAt : Infinity;
    return Math.min(stepsAt, this.#steps.length > 0 ? this.#sendAt : Infinity);
  }

  /** Takes a frame's item. With `jumps` the player is on another map, and nothing is eased. */
  takeProgress(packed, now, jumps) {
    if (!packed?.length) return void ([this.isAllowed, this.#goal, this.#steps] = [false, null, []]);
    if (packed.length !== PROGRESS_BYTES) throw new RangeError("its steering record is broken");
    const view = dataView(packed);
    const done = view.getUint32(0, true);
    let goal = [view.getFloat64(4, true), view.getFloat64(12, true)];
    [this.#speed, this.isAllowed] = [view.getFloat64(20, true), packed[28] !== 0];
    this.#newest = Math.max(this.#newest, done);
    this.#steps.splice(0, this.#steps.length - (this.#newest - done));
    for (const step of this.isAllowed ? this.#steps : []) goal = this.#rule(goal, step, this.#speed);
    const [old, drawn] = [jumps ? null : this.#goal, this.position(now)];
    this.#goal = goal;
    this.correction = old ? Math.hypot(...minus(goal, old)) : 0;
    if (!old || this.correction > Math.max(this.#speed, 5)) {
      [this.#start, this.#offset] = [goal, [0, 0]];
    } else if (this.correction > 0) {
      this.#start = plus(this.#start, minus(goal, old));
      [this.#offset, this.#offsetAt] = [minus(drawn, this.#onWay(now)), now];
    }
  }

  /** Where to draw it, or null if the world does not let it steer. */
  position(now) {
    const left = Math.exp(Math.min(this.#offsetAt - now, 0) / EASE_MS);
    return this.#goal && plus(this.#onWay(now), this.#offset, left);
  }

  /** That of its steering, while some of that has yet to come back from the server, or null. */
  get facing() {
    const [dx, dy, turn] = this.#wanted;
    if (!this.isAllowed || !(this.#steps.length > 0 || this.#wantsStep)) return null;
    if (turn !== NO_FACING) return (turn * Math.PI) / HALF_TURN;
    return walks(this.#wanted) ? Math.atan2(dy, dx) : null;
  }

  get #wantsStep() {
    return walks(this.#wanted) || this.#wanted.some((part, at) => part !== this.#last[at]);
  }

  get #hasRoom() {
    const most = Math.min(MAX_STEPS, Math.ceil(AHEAD_MS / this.tickMs));
    return this.isAllowed && this.#steps.length < most;
  }

  get #leastGap() {
    return LEAST_GAP_MS * (this.#steps.length > MAX_STEPS / 2 ? 2 : 1);
  }

  #takeStep(now) {
    this.#stepAt += this.tickMs;
    [this.#start, this.#span] = [this.#onWay(now), [now, this.#stepAt]];
    this.#goal = this.#rule(this.#goal, this.#wanted, this.#speed);
    this.#steps.push((this.#last = this.#wanted));
    this.#newest++;
    this.#sendAt = this.#sentAt + this.#leastGap;
  }

  #onWay(now) {
    const [began, ends] = this.#span;
    const share = now >= ends ? 1 : Math.max(now - began, 0) / (ends - began);
    return plus(this.#start, minus(this.#goal, this.#start), share);
  }
}

// Maps local time to the fractional tick to draw, from the times at which frames arrive.

/** How far the render tick may run past the newest frame. */
const MAX_LEAD_SECONDS = 0.5;
const MAX_JITTER_MS = 250;
/** A program that has not asked for the render tick for so long is not drawing. */
const DRAWING_MS = 500;
/** How many of the latest arrivals the latency is estimated from. */
const ARRIVALS_KEPT = 40;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class RenderClock {
  /** The tick of the newest frame. */
  tick = -1;
  rate = 1;
  /** The last tick that `read` returned. It goes back only if the world's ticks go back. */
  renderTick = -Infinity;
  #renderedAt = 0;
  /** For each recent frame, its arrival time minus its tick's time on the world's clock. */
  #lags = [];
  #delayMs;
  #offsetMs = 0;

  constructor(delayMs, teleportDistance) {
    this.#delayMs = delayMs;
    this.teleportDistance = teleportDistance;
  }

  /** Forgets the measured latency, which belonged to the previous connection. */
  reset(rate) {
    this.rate = rate;
    this.#lags = [];
  }

  frameArrived(tick, now) {
    if (tick <= this.tick) this.renderTick = -Infinity;
    this.tick = tick;
    const tickMs = 1000 / this.rate;
    if (this.#lags.push(now - tick * tickMs) > ARRIVALS_KEPT) this.#lags.shift();
    const lags = [...this.#lags].sort((a, b) => a - b);
    const jitter = Math.min(lags[Math.floor(0.9 * lags.length)] - lags[0], MAX_JITTER_MS);
    this.#offsetMs = lags[0] + (this.#delayMs ?? 1.5 * tickMs + jitter);
  }

  /** The tick to draw. It runs a little fast or slow to catch up, and jumps only if far behind. */
  read(now) {
    const target = ((now - this.#offsetMs) / 1000) * this.rate;
    const elapsed = (Math.max(now - this.#renderedAt, 0) / 1000) * this.rate;
    const behind = target - (this.renderTick + elapsed);
    const pace = 1 + clamp((2 * behind) / this.rate, -0.5, 0.5);
    const jumps = behind > this.rate || elapsed > this.rate;
    const next = jumps ? target : this.renderTick + elapsed * pace;
    this.#renderedAt = Math.max(now, this.#renderedAt);
    const latest = this.tick + MAX_LEAD_SECONDS * this.rate;
    this.renderTick = Math.max(this.renderTick, Math.min(next, latest));
    return this.renderTick;
  }

  /** The tick that the program is looking at: the last that it drew, or else the newest. */
  shown(now) {
    const isDrawing = this.renderTick > -Infinity && now - this.#renderedAt <= DRAWING_MS;
    return isDrawing ? this.renderTick : this.tick;
  }
}

// The members that `Client` and `Inspector` share: the public side of their connection.

/** The fields of the connection that a program may read. */
const READ_ONLY = [
  "state",
  "url",
  "resumes",
  "roundTripMs",
  "bytesReceived",
  "mistake",
  "ending",
  "closed",
];

class Session {
  #connection;

  constructor(connection) {
    this.#connection = connection;
  }

  static {
    for (const name of READ_ONLY) {
      Object.defineProperty(this.prototype, name, {
        configurable: true,
        get() {
          return this.#connection[name];
        },
      });
    }
  }

  get connected() {
    return this.state === "connected";
  }

  on(event, listener) {
    return this.#connection.on(event, listener);
  }

  describe() {
    return this.#connection.describe();
  }

  close() {
    return this.#connection.close();
  }
}

// Applies edits to the properties that a client has been sent.


const isContainer = (value) => Array.isArray(value) || isPlainObject(value);

function deepCopy(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(deepCopy);
  if (value instanceof Uint8Array) return value.slice();
  const copy = {};
  for (const key of Object.keys(value)) setOwn(copy, key, deepCopy(value[key]));
  return copy;
}

function partAt(parent, key) {
  if (!isContainer(parent) || !Object.hasOwn(parent, key)) {
    throw new RangeError(`an edit does not fit the value, which has no ${key}`);
  }
  return parent[key];
}

function applyEdit(props, [tag, path, ...rest]) {
  const keys = path.map(String);
  const last = keys.pop();
  const parent = keys.reduce(partAt, props);
  if (tag === SET && isPlainObject(parent)) return setOwn(parent, last, rest[0]);
  const part = partAt(parent, last);
  if (tag === SET) parent[last] = rest[0];
  else if (tag === DELETE) delete parent[last];
  else if (tag === SPLICE && Array.isArray(part) && rest[0] + rest[1] <= part.length) {
    const [start, removed, items] = rest;
    setOwn(parent, last, part.slice(0, start).concat(items, part.slice(start + removed)));
  } else throw new RangeError(`an edit does not fit the value at ${path}`);
}

/** Each entity's arrays and objects as the server has them. User code may change its own. */
class Originals {
  #byEntity = new WeakMap();

  remember(entity, values) {
    for (const [name, value] of Object.entries(values)) {
      if (!isContainer(value)) continue;
      if (!this.#byEntity.has(entity)) this.#byEntity.set(entity, {});
      setOwn(this.#byEntity.get(entity), name, deepCopy(value));
    }
  }

  /** Returns the new values of the properties that the edits concern, as copies. */
  edit(entity, edits) {
    const props = this.#byEntity.get(entity) ?? {};
    for (const edit of edits) applyEdit(props, edit);
    const names = new Set(edits.map(([, [name]]) => name));
    return Object.fromEntries([...names].map((name) => [name, deepCopy(props[name])]));
  }
}

// An entity in view, and the interpolation of its movement.


/** How far back `positionAt` reaches. */
const HISTORY_SECONDS = 2;
/** How long the drawn position takes to catch up with a record that came late. */
const CATCH_UP_SECONDS = 0.25;
/** A jump that the entity's speed cannot explain in this long is a teleport. */
const MAX_LATENESS_SECONDS = 1.5;
/** How long a drawn entity takes to turn. A player who only aims is updated this often. */
const TURN_SECONDS = 0.1;
/** At most, while a player who steers makes up for a delay. */
const STEPS_PER_TICK = 2;

const wrapped = (angle) => angle - 2 * Math.PI * Math.round(angle / (2 * Math.PI));

/**
 * A stretch of straight movement, read from one motion record. It is drawn from the tick `start`
 * on. The offset (dx, dy) joins it to the previous segment, and fades over `easingTicks` ticks.
 */
class Segment {
  dx = 0;
  dy = 0;
  easingTicks = 1;
  /** How far it is from its facing at `start`. */
  turn = 0;

  constructor(view, at, tick, rate) {
    this.x = view.getUint32(at, true) / STEPS_PER_UNIT;
    this.y = view.getUint32(at + 4, true) / STEPS_PER_UNIT;
    this.altitude = view.getInt32(at + 8, true) / STEPS_PER_UNIT;
    this.vx = view.getFloat32(at + 12, true);
    this.vy = view.getFloat32(at + 16, true);
    this.facing = (view.getInt16(at + 20, true) * Math.PI) / HALF_TURN;
    this.start = this.tick = tick;
    this.rate = rate;
  }

  exactAt(tick) {
    const seconds = (tick - this.tick) / this.rate;
    return [this.x + this.vx * seconds, this.y + this.vy * seconds];
  }

  drawnAt(tick) {
    const [x, y] = this.exactAt(tick);
    const share = Math.max(1 - (tick - this.start) / this.easingTicks, 0);
    return [x + this.dx * share, y + this.dy * share];
  }

  facingAt(tick) {
    const share = Math.max(1 - (tick - this.start) / (TURN_SECONDS * this.rate), 0);
    return wrapped(this.facing + this.turn * share);
  }

  /** Eases in from where the previous segment is drawn, unless the entity has teleported. */
  blendFrom(previous, clock) {
    const [expectedX, expectedY] = previous.exactAt(this.tick);
    const jump = Math.hypot(this.x - expectedX, this.y - expectedY) - 2 / STEPS_PER_UNIT;
    const speeds = Math.hypot(previous.vx, previous.vy) + Math.hypot(this.vx, this.vy);
    const ticks = Math.max(this.tick - previous.tick, STEPS_PER_TICK);
    const seconds = Math.min(ticks / this.rate, MAX_LATENESS_SECONDS);
    if (jump > (clock.teleportDistance ?? speeds * seconds)) {
      this.start = Math.max(this.tick, previous.start);
      return;
    }
    this.start = Math.max(this.tick - 1, previous.start, clock.renderTick);
    const [[fromX, fromY], [toX, toY]] = [previous.drawnAt(this.start), this.exactAt(this.start)];
    [this.dx, this.dy] = [fromX - toX, fromY - toY];
    this.turn = wrapped(previous.facingAt(this.start) - this.facing);
    const [exactX, exactY] = previous.exactAt(this.start);
    const settled = Math.hypot(fromX - exactX, fromY - exactY) <= 2 / STEPS_PER_UNIT;
    const inOneTick = jump <= (STEPS_PER_TICK * speeds) / this.rate;
    const onTime = settled && this.start === this.tick - 1 && inOneTick;
    this.easingTicks = onTime ? 1 : Math.max(CATCH_UP_SECONDS * this.rate, 1);
  }
}

// Functions and not methods, so that `ViewState` can change an entity and a program cannot.
let applyMotion, freezeMotion;

class Entity {
  #clock;
  #segments = [];
  /** The tick at which the entity left the view, or null. */
  #lastTick = null;

  constructor(id, kind, props, clock) {
    Object.assign(this, { id, kind, props });
    this.#clock = clock;
  }

  get position() {
    return this.#segments.at(-1).exactAt(this.#lastTick ?? this.#clock.tick);
  }

  get altitude() {
    return this.#segments.at(-1).altitude;
  }

  get facing() {
    return this.#segments.at(-1).facing;
  }

  get velocity() {
    const { vx, vy } = this.#segments.at(-1);
    return [vx, vy];
  }

  positionAt(tick) {
    const [segment, at] = this.#segmentAt(tick);
    return segment.drawnAt(at);
  }

  facingAt(tick) {
    const [segment, at] = this.#segmentAt(tick);
    return segment.facingAt(at);
  }

  /** Also returns the tick, held to those that the entity has been seen at. */
  #segmentAt(tick) {
    const at = Math.max(Math.min(tick, this.#lastTick ?? tick), this.#segments[0].start);
    return [this.#segments.findLast((segment) => segment.start <= at), at];
  }

  static {
    applyMotion = (entity, view, at) => {
      const [clock, segments] = [entity.#clock, entity.#segments];
      const segment = new Segment(view, at, clock.tick, clock.rate);
      if (segments.at(-1)?.tick === clock.tick) segments.pop(); // As for a state and a move.
      if (segments.at(-1)?.tick > clock.tick) segments.length = 0;
      if (segments.length > 0) segment.blendFrom(segments.at(-1), clock);
      segments.push(segment);
      while (segments[1]?.start < clock.tick - HISTORY_SECONDS * clock.rate) segments.shift();
    };
    freezeMotion = (entity) => {
      entity.#lastTick = entity.#clock.tick;
    };
  }
}

// The part of a terrain that a client has been sent.

/** The side of a block, in cells. */
const BLOCK = 32;

/** It never changes: a frame that brings more makes a new one. */
class KnownTerrain {
  /** By `${column} ${row}`: the column, the row and the bits. */
  #blocks = new Map();

  constructor([cell, bounds, [column0, row0, column1, row1], blocks], tick, earlier) {
    const [x0, y0, x1, y1] = bounds;
    const xAt = (column) => Math.min(x0 + column * BLOCK * cell, x1);
    const yAt = (row) => Math.min(y0 + row * BLOCK * cell, y1);
    this.cell = cell;
    this.bounds = bounds;
    this.known = [xAt(column0), yAt(row0), xAt(column1), yAt(row1)];
    this.changedAt = tick;
    for (const [column, row, bits] of [...(earlier?.#blocks.values() ?? []), ...blocks]) {
      if (column < column0 || column >= column1 || row < row0 || row >= row1) continue;
      this.#blocks.set(`${column} ${row}`, [column, row, Uint8Array.from(bits)]);
    }
  }

  isFree(x, y) {
    const [x0, y0, x1, y1] = this.bounds;
    if (!(x0 <= x && x < x1 && y0 <= y && y < y1)) return false;
    return this.isCellFree(Math.floor((x - x0) / this.cell), Math.floor((y - y0) / this.cell));
  }

  isCellFree(column, row) {
    const [x0, y0, x1, y1] = this.bounds;
    const [columns, rows] = [Math.round((x1 - x0) / this.cell), Math.round((y1 - y0) / this.cell)];
    if (!(0 <= column && column < columns && 0 <= row && row < rows)) return false;
    const block = this.#blocks.get(`${Math.floor(column / BLOCK)} ${Math.floor(row / BLOCK)}`);
    if (!block) return null;
    const place = (row % BLOCK) * BLOCK + (column % BLOCK);
    return !(block[2][place >> 3] & (0x80 >> (place & 7)));
  }
}

// What one player sees, kept current by applying each frame.


/** Deep equality, in which the order of a map's keys counts. */
function equal(a, b) {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return Object.is(a, b);
  const [keys, others] = [Object.keys(a), Object.keys(b)];
  return (
    Object.getPrototypeOf(a) === Object.getPrototypeOf(b) &&
    keys.length === others.length &&
    keys.every((key, index) => key === others[index] && equal(a[key], b[key]))
  );
}

const gameEvent = ([entity, name, fields, channel]) =>
  channel == null ? { entity, name, fields } : { entity, name, fields, channel };

class ViewState {
  ownId = null;
  me = null;
  entities = new Map();
  view = null;
  camera = null;
  map = "main";
  instance = null;
  /** Empty on `main`, whose size is in the welcome. */
  mapSize = [];
  terrain = null;
  /** The ids that the last snapshot listed as in view, and whose states it left to later frames. */
  #pending = new Set();
  #originals = new Originals();

  constructor(clock) {
    this.clock = clock;
  }

  /** Applies a frame message, and returns what changed as the `Frame` that listeners get. */
  apply([, tick, , snapshot, left, states, moves, changes, events, , view, destroyed, pending]) {
    const gone = this.#remove(left, snapshot ? states : null, pending ?? []);
    const frame = {
      tick,
      snapshot,
      left: gone,
      entered: [],
      destroyed: destroyed.filter((id) => gone.includes(id)),
      changed: new Map(),
      events: events.map(gameEvent),
    };
    this.clock.frameArrived(tick, performance.now());
    for (const state of states) this.#applyState(state, frame);
    if (moves.length % MOVE_BYTES) throw new RangeError(`frame ${tick} has a broken move`);
    const records = dataView(moves);
    for (let at = 0; at < moves.length; at += MOVE_BYTES) {
      applyMotion(this.#entity(readId(records, at)), records, at + 8);
    }
    for (const [id, change] of changes) {
      const entity = this.#entity(id);
      const isEdited = Array.isArray(change);
      if (!isEdited) this.#originals.remember(entity, change);
      this.#applyProps(entity, isEdited ? this.#originals.edit(entity, change) : change, frame);
    }
    for (const [shape, radius, leaveRadius, camera, map, terrain] of view) {
      if (terrain?.length) this.terrain = new KnownTerrain(terrain, tick, this.terrain);
      else if (terrain) this.terrain = null;
      [this.map, this.instance, ...this.mapSize] = map ?? ["main", null];
      this.view = shape === null ? null : { shape, radius, leaveRadius };
      const [x, y, halfWidth, halfDepth] = camera ?? [];
      this.camera = camera && { x, y, halfWidth, halfDepth };
    }
    if (this.me === null) throw new RangeError(`frame ${tick} does not hold the player itself`);
    if (snapshot) this.#dropLostProps(states, changes);
    return frame;
  }

  /** A snapshot restates all that the player has, so a deploy has removed any other. */
  #dropLostProps(states, changes) {
    const restated = [
      ...states.filter(([id]) => id === this.ownId).map(([, , , props]) => props),
      ...changes.filter(([id]) => id === this.ownId).map(([, change]) => change),
    ].filter((props) => !Array.isArray(props));
    for (const name of Object.keys(this.me.props)) {
      if (!restated.some((props) => Object.hasOwn(props, name))) delete this.me.props[name];
    }
  }

  /** Removes the entities that left or that a snapshot omits, and returns their ids. */
  #remove(left, snapshotStates, pending) {
    let gone = left.filter((id) => id !== this.ownId);
    if (snapshotStates) {
      this.#pending = new Set(pending);
      const staying = new Set([...snapshotStates.map(([id]) => id), ...pending]);
      for (const id of gone) staying.delete(id);
      gone = [...this.entities.keys()].filter((id) => !staying.has(id));
    } else gone = gone.filter((id) => this.entities.has(id) || !this.#pending.has(id));
    for (const id of gone) {
      freezeMotion(this.#entity(id));
      this.entities.delete(id);
    }
    return gone;
  }

  #applyState([id, motion, kind, props], frame) {
    if (motion.length !== MOTION_BYTES) throw new RangeError(`entity ${id} has a broken motion`);
    const own = id === this.ownId;
    let entity = own ? this.me : this.entities.get(id);
    if (entity) {
      entity.kind = kind;
      this.#applyProps(entity, props, frame);
      // The player's own state leaves out its owner-only properties.
      for (const name of own ? [] : Object.keys(entity.props)) {
        if (!Object.hasOwn(props, name)) delete entity.props[name];
      }
    } else {
      entity = new Entity(id, kind, props, this.clock);
      if (own) this.me = entity;
      else {
        this.entities.set(id, entity);
        frame.entered.push(id);
      }
    }
    this.#originals.remember(entity, props);
    applyMotion(entity, dataView(motion), 0);
  }

  #applyProps({ id, props }, values, frame) {
    for (const [name, value] of Object.entries(values)) {
      if (Object.hasOwn(props, name) && equal(props[name], value)) continue;
      if (!frame.changed.has(id)) frame.changed.set(id, {});
      setOwn(frame.changed.get(id), name, value);
      setOwn(props, name, value);
    }
  }

  #entity(id) {
    const entity = id === this.ownId ? this.me : this.entities.get(id);
    if (!entity) throw new RangeError(`a frame speaks of entity ${id}, which is not in view`);
    return entity;
  }
}

// A player's session, which `connect` opens.


class Client extends Session {
  #connection;
  #viewState;
  #inputs = new InputQueue();
  #prediction = new Prediction((place, direction, speed) =>
    afterStep(place, direction, speed, this.tickRate, this.mapSize, this.terrain),
  );
  #stepTimer;
  #hello;
  #mapSize;
  #fingerprint = null;
  /** The message that must come next on this socket: "welcome", "snapshot" or any "frame". */
  #expected = "welcome";

  static async open(urls, { name, token, options = {}, delayMs, teleportDistance, ...settings }) {
    if ((name == null) === (token == null)) throw new TypeError("give either a name or a token");
    if (name != null) checkName(name, "a name");
    else if (typeof token !== "string") throw new TypeError("a token must be a string");
    checkMap(options, "options");
    checkSettings({}, { delayMs, teleportDistance });
    const connection = new Connection(urls, ["frame", "event", "fingerprint"], settings);
    const client = new Client(connection);
    client.#connection = connection;
    client.#viewState = new ViewState(new RenderClock(delayMs, teleportDistance));
    const login = name != null ? { name } : { token };
    client.#hello = packMessage([HELLO, VERSION, { ...login, options }], 2);
    await connection.open({
      hello: () => client.#hello,
      receive: (message) => {
        if (message[0] === WELCOME) client.#onWelcome(message);
        else if (message[0] === FRAME) client.#onFrame(message);
        else if (message[0] === FINGERPRINT) client.#onFingerprint(message[1]);
      },
      lost: () => {
        client.#expected = "welcome";
        client.#inputs.pause();
      },
      ended: (ending) => {
        clearTimeout(client.#stepTimer);
        client.#inputs.rejectAll(ending);
      },
    });
    return client;
  }

  get me() {
    return this.#viewState.me;
  }

  get id() {
    return this.me.id;
  }

  get entities() {
    return this.#viewState.entities;
  }

  get view() {
    return this.#viewState.view;
  }

  get camera() {
    return this.#viewState.camera;
  }

  get tick() {
    return this.#viewState.clock.tick;
  }

  get tickRate() {
    return this.#viewState.clock.rate;
  }

  get map() {
    return this.#viewState.map;
  }

  get instance() {
    return this.#viewState.instance;
  }

  get mapSize() {
    return this.map === "main" ? this.#mapSize : this.#viewState.mapSize;
  }

  get terrain() {
    return this.#viewState.terrain;
  }

  get fingerprint() {
    return this.#fingerprint;
  }

  get unappliedInputs() {
    return this.#inputs.unapplied;
  }

  get canSteer() {
    return this.#prediction.isAllowed;
  }

  get predictedPosition() {
    this.#takeSteps(); // A picture may come just before the timer.
    return this.#prediction.position(performance.now()) ?? this.me.positionAt(this.renderTick());
  }

  get predictedFacing() {
    return this.#prediction.facing ?? this.me.facing;
  }

  get correction() {
    return this.#prediction.correction;
  }

  renderTick(now = performance.now()) {
    return this.#viewState.clock.read(now);
  }

  steer(dx, dy, facing = null) {
    if (this.ending) throw this.ending;
    this.#prediction.steer(dx, dy, facing, performance.now());
    this.#takeSteps();
  }

  moveTo(x, y) {
    if (this.ending) throw this.ending;
    this.#inputs.replace(MOVE, coordinates(x, y));
  }

  moveCamera(x, y, halfWidth, halfDepth) {
    if (this.ending) throw this.ending;
    if (halfWidth < 0 || halfDepth < 0) throw new RangeError("a camera's size cannot be negative");
    this.#inputs.replace(CAMERA, coordinates(x, y, halfWidth, halfDepth));
  }

  async call(command, args = {}) {
    if (this.ending) throw this.ending;
    checkName(command, "a command's name");
    checkMap(args, "arguments");
    return this.#inputs.call(command, args, this.#viewState.clock.shown(performance.now()));
  }

  logOut() {
    return this.close();
  }

  #takeSteps() {
    clearTimeout(this.#stepTimer);
    if (this.ending) return;
    const now = performance.now();
    const message = this.#prediction.advance(now);
    if (message && this.#expected === "frame") this.#connection.send(packMessage(message));
    const wait = this.#prediction.due - now;
    if (wait < Infinity) this.#stepTimer = setTimeout(() => this.#takeSteps(), Math.ceil(wait));
  }

  #onWelcome([, entity, secret, tickRate, width, height, grace]) {
    if (this.#expected !== "welcome" || entity !== (this.#viewState.ownId ?? entity)) {
      throw new RangeError("it sent a second welcome, or one for another player");
    }
    if (!(tickRate > 0)) throw new RangeError("its welcome has no tick rate");
    this.#expected = "snapshot";
    this.#hello = packMessage([HELLO, VERSION, { resume: [entity, secret] }]);
    this.#mapSize = [width, height];
    this.#connection.graceMs = 1000 * grace;
    this.#viewState.ownId = entity;
    this.#viewState.clock.reset(tickRate);
    this.#prediction.tickMs = 1000 / tickRate;
    this.#inputs.resume((data) => this.#connection.send(data));
  }

  #onFingerprint(fingerprint) {
    const changed = this.#fingerprint !== null && fingerprint !== this.#fingerprint;
    this.#fingerprint = fingerprint;
    if (changed) this.#connection.emit("fingerprint", fingerprint);
  }

  #onFrame(message) {
    const { 1: tick, 2: applied, 3: snapshot, 9: results, 13: steering } = message;
    if (this.#expected === "frame") {
      if (!(tick > this.tick)) throw new RangeError(`frame ${tick} came after frame ${this.tick}`);
    } else if (this.#expected !== "snapshot" || !snapshot) {
      throw new RangeError("a connection must start with a welcome and a snapshot");
    }
    this.#expected = "frame";
    const [map, instance] = [this.map, this.instance];
    const frame = this.#viewState.apply(message);
    if (steering?.length || snapshot) {
      const jumps = map !== this.map || instance !== this.instance;
      this.#prediction.takeProgress(steering, performance.now(), jumps);
      this.#takeSteps();
    }
    this.#inputs.confirm(applied, results);
    this.#connection.established();
    this.#connection.emit("frame", frame);
    for (const event of frame.events) this.#connection.emit("event", event);
  }
}

function connect(urls, settings = {}) {
  return Client.open(urls, settings);
}

// What an inspector asks for beside surveys: an area, an entity to follow, and players by name.


const MAX_LAYER = 2 ** 31 - 1;

/** Whether two areas, as the protocol has them, are on one layer of one zone. */
const isSameLayer = (one, other) => [0, 1, 2].every((place) => one?.[place] === other?.[place]);

const readArea = ([map, instance, layer, ...bounds]) => ({ map, instance, layer, bounds });

function readWalls([cell, bounds, cellsPerSquare, x, y, columns, rows, bits]) {
  if (bits.length * 4 !== columns * rows) throw new RangeError("a plan has broken walls");
  const squares = new Uint8Array(columns * rows);
  for (let i = 0; i < squares.length; i++) squares[i] = (bits[i >> 2] >> (6 - 2 * (i & 3))) & 3;
  return { cell, bounds, cellsPerSquare, x, y, columns, rows, squares };
}

function readTraps(bytes) {
  if (bytes.length % TRAP_BYTES) throw new RangeError("a trap is cut short");
  const view = dataView(bytes);
  return Array.from({ length: bytes.length / TRAP_BYTES }, (_, index) => {
    const at = index * TRAP_BYTES;
    const [x, y, radius] = [8, 12, 16].map((offset) => view.getFloat32(at + offset, true));
    return { entity: readId(view, at), x, y, radius };
  });
}

const readListed = ([count, pairs]) => ({
  count,
  entities: pairs.map(([id, kind]) => ({ id, kind })),
});

class Inspection {
  plan = null;
  traps = null;
  details = null;

  #connection;
  #area = null;
  #entity = null;
  /** By name: the promises of `find` that wait for an answer. */
  #searches = new Map();
  /** Whether the socket has been sent the requests that stand. */
  #isCurrent = false;

  constructor(connection) {
    this.#connection = connection;
  }

  look(given) {
    let area = null;
    if (given != null) {
      const { map = "main", instance = null, layer = 0, bounds } = given;
      if (typeof map !== "string" || typeof (instance ?? "") !== "string") {
        throw new TypeError("the names of a map and of an instance must be strings");
      }
      if (!(Number.isInteger(layer) && layer >= 0 && layer <= MAX_LAYER)) {
        throw new RangeError(`a layer is a whole number from 0 to ${MAX_LAYER}`);
      }
      const [x0, y0, x1, y1] = bounds ?? [];
      if (!([x0, y0, x1, y1].every((at) => Math.abs(at) <= 1e9) && x0 <= x1 && y0 <= y1)) {
        throw new RangeError("bounds are [x0, y0, x1, y1] within 1e9, with x0 <= x1 and y0 <= y1");
      }
      area = [map, instance?.normalize() ?? null, layer, ...coordinates(x0, y0, x1, y1)];
    }
    this.#send([LOOK, area]);
    if (!isSameLayer(area, this.#area)) this.plan = this.traps = null;
    this.#area = area;
  }

  follow(entity) {
    entity ??= null;
    if (entity !== null && !(Number.isSafeInteger(entity) && entity >= 0)) {
      throw new TypeError("an entity's id is a whole number from 0 to 2 ** 53 - 1");
    }
    this.#send([FOLLOW, entity]);
    if (entity !== this.#entity) this.details = null;
    this.#entity = entity;
  }

  async find(name) {
    if (typeof name !== "string") throw new TypeError("a name must be a string");
    if (this.#connection.ending) throw this.#connection.ending;
    if (!this.#searches.has(name)) {
      this.#send([FIND, name]);
      this.#searches.set(name, []);
    }
    return new Promise((resolve, reject) => this.#searches.get(name).push({ resolve, reject }));
  }

  /** Call it for each chart. After a socket's first, this sends the requests that stand. */
  established() {
    if (this.#isCurrent) return;
    this.#isCurrent = true;
    if (this.#area) this.#send([LOOK, this.#area]);
    if (this.#entity !== null) this.#send([FOLLOW, this.#entity]);
    for (const name of this.#searches.keys()) this.#send([FIND, name]);
  }

  lost() {
    this.#isCurrent = false;
  }

  ended(error) {
    for (const name of [...this.#searches.keys()]) this.#settle(name, "reject", error);
  }

  receive([tag, subject, ...items]) {
    if (tag === PLAN && isSameLayer(subject, this.#area)) this.#onPlan(subject, items);
    else if (tag === TRAPS && isSameLayer(subject, this.#area)) this.#onTraps(subject, items);
    else if (tag === DETAILS && subject === this.#entity) this.#onDetails(subject, items);
    else if (tag === FOUND) this.#onFound(subject, items);
    else if (tag === DECLINED) this.#onDeclined(subject, items);
  }

  /** It packs the message in any case, so that one that is too large throws to its caller. */
  #send(message) {
    const data = packMessage(message);
    if (this.#isCurrent) this.#connection.send(data);
  }

  #onPlan(area, [walls, listed, roomCount]) {
    const rooms = listed.map(([name, corners]) => ({ name, corners }));
    this.plan = { area: readArea(area), walls: walls && readWalls(walls), rooms, roomCount };
    this.#connection.emit("plan", this.plan);
  }

  #onTraps(area, [bytes, count]) {
    this.traps = { area: readArea(area), circles: readTraps(bytes), count };
    this.#connection.emit("traps", this.traps);
  }

  #onDetails(id, [state, player, facts, tick, exact, sees, seenBy]) {
    const account = player && { name: player[0], guest: player[1] };
    [sees, seenBy] = [sees, seenBy].map(readListed);
    this.details = { id, state, account, facts, tick, exact, sees, seenBy };
    this.#connection.emit("details", this.details);
  }

  #onFound(sought, [players]) {
    const found = players.map(([id, name, guest, online]) => ({ id, name, guest, online }));
    this.#settle(sought, "resolve", found);
  }

  #onDeclined([tag, subject], [reason]) {
    if (tag === FIND) return this.#settle(subject, "reject", new ClientError(printable(reason)));
    this.#connection.emit("declined", { request: tag === LOOK ? "look" : "follow", reason });
  }

  #settle(name, how, value) {
    for (const waiting of this.#searches.get(name) ?? []) waiting[how](value);
    this.#searches.delete(name);
  }
}

// A session that watches the whole world, which `inspect` opens.


const DotFlag = Object.freeze({ GHOST: 1, PLAYER: 2, HANDED_OFF: 4 });

/** Unpacks a survey's records, one for each entity or ghost, into columns. */
function readDots(bytes) {
  if (bytes.length % DOT_BYTES) throw new RangeError("a survey has a broken dot");
  const [view, length] = [dataView(bytes), bytes.length / DOT_BYTES];
  const id = new Float64Array(length);
  const [x, y, vx, vy] = Array.from({ length: 4 }, () => new Float32Array(length));
  const [kind, flags] = [new Uint16Array(length), new Uint16Array(length)];
  for (let i = 0, at = 0; i < length; i++, at += DOT_BYTES) {
    id[i] = readId(view, at);
    x[i] = view.getFloat32(at + 8, true);
    y[i] = view.getFloat32(at + 12, true);
    vx[i] = view.getFloat32(at + 16, true);
    vy[i] = view.getFloat32(at + 20, true);
    kind[i] = view.getUint16(at + 24, true);
    flags[i] = view.getUint16(at + 26, true);
  }
  return { length, id, x, y, vx, vy, kind, flags };
}

/** Unpacks the facing, the layer and the team of each of so many dots. */
function readTraits(length, bytes) {
  if (bytes.length !== length * TRAITS_BYTES) throw new RangeError("a survey has broken traits");
  const [view, facing] = [dataView(bytes), new Float32Array(length)];
  const [layer, team] = [new Uint32Array(length), new Uint32Array(length)];
  for (let i = 0, at = 0; i < length; i++, at += TRAITS_BYTES) {
    facing[i] = view.getFloat32(at, true);
    layer[i] = view.getUint32(at + 4, true);
    team[i] = view.getUint32(at + 8, true);
  }
  return { facing, layer, team };
}

/** Unpacks where each of so many dots is on its own map. */
function readPlaces(bytes, length) {
  if (bytes.length !== length * PLACE_BYTES) throw new RangeError("a survey has a broken place");
  const [view, zone] = [dataView(bytes), new Uint16Array(length)];
  const [x, y, vx, vy] = Array.from({ length: 4 }, () => new Float32Array(length));
  for (let i = 0, at = 0; i < length; i++, at += PLACE_BYTES) {
    x[i] = view.getFloat32(at, true);
    y[i] = view.getFloat32(at + 4, true);
    vx[i] = view.getFloat32(at + 8, true);
    vy[i] = view.getFloat32(at + 12, true);
    zone[i] = view.getUint16(at + 16, true);
  }
  return { x, y, vx, vy, zone };
}

const readZone = ([map, instance, entities, players]) => ({ map, instance, entities, players });

class Inspector extends Session {
  #connection;
  #inspection;
  #chart;
  #regions = new Map();
  /** For each recent survey, its arrival time minus its tick's time on the world's clock. */
  #lags = [];

  static async open(urls, { token, ...settings }) {
    if (token != null && typeof token !== "string") throw new TypeError("a token must be a string");
    const hello = packMessage([HELLO, VERSION, { inspect: true, token: token ?? undefined }]);
    const events = ["chart", "survey", "plan", "traps", "details", "declined"];
    const connection = new Connection(urls, events, settings);
    const inspector = new Inspector(connection);
    inspector.#connection = connection;
    const inspection = (inspector.#inspection = new Inspection(connection));
    await connection.open({
      hello: () => hello,
      receive: (message) => {
        if (message[0] === CHART) inspector.#onChart(message);
        else if (message[0] === SURVEY) inspector.#onSurvey(message);
        else inspection.receive(message);
      },
      lost: () => inspection.lost(),
      ended: (error) => inspection.ended(error),
    });
    return inspector;
  }

  get name() {
    return this.#chart.name;
  }

  get tickRate() {
    return this.#chart.tickRate;
  }

  get mapSize() {
    return this.#chart.mapSize;
  }

  get maps() {
    return this.#chart.maps;
  }

  get regions() {
    return this.#regions;
  }

  get plan() {
    return this.#inspection.plan;
  }

  get traps() {
    return this.#inspection.traps;
  }

  get details() {
    return this.#inspection.details;
  }

  look(area) {
    this.#inspection.look(area);
  }

  follow(id) {
    this.#inspection.follow(id);
  }

  findPlayers(name) {
    return this.#inspection.find(name);
  }

  #onChart([, name, tickRate, width, height, regions, maps = [["main", width, height, 0]]]) {
    this.#chart = { name, tickRate, mapSize: [width, height], maps: new Map() };
    for (const [name, width, height, origin] of maps)
      this.#chart.maps.set(name, { size: [width, height], instanced: origin === null, origin });
    const before = new Map(this.#regions);
    this.#regions.clear();
    for (const [id, x0, y0, x1, y1] of regions) {
      const region = before.get(id) ?? { id, survey: null };
      this.#regions.set(id, Object.assign(region, { bounds: [x0, y0, x1, y1] }));
    }
    this.#inspection.established();
    this.#connection.established();
    this.#connection.emit("chart", this.#regions);
  }

  #onSurvey([, id, tick, figures, kinds, dotBytes, zoneEntries = [], placeBytes, traitBytes]) {
    const region = this.#regions.get(id);
    if (!region) return; // The region is not in the chart yet, or has been removed.
    const [receivedAt, worldMs] = [performance.now(), (1000 * tick) / this.tickRate];
    if (this.#lags.push(receivedAt - worldMs) > ARRIVALS_KEPT) this.#lags.shift();
    const takenAt = worldMs + Math.min(...this.#lags);
    const [dots, zones] = [readDots(dotBytes), zoneEntries.map(readZone)];
    Object.assign(dots, readTraits(dots.length, traitBytes));
    const places = this.maps.size > 1 ? readPlaces(placeBytes, dots.length) : null;
    region.survey = { tick, takenAt, receivedAt, figures, kinds, dots, zones, places };
    this.#connection.emit("survey", region);
  }
}

function inspect(urls, settings = {}) {
  return Inspector.open(urls, settings);
}

// The public names of the client. worldshard.d.ts declares their types.

export { ClientError, CommandError, Disconnected, DotFlag, Expired, LoginRefused, OutcomeUnknown, Replaced, Unreachable, connect, inspect, msgpack };
