// Keeps one page's data fresh, without taking much of the server's time.

import { isRefusal, Silence, sleep } from "./api.js";
import { readEvents } from "./stream.js";

/** @import { Api } from "./api.js" */
/** @import { BerthEvent, Status } from "./types.js" */

const SHORTEST_REST_MS = 300;
const RETRY_MS = 1000;
const STATUS_EVERY_MS = 1200;
/** The status is quick to make, so a server that takes longer over it hangs. */
const LATE_MS = 2500;
const MOST_EVENTS = 100;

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

export class Live {
  #api;
  #trouble;
  #stop = new AbortController();
  #haste = new Bell();
  #silence = new Bell();
  /** @type {Bell[]} */
  #polls = [];
  /** By what was being read. @type {Map<unknown, unknown>} */
  #errors = new Map();

  /** @param {Api} api @param {(error: unknown) => void} trouble Gets `undefined` when all is well. */
  constructor(api, trouble) {
    this.#api = api;
    this.#trouble = trouble;
  }

  /** Fires when the page is left. */
  get stopped() {
    return this.#stop.signal;
  }

  /** Reads everything at once. */
  refresh() {
    this.#haste.ring();
    this.#haste.reset();
    this.#notice();
  }

  stop() {
    this.#stop.abort();
    for (const bell of [this.#haste, this.#silence, ...this.#polls]) bell.ring();
  }

  /** Reads everything once the rests are over. */
  #notice() {
    for (const bell of this.#polls) bell.ring();
  }

  /**
   * A reading is followed by a rest that is `restFactor` times as long, so the more there is, the less often it is read.
   * @param {() => Promise<void>} read @param {number} everyMs @param {number} restFactor
   * @returns {() => void} Ends the wait for the next reading, but not the rest.
   */
  poll(read, everyMs, restFactor) {
    const bell = new Bell();
    this.#polls.push(bell);
    const loop = async () => {
      let tookBefore = 0;
      while (!this.stopped.aborted) {
        const [due, haste, began] = [bell.reset(), this.#haste.signal, performance.now()];
        try {
          await read();
          this.#report(read);
          // The shorter of two, so that one stall does not freeze the page for many times as long.
          const took = performance.now() - began;
          await sleep(Math.max(restFactor * Math.min(took, tookBefore), SHORTEST_REST_MS), haste);
          tookBefore = took;
          await sleep(everyMs, due);
        } catch (error) {
          this.#report(read, error);
          // A stream cannot tell a dead connection from a quiet one.
          this.#silence.ring();
          await sleep(RETRY_MS, this.stopped);
        }
      }
    };
    loop();
    return () => bell.ring();
  }

  /** @param {(status: Status) => void} show */
  watchStatus(show) {
    const read = async () => {
      const timer = setTimeout(() => this.#report(read, new Silence()), LATE_MS);
      try {
        show(await this.#api.call("GET", "status", undefined, this.stopped));
      } catch (error) {
        // That is an answer too.
        if (!isRefusal(error, 429)) throw error;
      } finally {
        clearTimeout(timer);
      }
    };
    this.poll(read, STATUS_EVERY_MS, 0);
  }

  /** Each event also brings the next readings forward. @param {(latest: BerthEvent[]) => void} show Oldest first. */
  async followEvents(show) {
    const stop = this.stopped;
    for (let isAgain = false; !stop.aborted; isAgain = true) {
      const silence = this.#silence.reset();
      let retryMs = RETRY_MS;
      try {
        // Afresh each time: a server that was restored from a backup has other numbers.
        /** @type {BerthEvent[]} */
        let latest = (await this.#api.get(`events?latest=true&limit=${MOST_EVENTS}`, stop)).items;
        show(latest);
        const response = await this.#api.open(`events/stream?cursor=${latest.at(-1)?.number ?? 0}`, {
          signal: silence,
        });
        // Whatever happened while there was no stream.
        if (isAgain) this.#notice();
        this.#report(show);
        for await (const events of readEvents(response)) {
          latest = latest.concat(events).slice(-MOST_EVENTS);
          show(latest);
          this.#notice();
        }
      } catch (error) {
        if (isRefusal(error, 429)) retryMs = error.retryAfterMs;
        else if (!silence.aborted) this.#report(show, error);
      }
      await sleep(retryMs, stop);
    }
  }

  /** @param {unknown} what @param {unknown} [error] */
  #report(what, error) {
    if (this.stopped.aborted) return;
    if (error) this.#errors.set(what, error);
    else this.#errors.delete(what);
    this.#trouble(error ?? [...this.#errors.values()][0]);
  }
}
