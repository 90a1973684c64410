// What the user has chosen on the map: some entities, and a point. Both modes share it.

class Selection {
  /** The chosen entities' ids, oldest first. The list is replaced, and never changed. */
  ids = [];
  /** The chosen point on the shown map as [x, y], or null. It stays when entities are chosen. */
  point = null;
  #listeners = new Set();

  /** The id that was chosen last, whose values the panel shows, or null. */
  get id() {
    return this.ids.at(-1) ?? null;
  }

  /** Calls `listener("entities")` or `listener("point")` after each change. */
  onChange(listener) {
    this.#listeners.add(listener);
  }

  set(ids) {
    const unique = [...new Set(ids)];
    if (unique.length === this.ids.length && unique.every((id, at) => id === this.ids[at])) return;
    this.ids = unique;
    this.#tell("entities");
  }

  add(ids) {
    const added = new Set(ids);
    this.set([...this.ids.filter((id) => !added.has(id)), ...added]);
  }

  remove(ids) {
    const removed = new Set(ids);
    this.set(this.ids.filter((id) => !removed.has(id)));
  }

  setPoint(point) {
    if (point === null && this.point === null) return;
    this.point = point;
    this.#tell("point");
  }

  clear() {
    this.set([]);
    this.setPoint(null);
  }

  #tell(what) {
    for (const listener of this.#listeners) listener(what);
  }
}

export const selection = new Selection();
