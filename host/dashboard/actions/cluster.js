// Scaling and stopping a cluster, and the ways into Spark.

import { explain, path } from "../api.js";
import { announce, ask, field, Mistake, reveal } from "../dialog.js";
import { h } from "../dom.js";
import { counted, describe, hasEnded, number, sentence, some, sum } from "../format.js";
import { button } from "../parts.js";
import { inWords } from "./plan.js";

/** @import { Values } from "../dialog.js" */
/** @import { Cluster, Context, Run } from "../types.js" */

/** @param {Context} context @param {Cluster} cluster @param {string} [subject] For a list. */
export function clusterButtons(context, cluster, subject) {
  if (context.status.role === "read-only" || hasEnded(cluster) || cluster.state === "stopping") return [];
  return [
    cluster.spark?.ui_url && button("Spark UI", () => openSparkUi(context, path`clusters/${cluster.name}/ui`), subject),
    cluster.spark?.connect_url && !subject && button("Connect", () => showConnectUrl(context, cluster.name)),
    cluster.scalable.length > 0 && button("Scale", () => scale(context, cluster), subject),
    button("Stop", () => stop(context, cluster.name), subject),
  ];
}

/** @param {Context["api"]} api @param {string} cluster @returns {Promise<Run[]>} */
export const liveRuns = async (api, cluster) =>
  (await api.call("GET", path`runs?cluster=${cluster}&ended=false`)).items;

/** @param {Context} context @param {string} route */
export async function openSparkUi({ api }, route) {
  // A browser opens a tab only during the click itself.
  const tab = window.open();
  try {
    if (!tab) return announce("Allow this page to open a tab, and try again.");
    // Jobs can put scripts into Spark's pages.
    tab.opener = null;
    const { url } = await api.call("POST", route);
    if (/^https?:\/\//.test(url)) tab.location.replace(url);
  } catch (error) {
    tab?.close();
    announce(sentence(explain(error)));
  }
}

/** @param {Context} context @param {string} name */
function showConnectUrl({ api }, name) {
  const note = "For SparkSession.builder.remote. Whoever has it can run code there, until your token is revoked.";
  api.call("GET", path`clusters/${name}/connect`).then(
    ({ url }) => reveal(`Connect to ${name}`, note, url),
    (error) => announce(sentence(explain(error))),
  );
}

/** @param {Context} context @param {Cluster} cluster */
function scale({ api, refresh }, { name, groups, scalable }) {
  const first = scalable.find((one) => one === "worker") ?? scalable[0];
  const options = scalable.map((one) => h("option", { selected: one === first }, one));
  const [choice, count] = [h("select", { name: "group" }, ...options), document.createElement("input")];
  Object.assign(count, { name: "count", inputMode: "numeric", autofocus: true });
  /** @param {string | undefined} chosen */
  const fill = (chosen) => {
    count.value = String(groups.find((group) => group.name === chosen)?.count);
  };
  fill(first);
  choice.oninput = () => fill(choice instanceof HTMLSelectElement ? choice.value : first);
  /** @param {Values} values */
  const route = (values) => path`clusters/${name}/groups/${values("group")}`;
  ask({
    title: `Scale ${name}`,
    verb: "Scale",
    fields: [h("div", { class: "fields" }, field("Group", choice), field("Containers", count))],
    preview: async (values) => {
      if (!/^\d{1,7}$/.test(values("count"))) throw new Mistake("count", "give a whole number");
      const wanted = Number(values("count"));
      const plan = await api.call("POST", `${route(values)}/plan`, { count: wanted });
      /** @type {Cluster} */
      const now = await api.call("GET", path`clusters/${name}`);
      const group = now.groups.find((one) => one.name === values("group"));
      if (!group) return inWords(plan);
      const range =
        group.autoscale &&
        `It also scales by itself, from ${number(group.autoscale.min)} to ${number(group.autoscale.max)}.`;
      const effect =
        wanted < group.placed
          ? `This ends ${counted(group.placed - wanted, "container")}.`
          : wanted > group.placed && inWords(plan);
      const runs = now.spark && wanted < group.placed ? (await liveRuns(api, name)).filter((run) => run.spark) : [];
      const fate = wanted === 0 ? "will wait, with no executor" : "will have fewer executors";
      const slowed = runs.length > 0 && `${counted(runs.length, "run")} ${fate}: ${some(runs.map((run) => run.name))}.`;
      return [
        `It is set to ${counted(group.count, "container")} of ${describe(group.resources)}.`,
        range,
        effect,
        slowed,
      ]
        .filter(Boolean)
        .join(" ");
    },
    submit: async (values) => {
      await api.call("PATCH", route(values), { count: Number(values("count")) });
      refresh();
      return `Scaling ${name} to ${counted(Number(values("count")), "container")} in group ${values("group")}.`;
    },
  });
  count.select();
}

/** @param {Context} context @param {string} name */
function stop({ api, refresh }, name) {
  ask({
    title: `Stop ${name}?`,
    verb: "Stop cluster",
    isDanger: true,
    preview: async () => {
      /** @type {[Cluster, Run[]]} */
      const [{ groups }, items] = await Promise.all([api.call("GET", path`clusters/${name}`), liveRuns(api, name)]);
      const placed = sum(groups, (group) => (group.name.startsWith("run.") ? 0 : group.placed));
      const effects = [
        items.length > 0 && `cancels ${counted(items.length, "run")}, ${some(items.map((run) => run.name))}`,
        placed > 0 && `ends its ${counted(placed, "container")}, with whatever runs there`,
      ].filter(Boolean);
      if (effects.length === 0) return "It has no containers, and will get none.";
      return `This ${effects.join(", and ")}. The instances stay in the fleet until they are released.`;
    },
    submit: async () => {
      await api.call("DELETE", path`clusters/${name}`);
      refresh();
      return `Stopping cluster ${name}.`;
    },
  });
}
