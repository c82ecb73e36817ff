// What waits for capacity.

import { counted, duration, secondsBetween } from "../format.js";
import { list } from "../list.js";
import { heading, nameLink, reason } from "../parts.js";

/** @import { Context, Waiting } from "../types.js" */

/** @param {Waiting} waiting */
export const lacks = ({ kind, containers }) =>
  containers > 0 ? counted(containers, kind === "job" ? "task" : "container") : "an executor";

/** @param {Context} context */
export async function queuePage(context) {
  return [
    heading("Queue", null),
    await list(context, {
      route: "queue",
      noun: "request",
      sort: "-priority",
      key: (/** @type {Waiting} */ { kind, name }) => `${kind} ${name}`,
      columns: [
        { title: "Name", sort: "name", look: "main", cell: (one) => [nameLink(`${one.kind}s`, one.name), reason(one)] },
        { title: "Kind", sort: "kind", look: "wide", cell: (one) => one.kind },
        { title: "Tenant", sort: "tenant", look: "wide", cell: (one) => one.tenant },
        { title: "Waiting", sort: "-containers", look: "number", cell: lacks },
        { title: "Priority", sort: "-priority", look: "number wide", cell: (one) => String(one.priority) },
        {
          title: "Age",
          sort: "created_at",
          look: "number wide",
          cell: (one) => duration(secondsBetween(one.created_at)),
        },
      ],
      none: ["Nothing is waiting for capacity."],
    }),
  ];
}
