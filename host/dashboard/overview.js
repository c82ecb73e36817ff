// The top of the page: who is signed in, the headline figures, and the server's warnings.

import { byId, h, render } from "./dom.js";
import { counted, joined, money, number, sentence, sum } from "./format.js";

/** @import { Summary } from "./types.js" */

/** @param {Summary} summary */
export function visibleContainers({ status, clusters, jobs }) {
  if (status.tenant === null) return status.containers;
  const groups = clusters.filter(({ state }) => state !== "stopped" && state !== "failed").flatMap((one) => one.groups);
  return sum(groups, (group) => group.placed) + sum(jobs, (job) => job.running);
}

/** @param {Summary} summary */
export function showOverview(summary) {
  const { status, clusters, tenants, bill } = summary;
  const { actor, role, tenant, instances, ready_instances, max_instances, orphans } = status;
  render(byId("server"), joined(`provider ${status.provider}`, `runtime ${status.runtime}`, `v${status.version}`));
  render(byId("who"), joined(actor, tenant && `tenant ${tenant}`, role !== "tenant" && role !== actor && role));
  byId("create").hidden = role === "read-only";

  /** @param {string[]} states */
  const inState = (...states) => clusters.filter((cluster) => states.includes(cluster.state)).length;
  const [running, changing] = [inState("running"), inState("starting", "resizing", "stopping")];
  const [queued, failed] = [inState("queued"), inState("failed")];
  const waiting = sum(tenants, (one) => one.waiting_containers);
  const hasPrices = bill.total.spent > 0 || status.price_per_hour > 0;
  render(
    byId("figures"),
    figure(
      tenant ? "Instances, of all tenants" : "Instances",
      number(instances),
      joined(
        instances && `${number(ready_instances)} ready`,
        max_instances !== null && `limit ${number(max_instances)}`,
      ),
    ),
    figure(
      "Containers",
      number(visibleContainers(summary)),
      joined(waiting && `${number(waiting)} waiting for capacity`),
    ),
    figure(
      "Clusters",
      number(running + changing + queued),
      joined(
        running && `${number(running)} running`,
        changing && `${number(changing)} changing`,
        queued && `${number(queued)} queued`,
        failed && `${number(failed)} failed`,
      ),
    ),
    figure(
      "Price per hour",
      hasPrices ? money(status.price_per_hour) : "–",
      joined(
        hasPrices && `${money(bill.total.spent)} spent`,
        bill.idle.price_per_hour && `${money(bill.idle.price_per_hour)} an hour idle`,
        bill.unpriced_instances && `${counted(bill.unpriced_instances, "instance")} with no price`,
      ),
    ),
  );

  const unknown = `the provider lists ${counted(orphans.length, "orphan")}: ours, but not in the journal`;
  const warnings = [...status.warnings, ...(orphans.length > 0 ? [`${unknown}; \`berth status\` names them`] : [])];
  render(byId("warnings"), ...warnings.map((warning) => h("span", { class: "notice" }, sentence(warning))));
}

/** @param {string} name @param {string} value @param {string} note */
function figure(name, value, note) {
  return h("div", {}, h("dt", {}, name), h("dd", {}, h("strong", {}, value), " ", h("span", {}, note)));
}
