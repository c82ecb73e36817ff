// The latest events, newest first.

import { byId, h, render } from "./dom.js";
import { moment } from "./format.js";

/** @import { BerthEvent } from "./types.js" */

/** A flood of events is drawn only this often. */
const REDRAW_MS = 200;

const ALARMING = /failed|died|lost|halted|unreachable|unknown|orphan|stray|evicted|interrupted|preempt/;

/** What the next redraw shows, if one is due. @type {BerthEvent[] | null} */
let pending = null;

/** @param {BerthEvent[]} events Oldest first. */
export function showEvents(events) {
  if (!pending) setTimeout(redraw, REDRAW_MS);
  pending = events;
}

function redraw() {
  const events = pending ?? [];
  pending = null;
  render(
    byId("events"),
    events.length > 0 ? eventList(events) : h("p", { class: "empty" }, "Nothing has happened yet."),
  );
}

/** @param {BerthEvent[]} events Oldest first. */
export function eventList(events) {
  const rows = events
    .toReversed()
    .map(({ number, at, code, message }) =>
      h(
        "li",
        { "data-key": String(number), class: ALARMING.test(code) ? "event alarming" : "event" },
        h("time", { datetime: at, title: at }, moment(at)),
        h("span", {}, message),
      ),
    );
  return h("ol", { class: "events" }, ...rows);
}
