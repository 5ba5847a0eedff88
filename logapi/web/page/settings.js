// Settings belong to the reader, so they are in the browser and not in the URL.

import { byID } from "./dom.js";

export const settings = { wrap: false, utc: false, dark: matchMedia("(prefers-color-scheme: dark)").matches };

/** @param {() => void} changed */
export function setUpSettings(changed) {
  settings.wrap = matchMedia("(max-width: 860px)").matches;
  for (const name of /** @type {const} */ (["wrap", "utc", "dark"])) {
    const [toggle, key] = [byID(name), `sweepd.${name}`];
    /** @param {boolean} on */
    const apply = (on) => {
      settings[name] = on;
      toggle.setAttribute("aria-pressed", String(on));
      document.documentElement.dataset[name] = String(on);
    };
    apply((localStorage.getItem(key) ?? String(settings[name])) === "true");
    toggle.addEventListener("click", () => {
      apply(!settings[name]);
      localStorage.setItem(key, String(settings[name]));
      changed();
    });
  }
}
