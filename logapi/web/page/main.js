import * as api from "./api.js";
import { byID, setText } from "./dom.js";
import { sentence } from "./format.js";
import { Logs } from "./logs.js";
import { listNamespaces, rememberNamespace, setUpNamespaces, showNamespace } from "./namespaces.js";
import { Notices } from "./notices.js";
import { setUpSettings } from "./settings.js";
import { Sidebar } from "./sidebar.js";
import { showTop } from "./top.js";
import { amend, currentView, linkTo, open, rangeOf, stamp } from "./view.js";

const pollInterval = 3000;
// Finding pods asks every node, so a view that stands still does not repeat it.
const podsInterval = { top: 5000, live: 15_000 };

const sidebar = new Sidebar();
const logs = new Logs(sidebar);
const topNotices = new Notices("top-problem", "top-notes");

/** @type {api.Session | null} */
let session = null;
let podsNamespace = "";
let podsWork = new AbortController();

function show() {
  if (!session) {
    return;
  }
  amend({ ns: currentView().ns || session.namespace });
  const view = currentView();
  const isTop = view.view === "top";
  document.title = [isTop ? "Writers" : view.q, view.pod || view.workload, view.ns, "sweepd"].filter(Boolean).join(" · ");
  for (const [name, current] of Object.entries({ logs: !isTop, top: isTop })) {
    byID(name).hidden = !current;
    byID(`tab-${name}`).setAttribute("aria-current", current ? "page" : "false");
    byID(`tab-${name}`).setAttribute("href", linkTo({ view: name === "top" ? name : "" }));
  }
  byID("workspace").hidden = false;
  byID("sidebar").hidden = isTop;
  showNamespace();
  if (podsNamespace !== view.ns) {
    sidebar.set([], "Loading…");
    byID("writers").replaceChildren();
    byID("collectors").replaceChildren();
  }
  sidebar.draw();
  if (isTop) {
    logs.close();
  } else {
    logs.open(view);
  }
  loadPods();
}

async function loadPods() {
  podsWork.abort();
  podsWork = new AbortController();
  const { signal } = podsWork;
  const { ns, view } = currentView();
  podsNamespace = ns;
  try {
    // A bucket may have years of pods, so it lists only those of the range. None of them writes.
    const since = stamp(rangeOf(currentView(), Date.now()).since);
    const { pods, notes } = await api.pods(view === "top" ? { ns, nodesOnly: "1" } : { ns, since }, signal);
    signal.throwIfAborted();
    // A row names its container only if the pod has several, which may be news.
    const rowsChange = pods.some((pod) => pod.containers.length > 1 && !sidebar.podOf(pod.uid));
    sidebar.set(pods, "No pod with logs was found.");
    if (rowsChange) {
      logs.renameRows();
    }
    if (pods.length > 0) {
      rememberNamespace(ns);
    }
    topNotices.clearProblem();
    topNotices.replace(notes);
    if (view === "top") {
      showTop(pods);
    }
  } catch (error) {
    if (!signal.aborted) {
      sidebar.set([], "The pods cannot be listed.");
      topNotices.fail(error);
    }
  }
  if (!signal.aborted) {
    repeatPods(view === "top" ? podsInterval.top : podsInterval.live, signal);
  }
}

/**
 * @param {number} interval
 * @param {AbortSignal} signal
 */
function repeatPods(interval, signal) {
  const timer = setInterval(() => {
    const { view, live } = currentView();
    if (session && !document.hidden && (view === "top" || live)) {
      loadPods();
    }
  }, interval);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/** Notices that the plugin has ended, and that a new one has been opened in another tab. */
async function checkSession(loginProblem = "") {
  try {
    const answer = await api.session();
    setText(byID("connection"), "");
    if (!session) {
      session = answer;
      setText(byID("context"), answer.context);
      show();
      await listNamespaces(answer);
      logs.offerNamespaces();
    }
  } catch (error) {
    session = null;
    setText(byID("connection"), sentence(loginProblem || /** @type {Error} */ (error).message));
  }
}

/** Returns why the link's token was refused. That matters only if the browser has no token from before. */
async function logIn() {
  const launchToken = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!launchToken) {
    return "";
  }
  amend({}); // This drops the fragment from the URL.
  return api.logIn(launchToken).then(
    () => "",
    (error) => String(error.message),
  );
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a")?.getAttribute("href") : null;
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (link?.startsWith("?") && !wantsNewTab) {
    event.preventDefault();
    open(link);
  }
}

setUpSettings(() => {
  logs.redraw();
  topNotices.draw();
});
setUpNamespaces();
addEventListener("click", followLink);
addEventListener("popstate", () => (location.hash ? location.reload() : show()));

const loginProblem = await logIn();
setInterval(() => checkSession(byID("workspace").hidden ? loginProblem : ""), pollInterval);
await checkSession(loginProblem);
