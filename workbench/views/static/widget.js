// The widgets' entry: mounts the viewer, or one view alone, on a kernel, and keeps the traits in step.

import { fill, h, problem } from "./dom.js";
import { graphPane } from "./graph.js";
import { irPane } from "./ir_pane.js";
import { keepSaved } from "./notebook.js";
import { inFormWords, setupForm } from "./setup.js";
import { kernelSource } from "./sources.js";
import { Store } from "./store.js";
import { arrayChooser } from "./tensor.js";
import { Text } from "./text.js";
import { alerts, frame, viewer } from "./viewer.js";

/** @type {Record<string, (store: Store, model: WidgetModel) => HTMLElement>} */
const VIEWS = {
  case: (store, model) => (keepSaved(model, store), viewer(store, null)),
  workbench(store, model) {
    store.reword = inFormWords;
    keepSaved(model, store);
    return viewer(store, setupForm(store, model.get("_file")));
  },
  diff(store) {
    const { keys, element } = irPane(store);
    return frame(keys, alerts(store), h("div", "wb-alone", element));
  },
  graph(store) {
    store.set({ tab: "Graph" });
    return frame({}, alerts(store), h("div", "wb-alone", graphPane(store).element));
  },
  tensor(store) {
    const page = h("div", "wb-page");
    store
      .ask("arrays", 0, 0, null)
      .then((arrays) => arrayChooser(store, arrays, 0, null), problem)
      .then((view) => fill(page, view));
    return frame({}, alerts(store), page);
  },
};

/** @param {WidgetModel} model @param {Store} store @returns {Record<string, () => unknown>} listeners for the model */
function synchronise(model, store) {
  let [fetching, writing] = [false, false];
  let revision = -1;

  /** Stages can come faster than they are drawn, so only the latest overview is fetched. */
  async function onSession() {
    /** @type {Session} */
    const session = model.get("_session");
    store.set({ session });
    if (fetching || session.revision === revision) return;
    [fetching, revision] = [true, session.revision];
    /** @type {Overview | null} */
    const overview =
      session.current === null ? null : await store.ask("overview", session.current).catch(() => store.state.overview);
    fetching = false;
    const another = overview?.run !== store.state.overview?.run;
    writing = true;
    store.set({
      overview,
      ...(another ? { base: null, only: null, value: null, op: null, line: null } : {}),
      ...(overview?.name?.number !== store.state.overview?.name?.number ? { setup: false, complaint: "" } : {}),
      stage: stageIn(overview),
    });
    writing = false;
    if (another) onOp();
    onSession();
  }

  /** @param {Overview | null} overview */
  const stageIn = (overview) => Math.max(0, Math.min(model.get("stage"), (overview?.stages.length ?? 0) - 1));

  function onStage() {
    if (writing || !store.state.overview) return;
    writing = true;
    store.go(stageIn(store.state.overview));
    writing = false;
  }

  async function onOp() {
    /** @type {OpRef | null} */
    const op = model.get("op");
    if (writing || !store.state.overview || JSON.stringify(op) === JSON.stringify(store.state.op)) return;
    const text = op && store.stages[op.stage]?.text;
    if (!op || text == null) return store.set({ op: null });
    const line = (await new Text(store, store.run, text).ops())?.first[op.op];
    store.set({ op: { stage: text, op: op.op }, line: line ? { stage: text, line } : null });
  }

  /** @param {"stage" | "op"} name */
  const publish = (name) => {
    if (writing || !store.state.overview) return;
    writing = true;
    model.set(name, store.state[name]);
    model.save_changes();
    writing = false;
  };
  store.watch(
    (state) => [state.stage],
    () => publish("stage"),
  );
  store.watch(
    (state) => [state.op],
    () => publish("op"),
  );
  onSession();
  return { "change:_session": onSession, "change:stage": onStage, "change:op": onOp };
}

export default {
  /** @param {{model: WidgetModel, el: HTMLElement}} context */
  render({ model, el }) {
    const source = kernelSource(model, (silent) => store.set({ silent }));
    const store = new Store(source, model.get("_session"), model.get("_saved"));
    // The output after this one holds the verdict for readers without a kernel.
    const hideSaved = h(
      "style",
      {},
      `.jp-OutputArea-child:has(.${model.get("_saved")}), .${model.get("_saved")} {display: none !important}`,
    );
    el.append(hideSaved, VIEWS[model.get("_view")](store, model));
    const listeners = Object.entries(synchronise(model, store));
    for (const [event, listener] of listeners) model.on(event, listener);
    return () => {
      source.close();
      for (const [event, listener] of listeners) model.off(event, listener);
    };
  },
};
