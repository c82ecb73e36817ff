// Each tenant's share of the fleet, and the tokens.

import { createToken, revokeToken } from "../actions/operator.js";
import { h, link } from "../dom.js";
import { describe, joined, money, number, percent } from "../format.js";
import { list } from "../list.js";
import { button, heading, meter, time } from "../parts.js";
import { href } from "../router.js";

/** @import { Context, Tenant, Token } from "../types.js" */

/** @param {Tenant} tenant */
function about({ name, weight, quota, guarantee, used }) {
  const facts = joined(
    describe(used) || "nothing in use",
    describe(quota) && `quota ${describe(quota)}`,
    describe(guarantee) && `guarantee ${describe(guarantee)}`,
    weight !== 1 && `weight ${number(weight)}`,
  );
  return [
    h("a", { class: "name", href: href("clusters", "", { search: `tenant:${name}` }) }, name),
    h("p", { class: "facts" }, facts),
  ];
}

/** @param {Tenant} tenant */
function waiting({ name, waiting_containers: count, queued_clusters }) {
  return count + queued_clusters > 0 && link(href("queue", "", { search: `tenant:${name}` }), "In the queue");
}

/** @param {Context} context */
export async function tenantsPage(context) {
  return [
    heading("Tenants", null),
    await list(context, {
      route: "tenants",
      noun: "tenant",
      sort: "-share",
      key: (/** @type {Tenant} */ tenant) => tenant.name,
      columns: [
        { title: "Tenant", sort: "name", look: "main", cell: about },
        {
          title: "Share",
          sort: "-share",
          cell: ({ share, dominant_resource: of }) => [
            meter(share),
            of ? `${percent(share)} of ${of}` : percent(share),
          ],
        },
        { title: "Waiting", look: "wide", cell: waiting },
        {
          title: "An hour",
          sort: "-price_per_hour",
          look: "number wide",
          cell: (tenant) => money(tenant.price_per_hour),
        },
        { title: "Spent", sort: "-spent", look: "number wide", cell: (tenant) => money(tenant.spent) },
      ],
      none: ["Nobody holds any capacity."],
    }),
  ];
}

/** @param {Context} context */
export async function tokensPage(context) {
  return [
    heading(
      "Tokens",
      null,
      button("New token", () => createToken(context)),
    ),
    await list(context, {
      route: "tokens",
      noun: "token",
      sort: "name",
      key: (/** @type {Token} */ token) => token.name,
      columns: [
        { title: "Token", sort: "name", look: "main", cell: (token) => h("span", { class: "name" }, token.name) },
        { title: "Role", sort: "role", cell: (token) => token.role },
        { title: "Tenant", sort: "tenant", cell: (token) => token.tenant ?? "all" },
        {
          title: "Created",
          sort: "-created_at",
          look: "wide",
          cell: (token) => [time(token.created_at), ` by ${token.created_by}`],
        },
        {
          title: "Actions",
          look: "actions",
          cell: ({ name }) => button("Revoke", () => revokeToken(context, name), name),
        },
      ],
      none: ["There is only the server's own token. Give each person or team one with New token."],
    }),
  ];
}
