// A picture on the screen as an SVG file that looks the same without our style sheet.

import { h, svg } from "./dom.js";

const COLOURS = ["fill", "stroke"];
const STYLES = [...COLOURS, "stroke-width", "font-family"];
const [ROW, MARGIN, LETTER] = [16, 8, 6];

/** Few programs besides browsers read the colours that a browser computes. @param {string} colour */
function plainColour(colour) {
  const pen = h("canvas", { width: 1, height: 1 }).getContext("2d", { willReadFrequently: true });
  if (colour === "none" || !pen) return colour;
  pen.fillStyle = colour;
  pen.fillRect(0, 0, 1, 1);
  const [red, green, blue, alpha] = pen.getImageData(0, 0, 1, 1).data;
  return alpha < 128 ? "none" : `rgb(${red},${green},${blue})`;
}

/** @param {Element} picture @param {Element} legend each of its children becomes a line below the picture */
export function snapshot(picture, legend) {
  /** @type {Record<string, string>} */
  const known = {};
  /** @param {string} colour */
  const plain = (colour) => (known[colour] ??= plainColour(colour));
  const copy = /** @type {Element} */ (picture.cloneNode(true));
  const parts = copy.querySelectorAll(":not(g)");
  picture.querySelectorAll(":not(g)").forEach((part, index) => {
    const style = getComputedStyle(part);
    for (const name of STYLES) {
      const value = style.getPropertyValue(name);
      parts[index].setAttribute(name, COLOURS.includes(name) ? plain(value) : value);
    }
  });
  const [, , drawn, top] = (picture.getAttribute("viewBox") ?? "").split(" ").map(Number);
  const entries = [...legend.children];
  const width = Math.max(drawn, ...entries.map((entry) => LETTER * entry.textContent.length + 2 * MARGIN));
  const height = top + ROW * entries.length + MARGIN;
  const paper = plain(getComputedStyle(picture.closest(".wb") ?? picture).backgroundColor);
  const file = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width: `${width}pt`, height: `${height}pt` },
    svg("rect", { width, height, fill: paper }),
    [...copy.children],
    svg(
      "g",
      { class: "legend", "font-family": "Helvetica, Arial, sans-serif", "font-size": 11 },
      entries.map((entry, row) =>
        svg(
          "text",
          { x: MARGIN, y: top + ROW * (row + 1), fill: plain(getComputedStyle(entry).color) },
          entry.textContent,
        ),
      ),
    ),
  );
  return new XMLSerializer().serializeToString(file);
}
