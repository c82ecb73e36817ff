// Amounts over time, as stacked columns. A table beside it has the figures for those who cannot see it.

import { h } from "./dom.js";
import { money, sum } from "./format.js";

/** @typedef {{name: string, colour: string, by_period: number[]}} Layer */

const MOST_LABELS = 8;

/** A round number that is enough. @param {number} most */
function ceiling(most) {
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= most) ?? 10);
}

/** @param {string[]} labels Of the periods. @param {Layer[]} layers From the bottom. */
export function chart(labels, layers) {
  const totals = labels.map((_, at) => sum(layers, (layer) => layer.by_period[at] ?? 0));
  const [top, every] = [ceiling(Math.max(...totals, 0.001)), Math.ceil(labels.length / MOST_LABELS)];
  /** @param {string} label @param {number} at */
  const column = (label, at) => {
    const parts = layers
      .map(({ name, colour, by_period }) => ({ name, colour, amount: by_period[at] ?? 0 }))
      .filter((part) => part.amount > 0);
    const lines = [
      `${label}: ${money(totals[at] ?? 0)}`,
      ...parts.toReversed().map(({ name, amount }) => `${name}  ${money(amount)}`),
    ];
    return h(
      "div",
      { title: lines.join("\n"), "data-label": (labels.length - 1 - at) % every === 0 && label },
      ...parts.map(({ colour, amount }) =>
        h("span", { style: { height: `${(100 * amount) / top}%`, background: colour } }),
      ),
    );
  };
  return h(
    "div",
    {
      class: "chart",
      role: "img",
      "aria-label": `Spending from ${labels[0]} to ${labels.at(-1)}, at most ${money(Math.max(...totals))} in one period`,
    },
    h("div", { class: "axis" }, ...[top, top / 2, 0].map((amount) => h("span", {}, money(amount)))),
    h("div", { class: "columns" }, ...labels.map(column)),
  );
}
