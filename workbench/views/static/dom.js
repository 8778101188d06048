// Builds elements. Every string becomes a text node or an attribute's value, so a user's text stays text.

const PATIENCE_MS = 300;

/**
 * @template {Element} T
 * @param {T} element @param {Props} props @param {Child[]} children
 */
function dress(element, props, children) {
  for (const [name, value] of Object.entries(props)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  return fill(element, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Props | string} [props] attributes and `on...` listeners, or just the class
 * @param {Child[]} children
 */
export function h(tag, props = {}, ...children) {
  return dress(document.createElement(tag), typeof props === "string" ? { class: props } : props, children);
}

/** @param {string} tag @param {Props} props @param {Child[]} children */
export function svg(tag, props, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * Replaces an element's children.
 * @template {Element} T
 * @param {T} element @param {Child[]} children
 */
export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child !== false && child != null) content.append(child instanceof Node ? child : String(child));
  };
  add(children);
  element.replaceChildren(content);
  return element;
}

/** @param {Child} label @param {(event: MouseEvent) => unknown} onclick @param {Props} [props] */
export function button(label, onclick, props = {}) {
  return h("button", { type: "button", class: "wb-button", onclick, ...props }, label);
}

/** @param {Child} label @param {() => unknown} onclick @param {Props} [props] */
export function link(label, onclick, props = {}) {
  return button(label, onclick, { class: "wb-link", ...props });
}

/** @param {string} label @param {(checked: boolean) => unknown} onchange */
export function checkbox(label, onchange, checked = false) {
  const input = h("input", { type: "checkbox", checked, onchange: () => onchange(input.checked) });
  return h("label", "wb-check", input, label);
}

/**
 * @param {string} label @param {[value: string, text: string][]} options
 * @param {(value: string) => unknown} onchange @param {string} [chosen]
 */
export function select(label, options, onchange, chosen) {
  const element = h(
    "select",
    { "aria-label": label, title: label, onchange: () => onchange(element.value) },
    options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  );
  return element;
}

/** @param {Child[]} head @param {Child[][]} rows */
export function table(head, rows, className = "") {
  return h(
    "table",
    `wb-table ${className}`,
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        head.map((cell) => h("th", { scope: "col" }, cell)),
      ),
    ),
    h(
      "tbody",
      {},
      rows.map((row) =>
        h(
          "tr",
          {},
          row.map((cell) => h("td", {}, cell)),
        ),
      ),
    ),
  );
}

/** A titled part of a page, or nothing if it would be empty. @param {string} title @param {Child[]} items */
export function section(title, items) {
  return items.some(Boolean) && h("section", "wb-section", h("h3", {}, title), items);
}

/** @param {Child[]} children */
export function empty(...children) {
  return h("div", "wb-empty", children);
}

/** @param {unknown} error */
export function problem(error) {
  return h("div", { class: "wb-problem", role: "alert" }, error instanceof Error ? error.message : String(error));
}

/** @param {string} name @param {BlobPart} content */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Gives whether the browser let it. The older way also works without HTTPS, and in a frame. @param {string} text */
export async function copy(text) {
  /** @param {ClipboardEvent} event */
  const write = (event) => (event.clipboardData?.setData("text/plain", text), event.preventDefault());
  addEventListener("copy", write, true);
  const copied = document.execCommand("copy");
  removeEventListener("copy", write, true);
  return (
    copied ||
    !!(await navigator.clipboard?.writeText(text).then(
      () => true,
      () => false,
    ))
  );
}

/**
 * What is on the screen stays there for a moment, so that stepping does not flicker, but must not outstay its title.
 * @template T @param {Promise<T>} work @param {() => unknown} late is called if the work takes longer
 */
export function promptly(work, late) {
  const timer = setTimeout(late, PATIENCE_MS);
  return work.finally(() => clearTimeout(timer));
}

/** @param {number} number @param {string} noun */
export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

/** @param {number | null} seconds */
export function duration(seconds) {
  if (seconds === null) return "";
  if (seconds < 0.00095) return "<1 ms";
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
}

/** @param {number} value */
export function figure(value, digits = 3) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "NaN" : value > 0 ? "inf" : "-inf";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  return size && (size < 1e-3 || size >= 1e6) ? rounded.toExponential() : String(rounded);
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

/** The numbers from 0 up to `length`. @param {number} length */
export function range(length) {
  return Array.from({ length }, (_, index) => index);
}
