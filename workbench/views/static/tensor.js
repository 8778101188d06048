// An array beside what it should be: heat maps of a slice, the value under the pointer, the worst elements.

import { clamp, count, empty, figure, fill, h, link, problem, range, section, select, table } from "./dom.js";
import { ERROR_STOPS, VALUE_STOPS, heatMap, legend } from "./heat_map.js";

/** The most elements of a plane that are fetched at once. */
const PLANE = 1 << 20;
/** The difference map spans this many powers of ten. */
const DECADES = 3;

/** The shortest text that gives the element back. @param {Numbers} numbers @param {number} at */
function exact(numbers, at) {
  const value = numbers[at];
  if (typeof value === "bigint") return String(value);
  const round = numbers instanceof Float32Array ? Math.fround : Number;
  const digits = range(17).find((less) => round(Number(value.toPrecision(less + 1))) === value) ?? 16;
  return Number.isInteger(value) && Math.abs(value) < 1e10 ? String(value) : figure(value, digits + 1);
}

/** Reads a block by offset. A complex element is drawn by its magnitude. @param {Block} block */
function reader(block) {
  const { complex, actual, expected } = block;
  /** @param {Numbers} numbers @param {number} at */
  const isUndefined = (numbers, at) => (numbers === actual ? block.undefined : block.expectedUndefined)?.[at];
  /** @param {number} at */
  function apart(at) {
    const [a, e] = [actual[at], expected?.[at]];
    if (a === e || (a !== a && e !== e)) return 0;
    return Math.abs(typeof a === "bigint" && typeof e === "bigint" ? Number(a - e) : Number(a) - Number(e));
  }
  return {
    /** @param {Numbers} numbers @param {number} at */
    value: (numbers, at) =>
      isUndefined(numbers, at)
        ? null
        : complex
          ? Math.hypot(Number(numbers[2 * at]), Number(numbers[2 * at + 1]))
          : Number(numbers[at]),
    /** @param {Numbers} numbers @param {number} at */
    text: (numbers, at) =>
      isUndefined(numbers, at)
        ? "undefined"
        : complex
          ? `(${exact(numbers, 2 * at)}, ${exact(numbers, 2 * at + 1)})`
          : exact(numbers, at),
    /** @param {number} at */
    difference: (at) =>
      block.expectedUndefined?.[at]
        ? 0
        : block.undefined?.[at]
          ? null
          : complex
            ? Math.hypot(apart(2 * at), apart(2 * at + 1))
            : apart(at),
  };
}

