import { byID } from "./dom.js";
import { placeOf } from "./key.js";

/** @import { Line } from "./api.js" */
/** @import { Feed } from "./feed.js" */
/** @typedef {{key: string, offset: number}} Anchor a line, and how far below the top of the box it is */

// The height of a row that is neither wrapped nor unfolded, as in style.css.
const rowHeight = 22;
const spareRows = 12;
// One turn of a wheel is many events, and each look for newer lines asks every node.
const passInterval = 1000;

/** Shows a feed's lines. Only those on screen are in the document, and two spacers stand for the rest. */
export class List {
  #box = byID("lines");
  #rows = byID("rows");
  /** @type {Feed | null} */
  #feed = null;
  /**
   * The feed's lines at the last drawing, of which the rows start at #first.
   * @type {Line[]}
   */
  #drawn = [];
  #first = 0;
  #scrollTop = 0;
  #height = 0;
  #wasAtBottom = false;
  #passedAt = 0;
  #frame = 0;
  /** @type {Anchor | "end" | null} */
  #target = null;
  #redraw = false;
  /** Keeps the newest line in sight. */
  follows = false;

  /**
   * @param {object} owner
   * @param {(line: Line) => HTMLElement} owner.makeRow
   * @param {(edge: "start" | "end") => void} owner.nears is called when few lines are left on that side
   * @param {() => void} owner.passesEnd is called when the reader scrolls on below the last line
   * @param {() => void} owner.leavesEnd is called when the reader turns to lines that following would take away
   */
  constructor(owner) {
    this.owner = owner;
    this.#box.addEventListener("scroll", () => this.#scrolled(), { passive: true });
    this.#box.addEventListener("wheel", (event) => this.#wheeled(event), { passive: true });
    this.#rows.addEventListener("pointerdown", () => owner.leavesEnd());
    this.#box.addEventListener("keydown", (event) => this.#moveFocus(event));
    new ResizeObserver(() => this.update()).observe(this.#box);
  }

  /**
   * @param {Feed | null} feed
   * @param {string} at is "start", "end" or the key of the line to put in the middle
   */
  show(feed, at) {
    this.#feed = feed;
    this.#redraw = true;
    this.#target = at === "end" ? "end" : { key: at === "start" ? "" : at, offset: this.#box.clientHeight / 2 - rowHeight };
    this.#draw();
  }

  /** Makes the rows anew, for a changed setting. */
  redraw() {
    this.#redraw = true;
    this.update();
  }

  /** Returns the key of the line that is unfolded or marked, or else of the one in the middle. */
  place() {
    const rows = this.#shownRows();
    const middle = this.#box.scrollTop + this.#box.clientHeight / 2;
    const chosen = rows.find((row) => row.querySelector(".details")) ?? rows.find((row) => row.hasAttribute("aria-current"));
    return (chosen ?? rows.findLast((row) => row.offsetTop <= middle))?.dataset.key ?? "";
  }

  update() {
    cancelAnimationFrame(this.#frame);
    this.#frame = requestAnimationFrame(() => this.#draw());
  }

  #scrolled() {
    if (this.#box.scrollTop < this.#scrollTop - rowHeight && !this.#isAtBottom()) {
      this.owner.leavesEnd();
    }
    this.update();
  }

  /** @param {WheelEvent} event */
  #wheeled(event) {
    if (event.deltaY < 0) {
      this.owner.leavesEnd();
    } else if (event.deltaY > 0 && !this.follows && this.#isAtBottom() && event.timeStamp - this.#passedAt > passInterval) {
      this.#passedAt = event.timeStamp;
      this.owner.passesEnd();
    }
  }

