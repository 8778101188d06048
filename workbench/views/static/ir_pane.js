// The IR of the selected stage, as a diff: layout, folding, the cursor, and jumps to definitions.

import { Comparison, diagnosticBox } from "./comparison.js";
import { button, checkbox, clamp, download, empty, fill, h, problem, promptly, range, select } from "./dom.js";
import { functionFilter, sideTitles, stageNotices } from "./ir_tools.js";
import { FOLD, Rows, around } from "./rows.js";
import { searchBox } from "./search.js";
import { definition } from "./syntax.js";
import { saveFile } from "./transfer.js";
import { VirtualList } from "./virtual.js";

/** @typedef {import("./rows.js").Stretch} Stretch */
/** @typedef {import("./rows.js").SideName} SideName */

const NARROW = 620;
const SCREENFUL = 36;

/**
 * Goes to where a name is defined.
 * @param {import("./store.js").Store} store @param {import("./text.js").Text} text @param {number} from @param {string} name
 */
export async function goToDefinition(store, text, from, name) {
  const line = definition(await text.lines(), from, name);
  if (line) await selectLine(store, text, line);
}

/** @param {import("./store.js").Store} store @param {import("./text.js").Text} text @param {number} line */
async function selectLine(store, text, line) {
  if (text.run !== store.run) return;
  const at = { stage: text.stage, line };
  store.set({ line: at, tab: "IR" });
  const op = await text.opAt(line);
  if (store.state.line === at) store.set({ op: op < 0 ? null : { stage: text.stage, op } });
}

