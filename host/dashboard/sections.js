// The dashboard's sections, by the first part of their addresses.

import { tenantsPage, tokensPage } from "./pages/access.js";
import { clusterPage, clustersPage } from "./pages/clusters.js";
import { costPage } from "./pages/cost.js";
import { instancePage, instancesPage } from "./pages/instances.js";
import { jobPage, jobsPage } from "./pages/jobs.js";
import { queuePage } from "./pages/queue.js";
import { runPage, runsPage } from "./pages/runs.js";
import { schedulesPage } from "./pages/schedules.js";

/** @import { Child } from "./dom.js" */
/** @import { Context, Status } from "./types.js" */

/**
 * A page reads its data and returns its parts. It is called again for as long as it is shown.
 * @typedef {object} Section
 * @property {string} title
 * @property {(context: Context) => Promise<Child[]>} [all]
 * @property {(context: Context, name: string) => Promise<Child[]>} [one]
 * @property {(status: Status) => boolean} [admits] Whether it is offered to a token. The server does the refusing.
 */

/** @type {[string, Section][]} */
const IN_ORDER = [
  ["", { title: "Fleet" }],
  ["runs", { title: "Runs", all: runsPage, one: runPage }],
  ["jobs", { title: "Jobs", all: jobsPage, one: jobPage }],
  ["schedules", { title: "Schedules", all: schedulesPage }],
  ["clusters", { title: "Clusters", all: clustersPage, one: clusterPage }],
  ["queue", { title: "Queue", all: queuePage }],
  ["cost", { title: "Cost", all: costPage }],
  ["instances", { title: "Instances", all: instancesPage, one: instancePage, admits: ({ tenant }) => tenant === null }],
  ["tenants", { title: "Tenants", all: tenantsPage }],
  ["tokens", { title: "Tokens", all: tokensPage, admits: ({ role }) => role === "admin" }],
];

export const SECTIONS = new Map(IN_ORDER);
