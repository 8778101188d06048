// Two texts and their diff, as the rows of a list.

import { count, h } from "./dom.js";
import { CHANGED, FOLD, MOVED, SAME } from "./rows.js";
import { highlight } from "./syntax.js";
import { Text } from "./text.js";

/** @typedef {import("./rows.js").Run} Run */
/** @typedef {import("./rows.js").SideName} SideName */

/** @type {SideName[]} */
export const SIDES = ["left", "right"];
const SIGNS = { same: "", removed: "−", added: "+", moved: "↕" };

/** @param {Diagnostic} diagnostic @returns {HTMLElement} */
export function diagnosticBox({ severity, message, position, notes }) {
  return h(
    "div",
    { class: "wb-diagnostic", "data-severity": severity },
    h(
      "div",
      "wb-diagnostic-text",
      h("b", {}, `${severity}: `),
      message,
      position && h("span", "wb-dim", `  ${position}`),
    ),
    notes.map(diagnosticBox),
  );
}

export class Comparison {
  /**
   * @param {import("./store.js").Store} store @param {Text | null} left @param {Text} right @param {boolean} plain
   * @param {DiffAnswer} diff @param {Diagnostic[]} diagnostics
   */
  constructor(store, left, right, plain, diff, diagnostics) {
    this.store = store;
    this.left = left;
    this.right = right;
    this.plain = plain;
    this.diff = diff;
    this.diagnostics = diagnostics;
  }

  /**
   * Compares a stage with `base`. With nothing to compare, it holds the one text.
   * @param {import("./store.js").Store} store @param {Side} after @param {Side | null} before @param {boolean} plain
   * @param {Promise<StageDetail>} detail
   */
  static async load(store, after, before, plain, detail) {
    const right = new Text(store, after.run, after.stage);
    const alone = !before || (before.run === after.run && before.stage === after.stage);
    const left = alone ? null : new Text(store, before.run, before.stage);
    const diff = left
      ? store.get("diff", right.run, right.stage, left.run, left.stage, plain)
      : right.length().then((lines) => ({ runs: Int32Array.of(SAME, 0, 1, lines), notice: "" }));
    const [answer, { diagnostics }] = await Promise.all([diff, detail]);
    return new Comparison(store, left, right, plain, answer, diagnostics);
  }

  /** The side that shows the text of a stage of the current run. @param {number | null} stage */
  sideOf(stage) {
    return SIDES.findLast((side) => this[side]?.run === this.store.run && this[side]?.stage === stage);
  }

  /** @param {SideName} side @param {number} line */
  marksRequest(side, line) {
    const { left, right, plain } = this;
    return [right.run, right.stage, left?.run, left?.stage, plain, side, right.pageOf(line)];
  }

  /** Fetches what a row lacks. Nothing if it can be drawn now. @param {Run} row */
  missing(row) {
    return SIDES.flatMap((side) => {
      const [text, line] = [this[side], row[side]];
      if (!text || !line || row.kind === FOLD) return [];
      const marks = this.marksRequest(side, line);
      const marked = row.kind === CHANGED || row.kind === MOVED;
      return [
        ...(text.peek(line) === undefined ? [text.line(line)] : []),
        ...(marked && this.store.peek("marks", ...marks) === undefined ? [this.store.get("marks", ...marks)] : []),
      ];
    });
  }

  /** @param {Run} row @param {{split: boolean, query: string, selected: LineRef | null}} view */
  render(row, { split, query, selected }) {
    if (row.kind === FOLD) return h("div", "wb-row wb-fold", `⋯  ${count(row.count, "unchanged line")}`);

    /** @param {SideName} side */
    const number = (side) => h("span", { class: "wb-line-number", "data-side": side }, row[side] || "");
    /** @param {SideName} side */
    const cell = (side) => {
      const line = row[side];
      if (!line) return h("div", "wb-cell wb-absent");
      /** @type {MarksPage[number] | undefined} */
      const marks = row.kind === SAME ? undefined : this.store.peek("marks", ...this.marksRequest(side, line))?.[line];
      const shown = split ? [side] : SIDES.filter((each) => row[each]);
      /** @param {number | null} stage @param {number | null} at */
      const isHere = (stage, at) => shown.some((each) => this.sideOf(stage) === each && row[each] === at);
      const look = row.kind === SAME ? "same" : row.kind === MOVED ? "moved" : side === "left" ? "removed" : "added";
      const text = this[side]?.peek(line) ?? "";
      const indent = Math.max(0, text.search(/\S/));
      const code = h("code", {}, highlight(text, marks?.spans ?? [], query));
      const blamed = this.store.state.overview?.finding?.places[0];
      if (blamed && isHere(this.store.stages[blamed.stage].text, blamed.line) && !this.diagnostics.length) {
        code.append(h("span", "wb-tag wb-culprit", blamed.role === "op" ? "at fault" : blamed.role));
      }
      // Wrapped lines hang below the op, and not at the margin.
      code.style.setProperty("--hang", `${Math.min(indent + 2, 16)}ch`);
      return h(
        "div",
        {
          class: `wb-cell wb-${look}`,
          "data-side": side,
          "data-line": line,
          "aria-current": !!selected && isHere(selected.stage, selected.line) && "true",
          title: marks?.note || undefined,
        },
        h(
          "div",
          "wb-line",
          !split && this.left && number("left"),
          number(split ? side : "right"),
          h("span", "wb-sign", SIGNS[look]),
          code,
        ),
        this.diagnostics.filter(({ text, line }) => isHere(text, line)).map(diagnosticBox),
      );
    };
    return h("div", "wb-row", split ? SIDES.map(cell) : cell(row.right ? "right" : "left"));
  }
}
