// Where the time of a run or a job went, and its events.

import { h } from "./dom.js";
import { eventList } from "./events.js";
import { duration, sum } from "./format.js";
import { panel } from "./parts.js";

/** @import { BerthEvent } from "./types.js" */

const MOST_EVENTS = 30;

/** @param {Record<string, number | null>} phases In seconds, or null if not reached. @param {BerthEvent[]} events Oldest first. */
export function timeline(phases, events) {
  const reached = Object.entries(phases).flatMap(([name, seconds]) => (seconds === null ? [] : [{ name, seconds }]));
  const total = sum(reached, (phase) => phase.seconds) || 1;
  return panel(
    "Timeline",
    [
      h(
        "ul",
        { class: "phases" },
        ...reached.map(({ name, seconds }) => h("li", { "data-phase": name }, `${name} ${duration(seconds)}`)),
      ),
    ],
    h(
      "div",
      { class: "timeline" },
      ...reached.map(({ name, seconds }) =>
        h("span", { "data-phase": name, style: { flex: String(seconds / total) } }),
      ),
    ),
    events.length > 0 && h("div", { class: "scrolls history", tabindex: "0" }, eventList(events.slice(-MOST_EVENTS))),
  );
}
