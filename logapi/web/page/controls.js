// The query box, the time range, and the chips of the filters. Each changes the URL, and shows what the URL has.

import { byID, element, typed } from "./dom.js";
import { parseWallClock, wallClock } from "./format.js";
import { currentView, defaultSince, go, linkTo, rangeOf, stamp } from "./view.js";

/** @import { View } from "./view.js" */

const ranges = new Map([
  ["5m", "Last 5 minutes"],
  ["15m", "Last 15 minutes"],
  ["1h", "Last hour"],
  ["6h", "Last 6 hours"],
  ["24h", "Last 24 hours"],
  ["7d", "Last 7 days"],
  ["all", "All that is kept"],
  ["custom", "Custom range"],
]);

const query = typed("query", HTMLInputElement);
const range = typed("range", HTMLSelectElement);
const since = typed("since", HTMLInputElement);
const until = typed("until", HTMLInputElement);

export function setUpControls() {
  range.append(...[...ranges].map(([value, label]) => new Option(label, value)));
  range.addEventListener("change", () => {
    byID("custom-range").hidden = range.value !== "custom";
    if (range.value !== "custom") {
      go({ q: query.value.trim(), since: range.value, until: "", at: "" });
    }
  });
  byID("search").addEventListener("submit", (event) => {
    event.preventDefault();
    go({ q: query.value.trim(), at: "" });
  });
  byID("custom-range").addEventListener("submit", (event) => {
    event.preventDefault();
    const ends = { since: stamp(parseWallClock(since.value)) || "all", until: stamp(parseWallClock(until.value)) };
    go({ ...ends, q: query.value.trim(), at: "", live: "" });
  });
  addEventListener("keydown", (event) => {
    if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      query.select();
    }
  });
}

/** @param {View} view */
export function showControls(view) {
  query.value = view.q;
  showScope(view);
  showRange();
}

export function showRange() {
  const view = currentView();
  const preset = view.since || defaultSince;
  range.value = ranges.has(preset) && !view.until ? preset : "custom";
  byID("custom-range").hidden = range.value !== "custom";
  const now = Date.now();
  const ends = rangeOf(view, now - (now % 1000));
  since.value = ends.since ? wallClock(ends.since) : "";
  until.value = ends.until ? wallClock(ends.until) : "";
}

/** @param {View} view */
function showScope(view) {
  /** @type {[string, string, Partial<View>][]} */
  const filters = [
    ["workload", view.workload, { workload: "" }],
    ["pod", view.pod, { pod: "", uid: "", container: "" }],
    ["container", view.container, { container: "" }],
    ["labels", view.selector, { selector: "" }],
  ];
  const chips = filters.flatMap(([kind, value, removal]) => {
    const attributes = { class: "chip removable", href: linkTo(removal), "aria-label": `Remove the filter ${kind} ${value}` };
    return value ? [element("li", {}, element("a", attributes, element("span", {}, kind), value))] : [];
  });
  byID("scope").replaceChildren(...chips);
}
