// The errors that the client throws and rejects with.

export class ClientError extends Error {
  name = "ClientError";
}

export class CommandError extends ClientError {
  name = "CommandError";

  constructor(command, code, reason) {
    const prefix = String(reason).startsWith(`${command}: `) ? "" : `${command}: `;
    super(printable(`${prefix}${reason} (${code})`));
    Object.assign(this, { command, code, reason });
  }
}

export class OutcomeUnknown extends ClientError {
  name = "OutcomeUnknown";
}

export class Disconnected extends ClientError {
  name = "Disconnected";

  constructor(code, reason, options) {
    super(printable(`${reason} (${code})`), options);
    Object.assign(this, { code: printable(code), reason: printable(reason) });
  }
}

export class Unreachable extends Disconnected {
  name = "Unreachable";
}

export class LoginRefused extends Disconnected {
  name = "LoginRefused";
}

export class Replaced extends Disconnected {
  name = "Replaced";
}

export class Expired extends Disconnected {
  name = "Expired";
}

export function goodbyeError(code, reason, loggedIn) {
  if (code === "replaced") return new Replaced(code, reason);
  if (code === "expired") return new Expired(code, reason);
  return loggedIn ? new Disconnected(code, reason) : new LoginRefused(code, reason);
}

/** Escapes control characters, because text from the server ends up in logs and terminals. */
export function printable(text) {
  return String(text).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (character) => {
    return `\\u{${character.codePointAt(0).toString(16)}}`;
  });
}
