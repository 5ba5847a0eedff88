import { byID, element, refill, setText } from "./dom.js";
import { clock, count, day, number } from "./format.js";
import { timeOf } from "./key.js";
import { go, linkWithTerm, stamp } from "./view.js";

/** @import { Bucket, Level, Line } from "./api.js" */

/**
 * From the foot of a bar upward.
 * @type {[Level, string][]}
 */
const levels = [
  ["error", "level>=error"],
  ["warn", "level=warn"],
  ["info", "level=info"],
  ["debug", "level<=debug"],
  ["other", ""],
];

const [second, minute, hour] = [1000, 60_000, 3_600_000];
const steps = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[second, minute].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((n) => n * unit)),
  ...[1, 2, 3, 6, 12, 24].map((n) => n * hour),
];
const maxBars = 130;

/** @param {Bucket} bucket */
const totalOf = (bucket) => Object.values(bucket).reduce((sum, n) => sum + n, 0);

/** @param {Bucket[]} buckets */
function sumOf(buckets) {
  return Object.fromEntries(levels.map(([level]) => [level, buckets.reduce((sum, bucket) => sum + (bucket[level] ?? 0), 0)]));
}

/** The matches over time, by level. Choosing bars narrows the view's range. */
export class Histogram {
  #bars = byID("bars");
  /** @type {Bucket[]} */
  #buckets = [];
  #start = 0;
  #step = 1;
  /** The plugin counts the lines up to this time, and the tail brings the rest. */
  #countedUntil = 0;
  #counted = false;
  #timer = 0;
  /** The chosen bars run from #from to #to, in either direction. */
  #from = -1;
  #to = -1;
  #dragging = false;

