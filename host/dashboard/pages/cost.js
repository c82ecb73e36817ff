// What was spent, when and on what, and what is wasted and saved.

import { path } from "../api.js";
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { counted, joined, money, percent, sum } from "../format.js";
import { choice, table } from "../list.js";
import { empty, figure, heading, meter, panel } from "../parts.js";

/** @import { Bill, Context, CostHistory, Series } from "../types.js" */

/** @type {[string, string][]} */
const SPANS = [
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["30d", "Last 30 days"],
  ["92d", "Last 92 days"],
];
/** @type {[string, string][]} */
const BREAKDOWNS = [
  ["tenant", "By tenant"],
  ["cluster", "By cluster"],
  ["workload", "By workload"],
];

/** The others share a colour. */
const COLOURED = 9;
const MOST_ROWS = 50;
const HOUR = new Intl.DateTimeFormat("en", { timeStyle: "short", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

/** @param {Context} context */
export async function costPage({ get, params, status }) {
  const [since, by] = [params.get("since") ?? "7d", params.get("by") ?? "cluster"];
  /** @type {CostHistory} */
  const history = await get(path`cost/history?since=${since}&by=${by}&limit=${MOST_ROWS}`);
  /** @type {Bill} */
  const bill = await get("cost");
  const { items, others, idle, total, periods } = history;
  const nameless = by === "workload" ? "Between runs" : "No longer listed";
  /** @type {(Series & {name: string, tenant?: string | null, colour: string})[]} */
  const rows = [
    ...items.map((item, at) => ({
      ...item,
      name: item.name || nameless,
      colour: at < COLOURED ? `var(--series-${at})` : "var(--muted)",
    })),
    { ...others, name: "Others", colour: "var(--muted)" },
    ...(idle ? [{ ...idle, name: "Idle capacity", colour: "var(--line-strong)" }] : []),
  ].filter((row) => row.spent > 0);
  const labels = periods.map((start) => (since.endsWith("h") ? HOUR : DAY).format(new Date(start)));
  const hasTenants = by !== "tenant" && status.tenant === null && new Set(items.map((item) => item.tenant)).size > 1;
  const columns = /** @type {import("../list.js").Column<(typeof rows)[number]>[]} */ ([
    {
      title: by.replace(/^./, (first) => first.toUpperCase()),
      look: "main",
      cell: (row) => [h("span", { class: "swatch", style: { background: row.colour } }), row.name],
    },
    { title: "Tenant", look: "wide", cell: (row) => row.tenant },
    { title: "Share", look: "wide", cell: (row) => [meter(row.spent / total.spent), percent(row.spent / total.spent)] },
    { title: "Spent", look: "number", cell: (row) => money(row.spent) },
  ]).filter(({ title }, at) => at === 0 || title !== "Tenant" || hasTenants);
  const none =
    bill.unpriced_instances > 0
      ? "Nothing has a price. Give each instance type one in the configuration."
      : "Nothing was spent in this time.";
  return [
    heading("Cost", null, choice("Period", "since", since, SPANS), choice("Breakdown", "by", by, BREAKDOWNS)),
    figures(history, bill),
    panel(
      since.endsWith("h") ? "Spent each hour" : "Spent each day, in UTC",
      [],
      ...(sum(rows, (row) => row.spent) > 0
        ? [chart(labels, rows), table(columns, rows, (row) => `${row.tenant}/${row.name}`)]
        : [empty(none)]),
    ),
  ];
}

/** @param {CostHistory} history @param {Bill} bill */
function figures({ total, idle, saved }, bill) {
  const [now, bound] = [bill.total.price_per_hour, bill.lower_bound_per_hour];
  const unpriced =
    bill.unpriced_instances && `without ${counted(bill.unpriced_instances, "instance")} that have no price`;
  return h(
    "dl",
    { class: "panel figures" },
    figure("Spent", money(total.spent), joined(`now ${money(now)} an hour`, unpriced)),
    idle && figure("Of that, idle", money(idle.spent), `now ${money(bill.idle.price_per_hour)} an hour`),
    bound !== null &&
      figure("Wasted an hour, at most", money(Math.max(now - bound, 0)), `no fleet could cost under ${money(bound)}`),
    saved &&
      figure("Saved by consolidation", money(saved.spent), `now ${money(bill.saved?.price_per_hour ?? 0)} an hour`),
  );
}
