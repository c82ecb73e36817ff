// Builds and updates elements. Text only ever becomes a text node, so nothing that users write can be markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: Event) => void) | Record<string, string>>} Attributes */

/** Control codes, and those that would turn the text around them backwards. */
const UNSEEN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/**
 * The handlers take a function, and `style` an object, since the page's policy forbids both as text.
 * @param {keyof HTMLElementTagNameMap} tag @param {Attributes} attributes @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (typeof value === "object") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (value) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children */
function nodes(children) {
  return children.flatMap((child) => {
    if (!child) return [];
    return typeof child === "string" ? document.createTextNode(child.replace(UNSEEN, "\ufffd")) : child;
  });
}

/** A link to one of the dashboard's pages. @param {string} fragment @param {Child[]} children */
export const link = (fragment, ...children) => h("a", { href: fragment }, ...children);

/** What the field that an event comes from holds. @param {Event} event */
export const typed = ({ target }) =>
  target instanceof HTMLInputElement || target instanceof HTMLSelectElement ? target.value : "";

/** @template {Element} T @param {string} id @param {new () => T} type */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
export const byId = (id) => find(id, HTMLElement);

/**
 * Gives an element these children. It keeps the nodes that it has where it can, matching them by `data-key`, so that
 * an update disturbs neither the focus nor a selection.
 * @param {HTMLElement} parent @param {Child[]} children
 */
export function render(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? lineage(document.activeElement) : [];
  patchChildren(parent, nodes(children));
  if (focused[0] !== document.activeElement) focusNearest(focused);
}

/** An element and its ancestors. @param {Element | null} element @returns {HTMLElement[]} */
export function lineage(element) {
  return element instanceof HTMLElement ? [element, ...lineage(element.parentElement)] : [];
}

/** Focuses the first of these that is still there and takes the focus. @param {HTMLElement[]} elements */
export function focusNearest(elements) {
  elements.find((element) => {
    element.focus({ preventScroll: true });
    return document.activeElement === element;
  });
}

/** @param {Node} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  /** @param {Node} node */
  const keyOf = (node) => `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const next = wanted.map((node) => patch(spare.get(keyOf(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  next.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/** @param {Node | undefined} old @param {Node} wanted */
function patch(old, wanted) {
  if (old instanceof HTMLElement && wanted instanceof HTMLElement) {
    for (const name of new Set([...old.getAttributeNames(), ...wanted.getAttributeNames()])) {
      const value = wanted.getAttribute(name);
      // Whether a <details> is open is the reader's choice.
      if (value === old.getAttribute(name) || name === "open") continue;
      if (value === null) old.removeAttribute(name);
      else if (name === "style") old.style.cssText = value;
      else old.setAttribute(name, value);
    }
    Object.assign(old, { onclick: wanted.onclick, oninput: wanted.oninput });
    patchChildren(old, [...wanted.childNodes]);
  } else if (old && old.nodeValue !== wanted.nodeValue) {
    old.nodeValue = wanted.nodeValue;
  }
  return old ?? wanted;
}
