import { button, byID, element, refill, typed } from "./dom.js";
import { count } from "./format.js";
import { allNamespaces, currentView, linkTo, noScope } from "./view.js";

/** @import { Pod } from "./api.js" */
/** @import { View } from "./view.js" */

const podsOfEach = 6;
const maxWorkloads = 100;
const maxPods = 300;

/** The namespace's workloads and pods, deleted ones too. */
export class Sidebar {
  /** @type {Map<string, Pod>} */
  #pods = new Map();
  #message = "";
  /** The workloads that show all their pods. */
  #unfolded = new Set();
  #filter = typed("pod-filter", HTMLInputElement);

  constructor() {
    this.#filter.addEventListener("input", () => this.draw());
    byID("show-pods").addEventListener("click", () => this.#slide(!byID("sidebar").classList.contains("open")));
    addEventListener("popstate", () => this.#slide(false));
    byID("sidebar").addEventListener("keydown", (event) => event.key === "Escape" && this.#slide(false));
  }

  /**
   * In a narrow window the sidebar lies over the lines.
   * @param {boolean} open
   */
  #slide(open) {
    const hadFocus = byID("sidebar").contains(document.activeElement);
    byID("sidebar").classList.toggle("open", open);
    byID("show-pods").setAttribute("aria-expanded", String(open));
    if (open) {
      this.#filter.focus();
    } else if (hadFocus) {
      byID("show-pods").focus();
    }
  }

  /** @param {string} uid */
  podOf(uid) {
    return this.#pods.get(uid);
  }

  /**
   * @param {Pod[]} pods
   * @param {string} message is shown if there are none
   */
  set(pods, message) {
    this.#pods = new Map(pods.map((pod) => [pod.uid, pod]));
    this.#message = message;
    this.draw();
  }

  draw() {
    const view = currentView();
    const wanted = this.#filter.value.trim().toLowerCase();
    const pods = [...this.#pods.values()].filter((pod) => `${pod.namespace}/${pod.name} ${pod.workload}`.includes(wanted));
    const groups = [...Map.groupBy(pods, (pod) => `${pod.namespace} ${pod.workload}`)];
    const items = groups.slice(0, maxWorkloads).map(([id, members]) => this.#workload(id, members, view));
    if (groups.length > maxWorkloads) {
      items.push(element("li", { class: "hint" }, `Filter to find ${count(groups.length - maxWorkloads, "more workload")}.`));
    } else if (groups.length === 0) {
      items.push(element("li", { class: "hint" }, this.#pods.size > 0 ? "No pod has such a name." : this.#message));
    }
    const all = link(noScope, !view.workload && !view.pod && !view.selector, "workload", name("All pods"), aside(String(this.#pods.size)));
    refill(byID("pods"), [element("li", {}, all), ...items]);
  }

  /**
   * @param {string} id
   * @param {Pod[]} pods
   * @param {View} view
   */
  #workload(id, pods, view) {
    const { namespace, workload } = pods[0];
    const limit = this.#unfolded.has(id) ? maxPods : podsOfEach;
    const shown = pods.filter((pod, i) => i < limit || pod.uid === view.uid);
    const list = element("ul", {}, ...shown.map((pod) => podItem(pod, view)));
    const rest = count(pods.length - shown.length, "more pod");
    if (pods.length > shown.length && limit === maxPods) {
      list.append(element("li", { class: "hint" }, `Filter to find ${rest}.`));
    } else if (pods.length > shown.length) {
      const unfold = () => {
        this.#unfolded.add(id);
        list.querySelector("a")?.focus({ preventScroll: true });
        this.draw();
      };
      list.append(element("li", {}, button(rest, unfold, { class: "more" })));
    }
    const [kind, owner] = workload.split("/");
    const prefix = view.ns === allNamespaces ? `${namespace}/` : "";
    const heading = workload
      ? link({ ...noScope, ns: namespace, workload }, view.workload === workload, "workload", name(prefix + owner), aside(kind))
      : element("p", { class: "workload" }, name(`${prefix}without owner`));
    return element("li", {}, heading, list);
  }
}

/** @param {string} text */
const name = (text) => element("span", { class: "name", title: text }, text);

/** @param {string} text */
const aside = (text) => element("span", { class: "aside" }, text);

/**
 * @param {Partial<View>} changes
 * @param {boolean} current
 * @param {string} kind
 * @param {Node[]} content
 */
function link(changes, current, kind, ...content) {
  return element("a", { class: kind, href: linkTo(changes), "aria-current": String(current) }, ...content);
}

/**
 * @param {Pod} pod
 * @param {View} view
 */
function podItem(pod, view) {
  const scope = { ...noScope, ns: pod.namespace, pod: pod.name, uid: pod.uid };
  const chosen = view.pod === pod.name && pod.uid.startsWith(view.uid);
  const isWell = pod.status === "Running" && !pod.exit;
  const state = element("span", { class: isWell ? "unseen" : "outcome" }, pod.exit ? `${pod.status}, ${pod.exit}` : pod.status);
  const kind = `pod-link ${pod.status.toLowerCase()} ${pod.failed ? "failed" : ""}`;
  const item = element("li", {}, link(scope, chosen, kind, name(pod.name), state));
  if (chosen && pod.containers.length > 1) {
    const links = pod.containers.map((c) => link({ ...scope, container: c.name }, view.container === c.name, "container", name(c.name)));
    item.append(element("ul", {}, ...links.map((each) => element("li", {}, each))));
  }
  return item;
}
