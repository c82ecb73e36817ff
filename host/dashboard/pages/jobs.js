// The list of jobs, and one job with its tasks.

import { jobButtons } from "../actions/work.js";
import { path } from "../api.js";
import { h } from "../dom.js";
import { describe, joined, money, number, secondsBetween } from "../format.js";
import { list } from "../list.js";
import { badge, facts, heading, meter, nameLink, notice, reason, time } from "../parts.js";
import { setParams } from "../router.js";
import { timeline } from "../timeline.js";
import { ranFor } from "./runs.js";

/** @import { Bill, Context, Job, Task } from "../types.js" */

/** @param {Job} job */
export function progressOf({ succeeded, tasks, running, failed }) {
  return joined(
    `${number(succeeded)} of ${number(tasks)} done`,
    running && `${number(running)} running`,
    failed && `${number(failed)} failed`,
  );
}

/** @param {Context} context */
export async function jobsPage(context) {
  return [
    heading("Jobs", null),
    await list(context, {
      route: "jobs",
      noun: "job",
      sort: "-created_at",
      states: ["queued", "running", "stopping", "succeeded", "failed", "cancelled", "timed-out"],
      key: (/** @type {Job} */ job) => job.name,
      columns: [
        { title: "Job", sort: "name", look: "main", cell: (job) => [nameLink("jobs", job.name), reason(job)] },
        { title: "State", sort: "state", cell: (job) => badge(job.state) },
        {
          title: "Tasks",
          sort: "-tasks",
          look: "wide",
          cell: (job) => [meter(job.succeeded / job.tasks), progressOf(job)],
        },
        { title: "Tenant", sort: "tenant", look: "wide", cell: (job) => job.tenant },
        { title: "Submitted", sort: "-created_at", cell: (job) => time(job.created_at) },
        { title: "Ran for", look: "number wide", cell: ranFor },
      ],
      none: ["No jobs in the last 7 days. Start one with ", h("code", {}, "berth run"), "."],
    }),
  ];
}

/** @param {Context} context @param {string} name */
export async function jobPage(context, name) {
  const { get, params, output } = context;
  /** @type {Job} */
  const job = await get(path`jobs/${name}`);
  /** @param {string} query @returns {Promise<Task | undefined>} */
  const firstTask = async (query) => (await get(`${path`jobs/${name}/tasks`}?limit=1&${query}`)).items[0];
  const failure = job.failed > 0 ? await firstTask("state=failed") : undefined;
  const index = params.get("task")?.match(/^\d{1,9}$/)?.[0];
  const shown = index === undefined && failure ? failure : await firstTask(`cursor=${index ?? 0}`);
  /** @type {Bill} */
  const bill = await get("cost");
  const spend = bill.clusters.find((entry) => entry.name === `job.${name}` && entry.tenant === job.tenant);
  const events = (await get(path`events?latest=true&limit=30&cluster=job.${name}`)).items;

  /** @param {Task} task */
  const chooser = ({ index, container }) => {
    const onclick = () => {
      setParams({ task: String(index) });
      document.getElementById("output")?.scrollIntoView({ block: "nearest" });
    };
    const own = {
      type: "button",
      class: "name",
      "aria-pressed": String(index === shown?.index),
      title: "Show its output",
      onclick,
    };
    return container ? h("button", own, `Task ${index}`) : h("span", { class: "name" }, `Task ${index}`);
  };
  const tasks = await list(context, {
    route: path`jobs/${name}/tasks`,
    noun: "task",
    sort: "index",
    states: ["waiting", "running", "succeeded", "failed", "cancelled"],
    key: (/** @type {Task} */ task) => String(task.index),
    columns: [
      { title: "Task", sort: "index", look: "main", cell: (task) => [chooser(task), reason(task)] },
      { title: "State", sort: "state", cell: (task) => badge(task.state) },
      { title: "Attempts", sort: "-attempts", look: "number wide", cell: (task) => number(task.attempts) },
      { title: "Started", sort: "-started_at", look: "wide", cell: (task) => time(task.started_at) },
      { title: "Ran for", look: "number", cell: ranFor },
    ],
    none: [],
  });
  output(shown?.container ? { container: shown.container } : null, `of task ${shown?.index}`);
  const running = job.started_at ? secondsBetween(job.started_at, job.ended_at) : null;
  return [
    heading(name, badge(job.state), ...jobButtons(context, job)),
    notice(job, failure?.log_tail && h("pre", {}, failure.log_tail.trimEnd().split("\n").slice(-3).join("\n"))),
    facts({
      Application: job.application,
      Workload: job.workload,
      Tenant: job.tenant,
      Tasks: progressOf(job),
      "Each takes": describe(job.resources),
      Submitted: time(job.created_at),
      Ended: time(job.ended_at),
      Cost: spend && money(spend.spent),
    }),
    timeline({ queued: secondsBetween(job.created_at, job.started_at ?? job.ended_at), running }, events),
    tasks,
  ];
}
