// The pieces that the pages are made of.

import { h, link } from "./dom.js";
import { dayAndTime, sentence } from "./format.js";
import { remedyFor } from "./remedies.js";
import { href } from "./router.js";

/** @import { Child } from "./dom.js" */
/** @import { Reasoned } from "./types.js" */

/** @param {string} state */
export const badge = (state) => h("span", { class: "badge", "data-state": state }, state);

/** @param {string | null} at */
export const time = (at) => at && h("time", { datetime: at, title: at }, dayAndTime(at));

/** @param {string} section @param {string} name */
export const nameLink = (section, name) => h("a", { class: "name", href: href(section, name) }, name);

/** A job's containers go under `job.NAME`. @param {string} cluster */
export function ownerLink(cluster) {
  return link(cluster.startsWith("job.") ? href("jobs", cluster.slice(4)) : href("clusters", cluster), cluster);
}

/** @param {string} label @param {() => void} onclick @param {string} [subject] Tells a list's buttons apart. */
export function button(label, onclick, subject) {
  const own = subject ? { class: "small", "aria-label": `${label} ${subject}` } : {};
  return h("button", { type: "button", "data-key": label, ...own, onclick }, label);
}

/** @param {string} title @param {Child} state @param {Child[]} actions */
export function heading(title, state, ...actions) {
  return h("header", { class: "heading" }, h("h2", { tabindex: "-1" }, title), state, h("div", {}, ...actions));
}

/** @param {string} title @param {Child[]} tools @param {Child[]} body */
export function panel(title, tools, ...body) {
  const header = h("header", {}, h("h3", {}, title), ...tools);
  return h("section", { class: "panel", "aria-label": title, "data-key": title }, header, ...body);
}

/** Those without a value are left out. @param {Record<string, Child>} all */
export function facts(all) {
  const known = Object.entries(all).filter(([, value]) => value);
  const rows = known.map(([name, value]) => h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "panel details" }, ...rows);
}

/** @param {string} name @param {string} value @param {Child[]} note */
export function figure(name, value, ...note) {
  return h("div", {}, h("dt", {}, name), h("dd", {}, h("strong", {}, value), " ", h("span", {}, ...note)));
}

/** @param {number} fraction */
export function meter(fraction) {
  return h("span", { class: "meter" }, h("span", { style: { width: `${100 * Math.min(fraction, 1)}%` } }));
}

/** @param {Child[]} text */
export const empty = (...text) => h("p", { class: "empty" }, ...text);

/** Puts what the server has between backticks in the type for code. @param {string} text @returns {Child[]} */
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** A failure's reason goes on with the log, which is shown apart. @param {Reasoned} work */
const firstLine = (work) => (work.cause ?? work.reason)?.split("\n", 1)[0];

/** @param {Reasoned} work */
const hasFailed = (work) => work.state === "failed" || work.state === "timed-out";

/** A reason that has its own advice gives that after a semicolon. @param {Reasoned} work */
const remedyOf = (work) => !hasFailed(work) && !work.reason?.includes("; ") && remedyFor(work.reason_code);

/** For a row: why it waits and what would let it start, or why it has failed. @param {Reasoned} work */
export function reason(work) {
  const [text, remedy] = [firstLine(work), remedyOf(work)];
  if (!text || work.state === "cancelled") return null;
  const advice = remedy && h("span", { class: "facts" }, " ", ...withCode(remedy));
  return h("p", { class: hasFailed(work) ? "reason failure" : "reason", "data-key": "reason" }, sentence(text), advice);
}

/** The same for the top of a page, with more about it. @param {Reasoned} work @param {Child[]} more */
export function notice(work, ...more) {
  const [text, remedy] = [firstLine(work), remedyOf(work)];
  return (
    text &&
    work.state !== "cancelled" &&
    h(
      "div",
      { class: hasFailed(work) ? "notice problem" : "notice", "data-key": "notice" },
      h("strong", {}, hasFailed(work) ? text : sentence(text)),
      remedy && h("p", {}, ...withCode(remedy)),
      ...more,
    )
  );
}
