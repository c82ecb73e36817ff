// Turns instances and containers into the bars of the picture.

import { ownerOf, slotOf } from "./colours.js";
import { amount, sum } from "./format.js";

/** @import { Container, Fleet, Instance } from "./types.js" */

/**
 * @typedef {object} Piece One container.
 * @property {string} owner
 * @property {number} slot Its colour.
 * @property {number} from Where it begins and ends, from 0 to 1.
 * @property {number} to
 * @property {boolean} runs
 * @property {boolean} isBestEffort It holds no capacity, so it lies over the others.
 */

/**
 * @typedef {object} Bar One instance.
 * @property {string} id
 * @property {Instance | null} instance Null if the token may not see it.
 * @property {"booting" | "ready" | "leaving"} look
 * @property {Container[]} containers
 * @property {Piece[]} pieces
 * @property {number} held What is in use or reserved, from 0 to 1.
 * @property {string} [words] What a search looks in, once there has been one.
 */

/** @type {Record<string, Bar["look"]>} */
const LOOKS = { requested: "booting", booting: "booting", draining: "leaving", terminating: "leaving" };

/** @param {Fleet} fleet @param {string} resource @returns {Bar[]} */
export function barsOf({ instances, containers }, resource) {
  const byInstance = Map.groupBy(containers, (container) => container.instance);
  /** @param {string} id @param {Instance | null} instance @param {number} capacity @returns {Bar} */
  const bar = (id, instance, capacity) => {
    const own = byInstance.get(id) ?? [];
    own.sort((one, other) => Number(one.cluster > other.cluster) - Number(one.cluster < other.cluster));
    const held = instance && capacity ? Math.min(amount(instance.used, resource) / capacity, 1) : 0;
    const look = LOOKS[instance?.state ?? ""] ?? "ready";
    return { id, instance, look, containers: own, pieces: piecesOf(own, resource, capacity), held };
  };
  if (instances) return instances.map((instance) => bar(instance.id, instance, amount(instance.capacity, resource)));

  // With no sizes to go by, the instance that has the most is full.
  const loads = [...byInstance.values()].map((own) => sum(own, (one) => amount(sizeOf(one), resource)));
  const most = loads.reduce((one, other) => Math.max(one, other), 0);
  return [...byInstance.keys()]
    .sort(new Intl.Collator("en", { numeric: true }).compare)
    .map((id) => bar(id, null, most));
}

/** @param {Container} container */
export const sizeOf = (container) => (container.class === "best-effort" ? container.limits : container.resources);

/** @param {Container[]} containers @param {string} resource @param {number} capacity @returns {Piece[]} */
function piecesOf(containers, resource, capacity) {
  const ends = { held: 0, borrowed: 0 };
  const pieces = containers.map((container) => {
    const [owner, isBestEffort] = [ownerOf(container.cluster), container.class === "best-effort"];
    const lane = isBestEffort ? "borrowed" : "held";
    const from = ends[lane];
    // The lists are read page by page, so for a moment a container can be seen beside the one that it has replaced.
    ends[lane] = Math.min(from + (capacity ? amount(sizeOf(container), resource) / capacity : 0), 1);
    return { owner, slot: slotOf(owner), from, to: ends[lane], runs: container.state === "running", isBestEffort };
  });
  return pieces.filter((piece) => piece.to > piece.from);
}

/** The resources that the bars can be filled by. @param {Fleet} fleet */
export function resourcesOf({ instances, containers }) {
  const names = new Set(["memory"]);
  for (const sizes of instances?.map((instance) => instance.capacity) ?? containers.map(sizeOf)) {
    for (const name in sizes) names.add(name);
  }
  return [...names];
}

/**
 * Those that have every word of the query, in themselves or in a container. `cluster:NAME` and `tenant:NAME` take a whole name.
 * @param {Bar[]} bars @param {string} query
 */
export function matching(bars, query) {
  /** @param {string} word @returns {(bar: Bar) => boolean} */
  const test = (word) => {
    const [lower, [field, name]] = [word.toLowerCase(), word.split(":")];
    if (name && (field === "cluster" || field === "tenant"))
      return (bar) => bar.containers.some((one) => one[field] === name);
    return (bar) => wordsOf(bar).includes(lower);
  };
  const tests = query.split(/\s+/).filter(Boolean).map(test);
  return bars.filter((bar) => tests.every((holds) => holds(bar)));
}

/** @param {Bar} bar */
function wordsOf(bar) {
  const { id, instance: it, containers } = bar;
  bar.words ??= [id, it?.pool, it?.type, it?.state, it?.zone, it?.market, it?.provider_id, it?.address]
    .concat(containers.flatMap((container) => [container.id, container.cluster, container.tenant]))
    .join(" ")
    .toLowerCase();
  return bar.words;
}
