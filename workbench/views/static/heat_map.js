// Draws one plane of an array. NaN, infinity and undefined elements get patterns, so they do not rest on colour.

import { clamp, h } from "./dom.js";

/** @typedef {{rows: number, columns: number, at(row: number, column: number): number | null}} Plane Null: undefined. */
/** @typedef {{stops: number[][], place(value: number): number}} Scale `place` gives 0 to 1, or -1 for no paint. */

export const VALUE_STOPS = [
  [44, 36, 96],
  [48, 104, 150],
  [38, 166, 140],
  [150, 208, 84],
  [250, 232, 90],
];
export const ERROR_STOPS = [
  [253, 214, 150],
  [244, 130, 60],
  [208, 40, 44],
];

/** @param {number[][]} stops @param {number} fraction */
function colour(stops, fraction) {
  const at = clamp(fraction, 0, 1) * (stops.length - 1);
  const low = Math.min(Math.floor(at), stops.length - 2);
  return stops[low].map((channel, i) => channel + (stops[low + 1][i] - channel) * (at - low));
}

/** @param {number[][]} stops @param {string} low @param {string} high */
export function legend(stops, low, high) {
  const ramp = h("span", "wb-ramp");
  ramp.style.background = `linear-gradient(to right, ${stops.map((stop) => `rgb(${stop.join()})`).join()})`;
  return h("div", "wb-legend", low, ramp, high);
}

/** How many pixels an element takes along each axis. Below 1, elements share a pixel. @param {Plane} plane @param {number} room */
function cellSize({ rows, columns }, room) {
  const square = Math.min(32, room / Math.max(rows, columns));
  // A long thin plane would be a hairline with square cells.
  return [rows, columns].map((length) => {
    const size = Math.max(square, 24 / length);
    return size >= 3 ? Math.floor(size) : size;
  });
}

/**
 * @param {string} label @param {Plane} plane @param {Scale} scale @param {number} room in pixels
 * @param {(row: number, column: number) => void} onpoint
 */
export function heatMap(label, plane, scale, room, onpoint) {
  const [cellHeight, cellWidth] = cellSize(plane, room);
  const [height, width] = [Math.ceil(plane.rows * cellHeight), Math.ceil(plane.columns * cellWidth)];
  const image = new ImageData(width, height);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      // Of the elements that share a pixel the most striking shows, so that a single wrong one is never lost.
      let [value, isUndefined] = [0, false];
      const [top, left] = [Math.floor(y / cellHeight), Math.floor(x / cellWidth)];
      for (let row = top; row < Math.min(plane.rows, Math.max(top + 1, Math.floor((y + 1) / cellHeight))); row++) {
        for (
          let column = left;
          column < Math.min(plane.columns, Math.max(left + 1, Math.floor((x + 1) / cellWidth)));
          column++
        ) {
          const next = plane.at(row, column);
          if (next === null) isUndefined = true;
          else if (!Number.isNaN(value) && !(Math.abs(next) < Math.abs(value))) value = next;
        }
      }
      let pixel = [0, 0, 0, 0];
      if (isUndefined) pixel = ((x >> 1) + (y >> 1)) % 2 ? [214, 214, 214, 255] : [128, 128, 128, 255];
      else if (Number.isNaN(value)) pixel = (x + y) % 6 < 1 ? [240, 214, 238, 255] : [150, 72, 146, 255];
      else if (!Number.isFinite(value)) pixel = (value > 0 ? x : y) % 4 < 1 ? [255, 255, 255, 255] : [30, 30, 30, 255];
      else if (scale.place(value) >= 0) pixel = [...colour(scale.stops, scale.place(value)), 255];
      image.data.set(pixel, 4 * (y * width + x));
    }
  }
  let at = [0, 0];
  /** @param {number} row @param {number} column */
  const point = (row, column) => onpoint(clamp(row, 0, plane.rows - 1), clamp(column, 0, plane.columns - 1));
  const canvas = h("canvas", {
    width,
    height,
    tabindex: 0,
    role: "img",
    "aria-label": `Heat map: ${label}`,
    onpointermove: (event) => point(Math.floor(event.offsetY / cellHeight), Math.floor(event.offsetX / cellWidth)),
    onkeydown(event) {
      const key = /** @type {string} */ (event.key);
      const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[key];
      if (!step) return;
      event.preventDefault();
      point(at[0] + step[0], at[1] + step[1]);
    },
  });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  const ring = h("div", { class: "wb-ring", hidden: true });
  return {
    element: h("div", "wb-heat", canvas, ring),
    /** @param {number} row @param {number} column */
    mark(row, column) {
      at = [row, column];
      ring.hidden = false;
      const sizes = {
        top: row * cellHeight,
        left: column * cellWidth,
        width: Math.max(2, cellWidth),
        height: Math.max(2, cellHeight),
      };
      for (const [name, size] of Object.entries(sizes)) ring.style.setProperty(name, `${size}px`);
    },
  };
}
