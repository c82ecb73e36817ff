// The list of clusters, and of the jobs under way, since those fill the fleet too.

import { clusterButtons } from "./actions/cluster.js";
import { swatch } from "./colours.js";
import { byId, find, h, render } from "./dom.js";
import { hasEnded, joined, money, number, sum } from "./format.js";
import { lastDeath } from "./pages/clusters.js";
import { progressOf } from "./pages/jobs.js";
import { badge, nameLink, reason } from "./parts.js";

/** @import { Child } from "./dom.js" */
/** @import { Cluster, Context, Job, Spend, Summary, Work } from "./types.js" */

/** There can be 100,000, so the list shows this many more at a time. */
const ROWS = 50;

export class ClusterList {
  #markInFleet;
  #filter = find("cluster-filter", HTMLInputElement);
  #shown = ROWS;
  #redraw = () => {};
  /** @type {string | null} */
  #highlighted = null;

  /** @param {(owner: string | null) => void} markInFleet */
  constructor(markInFleet) {
    this.#markInFleet = markInFleet;
    this.#filter.oninput = () => this.#redraw();
  }

  /** @param {Context} context @param {Summary} summary */
  show(context, summary) {
    this.#redraw = () => this.show(context, summary);
    const spends = new Map(summary.bill.clusters.map((entry) => [`${entry.tenant}/${entry.name}`, entry]));
    const mayChange = summary.status.role !== "read-only";
    const all = [
      ...summary.clusters.map((work) => ({ owner: work.name, work, body: () => ofCluster(context, work) })),
      ...summary.jobs.map((work) => ({ owner: `job.${work.name}`, work, body: () => ofJob(work) })),
    ];
    if (this.#highlighted && !all.some(({ owner, work }) => owner === this.#highlighted && !hasEnded(work))) {
      this.#highlight(null);
    }
    const words = this.#filter.value.toLowerCase().split(/\s+/);
    const found = all.filter(({ owner, work }) => {
      const text = `${owner} ${work.tenant} ${work.state}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    found.sort((one, other) => Number(one.work.state === "stopped") - Number(other.work.state === "stopped"));
    const rows = found
      .slice(0, this.#shown)
      .map(({ owner, work, body }) => this.#row(owner, work, spends.get(`${work.tenant}/${owner}`), body()));
    const more = () => {
      this.#shown += ROWS;
      this.#redraw();
    };
    const advice = mayChange ? " Start one with New cluster." : "";
    render(
      byId("clusters"),
      rows.length > 0 && h("ul", { class: "rows" }, ...rows),
      rows.length === 0 &&
        h("p", { class: "empty" }, all.length > 0 ? "Nothing matches." : `No clusters yet.${advice}`),
      found.length > rows.length &&
        h("button", { class: "more", onclick: more }, `Show more of the other ${number(found.length - rows.length)}`),
    );
  }

  /** @param {string | null} owner */
  #highlight(owner) {
    this.#highlighted = owner;
    this.#markInFleet(owner);
  }

  /** @param {string} owner @param {Work} work @param {Spend | undefined} spend @param {Child[]} body */
  #row(owner, work, spend, body) {
    const isHighlighted = owner === this.#highlighted;
    const onclick = () => {
      this.#highlight(isHighlighted ? null : owner);
      this.#redraw();
    };
    const toggle = {
      class: "highlight",
      "aria-label": `Highlight ${work.name}`,
      "aria-pressed": String(isHighlighted),
      title: "Highlight it in the fleet",
      onclick,
    };
    const cost = joined(
      spend?.price_per_hour && `${money(spend.price_per_hour)} an hour`,
      spend?.spent && `${money(spend.spent)} spent`,
    );
    return h(
      "li",
      { "data-key": owner, class: "cluster", tabindex: "-1" },
      h(
        "div",
        { class: "line" },
        hasEnded(work) ? h("span", { class: "highlight" }, swatch(null)) : h("button", toggle, swatch(owner)),
        nameLink(owner === work.name ? "clusters" : "jobs", work.name),
        badge(work.state),
        h("span", { class: "aside" }, cost),
      ),
      ...body,
    );
  }
}

/** @param {Context} context @param {Cluster} cluster @returns {Child[]} */
function ofCluster(context, cluster) {
  const [running, wanted] = [
    sum(cluster.groups, (group) => group.running),
    sum(cluster.groups, (group) => group.count),
  ];
  const size = !hasEnded(cluster) && `${number(running)} of ${number(wanted)} up`;
  return [
    h("div", { class: "line" }, facts(cluster, size), ...clusterButtons(context, cluster, cluster.name)),
    reason(cluster),
    lastDeath(cluster),
  ];
}

/** @param {Job} job @returns {Child[]} */
function ofJob(job) {
  return [h("div", { class: "line" }, facts(job, `job, ${progressOf(job)}`)), reason(job)];
}

/** @param {Work} work @param {string | false} size */
function facts({ tenant, priority }, size) {
  return h(
    "span",
    { class: "facts" },
    joined(tenant !== "default" && tenant, size, priority && `priority ${priority}`),
  );
}
