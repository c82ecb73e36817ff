// Cancelling and repeating runs and jobs, and what can be done with a schedule.

import { path, Refusal } from "../api.js";
import { ask } from "../dialog.js";
import { counted, hasEnded, sentence } from "../format.js";
import { button } from "../parts.js";
import { href } from "../router.js";
import { openSparkUi } from "./cluster.js";
import { inWords } from "./plan.js";

/** @import { Context, Job, Run, Schedule } from "../types.js" */

/** @param {Context} context @param {Run} run */
export function runButtons(context, run) {
  const [route, cluster] = [path`runs/${run.name}/ui`, run.ephemeral ? `, and stops its cluster ${run.cluster}` : ""];
  const history = () =>
    ask({
      title: `Open the Spark UI of ${run.name}?`,
      verb: "Open",
      preview: async () => {
        const server = { name: "history", count: 1, command: ["history"], resources: { memory: "2g" } };
        const plan = await context.api
          .call("POST", "plan", { tenant: run.tenant, groups: [server] })
          .then(inWords, () => "");
        return `This starts a history server of up to 2 GiB, unless it has one, and stops that when it is idle. ${plan}`;
      },
      submit: async () => void (await openSparkUi(context, route)),
    });
  if (context.status.role === "read-only") return [];
  return [
    run.spark && run.started_at && button("Spark UI", hasEnded(run) ? history : () => openSparkUi(context, route)),
    workButton(context, "run", run, `This ends the run${cluster}. What it has written so far stays.`),
  ];
}

/** @param {Context} context @param {Job} job */
export function jobButtons(context, job) {
  const waiting = job.tasks - job.running - job.succeeded - job.failed;
  const effect = `This ends ${counted(job.running, "running task")}, and ${counted(waiting, "waiting task")} will never start.`;
  return context.status.role === "read-only" ? [] : [workButton(context, "job", job, effect)];
}

/** @param {Context} context @param {"run" | "job"} kind @param {Run | Job} work @param {string} effect Of cancelling. */
function workButton({ api, refresh }, kind, work, effect) {
  const route = path`${kind}s/${work.name}`;
  const cancel = () =>
    ask({
      title: `Cancel ${work.name}?`,
      verb: `Cancel ${kind}`,
      isDanger: true,
      preview: () => effect,
      submit: async () => {
        await api.call("DELETE", route);
        refresh();
        return `Cancelling ${kind} ${work.name}.`;
      },
    });
  const again = () => {
    // Chosen here, so that a second try cannot start it twice.
    const suffix = crypto.getRandomValues(new Uint32Array(1))[0]?.toString(16).padStart(8, "0");
    const name = `${work.name.replace(/-[0-9a-f]{8}$/, "").slice(0, 50)}-${suffix}`;
    ask({
      title: `Run ${work.name} again?`,
      verb: "Run again",
      preview: async () =>
        `This submits the same request as ${name}. ${inWords(await api.call("GET", `${route}/again`))}`,
      submit: async () => {
        await api.call("POST", `${route}/again`, { name });
        location.hash = href(`${kind}s`, name);
        return `Submitted ${kind} ${name}.`;
      },
    });
  };
  return hasEnded(work) ? button("Run again", again) : work.state !== "stopping" && button("Cancel", cancel);
}

/** @param {Context} context @param {Schedule} schedule */
export function scheduleButtons({ api, status, refresh }, { name, kind, paused }) {
  const route = path`schedules/${name}`;
  // A schedule can be resumed before its cluster or its files are back.
  const outlook = () =>
    api.call("GET", `${route}/trigger`).then(inWords, (error) => {
      if (!(error instanceof Refusal)) throw error;
      return sentence(`it would be refused, since ${error.message}`);
    });
  const toggle = () =>
    ask({
      title: `${paused ? "Resume" : "Pause"} ${name}?`,
      verb: paused ? "Resume" : "Pause",
      preview: async () =>
        paused
          ? `It submits its ${kind} at each slot from now on. As the fleet is now: ${await outlook()}`
          : `The slots that pass until it is resumed never run. A ${kind} that is under way goes on.`,
      submit: async () => {
        await api.call(paused ? "DELETE" : "PUT", `${route}/pause`);
        refresh();
        return `${paused ? "Resumed" : "Paused"} schedule ${name}.`;
      },
    });
  const trigger = () =>
    ask({
      title: `Run ${name} now?`,
      verb: "Run now",
      isOnce: true,
      preview: async () => inWords(await api.call("GET", `${route}/trigger`)),
      submit: async () => {
        /** @type {Schedule} */
        const { last, error } = await api.call("POST", `${route}/trigger`);
        refresh();
        return error ?? `Submitted ${kind} ${last}.`;
      },
    });
  return status.role === "read-only"
    ? []
    : [button("Run now", trigger, name), button(paused ? "Resume" : "Pause", toggle, name)];
}
