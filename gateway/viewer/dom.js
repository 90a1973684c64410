// Writes to the page. Nothing in the viewer parses markup, so names and chat stay text.

export const byId = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Leaves equal text alone, which keeps a selection and does not wake a screen reader. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function showProblem(node, text) {
  node.hidden = !text;
  setText(node, text);
}

/** Fills a `dl` from [term, text] pairs. */
export function showFacts(list, facts) {
  while (list.children.length > 2 * facts.length) list.lastChild.remove();
  while (list.children.length < 2 * facts.length) list.append(element("dt"), element("dd"));
  facts.flat().forEach((text, index) => setText(list.children[index], text));
}

/** Whether a key is meant for a field, a dialog or the browser, and so not for the map. */
export function isKeyTaken({ target, ctrlKey, metaKey, altKey }) {
  const takers = "input:not([type=checkbox], [type=radio]), select, dialog";
  return ctrlKey || metaKey || altKey || target.closest(takers) !== null;
}
