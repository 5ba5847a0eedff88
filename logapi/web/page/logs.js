import * as api from "./api.js";
import { setUpControls, showControls, showRange } from "./controls.js";
import { makeDetails } from "./details.js";
import { button, byID, copy, element, setText } from "./dom.js";
import { Feed } from "./feed.js";
import { Histogram } from "./histogram.js";
import { partsOf, timeOf } from "./key.js";
import { List } from "./list.js";
import { otherNamespaces } from "./namespaces.js";
import { Notices } from "./notices.js";
import { makeRow } from "./row.js";
import { allNamespaces, amend, currentView, go, linkTo, rangeOf, stamp } from "./view.js";

/** @import { View } from "./view.js" */
/** @import { Sidebar } from "./sidebar.js" */

/** The view of lines. */
export class Logs {
  notices = new Notices("problem", "notes");
  #histogram = new Histogram();
  #list = new List({
    makeRow: (line) => this.#makeRow(line),
    nears: (edge) => this.#loadAt(edge),
    leavesEnd: () => this.#pause(),
    passesEnd: () => this.#view.until || this.#loadAt("end", true),
  });
  #view = currentView();
  #range = { since: 0, until: 0 };
  /** @type {Feed | null} */
  #feed = null;
  /** Ends all that the view has started. */
  #work = new AbortController();
  #counting = new AbortController();
  /** @type {AbortController | null} */
  #tail = null;
  #paused = false;
  /** Stops scrolling from asking again and again. */
  #failed = false;
  #sidebar;

  /** @param {Sidebar} sidebar */
  constructor(sidebar) {
    this.#sidebar = sidebar;
    setUpControls();
    byID("live").addEventListener("click", () => (this.#tail ? this.#pause() : go({ live: "1", until: "", at: "" })));
    byID("copy-link").addEventListener("click", () => copy(byID("copy-link"), this.#pinnedLink()));
    byID("download-text").addEventListener("click", () => this.#download("text"));
    byID("download-json").addEventListener("click", () => this.#download("json"));
    // A browser has six connections to one server, and each node limits a user's streams.
    document.addEventListener("visibilitychange", () => {
      if (this.#view.live && currentView().view !== "top") {
        document.hidden ? this.close() : this.open(currentView());
      }
    });
  }

  close() {
    this.#work.abort();
    this.#work = new AbortController();
    [this.#feed, this.#tail, this.#paused, this.#failed] = [null, null, false, false];
    this.#list.follows = false;
    this.#list.show(null, "end");
    this.#histogram.clear();
    this.notices.clear();
  }

  /** @param {View} view */
  async open(view) {
    this.close();
    this.#view = view;
    const { signal } = this.#work;
    this.#showState();
    try {
      showControls(view);
      await this.#load(view, signal);
    } catch (error) {
      this.#fail(error, signal);
    }
  }

  /** An empty view offers the namespaces, which may be listed after it is drawn. */
  offerNamespaces() {
    this.#showState();
  }

  /** Leaves the rows alone while one is unfolded. */
  renameRows() {
    if (!byID("rows").querySelector(".details")) {
      this.#list.redraw();
    }
  }

  /** Shows the same lines with other settings. */
  redraw() {
    this.#list.redraw();
    this.#histogram.draw();
    this.notices.draw();
    showRange();
  }

  /**
   * @param {View} view
   * @param {AbortSignal} signal
   */
  async #load(view, signal) {
    const now = Date.now();
    this.#range = rangeOf(view, now);
    const { since, until } = this.#range;
    const { ns, workload, pod, uid, container, selector, q } = view;
    const params = { ns, workload, pod, uid, container, selector, q, since: stamp(since), until: stamp(until) };
    const feed = new Feed(params, signal, (notes) => this.notices.add(notes));
    if (view.at) {
      await feed.openAround(view.at);
    } else if (until) {
      await feed.openOldest();
    } else {
      await feed.openNewest();
    }
    const isDefault = !view.since && !view.until && !view.q;
    if (isDefault && feed.lines.length === 0) {
      amend({ since: "all" });
      go({});
      return;
    }
    this.#feed = feed;
    this.#count(feed, now);
    if (view.live && !view.at && !until) {
      this.#follow(feed, signal);
    }
    this.#showState();
    this.#list.show(feed, view.at || (until ? "start" : "end"));
  }

  /**
   * Fills the histogram anew.
   * @param {Feed} feed
   * @param {number} now ends a range that has no end
   */
  async #count(feed, now) {
    this.#counting.abort();
    this.#counting = new AbortController();
    const signal = AbortSignal.any([feed.signal, this.#counting.signal]);
    const { since, until } = this.#range;
    // A node's clock may be ahead of this computer's.
    const end = until || Math.max(now, timeOf(feed.lines.at(-1)?.key ?? "0") + 1);
    const bars = this.#histogram.cover(Math.min(since || feed.oldest || end, end - 1), end);
    try {
      const counts = await api.counts({ ...feed.params, ...bars }, signal);
      signal.throwIfAborted();
      this.#histogram.addCounts(counts.buckets);
      this.notices.add(counts.notes);
    } catch (error) {
      if (!signal.aborted) {
        this.#histogram.clear();
      }
      this.#fail(error, signal);
    }
  }

  /**
   * @param {Feed} feed
   * @param {AbortSignal} viewSignal
   */
  async #follow(feed, viewSignal) {
    this.#tail = new AbortController();
    this.#list.follows = true;
    const signal = AbortSignal.any([viewSignal, this.#tail.signal]);
    try {
      await feed.follow(signal, (lines) => {
        this.#histogram.addLive(lines);
        this.#showState();
        this.#list.update();
      });
      this.notices.add(["The live tail has ended, since these pods can write no more"]);
    } catch (error) {
      this.#fail(error, signal);
    }
    if (!signal.aborted) {
      this.#list.show(feed, "end");
      this.#pause();
    }
  }

  #pause() {
    if (this.#tail) {
      this.#tail.abort();
      [this.#tail, this.#paused, this.#list.follows] = [null, true, false];
      amend({ live: "" });
      this.#view = currentView();
      this.#showState();
    }
  }

  /** @param {"start" | "end"} edge */
  async #loadAt(edge, asked = false) {
    const feed = this.#feed;
    const isDone = this.#failed || (edge === "start" ? feed?.atStart : feed?.atEnd);
    if (!feed || feed.loading || (isDone && !asked)) {
      return;
    }
    this.#failed = false;
    try {
      await (edge === "start" ? feed.loadOlder() : feed.loadNewer());
      if (asked) {
        this.notices.clearProblem();
      }
      const newest = feed.lines.at(-1);
      if (edge === "end" && !this.#tail && !this.#range.until && newest && this.#histogram.endsBefore(newest)) {
        this.#count(feed, Date.now());
      }
      this.#showState();
      this.#list.update();
    } catch (error) {
      this.#fail(error, feed.signal);
    }
  }

  /**
   * @param {unknown} error
   * @param {AbortSignal} signal
   */
  #fail(error, signal) {
    if (!signal.aborted) {
      this.#failed = true;
      this.notices.fail(error);
      this.#showState();
    }
  }

  /** @param {api.Line} line */
  #makeRow(line) {
    const { params, signal } = /** @type {Feed} */ (this.#feed);
    const pod = () => this.#sidebar.podOf(partsOf(line.key).uid);
    const namespace = this.#view.ns === allNamespaces ? `${line.namespace}/` : "";
    return makeRow(line, {
      chosen: line.key === this.#view.at,
      origin: namespace + line.pod + ((pod()?.containers.length ?? 1) > 1 ? `/${line.container}` : ""),
      makeDetails: () => makeDetails(line, pod(), params, signal),
    });
  }

  #showState() {
    const live = byID("live");
    live.setAttribute("aria-pressed", String(this.#tail !== null));
    live.title = this.#tail ? "Pause" : "Follow new lines";
    byID("lines").setAttribute("aria-busy", String(!this.#feed && !this.#failed));
    // While it counts along with a tail, a screen reader would never stop.
    byID("total").setAttribute("aria-live", this.#tail ? "off" : "polite");
    const paused = this.#paused ? "Paused. Live goes on from the newest line." : "";
    setText(byID("state"), this.#tail ? "Live. Scroll up or choose a line to pause." : paused);
    for (const edge of /** @type {const} */ (["start", "end"])) {
      const content = element("p", {}, ...this.#edgeContent(edge));
      if (byID(edge).textContent !== content.textContent) {
        byID(edge).replaceChildren(content);
      }
    }
    byID("end").classList.toggle("alone", !this.#feed?.lines.length);
  }

  /**
   * @param {"start" | "end"} edge
   * @returns {(Node | string)[]}
   */
  #edgeContent(edge) {
    const feed = this.#feed;
    if (!feed?.lines.length) {
      return edge === "end" ? this.#emptyContent() : [];
    }
    if (edge === "start" ? !feed.atStart : !feed.atEnd) {
      return this.#failed ? [button("Try again", () => this.#loadAt(edge, true))] : ["Loading…"];
    }
    if (edge === "start") {
      return [this.#view.since === "all" ? "No older line is kept." : "The range starts here."];
    }
    if (this.#view.until) {
      return ["The range ends here."];
    }
    return this.#tail ? [] : [button("Load newer lines", () => this.#loadAt(edge, true))];
  }

  #emptyContent() {
    if (!this.#feed) {
      return this.#failed ? ["No lines could be read.", button("Try again", () => go({}))] : ["Loading…"];
    }
    if (this.#tail) {
      return ["Waiting for lines…"];
    }
    if (this.#view.since === "all" && !this.#view.until) {
      return this.#feed.oldest
        ? ["No line matches."]
        : ["There are no logs here. Choose another namespace, or other pods.", otherNamespaces()];
    }
    const wider = element("a", { class: "button", href: linkTo({ since: "all", until: "", at: "" }) }, "Search all that is kept");
    return ["No line matches in this range.", wider];
  }

  /** An age such as 1h would mean other lines by the time that a colleague opens the link. It also names the line that is being read. */
  #pinnedLink() {
    const { since, until } = this.#feed?.params ?? {};
    const range = this.#feed && !this.#tail ? { since: since || "all", until, at: this.#list.place() } : {};
    return new URL(linkTo(range), location.origin).href;
  }

  /** @param {"text" | "json"} format */
  async #download(format) {
    try {
      if (this.#feed) {
        element("a", { href: await api.prepareDownload({ ...this.#feed.params, format }), download: "" }).click();
      }
    } catch (error) {
      this.notices.fail(error);
    }
  }
}