  constructor() {
    this.#bars.addEventListener("pointerdown", (event) => {
      if (event.button === 0) {
        this.#bars.setPointerCapture(event.pointerId);
        this.#dragging = true;
        this.#choose(this.#barAt(event), false);
      }
    });
    this.#bars.addEventListener("pointermove", (event) => this.#choose(this.#barAt(event), this.#dragging));
    this.#bars.addEventListener("pointerup", () => this.#dragging && this.#narrow());
    for (const name of ["pointerleave", "pointercancel", "blur"]) {
      this.#bars.addEventListener(name, () => this.#cancel());
    }
    this.#bars.addEventListener("keydown", (event) => this.#press(event));
  }

  clear() {
    this.#buckets = [];
    this.#counted = false;
    this.#cancel();
    this.draw();
  }

  /**
   * Lays out empty bars, and returns the parameters with which to count them.
   * @param {number} since
   * @param {number} until
   */
  cover(since, until) {
    const least = (until - since) / maxBars;
    this.#step = steps.find((step) => step >= least) ?? Math.ceil(least / (24 * hour)) * 24 * hour;
    this.#start = since - (since % this.#step);
    this.#countedUntil = until;
    this.#counted = false;
    this.#buckets = Array.from({ length: Math.max(Math.ceil((until - this.#start) / this.#step), 1) }, () => ({}));
    this.draw();
    return { start: String(since), until: stamp(until), step: String(this.#step) };
  }

  /** @param {Line} line */
  endsBefore(line) {
    return timeOf(line.key) >= this.#countedUntil;
  }

  /** @param {Bucket[]} buckets start at the first bar */
  addCounts(buckets) {
    buckets.forEach((bucket, i) => {
      // The range's last instant may be the first of one more bar.
      const at = Math.min(i, this.#buckets.length - 1);
      this.#buckets[at] = sumOf([this.#buckets[at], bucket]);
    });
    this.#counted = true;
    this.draw();
  }

  /** @param {Line[]} lines */
  addLive(lines) {
    if (this.#buckets.length === 0) {
      return; // Counting has failed.
    }
    for (const line of lines) {
      if (this.endsBefore(line)) {
        const bucket = this.#bucketFor(timeOf(line.key));
        bucket[line.level] = (bucket[line.level] ?? 0) + 1;
      }
    }
    this.#timer ||= setTimeout(() => this.draw(), second);
  }

  /**
   * Joins bars in pairs while there would be too many. Until the counts have come, their bars must stay.
   * @param {number} time
   */
  #bucketFor(time) {
    const index = () => Math.floor((time - this.#start) / this.#step);
    while (this.#counted && index() >= 1.5 * maxBars) {
      const old = this.#buckets;
      this.#buckets = Array.from({ length: Math.ceil(old.length / 2) }, (_, i) => sumOf(old.slice(2 * i, 2 * i + 2)));
      this.#step *= 2;
    }
    const at = Math.min(index(), 2 * maxBars);
    while (this.#buckets.length <= at) {
      this.#buckets.push({});
    }
    return this.#buckets[at];
  }

  draw() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const highest = Math.max(...this.#buckets.map(totalOf), 1);
    const bars = this.#buckets.map((bucket) => {
      const segments = levels.flatMap(([level]) => {
        const segment = element("div", { class: level });
        segment.style.height = `${(100 * (bucket[level] ?? 0)) / highest}%`;
        return bucket[level] ? [segment] : [];
      });
      return element("div", { class: "bar" }, ...segments);
    });
    this.#bars.replaceChildren(...bars);
    this.#bars.setAttribute("aria-valuemax", String(Math.max(bars.length - 1, 0)));
    this.#drawAxis();
    this.#drawLegend();
    this.#drawChoice();
  }

  #drawAxis() {
    const ticks = this.#buckets.length > 0 ? [0, 1, 2, 3, 4] : [];
    const span = this.#buckets.length * this.#step;
    const labels = ticks.map((i) => {
      const time = this.#start + (span * i) / 4;
      const text = clock(time, this.#step * 10);
      return element("span", {}, i === 0 || span > 12 * hour ? `${day(time)} ${text}` : text);
    });
    byID("axis").replaceChildren(...labels);
  }

  #drawLegend() {
    const sum = sumOf(this.#counted ? this.#buckets : []);
    const items = levels.flatMap(([level, term]) => {
      const content = [element("span", { class: `swatch ${level}` }), `${level} `, element("b", {}, number(sum[level]))];
      const label = term ? element("a", { href: linkWithTerm(term), title: `Only ${term}` }, ...content) : element("span", {}, ...content);
      return sum[level] ? [element("li", {}, label)] : [];
    });
    refill(byID("legend"), items);
    const waiting = this.#buckets.length > 0 ? "Counting…" : "";
    setText(byID("total"), this.#counted ? count(totalOf(sum), "line") : waiting);
  }

  #chosen() {
    const [first, last] = [Math.min(this.#from, this.#to), Math.max(this.#from, this.#to)];
    return { first, last, since: this.#start + first * this.#step, until: this.#start + (last + 1) * this.#step };
  }

  #drawChoice() {
    const { first, last, since, until } = this.#chosen();
    [...this.#bars.children].forEach((bar, i) => {
      bar.classList.toggle("chosen", i >= first && i <= last);
    });
    const tip = byID("tip");
    if (first < 0) {
      setText(tip, "");
      return;
    }
    const sum = Object.entries(sumOf(this.#buckets.slice(first, last + 1)));
    const counts = sum.flatMap(([level, n]) => (n ? [`${number(n)} ${level}`] : [])).join(", ");
    const text = `${day(since)} ${clock(since, this.#step)} to ${clock(until, this.#step)}: ${counts || "no lines"}`;
    setText(tip, text);
    tip.classList.toggle("left", this.#to > this.#buckets.length / 2);
    this.#bars.setAttribute("aria-valuenow", String(this.#to));
    this.#bars.setAttribute("aria-valuetext", text);
  }

  /** @param {PointerEvent} event */
  #barAt(event) {
    const box = this.#bars.getBoundingClientRect();
    return Math.floor(((event.clientX - box.left) / box.width) * this.#buckets.length);
  }

  /**
   * @param {number} bar
   * @param {boolean} extend
   */
  #choose(bar, extend) {
    this.#to = Math.min(Math.max(bar, 0), this.#buckets.length - 1);
    if (!extend || this.#from < 0) {
      this.#from = this.#to;
    }
    this.#drawChoice();
  }

  #cancel() {
    [this.#from, this.#to, this.#dragging] = [-1, -1, false];
    this.#drawChoice();
  }

  #narrow() {
    const { first, since, until } = this.#chosen();
    this.#dragging = false;
    if (first >= 0) {
      go({ since: stamp(since), until: stamp(until), live: "", at: "" });
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const end = this.#buckets.length - 1;
    /** @type {Record<string, number>} */
    const moves = { ArrowLeft: this.#to < 0 ? end : this.#to - 1, ArrowRight: this.#to + 1, Home: 0, End: end };
    if (event.key in moves && !event.altKey && !event.metaKey) {
      event.preventDefault();
      this.#choose(moves[event.key], event.shiftKey);
    } else if (event.key === "Enter") {
      this.#narrow();
    } else if (event.key === "Escape") {
      this.#cancel();
    }
  }
}
