// The fleet's panel: the picture, and the controls that choose what it shows.

import { barsOf, matching, resourcesOf } from "./bars.js";
import { byId, find, h, render } from "./dom.js";
import { amount, counted, joined, number, percent, sum } from "./format.js";
import { showInstance } from "./instance.js";
import { Picture } from "./picture.js";
import { storeParams } from "./router.js";

/** @import { Bar } from "./bars.js" */
/** @import { Child } from "./dom.js" */
/** @import { Fleet } from "./types.js" */

export class FleetPanel {
  picture = new Picture(showInstance);
  #search = find("fleet-search", HTMLInputElement);
  #resource = find("fleet-resource", HTMLSelectElement);
  /** @type {Fleet} */
  #fleet = { instances: [], containers: [] };
  /** @type {Bar[]} */
  #bars = [];
  #note = "";
  /** What stands in place of a large fleet. @type {Child[] | null} */
  #offer = null;

  constructor() {
    this.#search.oninput = () => {
      storeParams({ search: this.#search.value });
      this.#filter();
    };
    this.#resource.onchange = () => this.show(this.#fleet);
  }

  /** @param {string} query */
  search(query) {
    this.#search.value = query;
    if (this.#bars.length > 0) this.#filter();
  }

  /** The clusters that have a colour in the picture. */
  owners() {
    return new Set(this.#bars.flatMap((bar) => bar.pieces.map((piece) => piece.owner)));
  }

  /** @param {Fleet} fleet */
  show(fleet) {
    this.#fleet = fleet;
    this.#offer = null;
    const options = resourcesOf(fleet).map((name) => h("option", { "data-key": name, value: name }, name));
    render(this.#resource, ...options);
    this.#bars = barsOf(fleet, this.#resource.value);
    this.#note = noteOn(fleet, this.#resource.value);
    render(byId("fleet-title"), fleet.instances ? "Fleet" : "Your containers");
    this.#filter();
  }

  /** For a fleet that takes long to read. @param {() => void} draw */
  offer(draw) {
    this.show({ instances: this.#fleet.instances && [], containers: [] });
    const onclick = () => {
      render(byId("fleet-empty"), "Reading the fleet…");
      draw();
    };
    this.#offer = ["This fleet takes a while to read.", h("button", { type: "button", onclick }, "Draw the fleet")];
    this.#filter();
  }

  #filter() {
    const [all, found] = [this.#bars, matching(this.#bars, this.#search.value)];
    const none = this.#fleet.instances
      ? "No instances yet. Berth launches them as clusters need capacity."
      : "None yet.";
    render(
      byId("fleet-note"),
      found.length < all.length ? `${number(found.length)} of ${number(all.length)}` : this.#note,
    );
    render(byId("fleet-empty"), ...(this.#offer ?? [all.length > 0 ? "Nothing matches." : none]));
    byId("fleet").classList.toggle("is-empty", found.length === 0);
    this.picture.show(found);
  }
}

/** @param {Fleet} fleet @param {string} resource */
function noteOn({ instances, containers }, resource) {
  if (!instances) {
    const hosts = new Set(containers.map((container) => container.instance)).size;
    return `on ${counted(hosts, "instance")}; this token does not see the rest of the fleet`;
  }
  const sized = instances.filter((instance) => amount(instance.capacity, resource) > 0);
  const capacity = sum(sized, (instance) => amount(instance.capacity, resource));
  const used = sum(sized, (instance) => amount(instance.used, resource));
  const states = [...Map.groupBy(instances, (instance) => instance.state)].filter(([state]) => state !== "ready");
  return joined(
    capacity && `${percent(used / capacity)} of ${resource} reserved`,
    ...states.map(([state, those]) => `${number(those.length)} ${state}`),
  );
}
