// What only an admin does: to instances, to launches and to tokens.

import { path } from "../api.js";
import { ask, field, Mistake, reveal } from "../dialog.js";
import { h } from "../dom.js";
import { counted, money, some } from "../format.js";
import { button } from "../parts.js";
import { href } from "../router.js";
import { liveRuns } from "./cluster.js";

/** @import { Container, Context, Instance } from "../types.js" */

/** @param {Context} context @param {Instance} instance */
export function instanceButtons({ api, status, refresh }, { id, state, reason_code, price_per_hour }) {
  const [route, price] = [path`instances/${id}`, price_per_hour ? `${money(price_per_hour)} an hour` : null];
  const emptying = async () => {
    /** @type {{containers: Container[]}} */
    const { containers } = await api.call("GET", route);
    const finishing = containers.filter(({ cluster, group }) => group.startsWith("run.") || cluster.startsWith("job."));
    const moving = containers.filter((container) => !finishing.includes(container));
    const owners = some([...new Set(moving.map((container) => container.cluster))]);
    const launch = `If the fleet has no room, Berth launches an instance${price ? `, such as this one at ${price}` : ""}.`;
    const masters = moving.filter(({ group }) => group === "master");
    const doomed = (await Promise.all(masters.map(({ cluster }) => liveRuns(api, cluster))))
      .flat()
      .filter((run) => run.spark && run.started_at);
    const effects = [
      moving.length > 0 &&
        `This ends ${counted(moving.length, "container")} of ${owners}, and starts replacements elsewhere. ${launch}`,
      doomed.length > 0 &&
        `With the Spark Master, it ends ${counted(doomed.length, "run")}: ${some(doomed.map((run) => run.name))}.`,
      finishing.length > 0 && `It waits for ${counted(finishing.length, "container")} of runs and jobs to finish.`,
    ];
    return effects.filter(Boolean).join(" ") || "It has no containers.";
  };
  /** @param {string} verb @param {string} method @param {string} tail @param {() => string | Promise<string>} preview */
  const action = (verb, method, tail, preview) =>
    button(verb, () =>
      ask({
        title: `${verb} ${id}?`,
        verb: `${verb} instance`,
        isDanger: verb !== "Reopen",
        preview,
        submit: async () => {
          await api.call(method, route + tail);
          if (verb === "Release") location.hash = href("instances");
          else refresh();
          return `${verb.replace(/e?$/, "ing")} instance ${id}.`;
        },
      }),
    );
  if (status.role !== "admin" || state === "terminating") return [];
  return [
    ["drained", "unhealthy", "consolidating"].includes(reason_code ?? "") &&
      action(
        "Reopen",
        "DELETE",
        "/drain",
        () => "It takes containers again, and is released like any other once it has been idle.",
      ),
    state !== "draining" &&
      action(
        "Drain",
        "PUT",
        "/drain",
        async () => `${await emptying()} The instance is kept${price ? `, at ${price}` : ""}, and takes no more.`,
      ),
    action(
      "Release",
      "DELETE",
      "?drain=true",
      async () => `${await emptying()} The instance is then terminated, with all that is on its disks.`,
    ),
  ];
}

/** @param {Context} context */
export function resumeLaunches({ api, refresh }) {
  ask({
    title: "Resume launches?",
    verb: "Resume launches",
    preview: () =>
      "Berth again launches the types that it has halted for failing to boot, if work waits for them. An instance is paid for even if it fails again, at the price of its type.",
    submit: async () => {
      /** @type {{resumed: string[]}} */
      const { resumed } = await api.call("POST", "launches/resume");
      refresh();
      return resumed.length > 0 ? `Resumed launches of ${some(resumed)}.` : "No type was halted.";
    },
  });
}

/** @param {Context} context */
export function createToken({ api, refresh }) {
  const roles = ["tenant", "read-only", "admin"].map((role) => h("option", {}, role));
  ask({
    title: "New token",
    isOnce: true,
    verb: "Create",
    fields: [
      field("Name", h("input", { name: "name", maxlength: "63" })),
      h(
        "div",
        { class: "fields" },
        field("Role", h("select", { name: "role" }, ...roles)),
        field("Tenant", h("input", { name: "tenant" })),
      ),
    ],
    preview: (values) => {
      const [role, tenant] = [values("role"), values("tenant")];
      if (!values("name")) throw new Mistake("name", "give it a name");
      if (role === "tenant" && !tenant) throw new Mistake("tenant", "name the tenant that it is for");
      if (role === "admin" && tenant)
        throw new Mistake("tenant", "an admin token is for all tenants; leave this empty");
      if (role === "admin") return "It can do everything, to every tenant's work and to the fleet.";
      return `It can ${role === "tenant" ? "start, change and end" : "read"} the work of ${tenant ? `tenant ${tenant}` : "all tenants"}.`;
    },
    submit: async (values) => {
      const spec = { name: values("name"), role: values("role"), tenant: values("tenant") || null };
      const { token } = await api.call("POST", "tokens", spec);
      refresh();
      reveal(`Token ${spec.name}`, "Copy it now. It is not shown again.", token);
      return undefined;
    },
  });
}

/** @param {Context} context @param {string} name */
export function revokeToken({ api, status, refresh }, name) {
  const own = name === status.actor ? " It is the one that you are signed in with." : "";
  ask({
    title: `Revoke ${name}?`,
    verb: "Revoke token",
    isDanger: true,
    preview: () => `Its requests, tunnels and Spark sessions end at once. The work that it has started goes on.${own}`,
    submit: async () => {
      await api.call("DELETE", path`tokens/${name}`);
      refresh();
      return `Revoked token ${name}.`;
    },
  });
}
