// The picture as a control: a list box whose options are drawn. Only the chosen one is an element.

import { byId, find } from "./dom.js";
import { Grid, SMALLEST } from "./grid.js";
import { labelOf } from "./instance.js";
import { paint, readInks } from "./paint.js";

/** @import { Bar } from "./bars.js" */

export class Picture {
  #view = byId("picture");
  #sheet = byId("sheet");
  #canvas = find("canvas", HTMLCanvasElement);
  #cursor = byId("cursor");
  #inks = readInks(this.#canvas);
  #inspect;
  /** @type {Bar[]} */
  #bars = [];
  #grid = new Grid(0, 0, 0);
  /** Null fits them all in. @type {number | null} */
  #size = null;
  /** @type {string | null} */
  #highlighted = null;
  #chosen = -1;
  #hovered = -1;
  #isDue = false;

  /** @param {(bar: Bar | undefined) => void} inspect Told of the bar under the pointer, or else the chosen one. */
  constructor(inspect) {
    this.#inspect = inspect;
    const view = this.#view;
    new ResizeObserver(() => this.#arrange()).observe(view);
    view.onscroll = () => this.#repaint();
    view.onkeydown = (event) => this.#press(event);
    view.onfocus = () => view.matches(":focus-visible") && this.#choose(Math.max(this.#chosen, 0));
    this.#sheet.onclick = (event) => this.#choose(this.#under(event));
    this.#sheet.onpointermove = (event) => this.#hover(this.#under(event));
    this.#sheet.onpointerleave = () => this.#hover(-1);
    byId("zoom-in").onclick = () => this.#zoom(-1);
    byId("zoom-out").onclick = () => this.#zoom(1);
    byId("zoom-fit").onclick = () => this.#zoom(null);
  }

  /** @param {Bar[]} bars */
  show(bars) {
    const chosen = this.#bars[this.#chosen]?.id;
    this.#bars = bars;
    this.#chosen = bars.findIndex((bar) => bar.id === chosen);
    this.#arrange();
  }

  /** @param {string | null} owner */
  highlight(owner) {
    this.#highlighted = owner;
    this.#repaint();
  }

  recolour() {
    this.#inks = readInks(this.#canvas);
    this.#repaint();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { columns, stepY, count } = this.#grid;
    const page = columns * Math.max(Math.floor(this.#view.clientHeight / stepY), 1);
    /** @type {Record<string, number>} */
    const moves = {
      ArrowLeft: -1,
      ArrowRight: 1,
      ArrowUp: this.#chosen < columns ? 0 : -columns,
      ArrowDown: Math.floor(this.#chosen / columns) === Math.floor((count - 1) / columns) ? 0 : columns,
      PageUp: -page,
      PageDown: page,
      Home: -count,
      End: count,
    };
    /** @type {Record<string, number | null>} */
    const zooms = { "+": -1, "=": -1, "-": 1, 0: null };
    const [move, zoom] = [moves[event.key], zooms[event.key]];
    if (move !== undefined) this.#choose(Math.min(Math.max(this.#chosen + move, 0), count - 1));
    else if (zoom !== undefined) this.#zoom(zoom);
    else if (event.key === "Escape") this.#choose(-1);
    else return;
    event.preventDefault();
  }

  /** @param {number | null} steps */
  #zoom(steps) {
    this.#size = steps === null ? null : Math.min(Math.max(this.#grid.size + steps, 0), SMALLEST);
    this.#arrange();
    this.#choose(this.#chosen);
  }

  /** @param {MouseEvent} event */
  #under({ clientX, clientY }) {
    const { left, top } = this.#sheet.getBoundingClientRect();
    return this.#grid.indexAt(clientX - left, clientY - top);
  }

  /** @param {number} index */
  #hover(index) {
    if (index === this.#hovered) return;
    this.#hovered = index;
    this.#mark();
  }

  /** @param {number} index */
  #choose(index) {
    this.#chosen = index;
    this.#hovered = -1;
    this.#mark();
    // On a phone they are below the picture, and may be off the screen.
    if (index >= 0) byId("instance").scrollIntoView({ block: "nearest" });
    this.#cursor.scrollIntoView({ block: "nearest" });
  }

  #arrange() {
    const [{ clientWidth: width, clientHeight: height }, count] = [this.#view, this.#bars.length];
    this.#grid = this.#size === null ? Grid.fitting(count, width, height) : new Grid(count, width, this.#size);
    this.#sheet.style.height = `${this.#grid.totalHeight}px`;
    this.#mark();
    this.#repaint();
  }

  /** Moves the two rings. That repaints nothing. */
  #mark() {
    const [cursor, chosen] = [this.#cursor, this.#bars[this.#chosen]];
    this.#ring(cursor, this.#chosen);
    this.#ring(byId("pointer"), this.#hovered);
    if (chosen) {
      // A screen reader speaks when the id changes.
      cursor.id = `instance-${chosen.id}`;
      cursor.ariaLabel = labelOf(chosen);
      cursor.ariaPosInSet = String(this.#chosen + 1);
      cursor.ariaSetSize = String(this.#bars.length);
      this.#view.setAttribute("aria-activedescendant", cursor.id);
    } else {
      this.#view.removeAttribute("aria-activedescendant");
    }
    this.#inspect(this.#bars[this.#hovered] ?? chosen);
  }

  /** @param {HTMLElement} ring @param {number} index */
  #ring(ring, index) {
    const [{ x, y }, { width, height }] = [this.#grid.place(index), this.#grid];
    ring.hidden = !this.#bars[index];
    Object.assign(ring.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  }

  #repaint() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      // As large as what is in view, and no larger: a canvas cannot be as tall as 10,000 large bars.
      const [canvas, grid, { clientWidth, clientHeight, scrollTop: top }] = [this.#canvas, this.#grid, this.#view];
      const shown = Math.min(clientHeight, grid.totalHeight);
      const [width, height] = [Math.round(clientWidth * devicePixelRatio), Math.round(shown * devicePixelRatio)];
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${clientWidth}px`, height: `${shown}px` });
      const pen = canvas.getContext("2d");
      if (pen && width * height > 0)
        paint(pen, { bars: this.#bars, grid, top, inks: this.#inks, highlighted: this.#highlighted });
    });
  }
}
