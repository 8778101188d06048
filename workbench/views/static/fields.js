// Fields that name things on the kernel's machine: a file, and a toolchain.

import { withCompletion } from "./complete.js";
import { button, fill, h } from "./dom.js";
import { sendFile } from "./transfer.js";

const OTHER = "other";

/** @param {string} label @param {Child[]} content */
export function field(label, ...content) {
  return h("div", "wb-field", h("span", {}, label), content);
}

/**
 * A path: typed, picked, or the place of a file that was uploaded or dropped here.
 * @param {import("./store.js").Store} store @param {string} label @param {string} placeholder
 */
export function fileField(store, label, placeholder) {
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
  /** @type {Promise<unknown>} */
  let sending = Promise.resolve();

  /** @param {File | undefined} file */
  function upload(file) {
    if (!file) return;
    // The path of the file before must not stand in for one that fails to arrive.
    input.value = "";
    sending = sendFile(store, file, (fraction) => fill(pick, `${Math.round(100 * fraction)}%`))
      .then(
        (path) => (input.value = path),
        (error) => store.set({ complaint: error.message }),
      )
      .finally(() => {
        fill(pick, "Upload…");
        picker.value = "";
        input.dispatchEvent(new Event("change", { bubbles: true }));
      });
  }

  /** @param {DragEvent} event */
  function drop(event) {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    upload(event.dataTransfer.files[0]);
  }

  const element = field(label, h("div", "wb-inline", completion.element, pick, picker));
  element.addEventListener("drop", drop);
  return { input, element, drop, uploaded: () => sending };
}

/** @param {import("./store.js").Store} store @param {(option: HTMLOptionElement) => boolean} preferred */
export function toolchainField(store, preferred) {
  const binary = fileField(store, "Opt binary", "build/bin/my-opt");
  const showBinary = () => (binary.element.hidden = list.value !== OTHER);
  let chosen = false;
  const list = h(
    "select",
    { "aria-label": "Toolchain", onchange: () => ((chosen = true), showBinary()) },
    h("option", { value: "{}" }, "Default"),
    h("option", { value: OTHER }, "Another opt binary…"),
  );
  function prefer() {
    if (!chosen) list.value = [...list.options].find(preferred)?.value ?? "{}";
    showBinary();
  }
  prefer();
  const listed = store.get("toolchains").then(
    (/** @type {{label: string, spec: object}[]} */ found) => {
      list.lastElementChild?.before(
        ...found.map(({ label, spec }) => h("option", { value: JSON.stringify(spec) }, label)),
      );
      prefer();
    },
    (error) => store.set({ complaint: error.message }),
  );
  return {
    list,
    binary: binary.input,
    element: [field("Toolchain", list), binary.element],
    /** The options of `wb.triage` that choose it. @returns {Promise<object>} */
    async value() {
      await Promise.all([!chosen && listed, binary.uploaded()]);
      if (list.value !== OTHER) return JSON.parse(list.value);
      if (binary.input.value.trim()) return { opt: binary.input.value.trim() };
      throw new Error("Give the path of your binary in “Opt binary”, or choose another toolchain.");
    },
  };
}
