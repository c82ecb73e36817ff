// Each tenant's share of the fleet.

import { byId, h, render } from "./dom.js";
import { describe, joined, money, number, percent } from "./format.js";

/** @import { Summary, Tenant } from "./types.js" */

/** @param {Summary} summary */
export function showTenants({ tenants }) {
  // It always exists, but on a shared fleet it seldom has anything.
  const shown = tenants.filter((one) => one.name !== "default" || one.share > 0 || one.waiting_containers > 0);
  shown.sort((one, other) => other.share - one.share);
  render(
    byId("tenants"),
    shown.length > 0
      ? h("ul", { class: "rows" }, ...shown.map(row))
      : h("p", { class: "empty" }, "Nobody holds any capacity."),
  );
}

/** @param {Tenant} tenant */
function row({ name, weight, quota, guarantee, used, share, dominant_resource, price_per_hour, waiting_containers }) {
  const facts = joined(
    describe(used) || "nothing in use",
    describe(quota) && `quota ${describe(quota)}`,
    describe(guarantee) && `guarantee ${describe(guarantee)}`,
    weight !== 1 && `weight ${number(weight)}`,
    waiting_containers && `${number(waiting_containers)} waiting`,
    price_per_hour && `${money(price_per_hour)} an hour`,
  );
  return h(
    "li",
    { "data-key": name, class: "tenant" },
    h("span", { class: "name" }, name),
    h("span", { class: "meter" }, h("span", { style: { width: `${100 * Math.min(share, 1)}%` } })),
    h("span", { class: "aside" }, dominant_resource ? `${percent(share)} of ${dominant_resource}` : percent(share)),
    h("span", { class: "facts" }, facts),
  );
}
