// The search box above the IR.

import { button, count, fill, h, range } from "./dom.js";
import { SAME } from "./rows.js";

/** @typedef {import("./rows.js").SideName} SideName */
/** @typedef {import("./comparison.js").Comparison} Comparison */

const IDLE_MS = 150;

/**
 * The lines of both sides that hold the query, in the order of the diff. An unchanged line counts once.
 * @param {import("./store.js").Store} store @param {Comparison} comparison @param {string} query
 */
async function hitsIn(store, { left, right, diff: { runs } }, query) {
  const [onLeft, onRight] = await Promise.all(
    [left, right].map(async (text) => new Set(text ? await store.ask("find", text.run, text.stage, query) : [])),
  );
  /** @type {{side: SideName, line: number}[]} */
  const hits = [];
  for (let i = 0; i < runs.length; i += 4) {
    for (let row = 0; row < runs[i + 3]; row++) {
      const [before, after] = [runs[i + 1] && runs[i + 1] + row, runs[i + 2] && runs[i + 2] + row];
      if (onLeft.has(before) && !(runs[i] === SAME && onRight.has(after))) hits.push({ side: "left", line: before });
      if (onRight.has(after)) hits.push({ side: "right", line: after });
    }
  }
  return hits;
}

/**
 * @param {import("./store.js").Store} store @param {() => Comparison | undefined} current
 * @param {() => void} redraw @param {(side: SideName, line: number) => void} reveal
 */
export function searchBox(store, current, redraw, reveal) {
  const input = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search the IR",
    oninput,
    onkeydown,
  });
  const status = h("span", { class: "wb-dim wb-hits", role: "status" });
  const everywhere = button("All stages", () => store.attempt(searchAll), {
    hidden: true,
    title: "List the passes where this appears or vanishes",
  });
  /** @type {Awaited<ReturnType<typeof hitsIn>>} */
  let hits = [];
  let [at, timer] = [-1, 0];
  /** The stage whose first hit to go to, once it is shown. @type {number | undefined} */
  let awaited;
  let searching = Promise.resolve();

  async function find() {
    const [comparison, query] = [current(), input.value];
    const found = comparison && query ? await hitsIn(store, comparison, query) : [];
    if (query !== input.value || comparison !== current()) return;
    [hits, at] = [found, -1];
    fill(status, query && count(hits.length, "line"));
    if (awaited === undefined || awaited !== comparison?.right.stage) return;
    awaited = undefined;
    step(false);
  }

  /** @param {boolean} back */
  function step(back) {
    if (!hits.length) return;
    at = back ? (at > 0 ? at : hits.length) - 1 : (at + 1) % hits.length;
    fill(status, `${at + 1} of ${hits.length.toLocaleString("en")}`);
    reveal(hits[at].side, hits[at].line);
  }

  function oninput() {
    everywhere.hidden = !input.value;
    redraw();
    clearTimeout(timer);
    timer = setTimeout(again, IDLE_MS);
  }

  function again() {
    clearTimeout(timer);
    timer = 0;
    searching = find();
  }

  /** @param {KeyboardEvent} event */
  async function onkeydown(event) {
    if (event.key !== "Enter") return;
    if (timer) again();
    await searching;
    step(event.shiftKey);
  }

  async function searchAll() {
    const query = input.value;
    const texts = range(store.stages.length).filter((index) => store.stages[index].text === index);
    /** @type {number[]} */
    const counts = await store.ask("occurrences", store.run, texts, query);
    const [first, last] = [counts.findIndex(Boolean), counts.findLastIndex(Boolean)];
    const end = last + 1 < texts.length ? `is gone after ${store.title(texts[last + 1])}` : "stays to the end";
    const label =
      first < 0 ? `No stage has “${query}”.` : `“${query}” appears in ${store.title(texts[first])} and ${end}.`;
    const stages = texts.filter((_, index) => counts[index] !== (counts[index - 1] ?? 0));
    const isShown = store.state.stage === texts[first];
    awaited = texts[first];
    store.go(texts[first] ?? store.state.stage, { only: { label, stages } });
    if (isShown) again();
  }

  return {
    element: h("span", "wb-search", status, everywhere, input),
    again,
    query: () => input.value,
    focus: () => input.select(),
  };
}
