// The dataflow graph of the selected stage. Graph and text select each other.

import { button, clamp, download, empty, fill, h, problem, select, svg } from "./dom.js";
import { snapshot } from "./snapshot.js";
import { Text } from "./text.js";

const SHAPES = new Set(["g", "path", "polygon", "polyline", "ellipse", "text"]);
const GEOMETRY = /^(class|d|points|c[xy]|r[xy]|[xy]|transform|text-anchor|font-size|stroke-dasharray)$/;
/** @type {Record<string, string>} */
const SIGNS = { added: "+", modified: "~", replaced: "⇒", moved: "↕" };
/** The classes of views/graph.py for an op's relative error, with the colour and the words for each. */
const ERRORS = [
  [".error-0", "wb-dim", "no error"],
  [".error-1, .error-2", "wb-modified", "error up to 1e-4"],
  [".error-3, .error-4", "wb-removed", "larger error, or undefined"],
];

/** Copies only shapes and words, so nothing active can come in with the picture. @param {Element} from @returns {Child} */
function redraw(from) {
  const children = from.localName === "text" ? from.textContent : [...from.children].map(redraw);
  if (from.localName === "a") return children;
  if (!SHAPES.has(from.localName)) return null;
  const kept = [...from.attributes].filter(({ name }) => GEOMETRY.test(name));
  return svg(from.localName, Object.fromEntries(kept.map(({ name, value }) => [name, value])), children);
}

/** @param {Element | null | undefined} node */
function opOf(node) {
  return Number(node?.getAttribute("class")?.match(/of-op-(\d+)/)?.[1] ?? -1);
}

