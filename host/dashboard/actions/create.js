// The dialog that creates a cluster.

import { isRefusal, path } from "../api.js";
import { ask, field, Mistake } from "../dialog.js";
import { h } from "../dom.js";
import { hasEnded } from "../format.js";
import { splitWords } from "../words.js";
import { inWords } from "./plan.js";

/** @import { Values } from "../dialog.js" */
/** @import { Context } from "../types.js" */

/** @type {[field: string, shape: RegExp, advice: string][]} */
const SHAPES = [
  ["count", /^\d{1,7}$/, "give a whole number"],
  ["memory", /^(\d+(\.\d+)?\s*[kmgt](i?b)?)?$/i, "give a size with a unit, such as 2g or 512m"],
  ["cpus", /^(\d+(\.\d+)?)?$/, "give a number, such as 4 or 0.5"],
  ["priority", /^(-?\d{1,9})?$/, "give a whole number"],
];

/** @param {Context} context */
export function createCluster({ api, status, refresh }) {
  /** @param {string} value @param {string} label */
  const kind = (value, label) =>
    h("label", {}, h("input", { type: "radio", name: "kind", value, checked: value === "spark" }), label);
  /** @param {string} label @param {string} name @param {Record<string, string>} [more] */
  const text = (label, name, more) => field(label, h("input", { name, ...more }));
  const command = text("Command", "command", { class: "code", placeholder: "such as: sleep 600" });
  command.hidden = true;
  const form = ask({
    title: "New cluster",
    verb: "Create",
    fields: [
      text("Name", "name", { maxlength: "63" }),
      h("fieldset", {}, h("legend", {}, "It runs"), kind("spark", "Spark"), kind("command", "A command")),
      command,
      h(
        "div",
        { class: "fields" },
        text("Workers", "count", { value: "2", inputmode: "numeric" }),
        text("Memory each", "memory", { placeholder: "such as 2g" }),
        text("CPUs each", "cpus", { placeholder: "optional", inputmode: "decimal" }),
      ),
      h(
        "div",
        { class: "fields" },
        status.runtime !== "process" && text("Image", "image", { placeholder: "optional" }),
        status.tenant === null && text("Tenant", "tenant", { placeholder: "default" }),
        text("Priority", "priority", { placeholder: "0" }),
      ),
    ],
    preview: async (values) => {
      const spec = specOf(values);
      await checkName(values("name"));
      return inWords(await api.call("POST", "plan", spec).catch(blameField));
    },
    submit: async (values) => {
      await checkName(values("name"));
      await api.call("PUT", path`clusters/${values("name")}`, specOf(values)).catch(blameField);
      refresh();
      return `Created cluster ${values("name")}.`;
    },
  });
  form.onchange = () => {
    command.hidden = new FormData(form).get("kind") === "spark";
  };

  /** The same request would resize a cluster that has the name. @param {string} name */
  async function checkName(name) {
    if (!/^[A-Za-z0-9][\w.-]*$/.test(name)) {
      throw new Mistake("name", "give it a name of letters, digits, '-', '_' and '.', starting with a letter or digit");
    }
    const holder = await api.call("GET", path`clusters/${name}`).catch((error) => {
      if (!isRefusal(error, 404)) throw error;
    });
    if (holder && !hasEnded(holder)) throw new Mistake("name", `there is already a cluster named ${name}`);
  }
}

/** The server names what it refuses by the keys of its own request. @param {unknown} error @returns {never} */
function blameField(error) {
  if (!isRefusal(error, 422)) throw error;
  const message = error.message.replace(/^(group \w+: |(spark|groups\[0\])[\w.]*: )+/, "");
  const blamed = ["memory", "cpus", "tenant", "image"].find((name) => error.message.includes(name));
  throw blamed && document.getElementById(`field-${blamed}`) ? new Mistake(blamed, message) : error;
}

/** Whatever is left empty is left to the server. @param {Values} values */
function specOf(values) {
  for (const [name, shape, advice] of SHAPES) if (!shape.test(values(name))) throw new Mistake(name, advice);
  /** @param {string} name */
  const text = (name) => values(name) || undefined;
  const count = Number(values("count"));
  const shared = { resources: { memory: text("memory"), cpus: text("cpus") }, options: { image: text("image") } };
  const terms = { tenant: text("tenant"), priority: Number(values("priority")) };
  if (values("kind") === "spark") return { ...terms, spark: { workers: count, ...shared } };
  const command = splitWords(values("command"));
  if (!command) throw new Mistake("command", "it has a quote that is not closed, or ends in a backslash");
  if (command.length === 0 && !text("image")) throw new Mistake("command", "say what to run");
  return { ...terms, groups: [{ name: "worker", count, command, ...shared }] };
}
