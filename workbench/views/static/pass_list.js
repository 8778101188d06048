// The list of stages: status, what each pass changed, and its time.

import { checkbox, clamp, count, duration, fill, h, link, range } from "./dom.js";
import { around, folded, unfolded } from "./folds.js";
import { VirtualList } from "./virtual.js";

/** @typedef {import("./folds.js").Fold} Fold */

/** A fold has the first of these marks that one of its stages has. @type {Mark[]} */
const WORST_FIRST = ["failed", "wrong", "not run", "right", "input", "unchanged"];

/** @type {Record<Mark, string>} */
const GLYPHS = { input: "◆", unchanged: "=", right: "✓", wrong: "✕", failed: "!", "not run": "○" };

/** @param {Mark} mark */
export function markIcon(mark) {
  return h("span", { class: "wb-mark", "data-mark": mark, role: "img", "aria-label": mark, title: mark }, GLYPHS[mark]);
}

/** @param {import("./store.js").Store} store */
export function passList(store) {
  const prefix = `wb-${Math.random().toString(36).slice(2)}`;
  const list = new VirtualList(40, { class: "wb-passes", role: "listbox", "aria-label": "Passes", onkeydown });
  const total = h("span", "wb-dim");
  const filter = h("div", "wb-filter");
  let hideUnchanged = false;
  let summarising = false;
  /** @type {number[]} */
  let listed = [];
  /** The same stages in folds. @type {(number | Fold)[]} */
  let folds = [];
  /** What shows of those. @type {(number | Fold)[]} */
  let rows = [];
  /** @type {Set<string>} */
  const open = new Set();

  /** @param {number} index @returns {Summary | null | undefined} */
  const summaryOf = (index) => store.peek("summary", store.run, index);

  /** Writes a row's second line. @param {HTMLElement} node */
  function describe(node) {
    if (node.dataset.stage === undefined) return node;
    const index = Number(node.dataset.stage);
    const stage = store.stages[index];
    const summary = [stage.symbol && `@${stage.symbol}`, stage.changed && summaryOf(index)?.text];
    const status = [stage.mark !== "input" && stage.mark, stage.diagnostics && count(stage.diagnostics, "diagnostic")];
    if (index === 0 && stage.text === null) status.push("not in the log");
    const words = /** @type {Node} */ (node.lastChild?.lastChild);
    const text = [...status, ...summary].filter(Boolean).join(" · ");
    if (words.nodeValue === text) return node;
    words.nodeValue = text;
    node.title = [stage.pass, ...summary, stage.detail].filter(Boolean).join("\n");
    return node;
  }

  /** @param {Fold} fold */
  function foldRow(fold) {
    const stages = fold.stages.map((index) => store.stages[index]);
    const mark = WORST_FIRST.find((each) => stages.some((stage) => stage.mark === each)) ?? "unchanged";
    const holdsCulprit = fold.stages.includes(store.state.overview?.finding?.culprit ?? -1);
    const changed = stages.filter((stage) => stage.changed).length;
    function toggle() {
      if (!open.delete(fold.key)) open.add(fold.key);
      update();
    }
    const props = { class: "wb-pass wb-passes-fold", role: "option", "aria-selected": "false", onclick: toggle };
    return h(
      "div",
      { ...props, title: fold.title, style: `--depth: ${fold.depth}`, "data-open": open.has(fold.key) },
      markIcon(mark),
      h("span", "wb-pass-name", open.has(fold.key) ? "▾ " : "▸ ", fold.title),
      h("span", "wb-pass-time", `${fold.stages[0]}–${fold.stages.at(-1)}`),
      h(
        "span",
        "wb-pass-summary",
        holdsCulprit && h("b", "wb-culprit", "culprit · "),
        `${count(stages.length, "stage")}, ${changed} changed`,
      ),
    );
  }

  /** @param {number} at */
  function row(at) {
    const index = rows[at];
    if (typeof index !== "number") return foldRow(index);
    const stage = store.stages[index];
    const { overview, base } = store.state;
    const blame =
      overview?.finding?.culprit === index ? "culprit" : overview?.finding?.suspects.includes(index) && "suspect";
    const node = h(
      "div",
      {
        class: "wb-pass",
        id: `${prefix}-${index}`,
        role: "option",
        "aria-selected": String(index === store.state.stage),
        "data-stage": index,
        "data-mark": stage.mark,
        "data-blame": blame,
        "data-base": base?.run === store.run && base.stage === index,
        onclick: (event) => (event.shiftKey ? store.set({ base: { run: store.run, stage: index } }) : store.go(index)),
      },
      markIcon(stage.mark),
      h("span", "wb-pass-name", h("span", "wb-dim", index), " ", stage.name),
      h("span", "wb-pass-time", duration(stage.seconds)),
      h("span", "wb-pass-summary", blame && h("b", `wb-${blame}`, `${blame} · `), " "),
    );
    return describe(node);
  }

  // A summary costs a diff, so only the rows in sight get one, and one at a time.
  list.onpaint = async () => {
    if (summarising || !store.state.overview?.finding) return;
    const inSight = [
      store.state.stage,
      ...[...list.shown.keys()].map((at) => rows[at]).filter((at) => typeof at === "number"),
    ];
    const index = inSight.find((at) => store.stages[at]?.text === at && summaryOf(at) === undefined);
    list.element.setAttribute("aria-busy", String(index !== undefined));
    if (index === undefined) return;
    summarising = true;
    const arrived = await store.get("summary", store.run, index).then(
      () => true,
      () => false,
    );
    summarising = false;
    // Rows stay the same elements, or a click that has begun on one would be lost.
    list.shown.forEach(describe);
    store.set({});
    if (arrived) list.onpaint();
  };

  function update() {
    const { only, stage, overview } = store.state;
    const kept = only && new Set(only.stages);
    listed = range(store.stages.length).filter((index) => {
      const { changed, mark } = store.stages[index];
      return (kept?.has(index) ?? true) && (!hideUnchanged || changed || mark === "failed");
    });
    folds = folded(listed, store.stages);
    rows = unfolded(folds, open);
    const [ran, planned] = [Math.max(0, store.stages.length - 1), overview?.planned ?? 0];
    fill(total, ran < planned ? `${ran} of ${planned} passes` : count(ran, "pass", "passes"));
    filter.hidden = !only;
    fill(
      filter,
      h("span", {}, only?.label),
      link("Show all", () => store.set({ only: null })),
    );
    list.element.setAttribute("aria-activedescendant", `${prefix}-${stage}`);
    list.reset(overview ? rows.length : 0, row);
  }

  function reveal() {
    if (rows.includes(store.state.stage)) list.reveal(rows.indexOf(store.state.stage), 4);
  }

  /** Opens the folds around the chosen stage, which is the culprit at first. */
  function unfoldChosen() {
    const closed = around(folds, store.state.stage).filter((key) => !open.has(key));
    closed.forEach((key) => open.add(key));
    if (closed.length) update();
    reveal();
  }

  /** Moves by some stages of the list. @param {number} by */
  function step(by) {
    const { stage } = store.state;
    const next = by > 0 ? listed.findIndex((at) => at > stage) : listed.findLastIndex((at) => at < stage);
    if (next >= 0) store.go(listed[clamp(next + by - Math.sign(by), 0, listed.length - 1)]);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: 1e9, Home: -1e9 }[event.key];
    if (!by) return;
    event.preventDefault();
    step(by);
  }

  store.watch((state) => [state.overview, state.stage, state.only, state.base], update);
  store.watch((state) => [state.stage, state.overview?.run, state.only, !state.overview?.finding], unfoldChosen);
  new ResizeObserver(() => requestAnimationFrame(reveal)).observe(list.element);
  const hide = checkbox("Hide unchanged", (checked) => {
    hideUnchanged = checked;
    update();
    unfoldChosen();
  });
  return { step, element: h("nav", "wb-sidebar", h("div", "wb-bar wb-spread", total, hide), filter, list.element) };
}
