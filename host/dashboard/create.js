// The dialog that creates a cluster.

import { clusterPath, isRefusal } from "./api.js";
import { hasEnded } from "./clusters.js";
import { complaint, Mistake, openDialog } from "./dialog.js";
import { byId, find, h, render } from "./dom.js";
import { counted, money, sentence } from "./format.js";
import { splitWords } from "./words.js";

/** @import { Api } from "./api.js" */
/** @import { Plan, Summary } from "./types.js" */

/** A plan is asked for once the typing has paused for this long. */
const PAUSE_MS = 400;

/** @param {Api} api @param {Summary} summary @param {() => void} changed */
export function openCreate(api, { status, tenants }, changed) {
  const form = find("create-form", HTMLFormElement);
  form.reset();
  byId("create-tenant").hidden = status.tenant !== null;
  byId("create-image").hidden = status.runtime === "process";
  render(byId("tenant-names"), ...tenants.map(({ name }) => h("option", { value: name })));

  let [timer, edits] = [0, 0];
  const preview = async () => {
    const edit = edits;
    const text = await planOf(api, form).catch(complaint);
    if (edit === edits) render(byId("create-plan"), text);
  };
  const edited = () => {
    byId("create-command").hidden = new FormData(form).get("kind") === "spark";
    edits += 1;
    clearTimeout(timer);
    timer = setTimeout(preview, PAUSE_MS);
  };
  form.oninput = edited;
  render(byId("create-plan"));
  edited();

  openDialog("create", async () => {
    const [name, spec] = [find("create-name", HTMLInputElement).value, specOf(form)];
    // The same request would resize a cluster that has the name.
    const holder = await api.call("GET", clusterPath(name)).catch((error) => {
      if (!isRefusal(error, 404)) throw error;
    });
    if (holder && !hasEnded(holder)) throw new Mistake(`there is already a cluster named ${name}`);
    await api.call("PUT", clusterPath(name), spec);
    changed();
    return `Created cluster ${name}.`;
  });
}

/** Whatever is left empty is left to the server. @param {HTMLFormElement} form */
function specOf(form) {
  const values = new FormData(form);
  /** @param {string} name */
  const text = (name) => String(values.get(name) ?? "").trim() || undefined;
  const count = Number(text("count"));
  const shared = { resources: { memory: text("memory"), cpus: text("cpus") }, options: { image: text("image") } };
  const terms = { tenant: text("tenant"), priority: Number(text("priority") ?? 0) };
  if (text("kind") === "spark") return { ...terms, spark: { workers: count, ...shared } };
  const command = splitWords(text("command") ?? "");
  if (!command) throw new Mistake("the command has a quote that is not closed, or ends in a backslash");
  return { ...terms, groups: [{ name: "worker", count, command, ...shared }] };
}

/** @param {Api} api @param {HTMLFormElement} form */
async function planOf(api, form) {
  if (form.querySelector("input[type=number]:invalid")) return "";
  /** @type {Plan} */
  const plan = await api.call("POST", "plan", specOf(form));
  const price = plan.price_per_hour ? `, for ${money(plan.price_per_hour)} an hour` : "";
  const parts = [
    plan.reused_containers && `${counted(plan.reused_containers, "container")} would use capacity that the fleet has`,
    plan.new_instances && `Berth would launch ${counted(plan.new_instances, "instance")}${price}`,
    plan.waiting_containers && `${counted(plan.waiting_containers, "container")} would wait: ${plan.reason}`,
  ];
  return parts.flatMap((part) => (part ? sentence(part) : [])).join(" ");
}