  #isAtBottom() {
    return this.#box.scrollHeight - this.#box.scrollTop - this.#box.clientHeight < 2;
  }

  /** @returns {HTMLElement[]} */
  #shownRows() {
    return [...this.#rows.children].filter((row) => row instanceof HTMLElement);
  }

  /** @returns {Anchor | "end"} the place that is to stay still while rows and spacers change */
  #anchor() {
    const top = this.#box.scrollTop;
    const jumpedToEnd = top > this.#scrollTop && this.#isAtBottom();
    const shrankAtEnd = this.#wasAtBottom && top === this.#scrollTop && this.#box.clientHeight < this.#height;
    const keepsEnd = (jumpedToEnd || shrankAtEnd) && this.#drawn === this.#feed?.lines;
    if (this.follows || keepsEnd || this.#drawn.length === 0) {
      return "end";
    }
    const rows = this.#shownRows();
    const start = this.#rows.offsetTop;
    const end = start + this.#rows.offsetHeight;
    const row = rows.find((shown) => shown.offsetTop + shown.offsetHeight > top);
    if (row && top + this.#box.clientHeight > start) {
      return { key: row.dataset.key ?? "", offset: row.offsetTop - top };
    }
    const [edge, edgeIndex] = top < start ? [start, this.#first] : [end, this.#first + rows.length];
    const index = Math.min(Math.max(edgeIndex + Math.floor((top - edge) / rowHeight), 0), this.#drawn.length - 1);
    return { key: this.#drawn[index].key, offset: edge + (index - edgeIndex) * rowHeight - top };
  }

  #draw() {
    const lines = this.#feed?.lines ?? [];
    const anchor = this.#target ?? this.#anchor();
    const onScreen = Math.ceil(this.#box.clientHeight / rowHeight);
    const index = anchor === "end" ? lines.length : Math.min(placeOf(lines, anchor.key), lines.length - 1);
    const rowsAbove = anchor === "end" ? onScreen : Math.ceil(Math.max(anchor.offset, 0) / rowHeight);
    const last = Math.min(index + onScreen + spareRows, lines.length);
    const first = Math.max(Math.min(index - rowsAbove, last - onScreen) - spareRows, 0);

    const rows = this.#putRows(lines.slice(first, last), first);
    byID("above").style.height = `${first * rowHeight}px`;
    byID("below").style.height = `${(lines.length - last) * rowHeight}px`;
    const top = anchor === "end" ? this.#box.scrollHeight : (rows[index - first]?.offsetTop ?? 0) - anchor.offset;
    // Setting it needlessly would end a smooth scroll.
    if (Math.abs(top - this.#box.scrollTop) > 1) {
      this.#box.scrollTop = top;
    }
    [this.#drawn, this.#first, this.#scrollTop, this.#target] = [lines, first, this.#box.scrollTop, null];
    [this.#height, this.#wasAtBottom] = [this.#box.clientHeight, this.#isAtBottom()];

    const margin = Math.min(lines.length / 3, 3000);
    if (this.#feed && !this.follows) {
      if (first <= margin) {
        this.owner.nears("start");
      }
      if (lines.length - last <= margin) {
        this.owner.nears("end");
      }
    }
  }

  /**
   * Leaves the rows that stay where they are, so that they keep their focus, selection and details.
   * @param {Line[]} lines
   * @param {number} first
   */
  #putRows(lines, first) {
    const hadFocus = this.#rows.contains(document.activeElement);
    const wanted = new Set(this.#redraw ? [] : lines.map((line) => line.key));
    const kept = new Map();
    for (const row of this.#shownRows()) {
      if (wanted.has(row.dataset.key ?? "")) {
        kept.set(row.dataset.key, row);
      } else {
        row.remove();
      }
    }
    let next = this.#rows.firstElementChild;
    lines.forEach((line, i) => {
      const row = kept.get(line.key) ?? this.owner.makeRow(line);
      row.dataset.number = String((this.#feed?.offset ?? 0) + first + i);
      if (row === next) {
        next = row.nextElementSibling;
      } else {
        this.#rows.insertBefore(row, next);
      }
    });
    if (hadFocus && !this.#rows.contains(document.activeElement)) {
      this.#box.focus({ preventScroll: true });
    }
    this.#redraw = false;
    return this.#shownRows();
  }

  /** @param {KeyboardEvent} event */
  #moveFocus(event) {
    if (event.key !== "ArrowUp" && event.key !== "ArrowDown") {
      return;
    }
    event.preventDefault();
    this.owner.leavesEnd();
    const rows = this.#shownRows();
    const { scrollTop, clientHeight } = this.#box;
    const visible = rows.filter((row) => row.offsetTop >= scrollTop && row.offsetTop + rowHeight <= scrollTop + clientHeight);
    const at = rows.findIndex((row) => row.contains(document.activeElement));
    const [neighbour, entry] = event.key === "ArrowUp" ? [rows[at - 1], visible.at(-1)] : [rows[at + 1], visible[0]];
    const toggle = (at < 0 ? entry : neighbour)?.querySelector("button");
    toggle?.focus({ preventScroll: true });
    toggle?.scrollIntoView({ block: "nearest" });
  }
}
