// The selected op: what it uses, where it came from, and what becomes of it.

import { button, fill, h, link, problem, promptly } from "./dom.js";
import { goToDefinition } from "./ir_pane.js";
import { followOp } from "./lineage.js";
import { usedNames } from "./syntax.js";
import { Text } from "./text.js";

const NAMES_PER_STEP = 4;

/** @param {import("./store.js").Store} store */
export function inspector(store) {
  const element = h("aside", { class: "wb-inspector", "aria-label": "Selected op", hidden: true });

  /** @param {import("./lineage.js").Step} step @param {boolean} first */
  async function stepRow({ stage, ops, inferred }, first) {
    const table = /** @type {OpTable} */ (await new Text(store, store.run, stage).ops());
    /** @type {Map<string, number[]>} */
    const byName = new Map();
    for (const op of ops) {
      const name = table.names[table.name[op]];
      byName.get(name)?.push(op) ?? byName.set(name, [op]);
    }
    /** @type {string[]} */
    const sources = stage ? [] : await store.get("sources", store.run);
    const places = [...new Map(ops.filter((op) => sources[op]).map((op) => [sources[op], op]))];
    return h(
      "li",
      { "aria-current": stage === store.state.op?.stage && "step" },
      h("span", "wb-step-pass", store.title(stage)),
      h(
        "span",
        "wb-step-ops",
        !ops.length && h("span", "wb-dim", "erased"),
        [...byName]
          .slice(0, NAMES_PER_STEP)
          .map(([name, [op, ...more]]) =>
            link(more.length ? `${more.length + 1} × ${name}` : name, () => store.show(stage, table.first[op], op)),
          ),
        byName.size > NAMES_PER_STEP && h("span", "wb-dim", `and ${byName.size - NAMES_PER_STEP} more kinds`),
        places
          .slice(0, NAMES_PER_STEP)
          .map(([source, op]) =>
            link(source, () => store.show(stage, table.first[op], op), { class: "wb-link wb-dim" }),
          ),
        places.length > NAMES_PER_STEP && h("span", "wb-dim", `and ${places.length - NAMES_PER_STEP} more places`),
        first && stage > 0 && h("span", "wb-dim", "first seen here"),
        inferred && h("span", { class: "wb-tag", title: "Found by matching structure, not by a location" }, "inferred"),
      ),
    );
  }

  /** @param {OpRef} ref @param {() => boolean} stale */
  async function show(ref, stale) {
    const text = new Text(store, store.run, ref.stage);
    const table = await text.ops();
    if (!table || ref.op >= table.name.length) return void (element.hidden = true);
    const line = table.first[ref.op];
    const uses = line ? usedNames(await text.line(line)) : [];
    if (stale()) return;
    const actions = h("span", "wb-actions");
    const history = h(
      "ol",
      { class: "wb-history", "aria-label": "Lineage" },
      h("li", "wb-dim", "Following the op through the passes…"),
    );
    element.hidden = false;
    element.dataset.op = JSON.stringify(ref);
    fill(
      element,
      h(
        "div",
        "wb-bar",
        h("code", "wb-op", table.names[table.name[ref.op]]),
        h("span", "wb-dim", `stage ${ref.stage}`, line > 0 && `, line ${line}`, uses.length > 0 && ", uses"),
        uses
          .slice(0, 6)
          .map((name) =>
            link(h("code", {}, name), () => goToDefinition(store, text, line, name), { title: "Go to its definition" }),
          ),
        actions,
      ),
      history,
    );
    const close = button("✕", () => store.set({ op: null, line: null }), {
      class: "wb-link wb-close",
      "aria-label": "Close",
    });
    const value = store.source.live && button("Show value", () => store.set({ value: ref, tab: "Numbers" }));
    fill(actions, value, close);

    const { steps, lost } = await followOp(store, ref, stale);
    const notable = steps.filter((step) => step.touched || step.stage === ref.stage);
    const items = stale() ? [] : await Promise.all(notable.map((step) => stepRow(step, step === steps[0])));
    if (stale()) return;
    fill(history, items, lost && h("li", "wb-dim", "The trail ends at a stage that has text only."));
    const stages = steps.filter((step) => step.touched).map((step) => step.stage);
    const label = `Passes that touched this ${table.names[table.name[ref.op]]}`;
    actions.prepend(button("Only its passes", () => store.set({ only: { label, stages } }), { title: label }));
  }

  store.watch(
    (state) => [state.op?.stage, state.op?.op, state.overview?.run, state.tab === "IR" || state.tab === "Graph"],
    (stale) => {
      const { op, tab } = store.state;
      if (!op || (tab !== "IR" && tab !== "Graph")) element.hidden = true;
      else
        promptly(
          show(op, stale),
          () => stale() || element.dataset.op === JSON.stringify(op) || (element.hidden = true),
        ).catch((error) => stale() || ((element.hidden = false), fill(element, problem(error))));
    },
  );
  return element;
}