/** @param {import("./store.js").Store} store */
export function irPane(store) {
  const list = new VirtualList(26, {
    class: "wb-code",
    role: "group",
    "aria-label": "IR",
    onclick,
    onkeydown,
    onmousedown,
  });
  const notices = h("div", "wb-notices");
  const heads = h("div", "wb-heads");
  const search = searchBox(
    store,
    () => shown,
    () => list.refresh(),
    (side, line) => {
      const text = shown?.[side];
      if (text?.run === store.run) store.set({ line: { stage: text.stage, line } });
      else reveal(side, line);
    },
  );
  const functions = functionFilter(store, () => layOut(0));
  /** @type {Comparison | undefined} */
  let shown;
  let rows = new Rows(new Int32Array(), { unified: false, within: null, open: null });
  /** @type {Stretch[]} */
  let unfolded = [];
  /** @type {Promise<Comparison | null>} */
  let queue = Promise.resolve(null);
  let [layout, plain, folding, split, cursor] = ["auto", false, true, false, -1];

  /** The lines that must not be folded away, the most important first. @param {Comparison} comparison */
  function pins(comparison) {
    const { line, overview, stage } = store.state;
    const finding = overview?.finding;
    const places = finding && (finding.culprit ?? finding.places[0]?.stage) === stage ? finding.places : [];
    return [
      { text: line?.stage ?? null, line: line?.line },
      ...comparison.diagnostics,
      ...places.map((place) => ({ text: store.stages[place.stage].text, line: place.line })),
    ].flatMap(({ text, line }) => {
      const side = comparison.sideOf(text);
      return side && line ? [{ side, line }] : [];
    });
  }

  /** @param {Comparison} comparison */
  function arrange(comparison) {
    const wide = layout === "auto" ? element.clientWidth >= NARROW : layout === "split";
    const open = folding ? [...unfolded, ...pins(comparison).map(({ side, line }) => around(side, line))] : null;
    return { wide, rows: new Rows(comparison.diff.runs, { unified: !wide, within: functions.within(), open }) };
  }

  /** @param {number} [position] */
  function layOut(position, arranged = shown && arrange(shown)) {
    const comparison = shown;
    if (!comparison || !arranged) return;
    [rows, split] = [arranged.rows, arranged.wide && !!comparison.left];
    layouts.value = arranged.wide ? "split" : "unified";
    list.element.dataset.layout = split ? "split" : "unified";
    heads.hidden = !comparison.left;
    list.reset(rows.length, (index) => render(comparison, index), position);
  }

  let awaited = false;
  /** @param {Comparison} comparison @param {number} index */
  function render(comparison, index) {
    const row = rows.at(index);
    const missing = comparison.missing(row);
    if (missing.length && !awaited) {
      awaited = true;
      Promise.all(missing).then(
        () => ((awaited = false), list.refresh()),
        (error) => ((awaited = false), fill(notices, problem(error))),
      );
    }
    const node = comparison.render(row, { split, query: search.query(), selected: store.state.line });
    node.dataset.row = String(index);
    node.classList.toggle("wb-cursor", index === cursor);
    return node;
  }

  /** @param {Rows} among @param {Comparison} comparison */
  function firstToSee(among, comparison) {
    const pinned = pins(comparison).map(({ side, line }) => among.find(side, line));
    return Math.max(0, pinned.find((row) => row >= 0) ?? 0);
  }

  /** The old diff stays up until the new one can be drawn whole, so that stepping does not flicker.
   * @param {Comparison} comparison @param {StageDetail} details @param {() => boolean} stale */
  async function present(comparison, details, stale) {
    await functions.load(comparison);
    if (stale()) return;
    unfolded = [];
    const next = arrange(comparison);
    const start = firstToSee(next.rows, comparison);
    const from = clamp(start - 4, 0, Math.max(0, next.rows.length - SCREENFUL));
    const screen = range(Math.min(SCREENFUL, next.rows.length - from));
    await Promise.all(screen.flatMap((index) => comparison.missing(next.rows.at(from + index))));
    if (stale()) return;
    [shown, cursor] = [comparison, -1];
    fill(notices, stageNotices(store, comparison, details, next.rows.changed));
    fill(heads, sideTitles(store, comparison));
    layOut(0, next);
    if (!list.sees(Math.min(start + 1, rows.length - 1))) list.scrollTo(start - 3);
    search.again();
  }

  /** @param {Child} why */
  function showNothing(why) {
    shown = undefined;
    heads.hidden = true;
    list.reset(0, list.render);
    fill(notices, why);
  }

  /** @param {() => boolean} stale */
  async function load(stale) {
    const { stage, base, tab } = store.state;
    if (!store.stages[stage] || tab !== "IR") return;
    const { run } = store;
    const [text, before] = [store.stages[stage].text ?? store.textBefore(stage), store.before()];
    element.setAttribute("aria-busy", "true");
    try {
      /** @type {Promise<StageDetail>} */
      const detail = store.ask("stage", run, stage);
      const wait = () => stale() || showNothing(empty("Waiting for the kernel…"));
      if (text === null) {
        const { diagnostics } = await promptly(detail, wait);
        if (!stale()) showNothing([diagnostics.map(diagnosticBox), empty("There is no IR for this stage.")]);
      } else {
        // A diff can take the kernel seconds. One is asked for at a time, and none for a stage that was only passed through.
        const ready = !base && !plain && store.peek("summary", run, text);
        const ask = () => (stale() ? null : Comparison.load(store, { run, stage: text }, before, plain, detail));
        const loading = ready ? Promise.resolve(ask()) : (queue = queue.then(ask, ask));
        if (
          await new Promise((late) =>
            promptly(loading, () => late(true)).then(
              () => late(false),
              () => late(false),
            ),
          )
        ) {
          wait();
          const meanwhile = await Comparison.load(store, { run, stage: text }, null, plain, detail);
          meanwhile.diff.notice = "Working out the diff. Meanwhile, this is the stage's text.";
          await present(meanwhile, await detail, stale);
          if (!stale()) element.dataset.stage = String(stage);
        }
        const comparison = await loading;
        if (comparison) await promptly(present(comparison, await detail, stale), wait);
      }
    } catch (error) {
      if (!stale()) showNothing(problem(error));
    }
    if (stale()) return;
    element.setAttribute("aria-busy", "false");
    element.dataset.stage = String(stage);
  }

  function revealLine() {
    const { line } = store.state;
    const side = line && shown?.sideOf(line.stage);
    if (line && side) reveal(side, line.line);
    else list.refresh();
  }

  /** Brings a line into sight, unfolding it if need be. @param {SideName} side @param {number} line */
  function reveal(side, line) {
    unfolded.push(around(side, line));
    if (rows.find(side, line) < 0) functions.clear();
    const at = rows.find(side, line);
    if (at < 0 || rows.at(at).kind === FOLD) layOut();
    cursor = rows.find(side, line);
    list.refresh();
    list.reveal(cursor, 4);
  }

  /** @param {number} index @param {SideName} prefer */
  function activate(index, prefer) {
    const row = rows.at(index);
    const side = row[prefer] ? prefer : prefer === "left" ? "right" : "left";
    const text = shown?.[side];
    cursor = index;
    if (row.kind === FOLD) {
      unfolded.push({ side, first: row[side], last: row[side] + row.count - 1 });
      layOut();
    } else if (text) selectLine(store, text, row[side]);
  }

  /** Keeps a selection of text to one side. @param {MouseEvent} event */
  function onmousedown(event) {
    const cell = /** @type {HTMLElement} */ (event.target).closest(".wb-cell");
    list.element.dataset.selecting = (split && cell?.getAttribute("data-side")) || "";
  }

  /** @param {MouseEvent} event */
  function onclick(event) {
    const target = /** @type {HTMLElement} */ (event.target);
    const index = target.closest("[data-row]")?.getAttribute("data-row");
    if (!index || !getSelection()?.isCollapsed) return;
    const side = target.closest(".wb-cell")?.getAttribute("data-side") === "left" ? "left" : "right";
    const [name, text] = [target.dataset.name, shown?.[side]];
    if (name && text) goToDefinition(store, text, rows.at(+index)[side], name);
    else activate(+index, side);
  }

  /** @param {number} index */
  function moveTo(index) {
    if (index < 0 || index >= rows.length) return;
    cursor = index;
    list.refresh();
    list.reveal(index, 3);
  }

  /** @param {number} step */
  const change = (step) => moveTo(rows.change(list.shown.has(cursor) ? cursor : Math.floor(list.position), step));

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 15, PageUp: -15, End: 1e9, Home: -1e9 }[event.key];
    const from = list.shown.has(cursor) ? cursor : Math.floor(list.position) - 1;
    if (step) moveTo(clamp(from + step, 0, rows.length - 1));
    else if (event.key === "Enter" && cursor >= 0) activate(cursor, event.shiftKey ? "left" : "right");
    else return;
    event.preventDefault();
  }

  async function save() {
    const text = shown?.right;
    if (!text) return;
    if (store.source.live) return store.attempt(() => saveFile(store, "module", text.run, text.stage));
    const module = `${(await text.lines()).join("\n")}\n`;
    const lack = "// A report leaves out the data of the dense_resource constants. A bundle has it.\n";
    download(`stage-${text.stage}.mlir`, module.includes("dense_resource<") ? module + lack : module);
  }

  const layouts = select(
    "Layout",
    [
      ["split", "Split"],
      ["unified", "Unified"],
    ],
    (value) => ((layout = value), layOut()),
  );
  const element = h(
    "div",
    "wb-pane wb-ir",
    h(
      "div",
      "wb-bar",
      layouts,
      checkbox("Fold", (checked) => ((folding = checked), layOut(0)), true),
      checkbox("Plain text diff", (checked) => ((plain = checked), store.set({}))),
      functions.element,
      h(
        "span",
        "wb-group",
        button("↑", () => change(-1), { "aria-label": "Previous change", title: "Previous change (p)" }),
        button("↓", () => change(1), { "aria-label": "Next change", title: "Next change (n)" }),
      ),
      button("Save", save, { title: "Download this stage's module" }),
      search.element,
    ),
    notices,
    heads,
    list.element,
  );
  new ResizeObserver(() => {
    // The selected op's panel opens below, and must not cover its line.
    if (list.shown.has(cursor)) requestAnimationFrame(() => list.reveal(cursor));
    const wide = element.clientWidth >= NARROW;
    if (layout === "auto" && element.clientWidth && wide !== (layouts.value === "split"))
      requestAnimationFrame(() => layOut());
  }).observe(element);
  store.watch(
    (state) => [state.overview?.run, state.stage, !!store.stages[state.stage], state.base, state.tab, plain],
    load,
  );
  store.watch((state) => [state.line], revealLine);
  return { element, keys: { n: () => change(1), p: () => change(-1), "/": search.focus } };
}
