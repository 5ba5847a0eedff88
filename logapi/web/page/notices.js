import { Disconnected } from "./api.js";
import { byID, element, setText } from "./dom.js";
import { inChosenZone, sentence } from "./format.js";

const alwaysShown = 2;
const maxNotes = 200;

/** What a view has to say: one error, and notes on what is missing. */
export class Notices {
  /** @type {Set<string>} */
  #said = new Set();
  #problem;
  #notes;

  /**
   * @param {string} problemID
   * @param {string} notesID
   */
  constructor(problemID, notesID) {
    this.#problem = byID(problemID);
    this.#notes = byID(notesID);
  }

  clear() {
    this.clearProblem();
    this.replace([]);
  }

  clearProblem() {
    setText(this.#problem, "");
  }

  /** @param {unknown} error */
  fail(error) {
    if (error instanceof Disconnected) {
      setText(byID("connection"), sentence(error.message));
    } else if (error instanceof Error && error.name !== "AbortError") {
      setText(this.#problem, sentence(error.message));
    }
  }

  /** @param {string[]} notes */
  add(notes) {
    if (notes.length > 0) {
      this.replace([...this.#said, ...notes]);
    }
  }

  /** @param {string[]} notes */
  replace(notes) {
    // A long tail keeps the first notes and the newest.
    const all = [...new Set(notes)];
    all.splice(alwaysShown, all.length - maxNotes);
    if (all.length === this.#said.size && all.every((note) => this.#said.has(note))) {
      return;
    }
    this.#said = new Set(all);
    this.draw();
  }

  draw() {
    const texts = [...this.#said].map((note) => element("p", {}, sentence(inChosenZone(note))));
    const rest = texts.length > alwaysShown + 1 ? texts.splice(alwaysShown) : [];
    const more = element("details", {}, element("summary", {}, `${rest.length} more notes`), ...rest);
    more.open = this.#notes.querySelector("details")?.open ?? false;
    this.#notes.replaceChildren(...texts, ...(rest.length > 0 ? [more] : []));
  }
}
