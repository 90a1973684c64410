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

export class Session {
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
