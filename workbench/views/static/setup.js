// The form that starts a case.

import { withCompletion } from "./complete.js";
import { button, checkbox, fill, h, problem } from "./dom.js";
import { sendFile } from "./upload.js";

const OTHER = "other";
/** The word before the caret, unless it is the end of a file's name or is among a pass's options. */
const PASS_NAME = /(?<=(?:^|[\s,("']|pipeline=)-{0,2})(?<!\{[^}]*)[a-z][\w-]*$/i;

/** @param {import("./store.js").Store} store */
export function setupForm(store) {
  const complaint = h("div");
  const go = button("Go", start, { class: "wb-button wb-primary", title: "Ctrl+Enter" });
  const back = button("Back", () => store.set({ setup: false }));
  /** @type {Set<Promise<unknown>>} */
  const uploads = new Set();

  /** @param {string} label @param {Child[]} content */
  const field = (label, ...content) => h("div", "wb-field", h("span", {}, label), content);

  /** A path on the kernel's machine: typed, picked, or the place of an upload. @param {string} label @param {string} placeholder */
  function fileField(label, placeholder) {
    const input = h("input", { type: "text", placeholder, spellcheck: "false", "aria-label": label });
    const completion = withCompletion(input, /^.*$/, (typed) => store.ask("browse", typed));
    input.addEventListener("click", completion.open);
    const picker = h("input", {
      type: "file",
      hidden: true,
      "aria-label": `Upload: ${label}`,
      onchange: () => upload(picker.files?.[0]),
    });
    const pick = button("Upload…", () => picker.click());
    /** @param {File | undefined} file */
    function upload(file) {
      if (!file) return;
      const sending = sendFile(store, file, (fraction) => fill(pick, `${Math.round(100 * fraction)}%`))
        .then(
          (path) => ((input.value = path), input.dispatchEvent(new Event("change"))),
          (error) => fill(complaint, problem(error)),
        )
        .finally(() => (fill(pick, "Upload…"), uploads.delete(sending), (picker.value = "")));
      uploads.add(sending);
    }
    return { input, upload, element: field(label, h("div", "wb-inline", completion.element, pick, picker)) };
  }

  const module = fileField("Module, log or bundle", "A path, such as model.mlir");
  const inputs = fileField("Inputs", "An .npz file; generated if empty");
  const expect = fileField("Expected outputs", "An .npz file; stage 0 if empty");
  const binary = fileField("Opt binary", "build/bin/my-opt");
  const pasted = h("textarea", {
    rows: 5,
    spellcheck: "false",
    wrap: "off",
    "aria-label": "IR",
    placeholder: "func.func @main(…) { … }",
  });
  const pipeline = h("textarea", {
    rows: 3,
    spellcheck: "false",
    "aria-label": "Pipeline",
    placeholder: "canonicalize, cse    or --flags, or a file. A log or bundle needs none.",
  });
  const entry = h("input", {
    type: "text",
    spellcheck: "false",
    "aria-label": "Entry function",
    placeholder: "The only public function",
  });
  const toolchain = h("select", {
    "aria-label": "Toolchain",
    onchange: () => (binary.element.hidden = toolchain.value !== OTHER),
  });
  binary.element.hidden = true;
  let [execute, allStages, trusted] = [true, false, false];
  const trust = checkbox("Trust this bundle: let it run its own passes and tools", (on) => (trusted = on));
  const offerTrust = () => (trust.hidden = !module.input.value.trim().endsWith(".zip"));
  module.input.addEventListener("input", offerTrust);
  module.input.addEventListener("change", offerTrust);
  offerTrust();

  const chosenToolchain = () =>
    toolchain.value === OTHER ? { opt: binary.input.value } : JSON.parse(toolchain.value || "{}");

  /** Names that begin with the word come before those that only hold it. @param {string} word */
  async function passNames(word) {
    /** @type {string[]} */
    const names = await store.get("pass_names", chosenToolchain());
    return [...names.filter((name) => name.startsWith(word)), ...names.filter((name) => name.indexOf(word) > 0)];
  }

  async function start() {
    fill(complaint);
    await Promise.all(uploads);
    const path = module.input.value.trim();
    if (!path === !pasted.value.trim()) {
      return void fill(
        complaint,
        problem(path ? "There is both a file and pasted IR. Clear one of them." : "Choose a file, or paste some IR."),
      );
    }
    await store.act("start", {
      module: path || (await sendFile(store, new File([pasted.value], "pasted.mlir"))),
      pipeline: pipeline.value,
      toolchain: chosenToolchain(),
      entry: entry.value.trim(),
      inputs: inputs.input.value.trim(),
      expect: expect.input.value.trim(),
      execute,
      all_stages: allStages,
      trust: trusted && !trust.hidden,
    });
  }

  fill(toolchain, h("option", { value: "{}" }, "Default"), h("option", { value: OTHER }, "Another opt binary…"));
  store.get("toolchains").then(
    (/** @type {{label: string, spec: object}[]} */ found) =>
      toolchain.lastElementChild?.before(
        ...found.map(({ label, spec }) => h("option", { value: JSON.stringify(spec) }, label)),
      ),
    (error) => fill(complaint, problem(error)),
  );
  store.watch(
    (state) => [!state.session.progress, !state.overview],
    () => ((go.disabled = !!store.state.session.progress), (back.hidden = !store.state.overview)),
  );
  return h(
    "div",
    {
      class: "wb-setup",
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && start(),
      ondragover: (event) => event.preventDefault(),
      ondrop: (event) =>
        event.dataTransfer.files.length && (event.preventDefault(), module.upload(event.dataTransfer.files[0])),
    },
    h("h2", {}, "Which pass broke it?"),
    h(
      "div",
      "wb-columns",
      h(
        "div",
        {},
        module.element,
        field("Or paste IR", pasted),
        field("Pipeline", withCompletion(pipeline, PASS_NAME, passNames).element),
      ),
      h(
        "div",
        {},
        field("Toolchain", toolchain),
        binary.element,
        field("Entry function", entry),
        inputs.element,
        expect.element,
      ),
    ),
    h(
      "div",
      "wb-actions",
      go,
      back,
      checkbox("Run the stages", (on) => (execute = on), true),
      checkbox("Every stage, without bisecting", (on) => (allStages = on)),
      trust,
    ),
    complaint,
  );
}
