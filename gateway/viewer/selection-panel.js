// The panel of the selection: the entities and the point, and the last entity's values in full.

import { byId, element, setText, showProblem } from "./dom.js";
import { count, point } from "./format.js";
import { showKeyed, showValues } from "./live-lists.js";
import { MAX_SELECTED } from "./picker.js";
import { selection } from "./selection.js";

const MAX_LISTED = 60;

/** A page on plain http has no `navigator.clipboard`, but may still copy what is selected. */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const [focused, field] = [document.activeElement, element("textarea", text, "unseen")];
    field.readOnly = true;
    document.body.append(field);
    field.select();
    const isCopied = document.execCommand("copy");
    field.remove();
    focused?.focus();
    return isCopied;
  }
}

export class SelectionPanel {
  #mode;
  #picker;
  /** How many of several selected entities have been dropped because they were destroyed. */
  #dropped = 0;

  constructor(currentMode, picker) {
    [this.#mode, this.#picker] = [currentMode, picker];
    const onClick = (id, listener) => byId(id).addEventListener("click", listener);
    onClick("copy-id", () => this.#copy(String(selection.id)));
    onClick("copy-ids", () => this.#copy(`[${selection.ids.join(", ")}]`));
    onClick("select-alike", () => picker.selectAlike());
    onClick("walk-to-entity", () => picker.walkToSelection());
    onClick("walk-to-point", () => this.#mode().walkTo(selection.point));
    onClick("deselect", () => selection.remove([selection.id]));
    onClick("clear-selection", () => {
      selection.clear();
      byId("map").focus({ preventScroll: true });
    });
    selection.onChange((what) => {
      if (what === "entities") {
        this.#dropped = 0;
        setText(byId("copy-outcome"), "");
        // Selected text stands still, and must not be taken for the next entity's.
        if (byId("selection").contains(getSelection().anchorNode)) getSelection().removeAllRanges();
      }
      queueMicrotask(() => this.update()); // The picker sets its stack after the selection.
    });
  }

  update() {
    const { scene, ownId } = this.#mode();
    const entity = scene && selection.id !== null ? this.#selected(scene) : null;
    const several = selection.ids.length > 1 ? `${count(selection.ids.length)} selected` : null;
    setText(byId("selection-tab"), several ?? entity?.title ?? "Selection");
    byId("selection").hidden = !scene;
    byId("nothing-selected").hidden = selection.id !== null;
    byId("clear-selection").hidden = selection.id === null && !selection.point;
    byId("chosen-point").hidden = !selection.point;
    byId("walk-to-point").hidden = ownId === undefined;
    if (selection.point) setText(byId("point"), point(...selection.point));
    byId("selected").hidden = !entity;
    byId("several").hidden = !several;
    showProblem(byId("selection-note"), this.#note());
    if (!entity) return;

    setText(byId("several-count"), several ?? "");
    this.#list(byId("selected-list"), selection.ids, scene, (id) => selection.add([id]), true);
    const stack = this.#picker.stack.filter((id) => id === entity.id || scene.find(id).at);
    byId("stack").hidden = stack.length < 2;
    this.#list(byId("stack-list"), stack, scene, (id) => this.#swapFor(id), false);
    setText(byId("selected-title"), entity.title);
    setText(byId("selected-id"), String(entity.id));
    showProblem(byId("selected-absence"), entity.absence ?? "");
    byId("walk-to-entity").hidden = ownId === undefined || entity.id === ownId || !entity.at;
    byId("select-alike").hidden = !entity.group;
    byId("deselect").hidden = !several;
    showValues(byId("selected-facts"), entity.facts);
    showValues(byId("selected-props"), Object.entries(entity.props ?? {}));
  }

  /** A command would refuse an army for one dead soldier, so the dead leave a group. */
  #selected(scene) {
    const dead =
      selection.ids.length > 1 ? selection.ids.filter((id) => scene.isDestroyed(id)) : [];
    if (dead.length === selection.ids.length) dead.pop();
    if (dead.length > 0) {
      const dropped = this.#dropped + dead.length;
      selection.remove(dead);
      this.#dropped = dropped;
    }
    return scene.find(selection.id);
  }

  #note() {
    const { leftOut } = this.#picker;
    if (leftOut)
      return `At most ${count(MAX_SELECTED)} can be selected: ${count(leftOut)} were left out.`;
    return this.#dropped ? `Destroyed, and no longer selected: ${count(this.#dropped)}.` : "";
  }

  #swapFor(id) {
    selection.set([...selection.ids.slice(0, -1).filter((each) => each !== id), id]);
  }

  /** With `byNumber` the buttons keep their places when the order of the ids changes. */
  #list(list, ids, scene, choose, byNumber) {
    const listed = (byNumber ? [...ids].sort((a, b) => a - b) : ids).slice(0, MAX_LISTED);
    const newButton = (id) => {
      const button = element("button");
      button.addEventListener("click", () => choose(id));
      return button;
    };
    showKeyed(list, listed, newButton).forEach((button, index) => {
      const { id, title, at } = scene.find(listed[index]);
      setText(button, title);
      button.ariaPressed = id === selection.id;
      button.classList.toggle("absent", !at);
    });
    list.dataset.more =
      ids.length > listed.length ? `and ${count(ids.length - listed.length)} more` : "";
  }

  async #copy(text) {
    setText(byId("copy-outcome"), (await copy(text)) ? "Copied" : "The browser would not copy it");
  }
}
