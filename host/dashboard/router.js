// Pages' addresses. They are fragments, so they need nothing of the server, and work under a proxy's prefix.

/** @typedef {Record<string, string | null>} Changes Null or an empty text removes a parameter. */

/** @type {() => void} */
let paramsChanged = () => {};

export function currentRoute() {
  const url = new URL(`http://page/${location.hash.replace(/^#\/*/, "")}`);
  const [section = "", name = ""] = url.pathname.slice(1).split("/").map(decode);
  return { section, name, params: url.searchParams };
}

/** @param {string} part */
function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** @param {string} section @param {string} [name] @param {Changes} [params] */
export function href(section, name, params = {}) {
  const query = new URLSearchParams(Object.entries(params).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return `#/${section}${name ? `/${encodeURIComponent(name)}` : ""}${query.size > 0 ? `?${query}` : ""}`;
}

/** Stays on the page, and adds nothing to the history. @param {Changes} changes */
export function storeParams(changes) {
  const { section, name, params } = currentRoute();
  history.replaceState(null, "", href(section, name, { ...Object.fromEntries(params), ...changes }));
}

/** Also reads the page again. @param {Changes} changes */
export function setParams(changes) {
  storeParams(changes);
  paramsChanged();
}

/** @param {() => void} listener */
export function onParams(listener) {
  paramsChanged = listener;
}
