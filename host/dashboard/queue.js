// What waits for capacity.

import { reason } from "./clusters.js";
import { byId, h, render } from "./dom.js";
import { age, counted, joined, number, sum } from "./format.js";

/** @import { Summary, Work } from "./types.js" */

const MOST_ROWS = 50;

/** @param {Summary} summary */
export function showQueue({ clusters, jobs, runs }) {
  /** @param {Work} work */
  const isQueued = (work) => work.state === "queued";
  const short = clusters
    .filter(({ state }) => ["queued", "starting", "resizing"].includes(state))
    .map((work) => ({ work, lacks: sum(work.groups, (group) => Math.max(group.count - group.placed, 0)) }))
    .filter(({ work, lacks }) => isQueued(work) || lacks > 0);
  const waiting = [
    ...short.map(({ work, lacks }) => ({
      kind: "cluster",
      work,
      size: counted(lacks, isQueued(work) ? "container" : "more container"),
    })),
    ...jobs.filter(isQueued).map((work) => ({ kind: "job", work, size: `job of ${counted(work.tasks, "task")}` })),
    ...runs.filter(isQueued).map((work) => ({ kind: "run", work, size: "run" })),
  ];
  waiting.sort(
    ({ work: one }, { work: other }) =>
      (other.priority ?? 0) - (one.priority ?? 0) || Date.parse(one.created_at) - Date.parse(other.created_at),
  );
  const rows = waiting.slice(0, MOST_ROWS).map(({ kind, work, size }) => {
    const facts = joined(work.tenant !== "default" && work.tenant, size, work.priority && `priority ${work.priority}`);
    return h(
      "li",
      { "data-key": `${kind} ${work.name}` },
      h(
        "div",
        { class: "line" },
        h("span", { class: "name" }, work.name),
        h("span", { class: "facts" }, facts),
        isQueued(work) && h("span", { class: "aside" }, age(work.created_at)),
      ),
      reason(work),
    );
  });
  render(byId("queue-count"), waiting.length > 0 && number(waiting.length));
  render(
    byId("queue"),
    rows.length > 0
      ? h("ul", { class: "rows" }, ...rows)
      : h("p", { class: "empty" }, "Nothing is waiting for capacity."),
    waiting.length > rows.length && h("p", { class: "more" }, `And ${number(waiting.length - rows.length)} more.`),
  );
}
