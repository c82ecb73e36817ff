// A list that the server filters, sorts and pages. What the reader has chosen is in the page's address.

import { isRefusal } from "./api.js";
import { h, typed } from "./dom.js";
import { counted, number, sentence } from "./format.js";
import { empty } from "./parts.js";
import { setParams } from "./router.js";

/** @import { Child } from "./dom.js" */
/** @import { Context } from "./types.js" */

/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: T) => Child | Child[]} cell
 * @property {string} [sort] The field, with `-` if the greatest is to come first.
 * @property {string} [look] `number`, `main` for the one that takes the room, and `wide` if a phone does without it.
 */

/**
 * @template T
 * @typedef {object} Listing
 * @property {string} route It may have parameters.
 * @property {string} noun
 * @property {string} sort Until the reader chooses.
 * @property {Column<T>[]} columns
 * @property {(item: T) => string} key
 * @property {Child[]} none What to say while there are none at all.
 * @property {string[]} [states] To filter by.
 * @property {string} [only] Terms that always apply.
 */

const PAGE_ROWS = 50;
const TYPING_PAUSE_MS = 250;
let typingTimer = 0;

/** @template T @param {Context} context @param {Listing<T>} listing */
export async function list({ get, params }, { route, noun, columns, key, none, states, only, ...listing }) {
  const [search, state] = [params.get("search") ?? "", params.get("state") ?? ""];
  const sort = params.get("sort") ?? listing.sort;
  const skipped = PAGE_ROWS * Math.max((Number.parseInt(params.get("page") ?? "", 10) || 1) - 1, 0);
  const terms = [only, state && `state:${state}`, search].filter(Boolean).join(" ");
  const query = new URLSearchParams({ search: terms, sort, cursor: String(skipped), limit: String(PAGE_ROWS) });
  /** @type {{items: T[], total: number, refusal?: string}} */
  const { items, total, refusal } = await get(`${route}${route.includes("?") ? "&" : "?"}${query}`).catch((error) => {
    if (!isRefusal(error, 400)) throw error;
    return { items: [], total: 0, refusal: sentence(error.message) };
  });

  /** @param {Event} event */
  const oninput = (event) => {
    clearTimeout(typingTimer);
    const [text, input] = [typed(event), event.target];
    const isShown = () => input instanceof Node && input.isConnected;
    typingTimer = setTimeout(() => isShown() && setParams({ search: text, page: null }), TYPING_PAUSE_MS);
  };
  const label = `Find ${noun}s`;
  const options = states?.map((one) => /** @type {[string, string]} */ ([one, one]));
  const isFiltered = search || state || skipped > 0;
  return h(
    "section",
    { class: "panel list", "aria-label": `List of ${noun}s`, "data-key": noun },
    h(
      "header",
      {},
      h("span", { class: "count", role: "status" }, counted(total, noun)),
      h("input", {
        type: "search",
        value: search,
        placeholder: label,
        "aria-label": label,
        spellcheck: "false",
        oninput,
      }),
      options && choice("State", "state", state, [["", "Any state"], ...options]),
    ),
    items.length > 0
      ? table(columns, items, key, sort)
      : empty(...(isFiltered || refusal ? [refusal ?? "Nothing matches."] : none)),
    (total > PAGE_ROWS || skipped > 0) && pager(skipped, total),
  );
}

/** Sets a parameter of the address. @param {string} label @param {string} param @param {string} chosen @param {[string, string][]} options */
export function choice(label, param, chosen, options) {
  return h(
    "select",
    { "aria-label": label, "data-key": param, oninput: (event) => setParams({ [param]: typed(event), page: null }) },
    ...options.map(([value, text]) => {
      const option = h("option", { "data-key": value, selected: value === chosen }, text);
      option.setAttribute("value", value);
      return option;
    }),
  );
}

/**
 * With `sort`, its headings sort it.
 * @template T @param {Column<T>[]} columns @param {T[]} items @param {(item: T) => string} key @param {string} [sort]
 */
export function table(columns, items, key, sort) {
  /** @param {Column<T>} column */
  const head = ({ title, look, sort: own }) => {
    if (own === undefined || sort === undefined) return h("th", { scope: "col", class: look }, title);
    const reversed = sort.startsWith("-") ? sort.slice(1) : `-${sort}`;
    const isSorted = own === sort || own === reversed;
    const order = isSorted && (sort.startsWith("-") ? "descending" : "ascending");
    const onclick = () => setParams({ sort: isSorted ? reversed : own, page: null });
    return h("th", { scope: "col", class: look, "aria-sort": order }, h("button", { type: "button", onclick }, title));
  };
  /** @param {T} item */
  const row = (item) =>
    h(
      "tr",
      { "data-key": key(item) },
      ...columns.map(({ look, cell }) => h("td", { class: look }, ...[cell(item)].flat())),
    );
  return h("table", {}, h("thead", {}, h("tr", {}, ...columns.map(head))), h("tbody", {}, ...items.map(row)));
}

/** @param {number} skipped @param {number} total */
function pager(skipped, total) {
  const [page, pages] = [skipped / PAGE_ROWS + 1, Math.max(Math.ceil(total / PAGE_ROWS), 1)];
  /** Not `disabled`, which would drop the focus. @param {string} label @param {number} to */
  const step = (label, to) => {
    const isOff = to < 1 || to > pages;
    const onclick = () => isOff || setParams({ page: to > 1 ? String(to) : null });
    return h("button", { type: "button", class: "small", "aria-disabled": isOff && "true", onclick }, label);
  };
  const place = h("span", { class: "facts" }, `Page ${number(page)} of ${number(pages)}`);
  return h("footer", {}, step("Previous", Math.min(page - 1, pages)), place, step("Next", page + 1));
}
