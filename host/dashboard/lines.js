// A log as lines. It keeps pieces of text and offsets into them, since a string for each line would take many times the room.

/** A longer line goes on in the next. */
const LONGEST_LINE = 2000;

/** The server keeps 32 MiB of a run's output. Beyond this, the oldest is dropped here too. */
const MOST_CHARACTERS = 40 << 20;

/** A search stops after this many lines. */
export const MOST_HITS = 10_000;

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's codes for colours
const COLOUR = /\u001b\[[\d;]*m/g;

/** @typedef {{text: string, first: number, ends: Uint32Array}} Piece Whole lines: the number of its first, and where each ends. */

/** @param {string} text @returns {Uint32Array} */
function endsOf(text) {
  const ends = [];
  for (let start = 0, newline = -1; start < text.length; ends.push(start)) {
    if (newline < start) newline = text.indexOf("\n", start) >>> 0;
    start = Math.min(newline + 1, start + LONGEST_LINE, text.length);
  }
  return Uint32Array.from(ends);
}

/** The index of the first of `count` for which `isPast` holds. @param {number} count @param {(index: number) => boolean} isPast */
export function bisect(count, isPast) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

export class Lines {
  /** @type {Piece[]} */
  #pieces = [];
  /** The last line, while it has no end. It is the last piece too. */
  #open = "";
  #characters = 0;

  /** The number of the oldest line that is kept, from 0. */
  get first() {
    return this.#pieces[0]?.first ?? 0;
  }

  get end() {
    const last = this.#pieces.at(-1);
    return last ? last.first + last.ends.length : 0;
  }

  /** @param {string} more */
  append(more) {
    if (this.#open) this.#characters -= this.#pieces.pop()?.text.length ?? 0;
    const text = this.#open + more;
    const closed = text.lastIndexOf("\n") + 1;
    const cut = text.length - closed > LONGEST_LINE ? text.length - ((text.length - closed) % LONGEST_LINE) : closed;
    this.#open = text.slice(cut);
    for (const part of [text.slice(0, cut), this.#open].filter(Boolean)) {
      // A progress bar's states, which a carriage return would overwrite, are lines of their own.
      const plain = part.replace(COLOUR, "").replace(/\r\n?/g, "\n");
      this.#pieces.push({ text: plain, first: this.end, ends: endsOf(plain) });
      this.#characters += plain.length;
    }
    while (this.#characters > MOST_CHARACTERS) this.#characters -= this.#pieces.shift()?.text.length ?? 0;
  }

  /** Without its line break. @param {number} line */
  at(line) {
    const piece = this.#pieces[this.#pieceOf(line)];
    return (
      piece?.text.slice(piece.ends[line - piece.first - 1] ?? 0, piece.ends[line - piece.first]).replace(/\n$/, "") ??
      ""
    );
  }

  /** @param {number} line */
  #pieceOf(line) {
    return Math.max(bisect(this.#pieces.length, (index) => (this.#pieces[index]?.first ?? 0) > line) - 1, 0);
  }

  /** Brings `hits` up to date with the lines from `from` on. @param {RegExp} pattern Global. @param {number[]} hits @param {number} from */
  search(pattern, hits, from) {
    hits.length = bisect(hits.length, (index) => (hits[index] ?? 0) >= from);
    for (const { text, first, ends } of this.#pieces.slice(this.#pieceOf(from))) {
      pattern.lastIndex = ends[from - first - 1] ?? 0;
      for (let match = pattern.exec(text); match && hits.length < MOST_HITS; match = pattern.exec(text)) {
        const place = match.index;
        const line = bisect(ends.length, (index) => (ends[index] ?? 0) > place);
        hits.push(first + line);
        pattern.lastIndex = ends[line] ?? text.length;
      }
    }
  }
}
