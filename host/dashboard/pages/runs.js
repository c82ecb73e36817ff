// The list of runs, and one run.

import { runButtons } from "../actions/work.js";
import { path } from "../api.js";
import { h, link } from "../dom.js";
import { duration, hasEnded, money, number, secondsBetween, sentence } from "../format.js";
import { choice, list } from "../list.js";
import { badge, facts, heading, nameLink, notice, reason, time } from "../parts.js";
import { href } from "../router.js";
import { timeline } from "../timeline.js";

/** @import { Column } from "../list.js" */
/** @import { BerthEvent, Context, Log, Run } from "../types.js" */

/** Outside schedulers' placements are runs too, and come by the thousand. */
export const SUBMITTED = "scheduler:null";

/** @param {{started_at: string | null, ended_at: string | null}} work */
export const ranFor = ({ started_at, ended_at }) => started_at && duration(secondsBetween(started_at, ended_at));

/** @type {Column<Run>[]} */
export const RUN_COLUMNS = [
  { title: "Run", sort: "name", look: "main", cell: (run) => [nameLink("runs", run.name), reason(run)] },
  { title: "State", sort: "state", cell: (run) => badge(run.state) },
  { title: "Application", sort: "application", look: "wide", cell: (run) => run.application },
  { title: "Cluster", sort: "cluster", look: "wide", cell: (run) => run.cluster },
  { title: "Tenant", sort: "tenant", look: "wide", cell: (run) => run.tenant },
  { title: "Submitted", sort: "-created_at", cell: (run) => time(run.created_at) },
  { title: "Ran for", sort: "-running_s", look: "number wide", cell: ranFor },
  { title: "Cost", sort: "-cost", look: "number wide", cell: (run) => run.cost !== null && money(run.cost) },
];

/** @param {Context} context */
export async function runsPage(context) {
  return [
    heading("Runs", null),
    await list(context, {
      route: "runs",
      noun: "run",
      sort: "-created_at",
      only: context.params.get("search")?.includes("scheduler:") ? "" : SUBMITTED,
      states: ["queued", "starting", "running", "stopping", "succeeded", "failed", "cancelled", "timed-out"],
      columns: RUN_COLUMNS,
      key: (run) => run.name,
      none: ["No runs in the last 7 days. Start one with ", h("code", {}, "berth submit"), "."],
    }),
  ];
}

/** @param {Context} context @param {string} name */
export async function runPage(context, name) {
  /** @type {Run} */
  const run = await context.get(path`runs/${name}`);
  /** @type {{items: BerthEvent[]}} */
  const { items } = await context.get(path`events?latest=true&cluster=${run.cluster}`);
  const attempts = [...run.earlier_containers, ...(run.container ? [run.container] : [])];
  const subjects = new Set([name, ...attempts]);
  const isOwn = (/** @type {BerthEvent} */ { message, at }) =>
    Date.parse(at) >= Date.parse(run.created_at) && message.split(/[\s:,;]+/).some((word) => subjects.has(word));
  showOutput(context, run, attempts);
  const cluster = run.ephemeral ? `${run.cluster} (ephemeral)` : run.cluster;
  return [
    heading(name, badge(run.state), ...runButtons(context, run)),
    notice(run, run.cause && run.reason && h("p", {}, sentence(run.reason.split("\n", 1)[0] ?? ""))),
    facts({
      Application: run.application,
      Workload: run.workload,
      Cluster: run.ephemeral && hasEnded(run) ? cluster : link(href("clusters", run.cluster), cluster),
      Tenant: run.tenant,
      Submitted: time(run.created_at),
      Ended: time(run.ended_at),
      Attempts: number(attempts.length),
      "Exit code": run.exit_code !== null && String(run.exit_code),
      Cost: run.cost === null ? run.started_at && "No price" : money(run.cost),
      "Sized as": run.sizing,
    }),
    timeline(phasesOf(run), items.filter(isOwn)),
  ];
}

/** The phase that is under way has lasted until now. @param {Run} run */
function phasesOf({ queued_s: queued, booting_s: booting, running_s: running, created_at, started_at, ended_at }) {
  const age = secondsBetween(created_at, ended_at);
  return {
    queued: queued ?? age,
    booting: booting ?? (queued === null || ended_at ? null : age - queued),
    running: running ?? (started_at ? secondsBetween(started_at) : null),
  };
}

/** @param {Context} context @param {Run} run @param {string[]} attempts */
function showOutput({ params, output }, run, attempts) {
  /** @type {[string, Log][]} */
  const own = attempts.map((container, index) => [`Attempt ${index + 1}`, { container }]);
  /** @type {[string, Log][]} */
  const executors = (run.logs ?? []).flatMap(({ container, file }) =>
    file ? [[`Executor ${file.split("/").slice(-2).join(" ")}`, { container, file }]] : [],
  );
  const logs = new Map([...own.reverse(), ...executors].map((entry) => [Object.values(entry[1]).join("/"), entry]));
  const chosen = [params.get("log") ?? "", ...logs.keys()].find((key) => logs.has(key)) ?? "";
  const options = [...logs].map(([key, [label]]) => /** @type {[string, string]} */ ([key, label]));
  output(logs.get(chosen)?.[1] ?? null, logs.size > 1 && choice("Log", "log", chosen, options));
}
