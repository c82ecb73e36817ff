// The list of instances, and one instance.

import { instanceButtons, resumeLaunches } from "../actions/operator.js";
import { path } from "../api.js";
import { h, link } from "../dom.js";
import { amount, joined, money, namesOf, number } from "../format.js";
import { useOf } from "../instance.js";
import { list, table } from "../list.js";
import { badge, button, empty, facts, heading, meter, nameLink, notice, panel, reason } from "../parts.js";
import { href } from "../router.js";
import { containerColumns } from "./clusters.js";

/** @import { Container, Context, Instance, Pool } from "../types.js" */

/** @type {import("../list.js").Column<Pool>[]} */
const POOL_COLUMNS = [
  {
    title: "Pool",
    look: "main",
    cell: ({ name, error }) => [
      link(href("instances", "", { search: `pool:${name}` }), name),
      reason({ reason: error && `Its instances cannot be listed: ${error}`, reason_code: null }),
    ],
  },
  { title: "Provider", look: "wide", cell: (pool) => pool.provider },
  { title: "Priority", look: "number wide", cell: (pool) => number(pool.priority) },
  {
    title: "Instances",
    look: "number",
    cell: ({ instances, max_instances: most }) => `${number(instances)}${most === null ? "" : ` of ${number(most)}`}`,
  },
  { title: "An hour", look: "number", cell: (pool) => money(pool.price_per_hour) },
];

/** @param {Instance} instance @param {string} name */
const usage = (instance, name) => [
  meter(amount(instance.used, name) / amount(instance.capacity, name) || 0),
  useOf(instance, name),
];

/** @param {Context} context */
export async function instancesPage(context) {
  const { pools } = context.status;
  return [
    heading(
      "Instances",
      null,
      context.status.role === "admin" && button("Resume launches", () => resumeLaunches(context)),
    ),
    pools.length > 1 &&
      panel(
        "Pools",
        [],
        table(POOL_COLUMNS, pools, (pool) => pool.name),
      ),
    await list(context, {
      route: "instances",
      noun: "instance",
      sort: "id",
      states: ["requested", "booting", "ready", "draining", "terminating"],
      key: (/** @type {Instance} */ instance) => instance.id,
      columns: [
        {
          title: "Instance",
          sort: "id",
          look: "main",
          cell: (instance) => [nameLink("instances", instance.id), reason(instance)],
        },
        { title: "State", sort: "state", cell: (instance) => badge(instance.state) },
        {
          title: "Type",
          sort: "type",
          cell: ({ pool, type, zone, market }) => joined(pools.length > 1 && pool, type, zone, market),
        },
        { title: "Memory", look: "wide", cell: (instance) => usage(instance, "memory") },
        {
          title: "Containers",
          sort: "-containers",
          look: "number wide",
          cell: (instance) => number(instance.containers),
        },
        {
          title: "An hour",
          sort: "-price_per_hour",
          look: "number wide",
          cell: ({ price_per_hour: price }) => price !== null && money(price),
        },
      ],
      none: ["No instances yet. Berth launches them as clusters need capacity."],
    }),
  ];
}

/** @param {Context} context @param {string} id */
export async function instancePage(context, id) {
  /** @type {{instance: Instance, containers: Container[]}} */
  const { instance, containers } = await context.get(path`instances/${id}`);
  const columns = containerColumns(context).filter(({ title }) => title !== "Instance");
  return [
    heading(instance.id, badge(instance.state), ...instanceButtons(context, instance)),
    notice(instance),
    facts({
      Type: instance.type,
      Pool: context.status.pools.length > 1 && instance.pool,
      Zone: instance.zone,
      Market: instance.market,
      Address: instance.address,
      "Provider's id": instance.provider_id,
      "An hour": instance.price_per_hour !== null && money(instance.price_per_hour),
      ...Object.fromEntries(
        namesOf(instance.capacity).map((name) => [`Reserved ${name}`, h("span", {}, ...usage(instance, name))]),
      ),
    }),
    panel(
      "Containers",
      [],
      containers.length > 0 ? table(columns, containers, (container) => container.id) : empty("It has no containers."),
    ),
  ];
}
