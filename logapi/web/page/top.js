// The view of who writes the most, and of how far each collector lags.

import { byID, element, refill } from "./dom.js";
import { age, count, size } from "./format.js";
import { allNamespaces, currentView, linkTo, noScope } from "./view.js";

/** @import { Container, Pod, Reader } from "./api.js" */
/** @typedef {Container & {pod: Pod}} Writer */

const maxRows = 100;

/** @param {Pod[]} pods */
export function showTop(pods) {
  const writers = pods.flatMap((pod) => pod.containers.map((container) => ({ ...container, pod })));
  writers.sort((a, b) => Number(b.loud) - Number(a.loud) || b.bytesPerSecond - a.bytesPerSecond || b.diskBytes - a.diskBytes);
  refill(byID("collectors"), collectorTable(writers));
  refill(byID("writers"), writerTable(writers.filter((writer) => writer.diskBytes > 0)));
}

/** @param {Writer[]} writers */
function writerTable(writers) {
  const fastest = writers.reduce((most, writer) => Math.max(most, writer.bytesPerSecond), 1);
  const rows = writers
    .slice(0, maxRows)
    .map((writer) => [
      [linkToLogs(writer), ...(writer.loud ? [element("span", { class: "badge" }, "flooding")] : [])],
      gauge(writer.bytesPerSecond / fastest, `${size(writer.bytesPerSecond)}/s`),
      [size(writer.diskBytes)],
      [writer.oldest ? age(writer.oldest) : ""],
      [(writer.readers ?? []).map((reader) => `${reader.name}: ${lagText(reader.lagBytes)}`).join(", ")],
      [writer.pod.node],
    ]);
  const parts = table(["Container", "Rate", "On disk", "History", "Lag", "Node"], rows, "No container has logs here.");
  return writers.length > maxRows ? [...parts, hint(`${count(writers.length - maxRows, "more container")} write less.`)] : parts;
}

/** @param {Writer[]} writers */
function collectorTable(writers) {
  const readings = writers.flatMap((writer) => (writer.readers ?? []).map((reader) => ({ ...reader, writer })));
  const collectors = [...Map.groupBy(readings, (reading) => reading.name)].map(([name, own]) => {
    own.sort((a, b) => (b.lagBytes ?? 0) - (a.lagBytes ?? 0));
    return { name, own, lag: own.reduce((sum, reading) => sum + (reading.lagBytes ?? 0), 0) };
  });
  collectors.sort((a, b) => b.lag - a.lag || a.name.localeCompare(b.name));
  const rows = collectors.map(({ name, own, lag }) => [
    [name],
    [count(own.length, "container")],
    gauge(lag / Math.max(collectors[0].lag, 1 << 20), lagText(own.some((reading) => reading.lagBytes !== undefined) ? lag : undefined)),
    lag > 0 ? [linkToLogs(own[0].writer)] : [],
  ]);
  return table(["Collector", "Reads", "Lag", "Furthest behind in"], rows, "No agent knows of a collector that reads these logs.");
}

/** @param {Reader["lagBytes"]} bytes */
function lagText(bytes) {
  if (bytes === undefined) {
    return "unknown";
  }
  return bytes === 0 ? "up to date" : size(bytes);
}

/** @param {Writer} writer */
function linkToLogs({ pod, name }) {
  const href = linkTo({ ...noScope, view: "", ns: pod.namespace, pod: pod.name, uid: pod.uid, container: name });
  const namespace = currentView().ns === allNamespaces ? `${pod.namespace}/` : "";
  return element("a", { href }, `${namespace}${pod.name}/${name}`);
}

/**
 * @param {number} share
 * @param {string} label
 */
function gauge(share, label) {
  const fill = element("span");
  fill.style.width = `${100 * share}%`;
  return [element("span", { class: "gauge" }, fill), label];
}

/** @param {string} text */
const hint = (text) => element("p", { class: "hint" }, text);

/**
 * @param {string[]} columns
 * @param {(Node | string)[][][]} rows
 * @param {string} empty
 */
function table(columns, rows, empty) {
  const head = element("thead", {}, element("tr", {}, ...columns.map((column) => element("th", { scope: "col" }, column))));
  const body = element("tbody", {}, ...rows.map((cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, ...cell)))));
  return rows.length > 0 ? [element("table", {}, head, body)] : [hint(empty)];
}
