// Completion for a text field.

import { fill, h } from "./dom.js";

const MOST = 100;

/**
 * @param {HTMLInputElement | HTMLTextAreaElement} field
 * @param {RegExp} word matches the part before the caret that is being typed
 * @param {(typed: string) => Promise<string[]>} suggest
 */
export function withCompletion(field, word, suggest) {
  const id = `wb-${Math.random().toString(36).slice(2)}`;
  const menu = h("div", {
    id,
    class: "wb-menu",
    role: "listbox",
    "aria-label": "Completions",
    hidden: true,
    tabindex: -1,
    onmousedown: (event) => event.preventDefault(),
  });
  /** @type {string[]} */
  let options = [];
  let [active, serial, more] = [0, 0, false];

  const typed = () => field.value.slice(0, field.selectionStart ?? 0).match(word)?.[0];

  /** @param {string[]} found */
  function show(found, at = 0) {
    [options, active] = [found, at];
    menu.hidden = !options.length;
    field.setAttribute("aria-activedescendant", options[active] ? `${id}-${active}` : "");
    fill(
      menu,
      options.map((option, index) =>
        h(
          "div",
          {
            id: `${id}-${index}`,
            role: "option",
            "aria-selected": String(index === active),
            onmousedown: () => accept(option),
          },
          option,
        ),
      ),
      more && h("p", "wb-dim", "There are more. Type on to narrow the list."),
    );
    const row = /** @type {HTMLElement | undefined} */ (menu.children[active]);
    menu.scrollTop = row ? row.offsetTop - menu.clientHeight / 2 : 0;
    // A notebook clips what leaves the output.
    const [box, frame] = [field.getBoundingClientRect(), (field.closest(".wb") ?? field).getBoundingClientRect()];
    menu.classList.toggle("wb-above", frame.bottom - box.bottom < box.top - frame.top);
  }

  function close() {
    serial++;
    show([]);
  }

  async function open() {
    const [mine, start] = [++serial, typed()];
    const found = start === undefined ? [] : await suggest(start).catch(() => []);
    if (mine !== serial) return;
    more = found.length > MOST;
    // With nothing typed there is nothing to complete, so Tab goes on to the next field.
    show(found.includes(start ?? "") ? [] : found.slice(0, MOST), start ? 0 : -1);
  }

  /** @param {string} option */
  function accept(option) {
    const end = field.selectionStart ?? 0;
    field.setRangeText(option, end - (typed() ?? "").length, end, "end");
    field.dispatchEvent(new Event("change"));
    if (option.endsWith("/")) open();
    else close();
  }

  field.setAttribute("aria-autocomplete", "list");
  field.setAttribute("aria-controls", id);
  field.addEventListener("input", open);
  field.addEventListener("blur", close);
  /** @type {HTMLElement} */ (field).addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: options.length - (active < 0 ? 0 : 1) }[event.key];
    if (!options.length) return void (event.key === "ArrowDown" && field instanceof HTMLInputElement && open());
    if (event.ctrlKey || event.metaKey) return close();
    if (step !== undefined) show(options, (active + step) % options.length);
    else if ((event.key === "Enter" || event.key === "Tab") && active >= 0) accept(options[active]);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
  return { element: h("div", "wb-completing", field, menu), open };
}
