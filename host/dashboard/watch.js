// Keeps the page's data fresh, without taking much of the server's time.

import { isRefusal, sleep } from "./api.js";
import { visibleContainers } from "./overview.js";
import { readEvents } from "./stream.js";

/** @import { Api } from "./api.js" */
/** @import { BerthEvent, Fleet, Summary } from "./types.js" */

/**
 * @typedef {object} Listener
 * @property {(summary: Summary) => void} summary
 * @property {(fleet: Fleet) => void} fleet
 * @property {() => void} largeFleet In place of `fleet`, until the user asks for it.
 * @property {(events: BerthEvent[]) => void} events The latest ones, oldest first.
 * @property {(error: unknown) => void} trouble With `undefined` when all is well.
 */

/** A reading is followed by a rest this many times as long, so the larger the fleet, the less often it is read. */
const REST_FACTOR = 4;
const SHORTEST_REST_MS = 300;
const RETRY_MS = 1000;
const SUMMARY_EVERY_MS = 2000;
/** The fleet is read when something has changed. This is for a change that left no trace in the summary. */
const FLEET_EVERY_MS = 120_000;
const MOST_EVENTS = 100;
/** A fleet with more instances and containers than this is read only if the user asks. */
const MOST_UNASKED = 30_000;

/** Ends a wait. */
class Bell {
  #rung = new AbortController();

  get signal() {
    return this.#rung.signal;
  }

  ring() {
    this.#rung.abort();
  }

  /** @returns {AbortSignal} Fires at the next ring. */
  reset() {
    this.#rung = new AbortController();
    return this.signal;
  }
}

export class Watch {
  #api;
  #listener;
  #stop = new AbortController();
  #bells = { summary: new Bell(), fleet: new Bell(), haste: new Bell(), silence: new Bell() };
  /** By what was being read. @type {Map<string, unknown>} */
  #errors = new Map();
  #seesInstances = false;
  #fleetSize = 0;
  #readsAnySize;
  #fingerprint = "";

  /** @param {Api} api @param {Listener} listener @param {boolean} readsAnySize */
  constructor(api, listener, readsAnySize) {
    this.#readsAnySize = readsAnySize;
    this.#api = api;
    this.#listener = listener;
    this.#poll("summary", SUMMARY_EVERY_MS, () => this.#readSummary());
    this.#follow();
  }

  /** Reads everything at once, because the user has changed something. */
  refresh() {
    this.#bells.haste.ring();
    this.#bells.haste.reset();
    this.#notice();
  }

  stop() {
    this.#stop.abort();
    for (const bell of Object.values(this.#bells)) bell.ring();
  }

  /** Reads everything once the rests are over. */
  #notice() {
    this.#bells.summary.ring();
    this.#bells.fleet.ring();
  }

  /** @param {"summary" | "fleet"} what @param {number} everyMs @param {() => Promise<void>} read */
  async #poll(what, everyMs, read) {
    const stop = this.#stop.signal;
    let tookBefore = 0;
    while (!stop.aborted) {
      const [due, haste, began] = [this.#bells[what].reset(), this.#bells.haste.signal, performance.now()];
      try {
        await read();
        this.#report(what);
        // The shorter of two, so that one stall does not freeze the page for four times as long.
        const took = performance.now() - began;
        await sleep(Math.max(REST_FACTOR * Math.min(took, tookBefore), SHORTEST_REST_MS), haste);
        tookBefore = took;
        await sleep(everyMs, due);
      } catch (error) {
        this.#report(what, error);
        // A stream cannot tell a dead connection from a quiet one.
        this.#bells.silence.ring();
        await sleep(RETRY_MS, stop);
      }
    }
  }

  async #readSummary() {
    const [api, stop] = [this.#api, this.#stop.signal];
    /** @type {Summary} */
    const summary = {
      status: await api.get("status", stop),
      clusters: await api.list("clusters", stop),
      jobs: await api.list("jobs?ended=false", stop),
      runs: await api.list("runs?ended=false", stop),
      tenants: await api.list("tenants", stop),
      bill: await api.get("cost", stop),
    };
    this.#listener.summary(summary);
    this.#seesInstances = summary.status.tenant === null;
    this.#fleetSize = visibleContainers(summary) + (this.#seesInstances ? summary.status.instances : 0);
    const fingerprint = fingerprintOf(summary);
    if (this.#fingerprint === "") this.#poll("fleet", FLEET_EVERY_MS, () => this.#readFleet());
    else if (fingerprint !== this.#fingerprint) this.#bells.fleet.ring();
    this.#fingerprint = fingerprint;
  }

  async #readFleet() {
    const [api, stop] = [this.#api, this.#stop.signal];
    if (this.#fleetSize > MOST_UNASKED && !this.#readsAnySize) return this.#listener.largeFleet();
    const instances = this.#seesInstances ? await api.list("instances", stop) : null;
    this.#listener.fleet({ instances, containers: await api.list("containers", stop) });
  }

  async #follow() {
    const stop = this.#stop.signal;
    for (let isAgain = false; !stop.aborted; isAgain = true) {
      const silence = this.#bells.silence.reset();
      let retryMs = RETRY_MS;
      try {
        // Afresh each time: a server that was restored from a backup has other numbers.
        /** @type {BerthEvent[]} */
        let latest = (await this.#api.get(`events?latest=true&limit=${MOST_EVENTS}`, stop)).items;
        this.#listener.events(latest);
        const response = await this.#api.open(`events/stream?cursor=${latest.at(-1)?.number ?? 0}`, {
          signal: silence,
        });
        // Whatever happened while there was no stream.
        if (isAgain) this.#notice();
        this.#report("events");
        for await (const events of readEvents(response)) {
          latest = latest.concat(events).slice(-MOST_EVENTS);
          this.#listener.events(latest);
          this.#notice();
        }
      } catch (error) {
        if (isRefusal(error, 429)) retryMs = error.retryAfterMs;
        else if (!silence.aborted) this.#report("events", error);
      }
      this.#bells.summary.ring();
      await sleep(retryMs, stop);
    }
  }

  /** @param {string} what @param {unknown} [error] */
  #report(what, error) {
    if (this.#stop.signal.aborted) return;
    if (error) this.#errors.set(what, error);
    else this.#errors.delete(what);
    this.#listener.trouble(error ?? [...this.#errors.values()][0]);
  }
}

/** Changes when the picture of the fleet is likely to have. @param {Summary} summary */
function fingerprintOf({ status, clusters, jobs, runs }) {
  return JSON.stringify([
    status.tenant === null && [status.instances, status.ready_instances, status.containers],
    clusters.map(({ state, groups }) => [state, groups.map((group) => [group.placed, group.running])]),
    jobs.map((job) => [job.running, job.succeeded, job.failed]),
    runs.map((run) => run.state),
  ]);
}