/** @param {ArrayInfo} info @param {(origin: number[], extent: number[]) => Promise<Block | null>} fetchBlock */
export function tensorView(info, fetchBlock) {
  const { shape, label: alone = "Value" } = info;
  const axes = range(shape.length);
  const long = axes.filter((axis) => shape[axis] > 1);
  let [rowAxis, columnAxis] = [long.at(-2) ?? -1, long.at(-1) ?? -1];
  let index = [...(info.worst[0]?.index ?? shape.map(() => 0))];
  let serial = 0;
  const sliders = h("span", "wb-sliders");
  const maps = h("div", "wb-maps");
  const readout = h("div", { class: "wb-readout", role: "status" });

  function extents() {
    const rows = Math.min(shape[rowAxis] ?? 1, Math.max(1024, Math.floor(PLANE / (shape[columnAxis] ?? 1))));
    const columns = Math.min(shape[columnAxis] ?? 1, Math.floor(PLANE / rows));
    return axes.map((axis) => (axis === rowAxis ? rows : axis === columnAxis ? columns : 1));
  }

  function controls() {
    const extent = extents();
    /** @type {[string, string][]} */
    const options = long.map((axis) => [String(axis), `axis ${axis} (${shape[axis]})`]);
    /** @param {number} rows @param {number} columns */
    const turn = (rows, columns) => {
      [rowAxis, columnAxis] = [rows, columns];
      controls();
      draw();
    };
    fill(
      sliders,
      long.length > 2 && [
        h(
          "label",
          {},
          "Rows",
          select("Rows", options, (to) => turn(+to, +to === columnAxis ? rowAxis : columnAxis), String(rowAxis)),
        ),
        h(
          "label",
          {},
          "Columns",
          select("Columns", options, (to) => turn(+to === rowAxis ? columnAxis : rowAxis, +to), String(columnAxis)),
        ),
      ],
      axes
        .filter((axis) => extent[axis] < shape[axis])
        .map((axis) => {
          const value = h("output", {}, index[axis]);
          const slider = h("input", {
            type: "range",
            min: 0,
            max: shape[axis] - 1,
            value: index[axis],
            "aria-label": `Index on axis ${axis}`,
            oninput: () => (fill(value, (index[axis] = slider.valueAsNumber)), draw()),
          });
          return h("label", {}, `Axis ${axis}`, slider, value);
        }),
    );
  }

  async function draw() {
    const mine = ++serial;
    const extent = extents();
    const origin = axes.map((axis) => clamp(index[axis] - (index[axis] % extent[axis]), 0, shape[axis] - extent[axis]));
    const block = await fetchBlock(origin, extent).catch((error) => void (fill(maps, problem(error)).hidden = false));
    if (mine !== serial || block === undefined) return;
    /** @param {number} axis */
    const holds = (axis) =>
      !!block && block.origin[axis] <= index[axis] && index[axis] < block.origin[axis] + block.extent[axis];
    fill(readout);
    if (block && axes.every((axis) => axis === rowAxis || axis === columnAxis || holds(axis))) paint(block);
    else fill(maps, empty("The report does not hold these elements.")).hidden = false;
  }

  /** @param {Block} block */
  function paint(block) {
    const { actual, expected, origin, extent } = block;
    const read = reader(block);
    const strides = axes.map((axis) => extent.slice(axis + 1).reduce((product, length) => product * length, 1));
    const corner = axes.map((axis) => (axis === rowAxis || axis === columnAxis ? origin[axis] : index[axis]));
    const start = axes.reduce((sum, axis) => sum + (corner[axis] - origin[axis]) * strides[axis], 0);
    const [rows, columns] = [extent[rowAxis] ?? 1, extent[columnAxis] ?? 1];
    /** @param {number} row @param {number} column */
    const offset = (row, column) => start + row * (strides[rowAxis] ?? 0) + column * (strides[columnAxis] ?? 0);

    /** @param {number} row @param {number} column */
    function point(row, column) {
      const at = offset(row, column);
      const difference = read.difference(at);
      const where = corner.map((first, axis) => first + (axis === rowAxis ? row : axis === columnAxis ? column : 0));
      for (const { map } of panels) map.mark(row, column);
      /** @param {string} label @param {string} text */
      const item = (label, text) => h("span", {}, h("span", "wb-dim", `${label} `), text);
      fill(
        readout,
        where.length > 0 && h("b", {}, `[${where.join(", ")}]`),
        expected && item(` ${info.sides[0].toLowerCase()}`, read.text(expected, at)),
        item(` ${(expected ? info.sides[1] : alone).toLowerCase()}`, read.text(actual, at)),
        expected && difference !== null && item(" difference", figure(difference)),
      );
    }

    const room = clamp(Math.floor((maps.clientWidth - 36) / (expected ? 3 : 1)), 132, 288);
    /** @param {string} label @param {(at: number) => number | null} value @param {import("./heat_map.js").Scale} scale @param {HTMLElement} key */
    function panel(label, value, scale, key) {
      const map = heatMap(
        label,
        { rows, columns, at: (row, column) => value(offset(row, column)) },
        scale,
        room,
        point,
      );
      return { map, element: h("figure", {}, h("figcaption", {}, label), map.element, key) };
    }
    /** @param {string} label @param {Numbers} numbers */
    const values = (label, numbers) =>
      panel(
        label,
        (at) => read.value(numbers, at),
        {
          stops: VALUE_STOPS,
          place: (value) =>
            Math.max(
              0,
              info.high > info.low ? (value - info.low) / (info.high - info.low) : 0.5 + Math.sign(value - info.low),
            ),
        },
        // The scale is that of the expected values, and wrong ones may lie past its ends.
        numbers === actual && info.spread
          ? legend(VALUE_STOPS, `≤${figure(info.low)}`, `≥${figure(info.high)}`)
          : legend(VALUE_STOPS, figure(info.low), figure(info.high)),
      );
    const errors = {
      stops: ERROR_STOPS,
      place: (/** @type {number} */ value) => (value ? Math.max(0, 1 + Math.log10(value / info.spread) / DECADES) : -1),
    };
    const errorKey = info.spread
      ? legend(ERROR_STOPS, figure(info.spread / 10 ** DECADES, 1), figure(info.spread))
      : h("div", "wb-legend", "blank: equal");
    const panels = expected
      ? [
          values(info.sides[0], expected),
          values(info.sides[1], actual),
          panel("Difference", read.difference, errors, errorKey),
        ]
      : [values(alone, actual)];
    const cropped = [rowAxis, columnAxis].filter((axis) => extent[axis] < shape[axis]);
    fill(
      maps,
      panels.map(({ element }) => element),
      cropped.map((axis) =>
        h("div", "wb-crop wb-dim", `Axis ${axis} shows ${origin[axis]} to ${origin[axis] + extent[axis] - 1}.`),
      ),
    );
    point(
      .../** @type {[number, number]} */ (
        [rowAxis, columnAxis].map((axis) => (axis < 0 ? 0 : clamp(index[axis] - origin[axis], 0, extent[axis] - 1)))
      ),
    );
  }

  const worst = info.worst.map((element) => [
    link(`[${element.index.join(", ")}]`, () => ((index = [...element.index]), controls(), draw())),
    element.expected,
    element.actual,
    element.difference,
  ]);
  const size = shape.reduce((product, length) => product * length, 1);
  controls();
  if (size) draw();
  // One number needs no heat map.
  maps.hidden = !shape.length;
  const keys = [
    ["undefined", "undefined"],
    ["nan", "NaN"],
    ["inf", "+inf"],
    ["minus-inf", "−inf"],
  ];
  return h(
    "div",
    "wb-tensor",
    h(
      "p",
      {},
      h("code", {}, [...shape, info.dtype].join(" × ")),
      h("span", "wb-dim", ` ${count(size, "element")}. `),
      info.facts,
    ),
    sliders,
    maps,
    h(
      "div",
      "wb-bar wb-spread",
      readout,
      h("span", "wb-legend", !maps.hidden && keys.map(([name, text]) => [h("span", `wb-swatch wb-${name}`), text])),
    ),
    section("Worst elements", [worst.length > 0 && table(["Index", ...info.sides, "Difference"], worst, "wb-figures")]),
  );
}

/**
 * One array of several, with a choice between them.
 * @param {import("./store.js").Store} store @param {ArrayInfo[]} arrays @param {number} stage @param {number | null} op
 */
export function arrayChooser(store, arrays, stage, op) {
  const view = h("div");
  /** @param {string} name */
  const choose = (name) => {
    const info = arrays.find((each) => each.name === name) ?? arrays[0];
    fill(
      view,
      tensorView(info, (origin, extent) => store.ask("block", store.run, stage, op, name, origin, extent)),
    );
  };
  const first = (arrays.find((each) => each.worst.length) ?? arrays[0]).name;
  choose(first);
  return h(
    "div",
    {},
    arrays.length > 1 &&
      select(
        "Array",
        arrays.map(({ name }) => [name, name]),
        choose,
        first,
      ),
    view,
  );
}
