// The socket to a gateway: logging in and out, pings, reconnecting and following redirects.

import { Disconnected, goodbyeError, Unreachable } from "./errors.js";
import { msgpack } from "./msgpack.js";
import { BYE, DEVELOPMENT, GOODBYE, packMessage, PING, PONG } from "./protocol.js";
import { DESCRIBE, DESCRIPTION, QUEUED, REDIRECT, RESUMABLE } from "./protocol.js";
import { SOCKET_OPEN, StandbySocket } from "./standby.js";
import { checkSettings, gatewayUrls } from "./validation.js";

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
export class Connection {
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
