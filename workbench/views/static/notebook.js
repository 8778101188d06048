// Keeps the output that stands in for the widget in a saved notebook up to date.
// The kernel does that too, but JupyterLab forgets which output the kernel means when the page is reloaded.

/** @param {WidgetModel} model @param {import("./store.js").Store} store */
export function keepSaved(model, store) {
  const marker = `class="${model.get("_saved")}"`;
  store.watch(
    (state) => [JSON.stringify(state.session.runs), state.session.current],
    async (stale) => {
      const cells = model.widget_manager?.context?.model?.cells;
      const saved = cells && (await store.ask("saved").catch(() => null));
      if (!cells || !saved || stale()) return;
      for (const { outputs } of cells) {
        for (let index = 0; outputs && index < outputs.length; index++) {
          const { data, metadata, type } = outputs.get(index);
          const html = String(data["text/html"] ?? "");
          if (type === "display_data" && html.includes(marker) && html !== saved["text/html"])
            outputs.set(index, { output_type: type, data: { ...data, ...saved }, metadata });
        }
      }
    },
  );
}
