// Variations of a case: passes switched off, other options, or edited IR.

import { button, checkbox, empty, fill, h, problem, section } from "./dom.js";
import { editor } from "./editor.js";
import { Text } from "./text.js";
import { sendFile } from "./transfer.js";

/** @param {import("./store.js").Store} store */
export function whatIfPane(store) {
  const passes = h("div");
  const editing = h("div");
  const element = h("div", "wb-pane wb-page", passes, editing);
  /** Changes by the pass's number, kept while the user moves between passes. @type {Map<number, {on: boolean, options: string}>} */
  const edits = new Map();
  const pending = h("ul", "wb-pending");
  const rerun = button(
    "Rerun with these changes",
    () =>
      store.act(
        "vary",
        store.run,
        [...edits].map(([stage, edit]) => ({ stage, ...edit })),
      ),
    { class: "wb-button wb-primary" },
  );

  let submit = async () => {};
  const from = button("Rerun from here", () => submit(), { class: "wb-button wb-primary", title: "Ctrl+Enter" });

  function listEdits() {
    rerun.disabled = !edits.size || !!store.state.session.progress;
    from.disabled = !!store.state.session.progress;
    fill(
      pending,
      [...edits].map(([stage, { on }]) =>
        h(
          "li",
          {},
          `${stage} ${store.state.overview?.passes?.[stage - 1].name}: ${on ? "other options" : "switched off"}`,
        ),
      ),
    );
  }

  /** @param {number} stage @param {PassRow} pass */
  function passForm(stage, pass) {
    const edit = edits.get(stage) ?? { on: true, options: pass.options };
    /** @param {Partial<typeof edit>} change */
    const note = (change) => {
      Object.assign(edit, change);
      if (edit.on && edit.options === pass.options) edits.delete(stage);
      else edits.set(stage, edit);
      listEdits();
    };
    const options = h(
      "textarea",
      {
        rows: 3,
        spellcheck: "false",
        placeholder: "name=value other-name=value",
        oninput: () => note({ options: options.value }),
      },
      edit.options,
    );
    return [
      checkbox(`Run ${pass.name}`, (on) => note({ on }), edit.on),
      pass.kind === "native" && h("label", "wb-field", "Options", options),
    ];
  }

  /** Where the text that was typed for a stage is kept. @param {number} stage */
  const draftOf = (stage, number = store.state.overview?.name?.number) => `draft/${number}/${stage}`;

  /** @param {number} stage @param {string} text */
  function openEditor(stage, text) {
    const [run, key, complaint] = [store.run, draftOf(stage), h("div")];
    const field = editor(`IR of stage ${stage}`, text, (typed) => store.kept.set(key, typed));
    let hold = true;
    /** @param {string} message @param {unknown} place a line and a column */
    function complain(message, place) {
      fill(complaint, problem(store.reword(message)));
      if (Array.isArray(place)) field.goTo(place[0], place[1]);
      element.scrollTop += editing.getBoundingClientRect().top - element.getBoundingClientRect().top - 8;
    }
    submit = async () => {
      const typed = field.area.value;
      fill(complaint);
      try {
        const { number, edited } = await store.ask(
          "edit",
          run,
          stage,
          await sendFile(store, new File([typed], "edited.mlir")),
          hold,
        );
        // The new run holds this text, so the edit goes on there as it was typed.
        store.kept.set(draftOf(edited, number), typed);
        if (store.state.overview?.name?.number === number) showStage(() => false);
      } catch (error) {
        const { message, cause } = /** @type {Error} */ (error);
        if (field.area.isConnected) complain(message, cause);
        else store.set({ complaint: message });
      }
    };
    field.area.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && from.click(),
    );
    fill(
      editing,
      section(`The IR after stage ${stage}`, [
        complaint,
        field.element,
        h(
          "div",
          "wb-actions",
          from,
          button("Discard", () => (store.kept.set(key, null), showStage(() => false))),
          checkbox("Expect the same outputs as before", (on) => (hold = on), true),
        ),
      ]),
    );
    return field.area;
  }

  /** @param {() => boolean} stale */
  async function showStage(stale) {
    const { overview, stage, tab } = store.state;
    if (tab !== "What if") return;
    fill(editing);
    if (!overview?.passes) return void fill(passes, empty("This case has no pipeline that could be run again."));
    // The pass that a run was stopped in has no stage of its own to be selected by.
    const isLast = !overview.finding && stage === store.stages.length - 1;
    const forms = [stage, ...(isLast ? [stage + 1] : [])].flatMap((at) => {
      const pass = overview.passes?.[at - 1];
      return pass && pass.kind !== "edit" ? [h("div", "wb-pass-form", passForm(at, pass))] : [];
    });
    fill(
      passes,
      section("The pipeline", [
        forms.length ? forms : h("p", "wb-dim", "Select a pass to switch it off or change its options."),
        pending,
        rerun,
      ]),
    );
    const [text, draft] = [store.stages[stage]?.text ?? null, store.kept.get(draftOf(stage))];
    if (text === null) return;
    if (draft !== null) return void openEditor(stage, draft);
    async function edit() {
      const lines = await new Text(store, store.run, /** @type {number} */ (text)).lines();
      if (stale()) return;
      openEditor(stage, lines.join("\n")).focus({ preventScroll: true });
      element.scrollTop = element.scrollHeight;
    }
    const advice = "Your edit is judged against the input, as a pass is, and goes on through the passes that follow.";
    fill(
      editing,
      section(`The IR after stage ${stage}`, [
        h("p", "wb-dim", advice),
        button("Edit the IR", () => store.attempt(edit)),
      ]),
    );
  }

  store.watch(
    (state) => [state.overview?.name?.number],
    () => edits.clear(),
  );
  store.watch((state) => [state.overview?.run, !state.session.progress], listEdits);
  store.watch((state) => [state.overview?.run, state.overview?.name?.state, state.stage, state.tab], showStage);
  return { element };
}
