// The real program, in a folder and on a port of its own.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PROGRAM = resolve(ROOT, process.env.BERTH_TEST_PROGRAM ?? "target/debug/berth");

/** Generous, because it only matters when a test is about to fail. */
export const PATIENCE_MS = 60_000;

export const SIM = `
provider.kind = "sim"
instance_types = [{ name = "standard", resources = { memory = "60g", cpus = 16 }, price = 0.5 }]
`;

/** Containers are processes of this machine. */
export const REAL = `instance_types = [{ name = "large", resources = { memory = "8g" }, price = 900 }]\n`;

/** Repeats a check until it passes. @template T @param {() => T | Promise<T>} check @returns {Promise<T>} */
export async function eventually(check, patienceMs = PATIENCE_MS) {
  const giveUpAt = Date.now() + patienceMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > giveUpAt) throw error;
      await sleep(100);
    }
  }
}

export class Server {
  url = "";
  #folder = mkdtempSync(join(tmpdir(), "berth-"));
  #env = {
    PATH: process.env.PATH,
    PYSPARK_PYTHON: process.env.PYSPARK_PYTHON,
    HOME: this.#folder,
    BERTH_CONFIG: join(this.#folder, "berth.toml"),
  };
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #process;

  /** After the first time, on the same port. @param {string} config */
  async start(config) {
    const cache = JSON.stringify(join(tmpdir(), `berth-test-cache-${process.geteuid?.()}`));
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const basics = `data_dir = "state"\nlisten = "${listen}"\ncomponent.cache_dir = ${cache}\n`;
    writeFileSync(this.#env.BERTH_CONFIG, basics + config);
    const published = join(this.#folder, "state/url");
    rmSync(published, { force: true });
    const log = openSync(join(this.#folder, "server.log"), "a");
    const child = spawn(PROGRAM, ["serve"], { env: this.#env, stdio: ["ignore", "ignore", log] });
    this.#process = child;
    await once(child, "spawn");
    // The first start compiles the component.
    await eventually(() => assert(existsSync(published) || child.exitCode !== null), 5 * PATIENCE_MS);
    assert.equal(child.exitCode, null, this.read("server.log"));
    this.url = this.read("state/url");
    return this;
  }

  get pid() {
    return this.#process?.pid;
  }

  get token() {
    return this.read("state/token");
  }

  /** @param {string} name */
  read(name) {
    return readFileSync(join(this.#folder, name), "utf8").trim();
  }

  /** `kill -9`. */
  async kill() {
    if (this.#process?.kill("SIGKILL")) await once(this.#process, "exit");
  }

  /** Returns its path. @param {string} name @param {string} text */
  write(name, text) {
    writeFileSync(join(this.#folder, name), text);
    return join(this.#folder, name);
  }

  async remove() {
    await this.kill();
    // Real processes would outlive the server.
    if (existsSync(join(this.#folder, "state/containers"))) await this.berth(["destroy", "--yes"]);
    rmSync(this.#folder, { recursive: true, force: true });
  }

  /** Runs a command that must succeed, and gives its output. @param {string[]} words */
  async berth(words, token = this.token) {
    return (
      await promisify(execFile)(PROGRAM, words, { cwd: this.#folder, env: { ...this.#env, BERTH_TOKEN: token } })
    ).stdout.trim();
  }

  /** A link that signs in. */
  link(token = this.token) {
    return this.berth(["ui", "--no-open"], token);
  }

  /** A call that must succeed. @param {string} method @param {string} path @param {object} [body] */
  async call(method, path, body) {
    const headers = { authorization: `Bearer ${this.token}`, connection: "close" };
    const response = await fetch(`${this.url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${method} ${path}: ${text}`);
    return JSON.parse(text);
  }

  /** Creates a cluster, and waits for a state. @param {string} name @param {object} spec */
  async up(name, spec, state = "running") {
    await this.call("PUT", `clusters/${name}`, spec);
    assert.equal((await this.call("GET", `clusters/${name}?wait=${state}&timeout=280s`)).state, state);
  }
}

/** @param {number} count @param {string} memory @param {object} [terms] */
export function workers(count, memory, terms) {
  return { groups: [{ name: "worker", count, resources: { memory } }], ...terms };
}

/** 20,000 containers on 10,000 instances, in ten clusters. @param {Server} server */
export async function fillLargeFleet(server) {
  for (const [index, count] of [5000, 1200, 3000, 800, 2400, 1600, 400, 3600, 1998, 2].entries()) {
    await server.up(`large-${index}`, workers(count, "30g"));
  }
}