/** @param {import("./store.js").Store} store */
export function graphPane(store) {
  const canvas = h("div", {
    class: "wb-graph",
    tabindex: 0,
    role: "group",
    "aria-label": "Dataflow graph",
    onclick,
    ondblclick: toggle,
    onkeydown,
  });
  const note = h("div", "wb-notice");
  const key = h("span", "wb-legend");
  const fold = button("Fold or unfold", toggle, { title: "The regions of the selected op; or double-click it" });
  /** @type {Picture | null} */
  let picture = null;
  /** @type {number[] | null} */
  let folded = null;
  let byError = false;
  let [zoom, size, drawn, version] = [1, [0, 0], "", 0];

  const textStage = () => store.stages[store.state.stage]?.text ?? store.textBefore(store.state.stage);
  const selected = () => (store.state.op?.stage === textStage() ? (store.state.op?.op ?? null) : null);
  const blamed = () =>
    store.state.overview?.finding?.places.slice(0, 1).find(({ stage }) => stage === textStage())?.op ?? null;
  /** @param {number | null} op */
  const nodeOf = (op) => canvas.querySelector(`.op.of-op-${op}`);

  /** @param {number} op */
  async function choose(op) {
    const stage = textStage();
    if (stage === null || op < 0) return;
    const line = (await new Text(store, store.run, stage).ops())?.first[op];
    store.set({ op: { stage, op }, line: line ? { stage, line } : null });
  }

  /** @param {MouseEvent} event */
  function onclick(event) {
    choose(opOf(/** @type {Element} */ (event.target).closest(".node, .cluster")));
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    const ops = [...canvas.querySelectorAll(".op")].map(opOf).sort((a, b) => a - b);
    if (step) choose(ops[clamp(ops.indexOf(selected() ?? -1) + step, 0, ops.length - 1)] ?? -1);
    else if (event.key === "Enter") toggle();
    else return;
    event.preventDefault();
  }

  function toggle() {
    const op = selected();
    if (op === null || !picture || !store.source.live) return;
    folded = picture.folded.includes(op) ? picture.folded.filter((other) => other !== op) : [...picture.folded, op];
    version++;
    store.set({});
  }

  /** @param {number} factor */
  function scale(factor) {
    zoom = clamp(zoom * factor, 0.15, 3);
    canvas.firstElementChild?.setAttribute(
      "style",
      `width: ${size[0] * zoom * 1.2}px; height: ${size[1] * zoom * 1.2}px`,
    );
  }

  /** A node that is in sight stays where it is, unless the graph is new. @param {Element | null} node */
  function centre(node, isNew = false) {
    const [box, frame] = [node?.getBoundingClientRect(), canvas.getBoundingClientRect()];
    if (!box) return;
    const inSight =
      box.top > frame.top && box.bottom < frame.bottom && box.left > frame.left && box.right < frame.right;
    if (inSight && !isNew) return;
    canvas.scrollBy(
      (box.left + box.right - frame.left - frame.right) / 2,
      (box.top + box.bottom - frame.top - frame.bottom) / 2,
    );
  }

  function markSelection() {
    const op = selected();
    for (const part of canvas.querySelectorAll(".wb-chosen")) part.classList.remove("wb-chosen");
    for (const part of canvas.querySelectorAll(`.op.of-op-${op}, .from-op-${op}, .to-op-${op}`))
      part.classList.add("wb-chosen");
    fold.disabled = !canvas.querySelector(`.of-op-${op}:is(.folded, .cluster)`);
    requestAnimationFrame(() => centre(nodeOf(op)));
  }

  /** @param {Picture} shown */
  function draw(shown) {
    const source = new DOMParser().parseFromString(shown.svg, "image/svg+xml").documentElement;
    const viewBox = source.getAttribute("viewBox") ?? "0 0 0 0";
    size = viewBox.split(" ").slice(2).map(Number);
    fill(canvas, svg("svg", { viewBox }, [...source.children].map(redraw)));
    const present = Object.keys(SIGNS).filter((status) => canvas.querySelector(`.status-${status}`));
    for (const status of present) {
      for (const node of canvas.querySelectorAll(`.status-${status} text:first-of-type`))
        node.prepend(`${SIGNS[status]} `);
    }
    fill(
      key,
      present.map((status) => h("span", `wb-tag wb-${status}`, `${SIGNS[status]} ${status}`)),
    );
    for (const [classes, tone, words] of ERRORS)
      if (canvas.querySelector(classes)) key.append(h("span", `wb-tag ${tone}`, words));
    const culprit = nodeOf(blamed());
    culprit?.classList.add("wb-blamed");
    culprit?.querySelector("text")?.prepend("! ");
    if (culprit) key.append(h("span", "wb-tag wb-removed", "! at fault"));
    const before = store.source.live ? store.before() : { run: 0, stage: store.textBefore(textStage() ?? 0) ?? 0 };
    if (before && (before.run !== store.run || before.stage !== textStage()))
      key.append(h("span", {}, `against ${store.sideTitle(before)}`));
    scale(clamp((canvas.clientWidth - 16) / (size[0] * 1.2), 0.7, 1) / zoom);
    centre(canvas.querySelector(".focus") ?? canvas.querySelector("[class*=status-]"), true);
  }

  /** @param {() => boolean} stale */
  async function load(stale) {
    const stage = textStage();
    if (store.state.tab !== "Graph" || stage === null) return;
    const subject = `${store.run}/${stage}/${JSON.stringify(store.before())}`;
    if (!drawn.startsWith(`${subject}/`)) {
      [folded, picture, drawn] = [null, null, ""];
      fill(canvas);
      fill(key);
    }
    const inSight = selected() === null || nodeOf(selected()) || !store.source.live;
    if (drawn === `${subject}/${version}` && inSight) return markSelection();
    fill(note, "Laying out the graph…").hidden = false;
    try {
      const answer = await store.ask(
        "graph",
        store.run,
        stage,
        selected() ?? blamed(),
        folded,
        byError,
        store.before(),
      );
      if (stale()) return;
      [picture, drawn] = [answer, `${subject}/${version}`];
      if (picture) draw(picture);
      else (fill(canvas, empty("A report holds one graph, of the stage on which it opens.")), fill(key));
      markSelection();
    } catch (error) {
      if (stale()) return;
      [picture, drawn] = [null, ""];
      fill(canvas, problem(error));
    }
    const advice = store.source.live && picture?.partial && " Select an op to see its neighbourhood.";
    fill(note, picture?.notice, advice).hidden = !picture?.notice;
  }

  /** @type {[string, string][]} */
  const colours = [
    ["changes", "Colour by change"],
    ["error", "Colour by error"],
  ];
  const colouring = select("Colour", colours, (by) => ((byError = by === "error"), version++, store.set({})));
  const bar = h(
    "div",
    "wb-bar",
    h(
      "span",
      "wb-group",
      button("−", () => scale(0.8), { "aria-label": "Zoom out" }),
      button("+", () => scale(1.25), { "aria-label": "Zoom in" }),
    ),
    store.source.live && fold,
    store.source.live && colouring,
    button(
      "Save SVG",
      () =>
        picture &&
        canvas.firstElementChild &&
        download(`stage-${textStage()}.svg`, snapshot(canvas.firstElementChild, key)),
    ),
    button("Save DOT", () => picture && download(`stage-${textStage()}.dot`, picture.dot)),
    key,
  );
  store.watch(
    (state) => [state.tab, state.overview?.run, textStage(), JSON.stringify(store.before()), selected(), version],
    load,
  );
  return { element: h("div", "wb-pane", bar, note, canvas) };
}
