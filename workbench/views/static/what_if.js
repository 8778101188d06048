// Variations of a case: passes switched off, other options, or edited IR.

import { button, checkbox, empty, fill, h, section } from "./dom.js";
import { Text } from "./text.js";
import { sendFile } from "./upload.js";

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

  function listEdits() {
    rerun.disabled = !edits.size || !!store.state.session.progress;
    fill(
      pending,
      [...edits].map(([stage, { on }]) =>
        h("li", {}, `${store.title(stage)}: ${on ? "other options" : "switched off"}`),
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
      pass.native && h("label", "wb-field", "Options", options),
    ];
  }

  /** @param {number} stage @param {number} text */
  async function openEditor(stage, text) {
    const { run } = store;
    const editor = h("textarea", { rows: 14, spellcheck: "false", wrap: "off", "aria-label": `IR of stage ${stage}` });
    editor.value = (await new Text(store, run, text).lines()).join("\n");
    if (stage !== store.state.stage) return;
    let hold = true;
    const go = async () =>
      store.act(
        "edit",
        run,
        stage,
        await sendFile(store, new File([editor.value], `stage-${stage}-edited.mlir`)),
        hold,
      );
    fill(
      editing,
      section(`The IR after stage ${stage}`, [
        editor,
        h(
          "div",
          "wb-actions",
          button("Rerun from here", go, { class: "wb-button wb-primary" }),
          checkbox("Expect the same outputs as before", (on) => (hold = on), true),
        ),
      ]),
    );
    editor.focus();
    editor.setSelectionRange(0, 0);
  }

  store.watch(
    (state) => [state.overview?.run],
    () => edits.clear(),
  );
  store.watch((state) => [state.overview?.run, !state.session.progress], listEdits);
  store.watch(
    (state) => [state.overview?.run, state.stage],
    () => {
      const { overview, stage } = store.state;
      const text = store.stages[stage]?.text ?? null;
      fill(editing);
      if (!overview?.passes.length)
        return void fill(passes, empty("This case has no pipeline that could be run again."));
      const pass = overview.passes[stage - 1];
      fill(
        passes,
        section("The pipeline", [
          pass ? passForm(stage, pass) : h("p", "wb-dim", "Select a pass to switch it off or change its options."),
          pending,
          rerun,
        ]),
      );
      if (text === null) return;
      const advice = h(
        "p",
        "wb-dim",
        "The edited module becomes the input of the passes that follow. This run stays, for comparison.",
      );
      fill(
        editing,
        section(`The IR after stage ${stage}`, [advice, button("Edit the IR", () => openEditor(stage, text))]),
      );
    },
  );
  return { element };
}
