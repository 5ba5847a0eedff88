import { painter } from "./colours.js";
import { element } from "./dom.js";
import { clock, day, size } from "./format.js";
import { timeOf } from "./key.js";

/** @import { Line } from "./api.js" */

/**
 * Pods of one name have one of six colours.
 * @param {string} name
 */
function hueOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) {
    hash = (hash * 31 + name.charCodeAt(i)) % 1009;
  }
  return hash % 6;
}

/**
 * @param {Line} line
 * @param {object} options
 * @param {boolean} options.chosen marks the line whose context is shown
 * @param {string} options.origin names the line's pod
 * @param {() => HTMLElement} options.makeDetails
 */
export function makeRow(line, { chosen, origin, makeDetails }) {
  const time = timeOf(line.key);
  const text = element("span", { class: "text", id: `text-${line.key}` }, ...line.parts.map(painter()));
  if (line.cut) {
    text.prepend(element("span", { class: "cut" }, `${size(line.size)}, unfold for all`));
  }
  const toggle = element(
    "button",
    { type: "button", class: "time", tabindex: "-1", "aria-expanded": "false", "aria-describedby": text.id },
    element("span", { class: "day" }, `${day(time)} `),
    clock(time),
  );
  const fullName = `${line.namespace}/${line.pod}/${line.container}`;
  const summary = element(
    "div",
    { class: "line" },
    toggle,
    element("span", { class: `pod hue-${hueOf(line.pod)}`, title: fullName }, element("bdi", { dir: "ltr" }, origin)),
    element("span", { class: "level" }, line.level === "other" ? "" : line.level),
    text,
  );
  const row = element("li", { class: `row ${line.level}`, "data-key": line.key }, summary);
  if (chosen) {
    row.setAttribute("aria-current", "true");
  }
  summary.addEventListener("click", (event) => {
    const selectedText = !toggle.contains(/** @type {Node} */ (event.target)) && getSelection()?.isCollapsed === false;
    if (selectedText) {
      return;
    }
    const details = row.querySelector(".details");
    toggle.setAttribute("aria-expanded", String(!details));
    if (details) {
      details.remove();
    } else {
      row.append(makeDetails());
      toggle.focus({ preventScroll: true });
    }
  });
  return row;
}
