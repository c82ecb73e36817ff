// The component's records and events, in one file that each commit replaces. A large fleet wants a database.

/** @import { StoredRecord, Writes } from "./contract.js" */
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { lock, readJson, writeJson } from "./files.js";

const EVENTS_KEPT = 1000;

export class Journal {
  #path;
  /** @type {{ now: number, records: [key: string, base64: string][], events: object[] }} */
  #stored;

  /** @param {string} folder */
  constructor(folder) {
    mkdirSync(folder, { recursive: true });
    lock(folder);
    this.#path = join(folder, "journal.json");
    this.#stored = readJson(this.#path, { now: 0, records: [], events: [] });
  }

  /** When the latest commit was made, or 0. */
  get lastCommit() {
    return BigInt(this.#stored.now);
  }

  /** @returns {StoredRecord[]} */
  load() {
    return this.#stored.records.map(([key, value]) => ({ key, value: Buffer.from(value, "base64") }));
  }

  /**
   * Stores all of the writes or none, and returns only once they would survive a loss of power.
   * @param {bigint} now
   * @param {Writes} writes
   */
  commit(now, writes) {
    const records = new Map(this.#stored.records);
    for (const { key, value } of writes.records) {
      if (value) records.set(key, Buffer.from(value).toString("base64"));
      else records.delete(key);
    }
    const added = writes.events.map(({ at, code, cluster, message }) => ({ at: Number(at), code, cluster, message }));
    const events = this.#stored.events.concat(added).slice(-EVENTS_KEPT);
    const stored = { now: Number(now), records: [...records], events };
    writeJson(this.#path, stored);
    this.#stored = stored;
  }
}
