import * as api from "./api.js";
import { keyAt, placeOf, timeOf } from "./key.js";

const maxHeld = 10_000;
const firstPage = 1000;
const laterPage = 2500;
// A line can reach its file this much later than a newer line reaches another.
const slack = 1000;

/** A stretch of a result with no hole in it. It moves through the result, and so its memory is bounded. */
export class Feed {
  /**
   * Sorted by key. A change replaces the array.
   * @type {api.Line[]}
   */
  lines = [];
  /** The number of lines[0]. The first line that was loaded has 0. */
  offset = 0;
  atStart = false;
  atEnd = false;
  loading = false;
  /** The time of the oldest line that the pods have, whether it matches or not. */
  oldest = 0;
  /** Where the next page of newer lines starts. */
  #after = "";

  /**
   * @param {api.Params} params
   * @param {AbortSignal} signal
   * @param {(notes: string[]) => void} note
   */
  constructor(params, signal, note) {
    this.params = params;
    this.signal = signal;
    this.note = note;
  }

  async openNewest() {
    await this.#loadBefore("", firstPage);
    this.#reachEnd();
  }

  async openOldest() {
    this.atStart = true;
    await this.#loadAfter(firstPage);
  }

  /** @param {string} key */
  async openAround(key) {
    await this.#loadBefore(`${key}~`, firstPage);
    this.#after = key;
    await this.#loadAfter(firstPage);
  }

  async loadOlder() {
    await this.#loadBefore(this.lines[0]?.key ?? "", laterPage);
  }

  async loadNewer() {
    await this.#loadAfter(laterPage);
  }

  /**
   * Adds lines as they are written, until the signal or the pods' end.
   * @param {AbortSignal} signal
   * @param {(lines: api.Line[]) => void} added
   */
  async follow(signal, added) {
    await api.tail({ ...this.params, after: this.#after }, signal, (batch) => {
      this.note(batch.notes);
      // A line from before the first would leave a hole. Scrolling up finds it.
      const first = this.atStart ? "" : (this.lines[0]?.key ?? "");
      this.#insert(batch.lines.filter((line) => line.key > first));
      this.#dropOldest();
      this.#reachEnd();
      added(batch.lines);
    });
  }

  /**
   * @param {string} before
   * @param {number} limit
   */
  async #loadBefore(before, limit) {
    const page = await this.#load({ before }, limit, this.lines.slice(0, limit));
    this.atStart = !page.more;
    if (this.lines.length > maxHeld) {
      this.lines = this.lines.slice(0, maxHeld);
      this.atEnd = false;
      this.#after = [this.#after, this.lines[maxHeld - 1].key].sort()[0];
    }
  }

  /** @param {number} limit */
  async #loadAfter(limit) {
    const page = await this.#load({ after: this.#after }, limit, this.lines.slice(-limit));
    this.#dropOldest();
    this.#after = page.lines.at(-1)?.key ?? this.#after;
    this.atEnd = false;
    if (!page.more) {
      this.#reachEnd();
    }
  }

  /**
   * @param {api.Params} place
   * @param {number} limit
   * @param {api.Line[]} nearby tell how much time a page will cover
   */
  async #load(place, limit, nearby) {
    const covered = nearby.length > 1 ? timeOf(nearby[nearby.length - 1].key) - timeOf(nearby[0].key) : 0;
    const span = covered ? Math.ceil((0.9 * covered * limit) / nearby.length) : 0;
    this.loading = true;
    try {
      const page = await api.lines({ ...this.params, ...place, limit: String(limit), span: String(span) }, this.signal);
      this.signal.throwIfAborted();
      this.note(page.notes);
      this.oldest = page.oldest;
      this.#insert(page.lines);
      return page;
    } finally {
      this.loading = false;
    }
  }

  #reachEnd() {
    const last = this.lines.at(-1);
    this.atEnd = true;
    this.#after = last ? keyAt(timeOf(last.key) - slack) : "";
  }

  /** @param {api.Line[]} lines */
  #insert(lines) {
    const held = this.lines;
    const fresh = lines.filter((line) => held[placeOf(held, line.key)]?.key !== line.key);
    this.lines = held.concat(fresh).sort((a, b) => (a.key < b.key ? -1 : 1));
    if (held.length > 0) {
      this.offset -= placeOf(this.lines, held[0].key);
    }
  }

  #dropOldest() {
    const surplus = this.lines.length - maxHeld;
    if (surplus > 0) {
      this.lines = this.lines.slice(surplus);
      this.offset += surplus;
      this.atStart = false;
    }
  }
}
