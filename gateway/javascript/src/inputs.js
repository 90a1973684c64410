// What a player sends: moves, camera changes and calls of commands.

import { CommandError, OutcomeUnknown, printable } from "./errors.js";
import { ACK, CALL, INPUT_WINDOW, packMessage } from "./protocol.js";

/** Numbers the inputs, keeps each until the world has applied it, and settles each call once. */
export class InputQueue {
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
