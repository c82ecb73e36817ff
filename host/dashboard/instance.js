// One bar of the picture, in words.

import { sizeOf } from "./bars.js";

import { ownerOf, swatch } from "./colours.js";
import { byId, h, render } from "./dom.js";
import { amount, counted, describe, joined, money, namesOf, number, quantity } from "./format.js";
import { badge, nameLink } from "./parts.js";

/** @import { Bar } from "./bars.js" */
/** @import { Instance } from "./types.js" */

/** For a screen reader. @param {Bar} bar */
export function labelOf({ id, instance, containers }) {
  const byOwner = Map.groupBy(containers, (container) => ownerOf(container.cluster));
  const contents = [...byOwner].map(([owner, own]) => `${counted(own.length, "container")} of ${owner}`);
  const facts = instance ? [instance.state, instance.type, useOf(instance, "memory")] : [];
  return [id, ...facts, ...(contents.length > 0 ? contents : ["empty"])].join(", ");
}

/** @param {Bar | undefined} bar */
export function showInstance(bar) {
  if (!bar) {
    const hint = "Point at an instance to see what is on it, or tab to the picture and use the arrow keys.";
    return render(byId("instance"), h("p", { class: "empty" }, hint));
  }
  const { id, instance: it, containers } = bar;
  const price = it?.price_per_hour && `${money(it.price_per_hour)} an hour`;
  const rows = containers.map((container) =>
    h(
      "li",
      { "data-key": container.id },
      h("span", { class: "name" }, swatch(ownerOf(container.cluster)), container.id),
      " ",
      h(
        "span",
        { class: "facts" },
        joined(
          container.group,
          describe(sizeOf(container)),
          container.class !== "guaranteed" && container.class,
          container.state,
        ),
      ),
    ),
  );
  render(
    byId("instance"),
    h(
      "div",
      {},
      h("div", { class: "line" }, h("h3", {}, it ? nameLink("instances", id) : id), it && badge(it.state)),
      it &&
        h(
          "p",
          { class: "facts" },
          joined(it.pool !== "default" && it.pool, it.type, it.zone, it.market, it.provider_id, it.address, price),
        ),
      it && h("p", { class: "facts" }, joined(...namesOf(it.capacity).map((name) => useOf(it, name)))),
      it?.reason && h("p", { class: "reason" }, it.reason),
    ),
    rows.length > 0 ? h("ul", {}, ...rows) : h("p", { class: "facts" }, "No containers."),
  );
}

/** Such as "30 GiB of 60 GiB" or "2 of 16 cpus". @param {Instance} instance @param {string} name */
export function useOf({ used, capacity }, name) {
  const part = typeof capacity[name] === "string" ? quantity(amount(used, name), "memory") : number(amount(used, name));
  return `${part} of ${quantity(amount(capacity, name), name)}`;
}
