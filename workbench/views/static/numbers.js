// The numbers of a stage: the error of every stage in a plot, and its outputs or one op's value.

import { button, empty, figure, fill, h, link, problem, promptly, range, section, svg } from "./dom.js";
import { layerErrors } from "./layers.js";
import { arrayChooser } from "./tensor.js";

const HEIGHT = 140;
const [LEFT, TOP, BOTTOM] = [58, 10, 20];

/** On a log scale, with a row of its own for no error and one for NaN. @param {import("./store.js").Store} store @param {number} width */
function errorPlot(store, width) {
  const points = store.stages.flatMap(({ error, mark }, stage) =>
    error !== null || mark === "wrong" ? [{ stage, wrong: mark === "wrong", error: Number(error ?? NaN) }] : [],
  );
  if (!points.length) return null;
  const powers = points.filter(({ error }) => error > 0 && error < Infinity).map(({ error }) => Math.log10(error));
  const [low, high] = powers.length ? [Math.floor(Math.min(...powers)), Math.floor(Math.max(...powers)) + 1] : [0, 0];
  const floor = HEIGHT - BOTTOM;
  /** @param {number} stage */
  const x = (stage) => LEFT + 12 + (stage / Math.max(1, store.stages.length - 1)) * (width - LEFT - 28);
  /** @param {number} error */
  const y = (error) =>
    error === 0
      ? floor
      : error < Infinity
        ? floor - 22 - ((Math.log10(error) - low) / (high - low)) * (floor - TOP - 44)
        : TOP;
  const stride = Math.ceil((high - low) / 3);
  const levels = [
    0,
    ...(powers.length
      ? range(4)
          .map((i) => high - i * stride)
          .filter((power) => power >= low)
          .map((power) => 10 ** power)
      : []),
    NaN,
  ];
  const every = [1, 2, 5, 10, 20, 50, 100, 200, 500].find((step) => (store.stages.length / step) * 36 < width) ?? 1000;
  return svg(
    "svg",
    { class: "wb-plot", viewBox: `0 0 ${width} ${HEIGHT}`, role: "group", "aria-label": "Error by stage" },
    svg("rect", { class: "wb-plot-here", x: x(store.state.stage) - 9, y: 0, width: 18, height: floor + 8, rx: 4 }),
    levels.map((level) => [
      svg("line", { x1: LEFT, x2: width, y1: y(level), y2: y(level) }),
      svg(
        "text",
        { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" },
        Number.isNaN(level) ? "NaN, fault" : figure(level, 1),
      ),
    ]),
    range(Math.ceil(store.stages.length / every)).map((i) =>
      svg("text", { x: x(i * every), y: HEIGHT - 1, "text-anchor": "middle" }, i * every),
    ),
    svg("polyline", { points: points.map(({ stage, error }) => `${x(stage)},${y(error)}`).join(" ") }),
    points.map(({ stage, wrong, error }) =>
      svg(
        "g",
        {
          class: "wb-point",
          "data-stage": stage,
          "data-wrong": wrong,
          transform: `translate(${x(stage)} ${y(error)})`,
          onclick: () => store.go(stage),
        },
        svg("title", {}, `${store.title(stage)}: ${wrong ? "wrong" : "right"}, error ${figure(error)}`),
        svg("circle", { r: 9, class: "wb-target" }),
        wrong ? svg("path", { d: "M-4 -4 4 4M-4 4 4 -4" }) : svg("circle", { r: 3.5 }),
      ),
    ),
  );
}

/** @param {import("./store.js").Store} store */
export function numbersPane(store) {
  const plot = h("div");
  const outputs = h("div");
  const element = h("div", "wb-pane wb-page", plot, outputs);

  /** Where there is no value, the outputs are the next best thing. @param {OpRef} ref @param {StageRow} row */
  async function value(ref, row) {
    fill(outputs, empty("Computing the value…"));
    /** @type {OpValue} */
    let found;
    try {
      found = await store.ask("value", store.run, ref.stage, ref.op);
    } catch (error) {
      return [problem(error), await results(row)];
    }
    const { op, asked, around, before, arrays } = found;
    /** @param {OpPlace} place */
    const shown = ({ name, stage, line, op }) =>
      link([h("code", {}, name), line && ` on line ${line}`], () => store.show(stage, line, op));
    return section(`Value of ${op.name} on line ${op.line} of stage ${op.stage}`, [
      h(
        "p",
        "wb-dim",
        asked.op !== op.op && [shown(asked), " has no value of its own to show, so this is the op round it. "],
        "As it was when the op last ran",
        before ? [", beside ", shown(before), ` of stage ${before.stage}. `] : ". ",
        !before && op.stage > 0 && "Nothing in the stage before has a value that stands for it.",
      ),
      h(
        "div",
        "wb-actions",
        around &&
          button(`Value of the ${around.name} round it`, () =>
            store.set({ value: { stage: around.stage, op: around.op } }),
          ),
        button("Back to the outputs", () => store.set({ value: null })),
      ),
      arrayChooser(store, arrays, ref.stage, ref.op),
    ]);
  }

  /** @param {StageRow} row */
  async function results({ ran, detail }) {
    if (ran === null) {
      const advice = store.source.live && "Press “Run stage” to run it.";
      return empty("This stage has not run", detail ? `: ${detail}. ` : ". ", advice);
    }
    /** @type {[ArrayInfo[] | null, StageDetail]} */
    const [arrays, { run }] = await Promise.all([
      store.ask("arrays", store.run, ran, null),
      store.ask("stage", store.run, ran),
    ]);
    return [
      section(`Outputs of stage ${ran}`, [
        h("p", "wb-outcome", run?.outcome),
        !!arrays?.length && arrayChooser(store, arrays, ran, null),
      ]),
      section("Printed", [run?.printed && h("pre", {}, run.printed)]),
    ];
  }

  store.watch(
    (state) => [state.tab, state.overview, state.stage, state.value],
    async (stale) => {
      const { tab, stage, value: ref } = store.state;
      if (tab !== "Numbers" || !store.stages[stage]) return;
      const byStage = section("Relative error by stage", [errorPlot(store, Math.max(300, element.clientWidth - 32))]);
      fill(plot, !ref && [byStage, layerErrors(store, stage)]);
      /** @type {Promise<Child>} */
      const work = ref ? value(ref, store.stages[stage]) : results(store.stages[stage]);
      const content = await promptly(
        work,
        () => stale() || ref || fill(outputs, empty("Waiting for the kernel…")),
      ).catch(problem);
      if (!stale()) fill(outputs, content);
    },
  );
  return { element };
}
