import * as api from "./api.js";
import { painter } from "./colours.js";
import { button, copy, element } from "./dom.js";
import { count, sentence } from "./format.js";
import { partsOf, timeOf } from "./key.js";
import { linkTo, linkWithTerm, noScope, stamp } from "./view.js";

// A browser lays out only the blocks of a long line that are in sight.
const blockLength = 8192;
const contextReach = 30 * 60_000;

/**
 * Returns the unfolded form of a line, which fills itself once the plugin has answered.
 * @param {api.Line} line
 * @param {api.Pod | undefined} pod
 * @param {api.Params} params
 * @param {AbortSignal} signal
 */
export function makeDetails(line, pod, params, signal) {
  const box = element("div", { class: "details" }, "Reading the line…");
  const origin = { ns: line.namespace, pod: line.pod, uid: partsOf(line.key).uid, container: line.container };
  api.line({ ...origin, q: params.q, key: line.key }, signal).then(
    (details) => {
      box.replaceChildren(actions(line, details, origin), wholeText(line, details), fields(details), source(line, details, pod));
      box.scrollIntoView({ block: "nearest" });
    },
    (error) => box.replaceChildren(element("p", { class: "alert", role: "alert" }, sentence(error.message))),
  );
  return box;
}

/**
 * @param {api.Line} line
 * @param {api.Details} details
 * @param {{ns: string, pod: string, uid: string, container: string}} origin
 */
function actions(line, details, origin) {
  const time = timeOf(line.key);
  const range = { since: stamp(time - contextReach), until: stamp(time + contextReach) };
  const context = linkTo({ ...noScope, ...origin, ...range, q: "", live: "", at: details.contextKey });
  const copyText = button("Copy text", () => copy(copyText, details.parts.map((part) => part.text).join("")));
  return element(
    "div",
    { class: "actions" },
    element("a", { class: "button context-link", href: context }, "Show in context"),
    element("a", { class: "button", href: linkTo({ ...noScope, ...origin }) }, "Only this container"),
    copyText,
  );
}

/**
 * @param {api.Line} line
 * @param {api.Details} details
 */
function wholeText(line, details) {
  const box = element("section", { class: "whole", tabindex: "0", "aria-label": "The whole line" });
  const paint = painter();
  let room = 0;
  for (const part of details.parts) {
    let { text, colour } = part;
    do {
      if (room <= 0) {
        box.append(element("div"));
        room = blockLength;
      }
      const splitsPair = (text.codePointAt(room - 1) ?? 0) > 0xffff;
      const piece = text.slice(0, splitsPair ? room + 1 : room);
      box.lastElementChild?.append(paint({ text: piece, colour, mark: part.mark }));
      [text, colour, room] = [text.slice(piece.length), "", room - piece.length];
    } while (text);
  }
  box.hidden = details.fields.length > 0 && !line.cut;
  return box;
}

/** @param {api.Details} details */
function fields(details) {
  const list = element("dl", { class: "fields" });
  for (const { name, value, only, without } of details.fields) {
    const cell = element("dd", {}, value);
    if (only && without) {
      cell.replaceChildren(
        element("a", { href: linkWithTerm(only), title: `Only lines with ${only}` }, value || '""'),
        element("a", { href: linkWithTerm(without), class: "without", "aria-label": `Hide lines with ${only}` }, "hide"),
      );
    }
    list.append(element("dt", {}, name), cell);
  }
  if (details.moreFields > 0) {
    list.append(element("dt", {}, "…"), element("dd", {}, `and ${count(details.moreFields, "more field")}`));
  }
  return list;
}

/**
 * @param {api.Line} line
 * @param {api.Details} details
 * @param {api.Pod | undefined} pod
 */
function source(line, details, pod) {
  const where = `${line.namespace}/${line.pod}/${line.container} on ${details.node}, ${partsOf(line.key).stream}`;
  const labels = Object.entries(pod?.labels ?? {}).map(([name, value]) => {
    const selector = `${name}=${value}`;
    return element("a", { class: "chip", href: linkTo({ ...noScope, selector }), title: "Only pods with this label" }, selector);
  });
  return element("p", { class: "source" }, element("span", {}, where), ...labels);
}
