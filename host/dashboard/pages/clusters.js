// The list of clusters, and one cluster.

import { clusterButtons } from "../actions/cluster.js";
import { path } from "../api.js";
import { h, link } from "../dom.js";
import { describe, hasEnded, money, number, sum } from "../format.js";
import { list, table } from "../list.js";
import { badge, facts, heading, nameLink, notice, ownerLink, panel, reason, time } from "../parts.js";
import { href } from "../router.js";
import { RUN_COLUMNS } from "./runs.js";

/** @import { Column } from "../list.js" */
/** @import { Bill, Cluster, Container, Context, Group, Run } from "../types.js" */

/** @param {Cluster} cluster */
export const upOf = ({ groups }) =>
  `${number(sum(groups, (group) => group.running))} of ${number(sum(groups, (group) => group.count))}`;

/** @param {Cluster} cluster */
export function lastDeath({ last_death: death }) {
  const summary = death && h("summary", {}, `Container ${death.container} ${death.cause}`);
  return death && h("details", { class: "death" }, summary, h("pre", {}, death.log_tail || "It printed nothing."));
}

/** @param {Context} context @returns {Column<Container>[]} */
export const containerColumns = ({ status }) => [
  { title: "Container", sort: "id", look: "main", cell: (container) => container.id },
  { title: "State", sort: "state", cell: (container) => badge(container.state) },
  { title: "Cluster", look: "wide", cell: (container) => ownerLink(container.cluster) },
  {
    title: "Instance",
    sort: "instance",
    cell: ({ instance }) => (status.tenant ? instance : link(href("instances", instance), instance)),
  },
  {
    title: "Size",
    look: "wide",
    cell: (container) => describe(container.class === "best-effort" ? container.limits : container.resources),
  },
];

/** @param {Context} context */
export async function clustersPage(context) {
  return [
    heading("Clusters", null),
    await list(context, {
      route: "clusters",
      noun: "cluster",
      sort: "-created_at",
      states: ["queued", "starting", "running", "resizing", "stopping", "stopped", "failed"],
      key: (/** @type {Cluster} */ cluster) => cluster.name,
      columns: [
        {
          title: "Cluster",
          sort: "name",
          look: "main",
          cell: (cluster) => [nameLink("clusters", cluster.name), reason(cluster)],
        },
        { title: "State", sort: "state", cell: (cluster) => badge(cluster.state) },
        { title: "Tenant", sort: "tenant", look: "wide", cell: (cluster) => cluster.tenant },
        { title: "Containers up", look: "number wide", cell: (cluster) => !hasEnded(cluster) && upOf(cluster) },
        { title: "An hour", sort: "-price_per_hour", look: "number", cell: (cluster) => money(cluster.price_per_hour) },
        { title: "Created", sort: "-created_at", look: "wide", cell: (cluster) => time(cluster.created_at) },
      ],
      none: [context.status.role === "read-only" ? "No clusters yet." : "No clusters yet. Start one with New cluster."],
    }),
  ];
}

/** @type {Column<Group>[]} */
const GROUP_COLUMNS = [
  {
    title: "Group",
    look: "main",
    cell: (group) => [group.name, group.oversized && h("p", { class: "reason" }, `It ${group.oversized}.`)],
  },
  { title: "Up", look: "number", cell: (group) => `${number(group.running)} of ${number(group.count)}` },
  {
    title: "Scales",
    look: "wide",
    cell: ({ autoscale }) => (autoscale ? `from ${number(autoscale.min)} to ${number(autoscale.max)}` : "by hand"),
  },
  { title: "Each", cell: (group) => describe(group.resources) },
];

/** @param {Context} context @param {string} name */
export async function clusterPage(context, name) {
  /** @type {Cluster} */
  const cluster = await context.get(path`clusters/${name}`);
  /** @type {Bill} */
  const bill = await context.get("cost");
  /** @type {{items: Run[]}} */
  const runs = await context.get(path`runs?cluster=${name}&search=tenant:${cluster.tenant}&sort=-created_at&limit=5`);
  const spend = bill.clusters.find((entry) => entry.name === name && entry.tenant === cluster.tenant);
  const groups = cluster.groups.filter(
    (group) => !group.name.startsWith("run.") && (group.count > 0 || cluster.scalable.includes(group.name)),
  );
  const all = h("a", { class: "aside", href: href("runs", "", { search: `cluster:${name}` }) }, "All its runs");
  return [
    heading(name, badge(cluster.state), ...clusterButtons(context, cluster)),
    notice(cluster),
    lastDeath(cluster),
    facts({
      Tenant: cluster.tenant,
      Priority: cluster.priority !== 0 && String(cluster.priority),
      Pool: cluster.pool,
      Zone: cluster.zone,
      Created: time(cluster.created_at),
      "An hour": money(cluster.price_per_hour),
      "Spent under this name": spend && money(spend.spent),
      "Spark Master": cluster.spark && h("code", {}, cluster.spark.master_url),
      Instances: !hasEnded(cluster) && link(href("", "", { search: `cluster:${name}` }), "Show in the fleet"),
    }),
    groups.length > 0 &&
      !hasEnded(cluster) &&
      panel(
        "Groups",
        [],
        table(GROUP_COLUMNS, groups, (group) => group.name),
      ),
    runs.items.length > 0 &&
      panel(
        "Latest runs",
        [all],
        table(
          RUN_COLUMNS.filter(({ title }) => title !== "Cluster" && title !== "Tenant"),
          runs.items,
          (run) => run.name,
        ),
      ),
    await list(context, {
      route: path`containers?cluster=${name}`,
      noun: "container",
      sort: "id",
      columns: containerColumns(context).filter(({ title }) => title !== "Cluster"),
      key: (container) => container.id,
      none: ["It has no containers."],
    }),
  ];
}
