// Numbers, sizes and times, as the page writes them.

/** @import { Resources } from "./types.js" */

const PLAIN = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });
const ROUGH = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const MONEY = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const TIME = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const MINUTE = new Intl.DateTimeFormat("en", { timeStyle: "short", hourCycle: "h23" });
const UNITS = ["MiB", "GiB", "TiB", "PiB"];

export const number = PLAIN.format;

/** Prices have whatever currency the configuration's have, so there is no sign. */
export function money(/** @type {number} */ value) {
  if (value === 0 || value >= 0.01) return MONEY.format(value);
  return value < 0.0001 ? "<0.0001" : value.toFixed(4);
}

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} fraction */
export const percent = (fraction) => (fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`);

/** @param {(string | false | 0 | null | undefined)[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** The server's messages are written to follow a colon. @param {string} text */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?]$/.test(text) ? "" : "."}`;

/** @template T @param {T[]} items @param {(item: T) => number} value */
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);

/** Of a cluster, a run or a job. @param {{state: string}} work */
export const hasEnded = ({ state }) => ["stopped", "succeeded", "failed", "cancelled", "timed-out"].includes(state);

/** Sizes come out in MiB. @param {Resources} resources @param {string} name */
export function amount(resources, name) {
  const value = Object.hasOwn(resources, name) ? resources[name] : 0;
  if (typeof value !== "string") return value ?? 0;
  return Number.parseFloat(value) * 1024 ** UNITS.indexOf(value.slice(-3));
}

/** Such as "1.5 TiB" or "4 cpus". @param {number} value As `amount` gives it. @param {string} name */
export function quantity(value, name) {
  if (name !== "memory" && name !== "disk")
    return `${number(value)} ${value === 1 ? name.replace(/pus$/, "pu") : name}`;
  const power = UNITS.findLastIndex((_, power) => power === 0 || value >= 1024 ** power);
  return `${ROUGH.format(value / 1024 ** power)} ${UNITS[power]}${name === "disk" ? " disk" : ""}`;
}

/** Memory first. @param {Resources} resources */
export function namesOf(resources) {
  return Object.keys(resources).sort((one, other) => Number(other === "memory") - Number(one === "memory"));
}

/** @param {Resources} resources */
export function describe(resources) {
  return namesOf(resources)
    .map((name) => quantity(amount(resources, name), name))
    .join(", ");
}

/** The time of day, or for an earlier day, the date. @param {string} at */
export function moment(at) {
  const date = new Date(at);
  return (date.toDateString() === new Date().toDateString() ? TIME : DAY).format(date);
}

/** Such as "Dec 31, 02:00". @param {string} at */
export const dayAndTime = (at) => `${DAY.format(new Date(at))}, ${MINUTE.format(new Date(at))}`;

/** Until now, if there is no end. @param {string} from @param {string | null} [until] */
export const secondsBetween = (from, until) =>
  Math.max((until ? Date.parse(until) : Date.now()) - Date.parse(from), 0) / 1000;

/** @param {number} seconds */
export function duration(seconds) {
  const [whole, minutes] = [Math.round(seconds), Math.floor(Math.round(seconds) / 60)];
  if (whole < 60) return `${whole} s`;
  if (minutes < 60) return `${minutes} min ${whole % 60} s`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.floor(minutes / 1440)} days`;
}

/** The first few, and how many more there are. @param {string[]} names */
export function some(names) {
  return names.slice(0, 8).join(", ") + (names.length > 8 ? ` and ${number(names.length - 8)} more` : "");
}
