// The error of a stage layer by layer, so that one sees where it starts and where it grows.

import { button, empty, figure, fill, h, link, problem, section } from "./dom.js";

/** The bars span so many powers of ten, down from the largest error or from 1. */
const DECADES = 9;

/**
 * It takes two runs, so only the culprit's stage is followed unasked.
 * @param {import("./store.js").Store} store @param {number} stage
 */
export function layerErrors(store, stage) {
  const { overview } = store.state;
  const element = h("div");
  const title = `Relative error by layer, in stage ${stage} against the input`;
  async function show() {
    if (store.source.live) fill(element, section(title, [empty("Running both stages…")]));
    const content = await store
      .get("layers", store.run, stage)
      .then((rows) => rows && bars(store, stage, rows), problem);
    fill(element, section(title, [content]));
  }
  if (!overview?.layers || !stage || store.stages[stage].text === null) return null;
  if (!store.source.live || (overview.finding?.culprit === stage && store.stages[stage].mark === "wrong")) show();
  else fill(element, h("p", {}, button("Show the error by layer", show)));
  return element;
}

/** @param {import("./store.js").Store} store @param {number} stage @param {LayerError[]} rows */
function bars(store, stage, rows) {
  const errors = rows.map(({ error }) => Number(error));
  const top = Math.log10(Math.max(1, ...errors.filter(Number.isFinite)));
  /** @param {number} error */
  const share = (error) => (Number.isFinite(error) ? Math.max(0, 1 + (Math.log10(error) - top) / DECADES) : 1);
  const first = rows.findIndex(({ grows }) => grows);
  const items = rows.map(({ origin, code, op, line, grows }, index) =>
    h(
      "li",
      { "data-wrong": first >= 0 && index >= first },
      link(origin, () => store.show(stage, line, op), { title: code || "Show the op that gives its value" }),
      h("span", "wb-layer-track", h("span", { style: `width: ${100 * share(errors[index])}%` })),
      h("span", "wb-layer-error", figure(errors[index])),
      h("b", {}, grows && (index === first ? "starts here" : "grows")),
    ),
  );
  return items.length
    ? h("ol", { class: "wb-layers", "aria-label": "Error by layer" }, items)
    : empty("This stage holds the output of no layer as a whole. Try an earlier one.");
}
