// The name of the run that is shown, the choice of another, and what can be done with it.

import { button, copy, fill, h, select } from "./dom.js";
import { toolchainField } from "./fields.js";
import { saveFile } from "./transfer.js";

/** A bundle does not choose its own compiler. @param {import("./store.js").Store} store @param {string} wanted */
function toolchainChoice(store, wanted) {
  const toolchain = toolchainField(store, (option) => option.text === wanted);
  const use = () => store.attempt(async () => store.ask("choose_toolchain", store.run, await toolchain.value()));
  return [
    h("p", {}, `This bundle was made with ${wanted}. To run anything, choose the toolchain that stands for it here.`),
    h("div", "wb-choice", toolchain.element, button("Use this toolchain", use)),
  ];
}

/** @param {import("./store.js").Store} store @param {boolean} canStart whether there is a form for a new case */
export function runBar(store, canStart) {
  const [name, chooser] = [h("span", "wb-run-name"), h("span")];
  const [choice, issue] = [h("div", "wb-panel"), h("div", "wb-panel")];

  async function copyIssue() {
    const { run } = store;
    const text = await store.ask("issue", run);
    if (run !== store.run) return;
    const said = (await copy(text))
      ? "This is on the clipboard."
      : "The browser refused the clipboard. Copy it from here.";
    const close = button("✕", () => fill(issue), { class: "wb-link wb-close", "aria-label": "Close the text" });
    fill(
      issue,
      h("div", "wb-actions wb-spread", h("span", { role: "status" }, said), close),
      h("textarea", { rows: 6, readonly: true, "aria-label": "The issue's text" }, text),
    );
  }

  /** Its label shows that the file is on its way. @param {string} label @param {string} kind @param {string} title */
  function saver(label, kind, title) {
    async function save() {
      if (element.ariaBusy) return;
      fill(element, "Saving…").ariaBusy = "true";
      await store.attempt(() => saveFile(store, kind, store.run));
      fill(element, label).ariaBusy = null;
    }
    const element = button(label, save, { title });
    return element;
  }

  /** @param {string} label @param {string} kind @param {string} title */
  const worker = (label, kind, title) => button(label, () => store.act(kind, store.run), { title });
  const rerun = worker("Rerun", "rerun", "Do it again, with the compiler and the files as they are now");
  const replay = worker(
    "Replay",
    "replay",
    "Run this very module on these very inputs, and say whether the outcome holds",
  );
  const reduce = worker("Reduce", "reduce", "Shrink it to one pass and a few ops. Cancel keeps the best so far");
  const outputs = [
    saver("Report", "report", "Save one HTML file, without weights and inputs"),
    saver("Bundle", "bundle", "Save all that a replay needs, with weights and inputs"),
    button("Copy issue", () => store.attempt(copyIssue), { title: "Copy the Markdown for a bug report" }),
  ];
  const fresh = button("New…", () => store.set({ setup: true, complaint: "" }));

  store.watch(
    (state) => [state.overview, !state.session.progress],
    () => {
      const { overview, session } = store.state;
      const barred = !!session.progress || !!overview?.name?.wants;
      fill(name, overview?.name?.name);
      fresh.disabled = !!session.progress;
      rerun.disabled = barred;
      replay.disabled = barred || !overview?.finding;
      reduce.disabled = replay.disabled || overview?.finding?.verdict === "ok";
      for (const output of outputs) output.disabled = !overview?.finding;
    },
  );
  store.watch(
    (state) => [JSON.stringify(state.session.runs), store.run],
    () => {
      const { runs } = store.state.session;
      const list = select(
        "Run",
        runs.map(({ id, label }) => [String(id), label]),
        // The list names the run that is on the screen, until the other one has arrived.
        (id) => ((list.value = String(store.run)), store.act("show", +id)),
      );
      list.value = String(store.run);
      fill(chooser, runs.length > 1 && list);
    },
  );
  store.watch(
    (state) => [store.run, state.overview?.name?.wants],
    () => {
      const wanted = store.state.overview?.name?.wants;
      fill(choice, wanted && toolchainChoice(store, wanted));
      fill(issue);
    },
  );
  const actions = h(
    "span",
    "wb-actions",
    chooser,
    h("span", "wb-group", rerun, replay, reduce),
    h("span", "wb-group", outputs),
    canStart && fresh,
  );
  return h("div", {}, h("div", "wb-bar wb-run", name, actions), choice, issue);
}
