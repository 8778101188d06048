// Puts the parts together. The widget and the report both mount this.

import { button, fill, h, problem, range, table } from "./dom.js";
import { dialectPane, findingPane, verdictBar } from "./finding.js";
import { graphPane } from "./graph.js";
import { inspector } from "./inspector.js";
import { irPane } from "./ir_pane.js";
import { numbersPane } from "./numbers.js";
import { markIcon, passList } from "./pass_list.js";
import { setupForm } from "./setup.js";
import { whatIfPane } from "./what_if.js";

/** @typedef {import("./store.js").Store} Store */
/** @typedef {Record<string, (() => unknown) | undefined>} Keys */

const KEYS = [
  ["j  k", "Next and previous pass; or the arrows in the list"],
  ["c", "The culprit"],
  ["n  p", "Next and previous change"],
  ["/", "Search; then Enter and Shift+Enter"],
  ["↑  ↓  Enter", "In the IR: move, and select an op or open a fold. Shift+Enter takes the left side"],
  ["1 to 6", "The tabs"],
  ["Esc", "Clear the selection"],
];

/** @param {Keys} keys @param {Child[]} content */
export function frame(keys, ...content) {
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const typing = /** @type {HTMLElement} */ (event.target).matches(
      "textarea, select, input:not([type=checkbox], [type=range])",
    );
    const action = !typing && !event.ctrlKey && !event.metaKey && !event.altKey && keys[event.key];
    // The notebook would take these keys as commands of its own, and move the focus away.
    event.stopPropagation();
    if (!action) return;
    event.preventDefault();
    action();
  }
  return h("div", { class: "wb", tabindex: -1, "data-lm-suppress-shortcuts": "true", onkeydown }, content);
}

/** @param {Store} store */
function progressBar(store) {
  const [text, bar, complaint] = [h("span", { role: "status" }), h("progress", { "aria-label": "Progress" }), h("div")];
  const working = h(
    "div",
    "wb-progress",
    bar,
    text,
    button("Cancel", () => store.act("cancel")),
  );
  store.watch(
    (state) => [state.session],
    () => {
      const { progress, error } = store.state.session;
      working.hidden = !progress;
      fill(text, progress?.text);
      if (progress?.total) Object.assign(bar, { max: progress.total, value: progress.done });
      else bar.removeAttribute("value");
      fill(complaint, error && problem(error));
    },
  );
  return [working, complaint];
}

/** The selected stage's name and status, what it is compared with, and the button that runs it. @param {Store} store */
function stageBar(store) {
  const title = h("div", "wb-stage-title");
  const base = h("select", { "aria-label": "Compare with", title: "Compare with; or Shift+click a pass", onchange });
  const run = button(
    "Run stage",
    async () => (
      await store.act("run_stage", store.run, store.state.stage),
      store.set({ tab: "Numbers", value: null })
    ),
  );

  function onchange() {
    const [id, stage] = base.value.split("/").map(Number);
    store.set({ base: base.value ? { run: id, stage } : null, tab: "IR" });
  }

  /** @param {() => boolean} stale */
  async function listBases(stale) {
    const others = store.state.session.runs.filter(({ id }) => id !== store.run);
    /** @type {Overview[]} */
    const overviews = await Promise.all(
      others.map(({ id }) => store.get("overview", id).catch(() => ({ stages: [] }))),
    );
    if (stale()) return;
    /** @param {number} id @param {StageRow[]} stages @param {string} prefix */
    const options = (id, stages, prefix) =>
      range(stages.length)
        .filter((index) => stages[index].text !== null)
        .map((index) => h("option", { value: `${id}/${index}` }, `Against ${prefix}${index} ${stages[index].name}`));
    fill(
      base,
      h("option", { value: "" }, "Against the stage before"),
      options(store.run, store.stages, ""),
      others.map(({ id, label }, index) =>
        h("optgroup", { label }, options(id, overviews[index].stages, `${label.split(":")[0].toLowerCase()}, `)),
      ),
    );
    showBase();
  }

  function showBase() {
    base.value = store.state.base ? `${store.state.base.run}/${store.state.base.stage}` : "";
  }

  store.watch(
    (state) => [state.overview?.run, state.overview?.finding && store.stages.length, state.session.runs.length],
    listBases,
  );
  store.watch((state) => [state.base], showBase);
  store.watch(
    (state) => [state.overview, state.stage, !state.session.progress, store.peek("summary", store.run, state.stage)],
    () => {
      const { overview, stage: index, session } = store.state;
      const stage = store.stages[index];
      if (!stage) return;
      run.disabled = stage.text === null || stage.mark === "failed" || !overview?.finding || !!session.progress;
      const status = [stage.mark !== "input" && stage.mark, stage.detail].filter(Boolean).join(": ");
      const words = [status, store.peek("summary", store.run, index)?.text].filter(Boolean).join(" · ");
      fill(
        title,
        markIcon(stage.mark),
        h("b", { title: stage.pass }, store.title(index)),
        h("span", { class: "wb-dim", title: words }, words),
      );
    },
  );
  return h("div", "wb-bar wb-stage", title, base, store.source.live && run);
}

