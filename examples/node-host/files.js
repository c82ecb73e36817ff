// JSON files that survive a loss of power, and a lock on their folder.

import {
  closeSync,
  existsSync,
  fsyncSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";

/**
 * @template T
 * @param {string} path
 * @param {T} initial What to give if the file does not exist yet.
 * @returns {T}
 */
export function readJson(path, initial) {
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : initial;
}

/**
 * Replaces the file as a whole or not at all.
 * @param {string} path
 * @param {unknown} value
 */
export function writeJson(path, value) {
  writeFileSync(`${path}.new`, JSON.stringify(value, null, 2));
  sync(`${path}.new`);
  renameSync(`${path}.new`, path);
  sync(dirname(path));
}

/** @param {string} path */
function sync(path) {
  const file = openSync(path, "r");
  try {
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

/**
 * Holds the folder until this process ends. Node has no file locks, so each process leaves its mark first and
 * looks for others second: two that start together may both give up, but never both go on.
 * @param {string} folder
 */
export function lock(folder) {
  const mark = (/** @type {number} */ pid) => join(folder, `${pid}.lock`);
  writeFileSync(mark(process.pid), "");
  process.on("exit", () => rmSync(mark(process.pid), { force: true }));

  const marks = readdirSync(folder).filter((name) => /^\d+\.lock$/.test(name));
  for (const pid of marks.map((name) => Number.parseInt(name, 10))) {
    if (pid === process.pid) continue;
    if (isAlive(pid)) throw new Error(`another host is using ${folder} (process ${pid})`);
    rmSync(mark(pid), { force: true });
  }
}

/** @param {number} pid */
function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return /** @type {NodeJS.ErrnoException} */ (error).code !== "ESRCH";
  }
}
