// The picker takes any name, since many users may read a namespace's logs and yet not list namespaces.

import * as api from "./api.js";
import { byID, element, typed } from "./dom.js";
import { allNamespaces, currentView, go, linkTo, noScope } from "./view.js";

const input = typed("namespace", HTMLInputElement);
const recentKey = "sweepd.namespaces";
const maxRecent = 10;
const maxLinks = 24;

/** @type {string[]} */
let listed = [];

const recent = () => localStorage.getItem(recentKey)?.split(" ") ?? [];

const known = () => [...new Set([...listed, ...recent()])].sort();

function offer() {
  const options = known().map((name) => new Option("", name));
  byID("namespaces").replaceChildren(...options, new Option("All namespaces", allNamespaces));
}

export function setUpNamespaces() {
  const choose = () => {
    const ns = input.value.trim().toLowerCase();
    if (ns && ns !== currentView().ns) {
      go({ ...noScope, ns });
    }
  };
  byID("namespace-form").addEventListener("submit", (event) => {
    event.preventDefault();
    choose();
  });
  input.addEventListener("change", choose);
  // A browser offers only the names that fit what the box holds.
  input.addEventListener("focus", () => {
    input.value = "";
  });
  input.addEventListener("blur", showNamespace);
}

/** Returns links to other namespaces, for a view that has no lines. */
export function otherNamespaces() {
  const names = known().filter((name) => name !== currentView().ns);
  const links = names.slice(0, maxLinks).map((ns) => element("a", { class: "button", href: linkTo({ ...noScope, ns, since: "" }) }, ns));
  return element("span", { class: "choices" }, ...links, input.title);
}

export function showNamespace() {
  input.value = currentView().ns;
  input.placeholder = input.value;
}

/** @param {api.Session} session */
export async function listNamespaces(session) {
  const answer = await api.namespaces();
  listed = answer.listed ? answer.names : [session.namespace];
  input.title = answer.listed ? "" : "The namespaces cannot be listed. Type a name in the box Namespace, and press Enter.";
  offer();
}

/** @param {string} name is a namespace in which logs were found */
export function rememberNamespace(name) {
  if (name !== allNamespaces && !listed.includes(name) && !recent().includes(name)) {
    localStorage.setItem(recentKey, [name, ...recent()].slice(0, maxRecent).join(" "));
    offer();
  }
}
