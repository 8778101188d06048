// Folds a long list of stages: by phase, and inside that by the function or dispatch that the passes ran on.

/** A list is folded only if it is longer than this. */
const LONG = 100;
/** Fewer stages than this in one function are not worth a fold. */
const FEW = 4;

/**
 * @typedef {object} Fold
 * @property {string} key the same for as long as the fold begins at the same stage
 * @property {string} title
 * @property {number} depth
 * @property {number[]} stages
 * @property {(number | Fold)[]} rows
 */

/** Cuts where `title` changes. @param {number[]} stages @param {(index: number) => string} title */
function runs(stages, title) {
  /** @type {{ title: string, stages: number[] }[]} */
  const found = [];
  for (const index of stages) {
    if (found.at(-1)?.title !== title(index)) found.push({ title: title(index), stages: [] });
    found.at(-1)?.stages.push(index);
  }
  return found;
}

/** @param {number[]} listed @param {{ phase: string, holder: string | null }[]} stages @returns {(number | Fold)[]} */
export function folded(listed, stages) {
  if (stages.length <= LONG || listed.length <= LONG / 4) return listed;
  /** @param {number[]} some @param {number} depth @returns {(number | Fold)[]} */
  const byHolder = (some, depth) =>
    runs(some, (index) => stages[index].holder ?? "").flatMap(
      /** @returns {(number | Fold)[]} */
      (run) =>
        run.title && run.stages.length >= FEW
          ? [{ key: `${depth}:${run.stages[0]}`, title: `@${run.title}`, depth, stages: run.stages, rows: run.stages }]
          : run.stages,
    );
  if (!stages.some((stage) => stage.phase)) return byHolder(listed, 0);
  return runs(listed, (index) => stages[index].phase || "input").map((run) => ({
    ...run,
    key: `0:${run.stages[0]}`,
    depth: 0,
    rows: byHolder(run.stages, 1),
  }));
}

/** The rows that show. @param {(number | Fold)[]} rows @param {Set<string>} open @returns {(number | Fold)[]} */
export function unfolded(rows, open) {
  return rows.flatMap((row) =>
    typeof row === "number" || !open.has(row.key) ? [row] : [row, ...unfolded(row.rows, open)],
  );
}

/** The keys of the folds around a stage. @param {(number | Fold)[]} rows @param {number} stage @returns {string[]} */
export function around(rows, stage) {
  return rows.flatMap((row) =>
    typeof row !== "number" && row.stages.includes(stage) ? [row.key, ...around(row.rows, stage)] : [],
  );
}
