// Lays a diff out as rows: filtered, folded, split or unified. Work grows with the changes, not the lines.

export const SAME = 0;
export const REMOVED = 1;
export const ADDED = 2;
export const CHANGED = 3;
export const MOVED = 4;
export const FOLD = 5;

const CONTEXT = 3;

/** @typedef {{kind: number, left: number, right: number, count: number}} Run Line 0 is an absent side. */
/** @typedef {"left" | "right"} SideName */
/** @typedef {{side: SideName, first: number, last: number}} Stretch */

/** @param {Run} run @param {number} from @param {number} to @returns {Run} */
function part(run, from, to, kind = run.kind) {
  return { kind, left: run.left && run.left + from, right: run.right && run.right + from, count: to - from };
}

/** The parts of a run that the stretches cover, as sorted offsets. @param {Run} run @param {Stretch[]} stretches */
function covered(run, stretches) {
  return stretches
    .filter(({ side }) => run[side])
    .map(({ side, first, last }) => [Math.max(0, first - run[side]), Math.min(run.count, last + 1 - run[side])])
    .filter(([from, to]) => from < to)
    .sort((a, b) => a[0] - b[0]);
}

/** @param {Run[]} runs @param {Stretch[]} stretches */
function clip(runs, stretches) {
  return runs.flatMap((run) => {
    const parts = covered(run, stretches);
    return parts.length ? [part(run, parts[0][0], Math.max(...parts.map(([, to]) => to)))] : [];
  });
}

/** @param {Run[]} runs @param {Stretch[]} open */
function fold(runs, open) {
  return runs.flatMap((run, index) => {
    if (run.kind !== SAME || run.count <= CONTEXT) return [run];
    const shown = [
      [0, index ? CONTEXT : 0],
      ...covered(run, open),
      [run.count - (index < runs.length - 1 ? CONTEXT : 0), run.count],
    ].sort((a, b) => a[0] - b[0]);
    const parts = [];
    let at = 0;
    for (const [from, to] of shown) {
      // A fold of one or two lines would save nothing.
      if (from > at) parts.push(part(run, at, from, from - at > 2 ? FOLD : SAME));
      if (to > Math.max(at, from)) parts.push(part(run, Math.max(at, from), to));
      at = Math.max(at, to);
    }
    return parts;
  });
}

/** In each block of changes, all the old lines and then all the new. @param {Run[]} runs */
function unify(runs) {
  /** @type {Run[]} */
  const unified = [];
  /** @type {Run[]} */
  let held = [];
  const release = () => {
    for (const run of held) unified.push(run);
    held = [];
  };
  for (const run of runs) {
    if (run.kind === SAME || run.kind === FOLD) {
      release();
      unified.push(run);
      continue;
    }
    if (run.left) unified.push({ ...run, right: 0 });
    if (run.right) held.push({ ...run, left: 0 });
  }
  release();
  return unified;
}

/** A line with its context. @param {SideName} side @param {number} line @returns {Stretch} */
export function around(side, line) {
  return { side, first: line - CONTEXT, last: line + CONTEXT };
}

export class Rows {
  /**
   * @param {Int32Array} packed
   * @param {{unified: boolean, within: Stretch[] | null, open: Stretch[] | null}} options
   *   `within` is all that is shown; `open` stays unfolded, and null folds nothing.
   */
  constructor(packed, { unified, within, open }) {
    /** @type {Run[]} */
    let runs = [];
    for (let i = 0; i < packed.length; i += 4) {
      runs.push({ kind: packed[i], left: packed[i + 1], right: packed[i + 2], count: packed[i + 3] });
    }
    if (within) runs = clip(runs, within);
    this.changed = runs.some((run) => run.kind !== SAME);
    if (open && this.changed) runs = fold(runs, open);
    this.runs = unified ? unify(runs) : runs;
    this.starts = new Int32Array(this.runs.length + 1);
    this.runs.forEach((run, i) => (this.starts[i + 1] = this.starts[i] + (run.kind === FOLD ? 1 : run.count)));
    this.length = this.starts[this.runs.length];
  }

  /** One line, or a whole fold. @param {number} row @returns {Run} */
  at(row) {
    let [low, high] = [0, this.runs.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.starts[middle] <= row) low = middle;
      else high = middle - 1;
    }
    const [run, offset] = [this.runs[low], row - this.starts[low]];
    return run.kind === FOLD ? run : part(run, offset, offset + 1);
  }

  /** The row of a line, or -1. @param {SideName} side @param {number} line */
  find(side, line) {
    const i = this.runs.findIndex((run) => run[side] && run[side] <= line && line < run[side] + run.count);
    return i < 0 ? -1 : this.starts[i] + (this.runs[i].kind === FOLD ? 0 : line - this.runs[i][side]);
  }

  /** The first row of the next or previous block of changes, or -1. @param {number} row @param {number} step */
  change(row, step) {
    /** @param {number} i */
    const differs = (i) => i >= 0 && this.runs[i].kind !== SAME && this.runs[i].kind !== FOLD;
    for (let i = step > 0 ? 0 : this.runs.length - 1; i >= 0 && i < this.runs.length; i += step) {
      if (differs(i) && !differs(i - 1) && (this.starts[i] - row) * step > 0) return this.starts[i];
    }
    return -1;
  }
}
