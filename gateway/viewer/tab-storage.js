// What a reload of this tab keeps. Other tabs have their own, so each can be another player.
// A browser may forbid storage, and then nothing is kept.

const keyOf = (name) => `worldshard ${location.pathname} ${name}`;

export function remember(name, value) {
  try {
    sessionStorage.setItem(keyOf(name), JSON.stringify(value));
  } catch {
    // The page works without it.
  }
}

export function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(keyOf(name)));
  } catch {
    return null;
  }
}
