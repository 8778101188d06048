// A text field for IR, with line numbers, that can go to an error.

import { fill, h, range } from "./dom.js";

const LINE_HEIGHT = 18;

/** @param {string} label @param {string} text @param {(text: string) => unknown} onchange */
export function editor(label, text, onchange) {
  const numbers = h("div");
  const band = h("div", { class: "wb-editor-error", hidden: true });
  const area = h("textarea", {
    rows: 12,
    spellcheck: "false",
    wrap: "off",
    "aria-label": label,
    oninput,
    onscroll: paint,
  });
  area.value = text;
  area.setSelectionRange(0, 0);
  let [lines, wrong] = [text.split("\n").length, 0];

  /** Only the numbers in sight are written, since a stage may have a million lines. */
  function paint() {
    const first = Math.floor(area.scrollTop / LINE_HEIGHT);
    const shown = Math.min(lines - first, Math.ceil(area.clientHeight / LINE_HEIGHT) + 1);
    fill(
      numbers,
      range(Math.max(0, shown)).map((at) =>
        h("div", { "aria-current": first + at + 1 === wrong && "true" }, first + at + 1),
      ),
    );
    numbers.style.top = `${first * LINE_HEIGHT - area.scrollTop}px`;
    band.style.top = `${(wrong - 1) * LINE_HEIGHT - area.scrollTop}px`;
    band.hidden = !wrong;
    element.style.setProperty("--digits", String(String(lines).length));
  }

  function oninput() {
    [lines, wrong] = [area.value.split("\n").length, 0];
    paint();
    onchange(area.value);
  }

  const element = h("div", "wb-editor", h("div", { class: "wb-gutter", "aria-hidden": "true" }, numbers), area, band);
  new ResizeObserver(paint).observe(area);
  return {
    element,
    area,
    /** Marks a line, and puts the caret there. Both count from 1. @param {number} line @param {number} column */
    goTo(line, column) {
      const all = area.value.split("\n");
      wrong = Math.min(line, all.length);
      const start = all.slice(0, wrong - 1).reduce((sum, each) => sum + each.length + 1, 0);
      const caret = start + Math.min(column - 1, all[wrong - 1].length);
      area.focus({ preventScroll: true });
      area.setSelectionRange(caret, caret);
      area.scrollTop = (wrong - 0.5) * LINE_HEIGHT - area.clientHeight / 2;
      const letter = area.scrollWidth / all.reduce((most, each) => Math.max(most, each.length), 1);
      area.scrollLeft = column * letter - area.clientWidth / 2;
      paint();
    },
  };
}
