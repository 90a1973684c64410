// The second socket that a client opens when its gateway redirects it to another.

import { msgpack } from "./msgpack.js";
import { GOODBYE, WELCOME } from "./protocol.js";

export const SOCKET_OPEN = 1;
/** How long the new socket may wait for its welcome. */
const WELCOME_TIMEOUT_MS = 35_000;
/** How long the old socket may stay open after that welcome. */
const SWITCH_TIMEOUT_MS = 2000;

/** Buffers its messages until the old socket has ended, so that frames stay in order. */
export class StandbySocket {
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
