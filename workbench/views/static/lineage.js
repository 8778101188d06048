// Follows an op back to the input and forward to the end, over the links between neighbouring stages.

import { range } from "./dom.js";

const INFERRED = 1;
const TOUCHED = 2;

/** @typedef {{stage: number, ops: number[], touched: boolean, inferred: boolean}} Step */

/**
 * The op's relatives in every stage that has any, in order. `touched` and `inferred` tell how a stage's
 * ops came from those before. A last step without ops is the pass that erased them.
 * @param {import("./store.js").Store} store @param {OpRef} start @param {() => boolean} stale
 * @returns {Promise<{steps: Step[], lost: boolean}>} `lost`: a stage without structure ended the search.
 */
export async function followOp(store, start, stale) {
  const { run } = store;
  /** @param {number} stage @returns {Promise<Links | null>} */
  const linksInto = (stage) => store.get("links", run, stage);

  /** @param {Links} links @param {"before" | "after"} from @param {number[]} ops */
  function cross(links, from, ops) {
    const [known, reached] = [new Set(ops), new Set()];
    const to = links[from === "after" ? "before" : "after"];
    let flags = 0;
    links[from].forEach((op, index) => {
      if (!known.has(op)) return;
      reached.add(to[index]);
      flags |= links.flags[index];
    });
    const others = /** @type {number[]} */ ([...reached]).sort((a, b) => a - b);
    return { others, touched: !others.length || !!(flags & TOUCHED), inferred: !!(flags & INFERRED) };
  }

  /** @type {Step[]} */
  const steps = [];
  let lost = false;
  for (let stage = start.stage, ops = [start.op]; ops.length && !stale();) {
    const links = stage ? await linksInto(stage) : null;
    const { others, ...how } = links ? cross(links, "after", ops) : { others: [], touched: true, inferred: false };
    lost ||= !links && stage > 0;
    steps.unshift({ stage, ops, ...how });
    [stage, ops] = [links?.previous ?? 0, others];
  }
  let ops = [start.op];
  for (const stage of range(store.stages.length)) {
    if (stage <= start.stage || store.stages[stage].text !== stage) continue;
    if (!ops.length || stale()) break;
    const links = await linksInto(stage);
    if (!links) return { steps, lost: true };
    const { others, ...how } = cross(links, "before", ops);
    steps.push({ stage, ops: (ops = others), ...how });
  }
  return { steps, lost };
}