/** @param {Store} store @param {Record<string, {element: HTMLElement}>} panes */
function tabBar(store, panes) {
  const names = Object.keys(panes);
  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowRight: 1, ArrowLeft: names.length - 1 }[event.key];
    if (!step) return;
    const next = (names.indexOf(store.state.tab) + step) % names.length;
    store.set({ tab: names[next] });
    tabs[next].focus();
  }
  const tabs = names.map((name) => button(name, () => store.set({ tab: name }), { class: "wb-tab", role: "tab" }));
  // A pane measures itself when it draws, so it is made visible before any pane hears of the change.
  store.watchers.unshift(() =>
    names.forEach((name, index) => {
      const chosen = name === store.state.tab;
      if (panes[name].element.hidden === chosen) panes[name].element.hidden = !chosen;
      tabs[index].ariaSelected = String(chosen);
      tabs[index].tabIndex = chosen ? 0 : -1;
    }),
  );
  for (const name of names) Object.assign(panes[name].element, { role: "tabpanel", ariaLabel: name });
  return h("div", { class: "wb-tabs", role: "tablist", onkeydown }, tabs);
}

/** @param {Store} store @param {boolean} canStart whether to offer the form for a new case */
export function viewer(store, canStart) {
  const [passes, ir] = [passList(store), irPane(store)];
  const panes = {
    IR: ir,
    Graph: graphPane(store),
    Numbers: numbersPane(store),
    Dialects: dialectPane(store),
    Finding: findingPane(store),
    ...(store.source.live ? { "What if": whatIfPane(store) } : {}),
  };
  const help = h(
    "details",
    "wb-help",
    h("summary", {}, "Keys"),
    table(
      ["Key", "Action"],
      KEYS.map(([key, text]) => [h("kbd", {}, key), text]),
    ),
  );
  const stage = h(
    "div",
    "wb-main",
    stageBar(store),
    h("div", "wb-tab-row", tabBar(store, panes), help),
    Object.values(panes).map((pane) => pane.element),
    inspector(store),
  );
  const [verdict, body] = [verdictBar(store, canStart), h("div", "wb-body", passes.element, stage)];
  const form = canStart ? setupForm(store) : null;
  store.watch(
    (state) => [!state.overview, state.setup],
    () => {
      verdict.hidden = body.hidden = !store.state.overview || store.state.setup;
      if (form) form.hidden = !body.hidden;
    },
  );
  store.set({});

  /** @param {() => unknown} action */
  const inIr = (action) => () => (store.set({ tab: "IR" }), action());
  /** @type {Keys} */
  const keys = {
    ...Object.fromEntries(Object.entries(ir.keys).map(([key, action]) => [key, inIr(action)])),
    ...Object.fromEntries(
      Object.keys(panes).map((tab, index) => [index + 1, () => (store.set({ tab }), root.focus())]),
    ),
    j: () => passes.step(1),
    k: () => passes.step(-1),
    c: () => store.go(store.state.overview?.finding?.culprit ?? store.state.stage),
    "?": () => (help.open = !help.open),
    Escape: () => ((help.open = false), store.set({ op: null, line: null, only: null, base: null })),
  };
  const root = frame(keys, form, verdict, progressBar(store), body);
  return root;
}
