import { element } from "./dom.js";

/** @import { Part } from "./api.js" */
/** @typedef {{color?: string, backgroundColor?: string, fontWeight?: string, fontStyle?: string, opacity?: string, textDecoration?: string}} Style */

/** @type {Record<number, Style>} */
const effects = {
  1: { fontWeight: "bold" },
  2: { opacity: "0.7" },
  3: { fontStyle: "italic" },
  4: { textDecoration: "underline" },
  9: { textDecoration: "line-through" },
  22: { fontWeight: "", opacity: "" },
  23: { fontStyle: "" },
  24: { textDecoration: "" },
  29: { textDecoration: "" },
  39: { color: "" },
  49: { backgroundColor: "" },
};

/**
 * Returns one of a terminal's 256 colours.
 * @param {number} index
 */
function paletteColour(index) {
  if (index < 16) {
    return `var(--ansi-${index % 8})`;
  }
  if (index >= 232) {
    return readable(Array(3).fill(8 + 10 * (index - 232)));
  }
  const steps = [36, 6, 1].map((weight) => Math.floor((index - 16) / weight) % 6);
  return readable(steps.map((step) => (step ? 55 + 40 * step : 0)));
}

/**
 * The program chose its colour for an unknown background, so it is moved toward the colour of text.
 * @param {number[]} channels
 */
function readable(channels) {
  return `color-mix(in oklab, rgb(${channels.join(" ")}) 65%, var(--text))`;
}

/**
 * Takes the rest of a code 38 or 48 from the numbers.
 * @param {number[]} numbers
 */
function takeColour(numbers) {
  return numbers.shift() === 5 ? paletteColour(numbers.shift() ?? 0) : readable(numbers.splice(0, 3));
}

/**
 * @param {Style} before
 * @param {string} codes are the numbers of an ECMA-48 SGR sequence
 */
function applyCodes(before, codes) {
  let style = { ...before };
  const numbers = codes.replaceAll(":2::", ":2:").split(/[;:]/).map(Number);
  for (let code = numbers.shift(); code !== undefined; code = numbers.shift()) {
    const [tens, ones] = [Math.floor(code / 10), code % 10];
    if (code === 0) {
      style = {};
    } else if (code in effects) {
      Object.assign(style, effects[code]);
    } else if (tens === 3 || tens === 9) {
      style.color = code === 38 ? takeColour(numbers) : paletteColour(ones);
    } else if (tens === 4 || tens === 10) {
      style.backgroundColor = `color-mix(in srgb, ${code === 48 ? takeColour(numbers) : paletteColour(ones)} 25%, transparent)`;
    }
  }
  return style;
}

/** Returns a function that makes a node of each of a line's parts in turn, with its colour and its highlight. */
export function painter() {
  /** @type {Style} */
  let style = {};
  return (/** @type {Part} */ part) => {
    if (part.colour) {
      style = applyCodes(style, part.colour);
    }
    if (part.mark) {
      return element("mark", {}, part.text);
    }
    if (Object.keys(style).length === 0) {
      return part.text;
    }
    const span = element("span", {}, part.text);
    Object.assign(span.style, style);
    return span;
  };
}
