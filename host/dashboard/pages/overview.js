// The first page: the headline figures, the picture of the fleet, and what runs, waits and has happened.

import { ClusterList } from "../clusters.js";
import { keepColours } from "../colours.js";
import { byId, h, link, render } from "../dom.js";
import { showEvents } from "../events.js";
import { FleetPanel } from "../fleet.js";
import { counted, hasEnded, joined, money, number, sum } from "../format.js";
import { badge, empty, figure, nameLink, reason, time } from "../parts.js";
import { href } from "../router.js";
import { lacks } from "./queue.js";
import { SUBMITTED } from "./runs.js";

/** @import { Child } from "../dom.js" */
/** @import { Live } from "../live.js" */
/** @import { Context, Run, Summary, Waiting } from "../types.js" */

const SUMMARY_EVERY_MS = 2000;
/** The fleet is read when something has changed. This is for a change that left no trace in the summary. */
const FLEET_EVERY_MS = 120_000;
const REST_FACTOR = 4;
/** The server goes through all runs to find the latest. */
const RUNS_REST_FACTOR = 20;
/** A fleet with more instances and containers than this is read only if the user asks. */
const MOST_UNASKED = 30_000;
const DAY_MS = 86_400_000;

export class Overview {
  fleet = new FleetPanel();
  #clusters = new ClusterList((owner) => this.fleet.picture.highlight(owner));
  #readsAnySize = false;

  /** @param {Context} context @param {Live} live */
  watch(context, live) {
    const { api, get, stopped } = context;
    let [fingerprint, size, fleetChanged] = ["", 0, () => {}];
    this.fleet.search(context.params.get("search") ?? "");
    const readFleet = async () => {
      const drawAnySize = () => {
        this.#readsAnySize = true;
        live.refresh();
      };
      if (size > MOST_UNASKED && !this.#readsAnySize) return this.fleet.offer(drawAnySize);
      const instances = context.status.tenant === null ? await api.list("instances", stopped) : null;
      this.fleet.show({ instances, containers: await api.list("containers", stopped) });
    };
    const readSummary = async () => {
      /** @type {Summary} */
      const summary = {
        status: await get("status"),
        clusters: await api.list("clusters", stopped),
        jobs: await api.list("jobs?ended=false", stopped),
        queue: await get("queue"),
        bill: await get("cost"),
      };
      const owners = summary.clusters.filter((cluster) => !hasEnded(cluster)).map((cluster) => cluster.name);
      keepColours(new Set([...owners, ...summary.jobs.map((job) => `job.${job.name}`), ...this.fleet.owners()]));
      showFigures(summary);
      showQueue(summary.queue);
      this.#clusters.show(context, summary);
      size = containersOf(summary) + (summary.status.tenant === null ? summary.status.instances : 0);
      if (fingerprint === "") fleetChanged = live.poll(readFleet, FLEET_EVERY_MS, REST_FACTOR);
      else if (fingerprint !== fingerprintOf(summary)) fleetChanged();
      fingerprint = fingerprintOf(summary);
    };
    live.poll(readSummary, SUMMARY_EVERY_MS, REST_FACTOR);
    live.poll(() => showRuns(context), 5 * SUMMARY_EVERY_MS, RUNS_REST_FACTOR);
    live.followEvents(showEvents);
  }
}

/** Changes when the picture of the fleet is likely to have. @param {Summary} summary */
function fingerprintOf({ status, clusters, jobs }) {
  return JSON.stringify([
    status.tenant === null && [status.instances, status.ready_instances, status.containers],
    clusters.map(({ state, groups }) => [state, groups.map((group) => [group.placed, group.running])]),
    jobs.map((job) => [job.running, job.succeeded, job.failed]),
  ]);
}

/** Those that the token sees. @param {Summary} summary */
function containersOf({ status, clusters, jobs }) {
  if (status.tenant === null) return status.containers;
  const groups = clusters.filter((cluster) => !hasEnded(cluster)).flatMap((cluster) => cluster.groups);
  return sum(groups, (group) => group.placed) + sum(jobs, (job) => job.running);
}

/** @param {Summary} summary */
function showFigures(summary) {
  const { status, clusters, queue, bill } = summary;
  const { tenant, instances, ready_instances, max_instances } = status;
  /** @param {string[]} states */
  const inState = (...states) => clusters.filter((cluster) => states.includes(cluster.state)).length;
  const [running, changing] = [inState("running"), inState("starting", "resizing", "stopping")];
  const [queued, failed] = [inState("queued"), inState("failed")];
  const waiting = sum(queue.items, (one) => one.containers);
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
      number(containersOf(summary)),
      joined(waiting && `${queue.next ? "over " : ""}${number(waiting)} waiting for capacity`),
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
    status.servers.length > 0 && figure("Servers", number(status.servers.length), standings(status.servers)),
  );
}

/** @param {Summary["status"]["servers"]} servers */
function standings(servers) {
  const words = servers.map(({ url, leads, lag_s }) => {
    const lag = lag_s > 0 ? `is ${lag_s.toFixed(1)} s behind` : "is up to date";
    return `${url.split("//")[1]} ${leads ? "leads" : lag}`;
  });
  return joined(...words, servers.length === 1 && "no standby");
}

/** @param {string} key @param {Child[]} line @param {Child} below */
const row = (key, line, below) => h("li", { "data-key": key }, h("div", { class: "line" }, ...line), below);

/** @param {Summary["queue"]} queue */
function showQueue({ items, total }) {
  /** @param {Waiting} one */
  const line = (one) => [
    nameLink(`${one.kind}s`, one.name),
    h(
      "span",
      { class: "facts" },
      joined(one.tenant !== "default" && one.tenant, one.kind, one.priority && `priority ${one.priority}`),
    ),
    h("span", { class: "aside" }, lacks(one)),
  ];
  const rows = items.slice(0, 20).map((one) => row(`${one.kind} ${one.name}`, line(one), reason(one)));
  render(byId("queue-count"), total > 0 && number(total));
  render(byId("queue"), total > 0 ? h("ul", { class: "rows" }, ...rows) : empty("Nothing is waiting for capacity."));
}

/** @param {Context} context */
async function showRuns({ get }) {
  /** @type {{items: Run[]}} */
  const { items } = await get(`runs?search=${SUBMITTED}&sort=-created_at&limit=20`);
  const search = `ended_at>${new Date(Date.now() - DAY_MS).toISOString().slice(0, 16)} state:failed,timed-out`;
  const query = new URLSearchParams({ search: `${SUBMITTED} ${search}`, limit: "1" });
  const failed = items.length > 0 ? (await get(`runs?${query}`)).total : 0;
  const rows = items.map((run) =>
    row(
      run.name,
      [nameLink("runs", run.name), badge(run.state), h("span", { class: "aside" }, time(run.created_at))],
      reason(run),
    ),
  );
  render(
    byId("runs-failed"),
    failed > 0 && link(href("runs", "", { search }), `${number(failed)} failed in the last day`),
  );
  render(byId("runs"), rows.length > 0 ? h("ul", { class: "rows" }, ...rows) : empty("No runs in the last 7 days."));
}
