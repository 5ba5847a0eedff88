// The view is the URL's query string, and nothing else decides what is shown.

const names = /** @type {const} */ (["view", "ns", "workload", "pod", "uid", "container", "selector", "q", "since", "until", "at", "live"]);

/** @typedef {Record<typeof names[number], string>} View */

export const allNamespaces = "*";
export const defaultSince = "1h";
export const noScope = { workload: "", pod: "", uid: "", container: "", selector: "", at: "" };

export function currentView() {
  const params = new URLSearchParams(location.search);
  return /** @type {View} */ (Object.fromEntries(names.map((name) => [name, params.get(name) ?? ""])));
}

/**
 * Returns the link to the current view with those changes. An empty value removes a part.
 * @param {Partial<View>} changes
 */
export function linkTo(changes) {
  const entries = Object.entries({ ...currentView(), ...changes }).filter(([, value]) => value);
  return `?${new URLSearchParams(entries)}`;
}

/** @param {string} link */
export function open(link) {
  if (link !== location.search) {
    history.pushState(null, "", link);
  }
  dispatchEvent(new PopStateEvent("popstate"));
}

/** @param {Partial<View>} changes */
export function go(changes) {
  open(linkTo(changes));
}

/**
 * Changes the URL to match what is already shown.
 * @param {Partial<View>} changes
 */
export function amend(changes) {
  history.replaceState(null, "", linkTo(changes));
}

/**
 * Returns the link to the current view with one more condition in its query.
 * @param {string} term
 */
export function linkWithTerm(term) {
  const { q } = currentView();
  const first = /\bOR\b/.test(q) ? `(${q})` : q;
  return linkTo({ q: ` ${first} `.includes(` ${term} `) && first === q ? q : `${first} ${term}`.trim(), at: "" });
}

/** @type {Record<string, number>} */
const units = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/**
 * Returns the view's range in milliseconds since 1970. Zero is no limit.
 * @param {View} view
 * @param {number} now
 */
export function rangeOf(view, now) {
  /** @param {string} text */
  const moment = (text) => {
    const ago = /^(\d{1,5})([smhd])$/.exec(text);
    const time = ago ? now - Number(ago[1]) * units[ago[2]] : Date.parse(text);
    if (Number.isNaN(time)) {
      throw new Error(`"${text}" in the link is neither a time such as 2026-01-02T15:04:05Z nor an age such as 15m`);
    }
    return Math.max(time, 1);
  };
  return { since: view.since === "all" ? 0 : moment(view.since || defaultSince), until: view.until ? moment(view.until) : 0 };
}

/** @param {number} time */
export function stamp(time) {
  return time ? new Date(time).toISOString().replace(".000Z", "Z") : "";
}
