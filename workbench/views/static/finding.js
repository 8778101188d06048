// The verdict above the viewer, and the pages of details behind it.

import { button, count, download, empty, fill, h, link, problem, range, section, table } from "./dom.js";

/** @type {Record<string, string>} */
const TONES = { ok: "good", inconclusive: "unsure", precision: "unsure" };
/** @type {Record<string, string>} */
const UNJUDGED = {
  working: "Stages appear as they come.",
  stopped: "It was cancelled, so there is no verdict. Rerun takes it up again.",
  error: "It stopped at an error, so there is no verdict. Rerun takes it up again.",
};

/** Advice names commands between backticks. @param {string} text */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** The layer and the line of Python that the first such place goes back to. @param {Place[]} places */
function originLine(places) {
  const place = places.find(({ origin }) => origin);
  return place && h("p", "wb-origin", "In ", h("b", {}, place.origin), " ", place.code && h("code", {}, place.code));
}

/** @param {import("./store.js").Store} store @param {Place} place */
function placeLink(store, { role, stage, op, name, line, source, inferred }) {
  return h(
    "span",
    "wb-place",
    h("span", "wb-dim", `${role} `),
    link(h("code", {}, name), () => store.show(stage, line, op)),
    h(
      "span",
      "wb-dim",
      ` stage ${stage}`,
      line && `, line ${line}`,
      source && ` (${source})`,
      inferred && ", inferred",
    ),
  );
}

/** The expected shape beside the actual one, with the wrong dimensions marked. @param {Shapes["checks"][number]} check */
function shapeCheck({ subject, expected, actual, wrong, because, atLeast }) {
  /** @param {string[]} sizes */
  const shape = (sizes) =>
    h(
      "code",
      {},
      sizes.length
        ? sizes.map((size, axis) => [axis > 0 && "x", wrong.includes(axis) ? h("mark", {}, size) : size])
        : "a scalar",
    );
  return [
    "for ",
    subject,
    ", ",
    atLeast && "at least ",
    shape(expected),
    ` was expected (${because}) and `,
    shape(actual),
    " found.",
  ];
}

/** @param {import("./store.js").Store} store @param {Shapes} shapes */
function operandTable(store, { stage, operands }) {
  const rows = operands.map(({ name, type, definedBy, line, change }) => [
    h("code", {}, name),
    h("code", {}, type),
    line ? link(`${definedBy}, line ${line}`, () => store.show(stage, line)) : definedBy,
    change,
  ]);
  return table(["Operand", "Type", "Defined by", "In this pass"], rows);
}

/** All of it comes from one overview, as does the run's name above it. @param {import("./store.js").Store} store */
export function verdictBar(store) {
  const words = h("div", "wb-words");
  const element = h("header", { class: "wb-verdict", "aria-live": "polite" }, words);

  store.watch(
    (state) => [state.overview?.run, state.overview?.name?.state],
    () => {
      const { finding, name } = store.state.overview ?? {};
      const remark = name?.remark && store.reword(name.remark);
      element.dataset.tone = finding ? (TONES[finding.verdict] ?? "bad") : name?.state === "error" ? "unsure" : "";
      if (!finding) {
        const state = name?.state ?? "working";
        return void fill(
          words,
          h("p", "wb-summary", h("span", "wb-badge", state), UNJUDGED[state]),
          state === "error" && problem(remark),
        );
      }
      const [unchecked, notes] = [finding.unchecked.length, store.state.overview?.notes.length];
      const more = [unchecked && `${count(unchecked, "thing")} not checked`, notes && count(notes, "note")].filter(
        Boolean,
      );
      fill(
        words,
        h("p", "wb-summary", h("span", "wb-badge", finding.verdict), store.reword(finding.summary)),
        remark && h("p", "wb-remark", withCode(remark)),
        originLine(finding.places),
        finding.places.length > 0 &&
          h(
            "p",
            "wb-places",
            finding.places.slice(0, 3).map((place) => placeLink(store, place)),
          ),
        finding.shapes?.checks.map((check) => h("p", {}, h("b", {}, "Shapes: "), shapeCheck(check))),
        finding.nextStep && h("p", {}, h("b", {}, "Next: "), withCode(store.reword(finding.nextStep))),
        more.length > 0 &&
          h(
            "p",
            {},
            link(more.join(", "), () => store.set({ tab: "Finding" })),
          ),
      );
    },
  );
  return element;
}

