// A list that holds only the rows in sight. Rows may have any height: the scroll position counts rows.

import { clamp, h } from "./dom.js";

// Browsers cap an element's height a little above this.
const TALLEST = 15_000_000;

export class VirtualList {
  /** @param {number} unit the scroll distance for one row @param {Props} props */
  constructor(unit, props) {
    this.nominal = unit;
    this.length = 0;
    /** The row at the top, with the fraction of it that is scrolled away. */
    this.position = 0;
    /** The furthest position: where the last row comes into sight, once that is known. */
    this.limit = 0;
    /** @type {(index: number) => HTMLElement} */
    this.render = () => h("div");
    /** @type {Map<number, HTMLElement>} */
    this.shown = new Map();
    this.onpaint = () => {};
    this.rows = h("div", { class: "wb-virtual-rows", role: "presentation" });
    this.window = h("div", { class: "wb-virtual-window", role: "presentation" }, this.rows);
    this.spacer = h("div", { role: "presentation" });
    this.element = h("div", { ...props, class: `wb-virtual ${props.class}`, tabindex: 0 }, this.window, this.spacer);
    this.element.addEventListener("scroll", () => {
      if (Math.abs(this.element.scrollTop - this.position * this.unit) < 1) return;
      this.position = this.element.scrollTop / this.unit;
      this.paint();
    });
    new ResizeObserver(() => requestAnimationFrame(() => this.scrollTo(this.position))).observe(this.element);
  }

  get unit() {
    return Math.min(this.nominal, TALLEST / Math.max(1, this.length));
  }

  /** @param {number} length @param {(index: number) => HTMLElement} render */
  reset(length, render, position = this.position) {
    this.length = length;
    this.render = render;
    this.shown.clear();
    this.rows.replaceChildren();
    this.scrollTo(position);
  }

  refresh() {
    this.reset(this.length, this.render);
  }

  /** @param {number} position */
  scrollTo(position) {
    this.limit = this.length;
    this.position = position;
    this.paint();
    this.element.scrollTop = this.position * this.unit;
  }

  /** Whether a row is wholly in sight. @param {number} index */
  sees(index) {
    const [row, frame] = [this.shown.get(index)?.getBoundingClientRect(), this.window.getBoundingClientRect()];
    return !!row && row.top >= frame.top - 1 && row.bottom <= frame.bottom + 1;
  }

  /** Brings a row into sight: by the shortest way if it is near, else with `lead` rows above it. @param {number} index */
  reveal(index, lead = 2) {
    if (this.sees(index) || !this.element.clientHeight) return;
    const near = this.sees(index - 1) || this.sees(index + 1);
    if (!near) this.scrollTo(index - lead);
    else if (index <= this.position) this.scrollTo(index);
    for (let top = Math.floor(this.position) + 1; top <= index && !this.sees(index); top++) this.scrollTo(top);
  }

  /** @param {number} index */
  row(index) {
    let row = this.shown.get(index);
    if (!row) {
      row = this.render(index);
      this.rows.insertBefore(row, [...this.shown].sort((a, b) => a[0] - b[0]).find(([at]) => at > index)?.[1] ?? null);
      this.shown.set(index, row);
    }
    return row;
  }

  paint() {
    const height = this.element.clientHeight;
    if (!height) return;
    this.position = clamp(this.position, 0, Math.max(0, this.length - 0.01));
    let first = Math.floor(this.position);
    let [end, filled] = [first, 0];
    let hidden = this.length ? (this.position - first) * this.row(first).offsetHeight : 0;
    while (end < this.length && filled - hidden < height) {
      // Measuring lays the page out, so rows are added a dozen at a time.
      const batch = Math.min(this.length, end + 12);
      for (let index = end; index < batch; index++) this.row(index);
      while (end < batch) filled += this.row(end++).offsetHeight;
    }
    if (end === this.length && filled - hidden <= height) {
      while (first > 0 && filled < height) filled += this.row(--first).offsetHeight;
      hidden = Math.max(0, filled - height);
      this.limit = this.position = first + (hidden && hidden / this.row(first).offsetHeight);
    }
    for (const [index, row] of this.shown) {
      if (index >= first && index < end) continue;
      row.remove();
      this.shown.delete(index);
    }
    this.rows.style.transform = `translateY(${-Math.round(hidden)}px)`;
    this.spacer.style.height = `${Math.ceil(this.limit * this.unit)}px`;
    this.onpaint();
  }
}
