// What stands above the IR: the filter by function, notices, and the titles of the sides.

import { SIDES, diagnosticBox } from "./comparison.js";
import { fill, h, table } from "./dom.js";

/** What can wait until the user pauses waits this long. */
const IDLE_MS = 150;

/** @param {import("./store.js").Store} store @param {() => void} onchange */
export function functionFilter(store, onchange) {
  const element = h("select", { "aria-label": "Function", title: "Show one function", hidden: true, onchange: choose });
  /** @type {{side: import("./rows.js").SideName, functions: FunctionRange[]}[]} */
  let known = [];
  /** @type {import("./comparison.js").Comparison | undefined} */
  let latest;
  // Kept by name, so that it holds from stage to stage.
  let chosen = "";
  let offered = "";

  /** @param {FunctionRange} each */
  const keyOf = (each) => `${each.group}::${each.name}`;

  function choose() {
    chosen = element.value;
    fetchAll(latest).then(onchange);
  }

  /** @param {import("./comparison.js").Comparison | undefined} comparison */
  async function fetchAll(comparison) {
    const found = await Promise.all(
      SIDES.map(async (side) => {
        const text = comparison?.[side];
        return { side, functions: text ? await store.get("functions", text.run, text.stage) : [] };
      }),
    );
    if (latest !== comparison) return;
    known = found;
    const keys = known.flatMap(({ functions }) => functions.map(keyOf)).join("\n");
    if (keys === offered) return;
    offered = keys;
    /** @type {Map<string, Map<string, HTMLElement>>} */
    const groups = new Map();
    for (const each of known.flatMap(({ functions }) => functions)) {
      const options = groups.get(each.group) ?? new Map();
      groups.set(each.group, options.set(keyOf(each), h("option", { value: keyOf(each) }, each.name)));
    }
    fill(
      element,
      h("option", { value: "" }, "All functions"),
      [...groups].map(([label, options]) =>
        label ? h("optgroup", { label }, [...options.values()]) : [...options.values()],
      ),
    );
    element.value = chosen;
    if (element.selectedIndex < 0) element.value = "";
    element.hidden = element.options.length < 3 && !element.value;
  }

  return {
    element,
    clear: () => (element.value = chosen = ""),
    /** The diff waits for this only if a function is chosen. @param {import("./comparison.js").Comparison} [comparison] */
    async load(comparison) {
      latest = comparison;
      if (chosen) await fetchAll(comparison);
      else
        setTimeout(() => latest === comparison && fetchAll(comparison).catch(() => (element.hidden = true)), IDLE_MS);
    },
    /** @returns {import("./rows.js").Stretch[] | null} */
    within() {
      const stretches = known.flatMap(({ side, functions }) =>
        functions.filter((each) => keyOf(each) === chosen).map(({ first, last }) => ({ side, first, last })),
      );
      return stretches.length ? stretches : null;
    },
  };
}

/**
 * @param {import("./store.js").Store} store @param {import("./comparison.js").Comparison} comparison
 * @param {StageDetail} details @param {boolean} differs
 */
export function stageNotices(store, comparison, { diagnostics, statistics, stderr }, differs) {
  const row = store.stages[store.state.stage];
  const notes = [
    row.text === null && "This pass left no IR. This is the module that it was given.",
    comparison.left ? !differs && "No differences." : !row.changed && row.text !== null && "This pass changed nothing.",
    comparison.diff.notice,
  ];
  return [
    notes.map((note) => note && h("div", "wb-notice", note)),
    diagnostics.filter(({ text, line }) => !line || !comparison.sideOf(text)).map(diagnosticBox),
    statistics.length > 0 &&
      h("details", {}, h("summary", {}, "Statistics"), table(["Counter", "Value"], statistics, "wb-figures")),
    stderr &&
      h("details", { open: row.mark === "failed" }, h("summary", {}, "Output of the pass"), h("pre", {}, stderr)),
  ];
}

/** @param {import("./store.js").Store} store @param {import("./comparison.js").Comparison} comparison */
export function sideTitles(store, comparison) {
  return SIDES.map((side) => {
    const text = comparison[side];
    return h("span", {}, h("b", {}, side === "left" ? "− " : "+ "), text && store.sideTitle(text));
  });
}