/** @param {import("./store.js").Store} store */
export function findingPane(store) {
  const element = h("div", "wb-pane wb-page");
  /** @param {Child[]} items */
  const bullets = (items) =>
    items.length > 0 &&
    h(
      "ul",
      {},
      items.map((item) => h("li", {}, item)),
    );
  /** @param {number} stage */
  const stageLink = (stage) => link(store.title(stage), () => store.show(stage, null));
  /** @param {string} name */
  const fileButton = (name) => button(name, async () => download(name, await store.ask("file", name)));

  store.watch(
    (state) => [state.overview, state.tab],
    () => {
      const { overview, tab } = store.state;
      if (!overview || tab !== "Finding") return;
      const { finding, notes, about, commands, files } = overview;
      fill(
        element,
        finding && [
          section("Evidence", [bullets(finding.evidence)]),
          section("Shapes", [
            finding.shapes && finding.shapes.operands.length > 0 && operandTable(store, finding.shapes),
          ]),
          section("Ops", [bullets(finding.places.map((place) => placeLink(store, place)))]),
          section("Still suspect", [bullets(finding.suspects.map(stageLink))]),
          section("Not checked", [bullets(finding.unchecked.map(store.reword))]),
        ],
        [...new Set(notes.map((note) => note.topic))].map((topic) =>
          section(`Notes: ${topic}`, [
            bullets(
              notes
                .filter((note) => note.topic === topic)
                .map(({ text, stage, detail }) => [
                  text,
                  " ",
                  stage !== null && stageLink(stage),
                  detail && h("pre", {}, detail),
                ]),
            ),
          ]),
        ),
        section("About this case", [
          h(
            "dl",
            {},
            about.map(([label, text]) => [h("dt", {}, label), h("dd", {}, text)]),
            commands.map(([label, text]) => [h("dt", {}, label), h("dd", {}, h("pre", {}, text))]),
          ),
          h("div", "wb-actions", files?.map(fileButton)),
        ]),
      );
    },
  );
  return { element };
}

/** The count of ops in each dialect, at every stage that changed the module. @param {import("./store.js").Store} store */
export function dialectPane(store) {
  const element = h("div", "wb-pane wb-page");

  /** @param {number[]} stages @param {Summary[]} summaries */
  function draw(stages, summaries) {
    const dialects = [...new Set(summaries.flatMap((summary) => Object.keys(summary.dialects)))];
    const rows = summaries.map(({ dialects: counts }, row) => {
      const total = Object.values(counts).reduce((sum, ops) => sum + ops, 0);
      const cells = dialects.map((dialect) => {
        const moved = row > 0 && counts[dialect] !== summaries[row - 1].dialects[dialect];
        const cell = h(moved ? "b" : "span", "wb-share", counts[dialect]?.toLocaleString("en") ?? (moved ? 0 : ""));
        cell.style.setProperty("--share", `${(45 * (counts[dialect] ?? 0)) / (total || 1)}%`);
        return cell;
      });
      return [link(store.title(stages[row]), () => store.show(stages[row], null)), ...cells];
    });
    const rest = summaries.length < stages.length && empty("Counting…");
    fill(
      element,
      section("Ops by dialect, bold where a pass changed the count", [
        table(["Stage", ...dialects], rows, "wb-figures wb-dialects"),
        rest,
      ]),
    );
  }

  store.watch(
    (state) => [state.overview?.run, store.stages.length, state.tab],
    async (stale) => {
      if (store.state.tab !== "Dialects") return;
      const stages = range(store.stages.length).filter((index) => store.stages[index].text === index);
      /** @type {Summary[]} */
      const summaries = [];
      let drawn = -Infinity;
      try {
        for (const stage of stages) {
          if (performance.now() - drawn > 1000) (draw(stages, summaries), (drawn = performance.now()));
          summaries.push(await store.get("summary", store.run, stage));
          if (stale()) return;
        }
        draw(stages, summaries);
      } catch (error) {
        fill(element, problem(error));
      }
    },
  );
  return { element };
}
