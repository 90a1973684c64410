// The members that `Client` and `Inspector` share: the public side of their connection.

export class Session {
  #connection;

  constructor(connection) {
    this.#connection = connection;
  }

  get state() {
    return this.#connection.state;
  }

  get connected() {
    return this.state === "connected";
  }

  get url() {
    return this.#connection.url;
  }

  get resumes() {
    return this.#connection.resumes;
  }

  get roundTripMs() {
    return this.#connection.roundTripMs;
  }

  get bytesReceived() {
    return this.#connection.bytesReceived;
  }

  get ending() {
    return this.#connection.ending;
  }

  get closed() {
    return this.#connection.closed;
  }

  on(event, listener) {
    return this.#connection.on(event, listener);
  }

  close() {
    return this.#connection.close();
  }
}
