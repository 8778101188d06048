// The form that starts a case.

import { withCompletion } from "./complete.js";
import { button, checkbox, h } from "./dom.js";
import { field, fileField, toolchainField } from "./fields.js";
import { sendFile } from "./transfer.js";

/** The word before the caret, unless it is the end of a file's name or is among a pass's options. */
const PASS_NAME = /(?<=(?:^|[\s,("']|pipeline=)-{0,2})(?<!\{[^}]*)[a-z][\w-]*$/i;
const MODULE = "Module, log or bundle";
const TRUST = "Trust this bundle";

/**
 * @typedef {object} Option A keyword of `wb.triage`. A new field of the form is one more of these.
 * @property {string} name
 * @property {string} label
 * @property {string} flag what the command line calls it
 * @property {string} hint
 * @property {"text" | "file" | "words" | "number" | "positive"} kind
 * @property {"side" | "row" | "more"} place
 */
// prettier-ignore
/** @type {Option[]} */
const OPTIONS = [
  { name: "command", label: "Compiler command", flag: "--", kind: "text", place: "side", hint: "In place of a file: iree-compile m.mlir …" },
  { name: "entry", label: "Entry function", flag: "--entry", kind: "text", place: "side", hint: "All public functions" },
  { name: "inputs", label: "Inputs", flag: "--inputs", kind: "file", place: "side", hint: "An .npz file; generated if empty" },
  { name: "expect", label: "Expected outputs", flag: "--expect", kind: "file", place: "side", hint: "An .npz file; stage 0 if empty" },
  { name: "timeout", label: "Timeout", flag: "--timeout", kind: "positive", place: "row", hint: "60 seconds" },
  { name: "rtol", label: "Relative tolerance", flag: "--rtol", kind: "number", place: "row", hint: "Automatic" },
  { name: "atol", label: "Absolute tolerance", flag: "--atol", kind: "number", place: "row", hint: "Automatic" },
  { name: "memory_mb", label: "Memory limit", flag: "--memory", kind: "positive", place: "more", hint: "8192 MB" },
  { name: "chunk", label: "Chunk", flag: "--chunk", kind: "number", place: "more", hint: "Of a split test, or a log's run" },
  { name: "seed", label: "Seed", flag: "--seed", kind: "number", place: "more", hint: "0" },
  { name: "opt_args", label: "Opt arguments", flag: "--opt-arg", kind: "words", place: "more", hint: "--load-pass-plugin=…" },
  { name: "setup", label: "Set-up hook", flag: "--setup", kind: "text", place: "more", hint: "file.py:function" },
  { name: "lowering", label: "Lowering", flag: "--lowering", kind: "text", place: "more", hint: "Passes for your own dialects" },
  { name: "shared_libs", label: "Shared libraries", flag: "--shared-lib", kind: "words", place: "more", hint: "libruntime.so …" },
];

/** @type {Record<string, string>} */
const LABELS = {
  "--opt": "Toolchain",
  "--bindings": "Toolchain",
  "--python": "Toolchain",
  "--pipeline": "Pipeline",
  "--trust": TRUST,
  "--all": "Every stage",
  ...Object.fromEntries(OPTIONS.map(({ flag, label }) => [flag, label])),
};

/** A message of the kernel, with the form's fields in place of flags. Commands and quoted IR stay. @param {string} text */
export function inFormWords(text) {
  return text
    .replace(/`[^`]*`|^ {2}(?!--).*|(?<![\w-])--[a-z][a-z-]*(?![\w=])/gm, (word) =>
      word in LABELS ? `“${LABELS[word]}”` : word,
    )
    .replace(/(“[^”]+”)(?:(?:,| or| and) \1)+/g, "$1");
}

/** @param {Option} option @param {string} text */
function parsed({ label, kind }, text) {
  if (kind === "words") return text.split(/\s+/);
  if (kind === "text" || kind === "file") return text;
  const number = Number(text);
  if (number < Infinity && (kind === "positive" ? number > 0 : number >= 0)) return number;
  throw new Error(`“${label}” must be a number ${kind === "positive" ? "above 0" : "of 0 or more"}, and is ${text}.`);
}

/** @param {import("./store.js").Store} store @param {string} file what the first field holds at first */
export function setupForm(store, file) {
  /** @type {Record<string, string | boolean>} */
  const kept = store.kept.get("form") ?? { module: file };
  const go = button("Go", () => store.attempt(start), { class: "wb-button wb-primary", title: "Ctrl+Enter" });
  const back = button("Back", () => store.set({ setup: false, complaint: "" }));
  const module = fileField(store, MODULE, "A path, such as model.mlir");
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
  const toolchain = toolchainField(store, (option) => option.value === kept.toolchain);
  const fields = OPTIONS.map((option) => {
    if (option.kind === "file") return { option, ...fileField(store, option.label, option.hint) };
    const input = h("input", {
      type: "text",
      spellcheck: "false",
      "aria-label": option.label,
      placeholder: option.hint,
    });
    return { option, input, element: field(option.label, input), uploaded: () => Promise.resolve() };
  });
  const texts = {
    module: module.input,
    pasted,
    pipeline,
    binary: toolchain.binary,
    ...Object.fromEntries(fields.map(({ option, input }) => [option.name, input])),
  };
  for (const [name, input] of Object.entries(texts)) input.value = String(kept[name] ?? "");
  const switches = { execute: kept.execute !== false, all: !!kept.all };

  /** @param {Event} event */
  function keep({ target }) {
    if (target === toolchain.list) kept.toolchain = toolchain.list.value;
    const typed = Object.entries(texts).map(([name, input]) => [name, input.value]);
    store.kept.set("form", Object.assign(kept, Object.fromEntries(typed), switches));
  }

  // Trust is given to one file, once. It is never kept.
  const trust = checkbox(`${TRUST}: let it run its own passes and tools`, () => {});
  const trusted = /** @type {HTMLInputElement} */ (trust.control);
  /** @type {string | undefined} */
  let offeredFor;
  async function offerTrust() {
    const path = module.input.value.trim();
    if (path === offeredFor) return;
    [offeredFor, trusted.checked, trust.hidden] = [path, false, true];
    const isBundle = path && (await store.ask("is_bundle", path).catch(() => false));
    if (path === offeredFor) trust.hidden = !isBundle;
  }
  module.input.addEventListener("input", offerTrust);
  module.input.addEventListener("change", offerTrust);
  offerTrust();

  /** Names that begin with the word come before those that only hold it. @param {string} word */
  async function passNames(word) {
    /** @type {string[]} */
    const names = await store.get("pass_names", await toolchain.value());
    return [...names.filter((name) => name.startsWith(word)), ...names.filter((name) => name.indexOf(word) > 0)];
  }

  async function start() {
    await Promise.all([module, ...fields].map((each) => each.uploaded()));
    const path = module.input.value.trim();
    const hasCommand = fields.some(({ option, input }) => option.name === "command" && input.value.trim());
    if (hasCommand && (path || pasted.value.trim()))
      throw new Error("A command names its own module. Clear the command, or the file and the pasted IR.");
    if (!hasCommand && !path === !pasted.value.trim())
      throw new Error(
        path ? "There is both a file and pasted IR. Clear one of them." : "Choose a file, or paste some IR.",
      );
    const given = fields.filter(({ input }) => input.value.trim());
    const form = {
      options: {
        ...Object.fromEntries(given.map(({ option, input }) => [option.name, parsed(option, input.value.trim())])),
        ...switches,
      },
      toolchain: await toolchain.value(),
      module: path || hasCommand ? path : await sendFile(store, new File([pasted.value], "pasted.mlir")),
      pipeline: pipeline.value,
      trust: trusted.checked,
    };
    trusted.checked = false;
    await store.ask("start", form);
  }

  store.watch(
    (state) => [!state.session.progress, !state.overview],
    () => ((go.disabled = !!store.state.session.progress), (back.hidden = !store.state.overview)),
  );
  /** @param {Option["place"]} place */
  const placed = (place) => fields.filter(({ option }) => option.place === place).map(({ element }) => element);
  return h(
    "div",
    {
      class: "wb-setup",
      oninput: keep,
      onchange: keep,
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && go.click(),
      ondragover: (event) => event.preventDefault(),
      ondrop: module.drop,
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
      h("div", {}, toolchain.element, placed("side"), h("div", "wb-fields", placed("row"))),
    ),
    h(
      "details",
      { open: fields.some(({ option, input }) => option.place === "more" && input.value) },
      h("summary", "wb-dim", "More options"),
      h("div", "wb-fields wb-wide", placed("more")),
    ),
    h(
      "div",
      "wb-actions",
      go,
      back,
      checkbox("Run the stages", (on) => (switches.execute = on), switches.execute),
      checkbox("Every stage, without bisecting", (on) => (switches.all = on), switches.all),
      trust,
    ),
  );
}
