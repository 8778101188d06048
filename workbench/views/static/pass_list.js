// The list of stages: status, what each pass changed, and its time.

import { checkbox, clamp, count, duration, fill, h, link, range } from "./dom.js";
import { VirtualList } from "./virtual.js";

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

  /** @param {number} index @returns {Summary | null | undefined} */
  const summaryOf = (index) => store.peek("summary", store.run, index);

  /** Writes a row's second line. @param {HTMLElement} node */
  function describe(node) {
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

  /** @param {number} at */
  function row(at) {
    const index = listed[at];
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
    const inSight = [store.state.stage, ...[...list.shown.keys()].map((at) => listed[at])];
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
    const [ran, planned] = [Math.max(0, store.stages.length - 1), overview?.planned ?? 0];
    fill(total, ran < planned ? `${ran} of ${planned} passes` : count(ran, "pass", "passes"));
    filter.hidden = !only;
    fill(
      filter,
      h("span", {}, only?.label),
      link("Show all", () => store.set({ only: null })),
    );
    list.element.setAttribute("aria-activedescendant", `${prefix}-${stage}`);
    list.reset(overview ? listed.length : 0, row);
  }

  function reveal() {
    if (listed.includes(store.state.stage)) list.reveal(listed.indexOf(store.state.stage), 4);
  }

  /** Moves by some rows of the list. @param {number} rows */
  function step(rows) {
    const { stage } = store.state;
    const next = rows > 0 ? listed.findIndex((at) => at > stage) : listed.findLastIndex((at) => at < stage);
    if (next >= 0) store.go(listed[clamp(next + rows - Math.sign(rows), 0, listed.length - 1)]);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const rows = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: 1e9, Home: -1e9 }[event.key];
    if (!rows) return;
    event.preventDefault();
    step(rows);
  }

  store.watch((state) => [state.overview, state.stage, state.only, state.base], update);
  store.watch((state) => [state.stage, state.overview?.run, state.only], reveal);
  new ResizeObserver(() => requestAnimationFrame(reveal)).observe(list.element);
  const hide = checkbox("Hide unchanged", (checked) => {
    hideUnchanged = checked;
    update();
    reveal();
  });
  return { step, element: h("nav", "wb-sidebar", h("div", "wb-bar wb-spread", total, hide), filter, list.element) };
}
