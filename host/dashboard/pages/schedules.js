// The list of schedules.

import { scheduleButtons } from "../actions/work.js";
import { h, link } from "../dom.js";
import { sentence } from "../format.js";
import { list } from "../list.js";
import { badge, heading, time } from "../parts.js";
import { href } from "../router.js";

/** @import { Context, Schedule } from "../types.js" */

/** @param {Schedule} schedule */
function about({ name, kind, application, cron, time_zone, error }) {
  return [
    h("a", { class: "name", href: href(`${kind}s`, "", { search: `name:${name}-20*` }), title: `Its ${kind}s` }, name),
    h("p", { class: "facts" }, `${application} at `, h("code", {}, cron), `, ${time_zone}`),
    error && h("p", { class: "reason failure" }, sentence(error)),
  ];
}

/** @param {Context} context */
export async function schedulesPage(context) {
  return [
    heading("Schedules", null),
    await list(context, {
      route: "schedules",
      noun: "schedule",
      sort: "name",
      key: (/** @type {Schedule} */ schedule) => schedule.name,
      columns: [
        { title: "Schedule", sort: "name", look: "main", cell: about },
        { title: "Tenant", sort: "tenant", look: "wide", cell: (schedule) => schedule.tenant },
        {
          title: "Next",
          sort: "next_at",
          look: "wide",
          cell: ({ paused, next_at }) => (paused ? badge("paused") : time(next_at)),
        },
        {
          title: "Latest",
          sort: "last_state",
          cell: ({ kind, last, last_state }) => last && last_state && link(href(`${kind}s`, last), badge(last_state)),
        },
        { title: "Actions", look: "actions", cell: (schedule) => scheduleButtons(context, schedule) },
      ],
      none: ["No schedules. Add one with ", h("code", {}, 'berth submit --schedule "0 2 * * *"'), "."],
    }),
  ];
}
