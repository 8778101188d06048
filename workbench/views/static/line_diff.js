// A patience diff of lines. A report holds the structural diff of each pass; this serves any other pair.

import { ADDED, CHANGED, REMOVED, SAME } from "./rows.js";

/**
 * The longest chain of lines that occur once on each side, in order.
 * @param {string[]} left @param {string[]} right @param {number[]} bounds
 */
function anchors(left, right, [leftStart, leftEnd, rightStart, rightEnd]) {
  /** @param {string[]} lines @param {number} start @param {number} end */
  const unique = (lines, start, end) => {
    /** @type {Map<string, number>} */
    const places = new Map();
    for (let i = start; i < end; i++) places.set(lines[i], places.has(lines[i]) ? -1 : i);
    return places;
  };
  const onRight = unique(right, rightStart, rightEnd);
  /** @typedef {{l: number, r: number, before?: Anchor}} Anchor */
  /** @type {Anchor[]} */
  const piles = [];
  for (const [line, l] of unique(left, leftStart, leftEnd)) {
    const r = onRight.get(line) ?? -1;
    if (l < 0 || r < 0) continue;
    let [low, high] = [0, piles.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (piles[middle].r < r) low = middle + 1;
      else high = middle;
    }
    piles[low] = { l, r, before: piles[low - 1] };
  }
  const chain = [];
  for (let anchor = piles.at(-1); anchor; anchor = anchor.before) chain.push(anchor);
  return chain.reverse();
}

/** @param {string[]} before @param {string[]} after @param {boolean} exact @returns {DiffAnswer} */
export function compareTexts(before, after, exact) {
  /** @param {string} line */
  const key = (line) => (exact ? line : line.trim().replace(/([%^#])[\w$.-]+/g, "$1"));
  const [left, right] = [before.map(key), after.map(key)];
  /** @type {number[]} */
  const runs = [];

  /** @param {number} kind @param {number} l @param {number} r @param {number} length */
  function emit(kind, l, r, length) {
    if (!length) return;
    if (runs.at(-4) === kind) runs[runs.length - 1] += length;
    else runs.push(kind, kind === ADDED ? 0 : l + 1, kind === REMOVED ? 0 : r + 1, length);
  }

  /** @param {number} l @param {number} leftEnd @param {number} r @param {number} rightEnd */
  function compare(l, leftEnd, r, rightEnd) {
    while (l < leftEnd && r < rightEnd && left[l] === right[r]) emit(SAME, l++, r++, 1);
    let tail = 0;
    for (; l < leftEnd && r < rightEnd && left[leftEnd - 1] === right[rightEnd - 1]; tail++) (leftEnd--, rightEnd--);
    const chain = anchors(left, right, [l, leftEnd, r, rightEnd]);
    for (const anchor of chain) {
      compare(l, anchor.l, r, anchor.r);
      emit(SAME, anchor.l, anchor.r, 1);
      [l, r] = [anchor.l + 1, anchor.r + 1];
    }
    if (chain.length) compare(l, leftEnd, r, rightEnd);
    else {
      const paired = Math.min(leftEnd - l, rightEnd - r);
      emit(CHANGED, l, r, paired);
      emit(REMOVED, l + paired, 0, leftEnd - l - paired);
      emit(ADDED, 0, r + paired, rightEnd - r - paired);
    }
    emit(SAME, leftEnd, rightEnd, tail);
  }

  compare(0, left.length, 0, right.length);
  const notice = "The report holds no structural diff of these two stages. This one compares lines and ignores names.";
  return { runs: Int32Array.from(runs), notice: exact ? "" : notice };
}
