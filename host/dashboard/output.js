// A container's output: followed, searched and downloaded. Only the lines in view are elements.

import { explain, isRefusal, path, sleep } from "./api.js";
import { byId, find, h, render } from "./dom.js";
import { counted, number, sentence } from "./format.js";
import { bisect, Lines, MOST_HITS } from "./lines.js";

/** @import { Api } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Log } from "./types.js" */

const LINE_PX = 18;
/** Browsers limit an element's height. Beyond this, a pixel of scrolling stands for more. */
const TALLEST_PX = 8_000_000;
const FOLLOW_EVERY_MS = 700;
const RETRY_MS = 3000;

export class Output {
  #view = byId("output-view");
  #query = find("output-search", HTMLInputElement);
  #stop = new AbortController();
  /** @type {Log | null} */
  #log = null;
  #lines = new Lines();
  /** As the server has sent it. @type {Blob[]} */
  #raw = [];
  /** @type {RegExp | null} */
  #pattern = null;
  /** @type {number[]} */
  #hits = [];
  #hit = -1;
  #follows = true;
  #state = "";
  #isDue = false;

  constructor() {
    this.#view.onscroll = () => {
      const { scrollTop, scrollHeight, clientHeight } = this.#view;
      this.#follows = scrollTop + clientHeight >= scrollHeight - 2;
      this.#redraw();
    };
    new ResizeObserver(() => this.#redraw()).observe(this.#view);
    this.#query.oninput = () => this.#search();
    this.#query.onkeydown = (event) => {
      if (event.key === "Enter") this.#step(event.shiftKey ? -1 : 1);
    };
    byId("output-previous").onclick = () => this.#step(-1);
    byId("output-next").onclick = () => this.#step(1);
    byId("output-download").onclick = () => this.#download();
  }

  /** It goes on if it shows that log already. @param {Api} api @param {Log | null} log @param {Child} [chooser] */
  show(api, log, chooser) {
    byId("output").hidden = !log;
    render(byId("output-chooser"), chooser);
    if (log?.container === this.#log?.container && log?.file === this.#log?.file) return;
    this.#stop.abort();
    [this.#stop, this.#log, this.#lines, this.#raw] = [new AbortController(), log, new Lines(), []];
    [this.#follows, this.#state, this.#query.value] = [true, "Reading…", ""];
    this.#search();
    if (log) this.#read(api, log, this.#stop.signal);
  }

  /** @param {Api} api @param {Log} log @param {AbortSignal} stop */
  async #read(api, { container, file = "" }, stop) {
    for (let offset = 0; !stop.aborted; ) {
      let restMs = 0;
      try {
        const piece = document.hidden
          ? null
          : await api.get(path`containers/${container}/logs?file=${file}&offset=${offset}`, stop);
        if (stop.aborted) return;
        if (piece?.text) this.#append(piece.text);
        else [this.#state, restMs] = [piece?.final ? "" : "Following", FOLLOW_EVERY_MS];
        offset = piece?.next ?? offset;
        if (piece?.final && !piece.text) return this.#redraw();
      } catch (error) {
        if (stop.aborted) return;
        [this.#state, restMs] = [
          isRefusal(error, 404) ? "Berth has no output of this container." : sentence(explain(error)),
          RETRY_MS,
        ];
      }
      this.#redraw();
      await sleep(restMs, stop);
    }
  }

  /** @param {string} text */
  #append(text) {
    const unfinished = Math.max(this.#lines.end - 1, 0);
    this.#raw.push(new Blob([text]));
    this.#lines.append(text);
    if (this.#pattern) this.#lines.search(this.#pattern, this.#hits, unfinished);
  }

  #search() {
    const text = this.#query.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    [this.#pattern, this.#hits, this.#hit] = [text ? new RegExp(`(${text})`, "gi") : null, [], -1];
    if (this.#pattern) this.#lines.search(this.#pattern, this.#hits, 0);
    this.#step(1);
  }

  /** @param {number} direction */
  #step(direction) {
    const [hits, view] = [this.#hits, this.#view];
    this.#hit =
      hits.length > 0 ? (Math.max(this.#hit, direction < 0 ? 0 : -1) + direction + hits.length) % hits.length : -1;
    const line = hits[this.#hit];
    if (line !== undefined) {
      this.#follows = false;
      view.scrollTop = ((line - this.#lines.first) * LINE_PX - view.clientHeight / 2) / this.#scale();
      this.#draw();
      const mark = view.querySelector(".chosen mark");
      if (mark instanceof HTMLElement)
        view.scrollLeft = Math.max(mark.offsetLeft + mark.offsetWidth + 80 - view.clientWidth, 0);
    }
    this.#redraw();
  }

  /** How many pixels of lines one of scrolling stands for. */
  #scale() {
    const [full, shown] = [(this.#lines.end - this.#lines.first) * LINE_PX, this.#view.clientHeight];
    return full > TALLEST_PX ? (full - shown) / (TALLEST_PX - shown) : 1;
  }

  #redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#draw();
    });
  }

  #draw() {
    const [view, rows, { first, end }, hits] = [this.#view, byId("output-lines"), this.#lines, this.#hits];
    byId("output-sheet").style.height = `${Math.min((end - first) * LINE_PX, TALLEST_PX)}px`;
    if (this.#follows) view.scrollTop = view.scrollHeight;
    const above = view.scrollTop * this.#scale();
    const top = first + Math.floor(above / LINE_PX);
    const count = Math.max(Math.min(Math.ceil(view.clientHeight / LINE_PX) + 1, end - top), 0);
    rows.style.top = `${view.scrollTop - (above % LINE_PX)}px`;
    rows.style.setProperty("--digits", String(String(end).length));
    render(rows, ...Array.from({ length: count }, (_, index) => this.#row(top + index)));

    const total = `${number(hits.length)}${hits.length >= MOST_HITS ? "+" : ""}`;
    render(
      byId("output-hits"),
      this.#pattern && (hits.length > 0 ? `${number(Math.max(this.#hit, 0) + 1)} of ${total}` : "No match"),
    );
    const size = end > 0 ? counted(end, "line") : !this.#state && "It printed nothing.";
    render(byId("output-state"), [size, this.#state].filter(Boolean).join(" · "));
  }

  /** @param {number} line */
  #row(line) {
    const [text, hits] = [this.#lines.at(line), this.#hits];
    const isHit = hits[bisect(hits.length, (index) => (hits[index] ?? 0) >= line)] === line;
    const parts = isHit && this.#pattern ? text.split(this.#pattern) : [text];
    const own = {
      "data-key": String(line),
      "data-number": String(line + 1),
      class: line === hits[this.#hit] && "chosen",
    };
    return h("div", own, ...parts.map((part, index) => (index % 2 ? h("mark", {}, part) : part)));
  }

  #download() {
    const url = URL.createObjectURL(new Blob(this.#raw, { type: "text/plain" }));
    h("a", { href: url, download: `${this.#log?.container}.log` }).click();
    setTimeout(() => URL.revokeObjectURL(url), 60_000);
  }
}
