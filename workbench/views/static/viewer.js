// Puts the parts together. The widget and the report both mount this.

import { button, fill, h, problem, range, table } from "./dom.js";
import { dialectPane, findingPane, verdictBar } from "./finding.js";
import { graphPane } from "./graph.js";
import { inspector } from "./inspector.js";
import { irPane } from "./ir_pane.js";
import { numbersPane } from "./numbers.js";
import { markIcon, passList } from "./pass_list.js";
import { runBar } from "./run_bar.js";
import { whatIfPane } from "./what_if.js";

/** @typedef {import("./store.js").Store} Store */
/** @typedef {Record<string, (() => unknown) | undefined>} Keys */

const SILENT =
  "The kernel does not answer. If it is busy, this goes on when it is free. If it was restarted, run the cell again.";
const KEYS = [
  ["j  k", "Next and previous pass; or the arrows in the list"],
  ["c", "The culprit"],
  ["n  p", "Next and previous change"],
  ["/", "Search; then Enter and Shift+Enter. Esc leaves it"],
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
    if (typing && event.key === "Escape") root.focus({ preventScroll: true });
    if (!action) return;
    event.preventDefault();
    action();
  }
  const root = h("div", { class: "wb", tabindex: -1, "data-lm-suppress-shortcuts": "true", onkeydown }, content);
  holdFocus(root);
  return root;
}

/** A link or button often goes away when it is used, and would take the keyboard with it. @param {HTMLElement} root */
function holdFocus(root) {
  /** @type {Element | null} */
  let holder = null;
  const isGone = () => holder && (!holder.checkVisibility() || holder.matches(":disabled"));
  function recover() {
    if (!isGone()) return;
    const isLoose = [holder, document.body].includes(document.activeElement);
    holder = null;
    if (isLoose) root.focus({ preventScroll: true });
  }
  root.addEventListener("focusin", (event) => (holder = /** @type {Element} */ (event.target)));
  // The user may also have gone elsewhere, which shows only once the element has stayed or not.
  root.addEventListener("focusout", ({ target }) =>
    queueMicrotask(() => (isGone() ? recover() : holder === target && (holder = null))),
  );
  new MutationObserver(recover).observe(root, {
    subtree: true,
    childList: true,
    attributeFilter: ["hidden", "disabled"],
  });
}

/** @param {Store} store */
function progressBar(store) {
  const [text, bar] = [h("span", { role: "status" }), h("progress", { "aria-label": "Progress" })];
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
      const { progress } = store.state.session;
      working.hidden = !progress;
      fill(text, progress?.text);
      if (progress?.total) Object.assign(bar, { max: progress.total, value: progress.done });
      else bar.removeAttribute("value");
    },
  );
  return working;
}

/** What went wrong with the user's last request, and whether the kernel is there. @param {Store} store */
export function alerts(store) {
  const element = h("div");
  store.watch(
    (state) => [state.complaint, state.silent],
    () => {
      const { complaint, silent } = store.state;
      fill(
        element,
        silent && h("div", { class: "wb-silent", role: "alert" }, SILENT),
        complaint && problem(store.reword(complaint)),
      );
    },
  );
  return element;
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
  const open = button("Open pass", () => store.act("open_pass", store.run, store.state.stage));
  open.title = "Show each rewrite, step or inner pass of this pass as a stage";

  function onchange() {
    const [id, stage] = base.value.split("/").map(Number);
    store.set({ base: base.value ? { run: id, stage } : null, tab: store.state.tab === "Graph" ? "Graph" : "IR" });
  }

  /** What changed, against the stage that the user chose or else the one before. */
  async function changes() {
    const { base, stage } = store.state;
    if (!base) return store.peek("summary", store.run, stage)?.text;
    const [before, text] = [store.before(), store.stages[stage].text];
    if (!before || text === null) return "";
    /** @type {DiffAnswer} */
    const { summary } = await store.get("diff", store.run, text, before.run, before.stage, false);
    return [`against ${store.sideTitle(base)}`, summary].filter(Boolean).join(": ");
  }

  /** @param {() => boolean} stale */
  async function listBases(stale) {
    const others = store.state.session.runs.filter(({ id, state }) => id !== store.run && state !== "working");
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
      others.map(({ id, label, number }, index) =>
        h("optgroup", { label }, options(id, overviews[index].stages, `run ${number}, `)),
      ),
    );
    showBase();
  }

  function showBase() {
    base.value = store.state.base ? `${store.state.base.run}/${store.state.base.stage}` : "";
  }

  store.watch(
    (state) => [state.overview?.run, state.overview?.name?.state, JSON.stringify(state.session.runs)],
    listBases,
  );
  store.watch((state) => [state.base], showBase);
  store.watch(
    (state) => [
      state.overview,
      state.stage,
      state.base,
      !state.session.progress,
      store.peek("summary", store.run, state.stage),
    ],
    async (stale) => {
      const { overview, stage: index, session } = store.state;
      const stage = store.stages[index];
      if (!stage) return;
      run.disabled =
        stage.text === null ||
        stage.mark === "failed" ||
        !overview?.finding ||
        !!session.progress ||
        !!overview.name?.wants;
      open.hidden = !index || !overview?.passes || stage.mark === "unchanged";
      open.disabled = !overview?.finding || !!session.progress || !!overview.name?.wants;
      const status = [stage.mark !== "input" && stage.mark, stage.detail].filter(Boolean).join(": ");
      const words = h("span", "wb-dim", status);
      fill(title, markIcon(stage.mark), h("b", { title: stage.pass }, store.title(index)), words);
      const text = [status, await changes().catch(() => "")].filter(Boolean).join(" · ");
      if (!stale()) fill(words, text).title = text;
    },
  );
  return h("div", "wb-bar wb-stage", title, base, store.source.live && [open, run]);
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

/** @param {Store} store @param {HTMLElement | null} form the one for a new case */
export function viewer(store, form) {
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
  const head = h("div", {}, store.source.live && runBar(store, !!form), verdictBar(store));
  const body = h("div", "wb-body", passes.element, stage);
  store.watch(
    (state) => [!state.overview, !store.stages.length, state.setup],
    () => {
      head.hidden = !store.state.overview || store.state.setup;
      body.hidden = head.hidden || !store.stages.length;
      if (form) form.hidden = !head.hidden;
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
  const root = frame(keys, form, head, progressBar(store), alerts(store), body);
  return root;
}
