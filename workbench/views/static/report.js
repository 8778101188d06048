// The report's entry: mounts the viewer on the embedded data, and keeps the address in step with it.

import { button, copy, fill, h } from "./dom.js";
import { embeddedSource } from "./sources.js";
import { Store } from "./store.js";
import { viewer } from "./viewer.js";

async function openReport() {
  const store = new Store(embeddedSource(), { runs: [], current: 0, revision: 0, progress: null });
  /** @type {Overview & {opening: number}} */
  const overview = await store.ask("overview", 0);
  const root = viewer(store, null);
  const tabs = [...root.querySelectorAll("[role=tab]")].map((tab) => tab.textContent);
  document.querySelector("main")?.replaceChildren(root);

  function readAddress() {
    const address = new URLSearchParams(location.hash.slice(1));
    /** @param {string} name */
    const number = (name) => {
      const value = Number.parseInt(address.get(name) ?? "");
      return value >= 0 && (name === "line" || value < overview.stages.length) ? value : null;
    };
    const [stage, line, base] = [number("stage") ?? overview.opening, number("line"), number("base")];
    const text = overview.stages[number("of") ?? stage].text;
    const tab = address.get("tab");
    store.set({
      overview,
      stage,
      line: line && text !== null ? { stage: text, line } : null,
      base: base === null ? null : { run: 0, stage: base },
      tab: tab && tabs.includes(tab) ? tab : "IR",
    });
  }

  function fragment() {
    const { stage, line, base, tab } = store.state;
    const other = line && line.stage !== overview.stages[stage].text;
    const parts = {
      stage,
      line: line?.line,
      of: other ? line.stage : undefined,
      base: base?.stage,
      tab: tab === "IR" ? undefined : tab,
    };
    const text = Object.entries(parts).flatMap(([name, value]) => (value === undefined ? [] : `${name}=${value}`));
    return `#${text.join("&")}`;
  }

  const address = h("input", { type: "text", readonly: true, hidden: true, "aria-label": "Link" });
  const share = button("Copy link", copyLink, { title: "A link to this stage and line" });
  root.querySelector(".wb-stage")?.append(address, share);

  async function copyLink() {
    // JupyterLab shows a copy of the file in a frame, and tells the file's own address by a <base>.
    // Its query may hold the reader's own token for the server.
    address.value = Object.assign(new URL(document.baseURI), { search: "", hash: fragment() }).href;
    address.hidden = await copy(address.value);
    if (address.hidden) fill(share, "Copied");
    else address.select();
  }

  function writeAddress() {
    fill(share, "Copy link");
    address.hidden = true;
    try {
      history.replaceState(null, "", new URL(fragment(), location.href));
    } catch {
      // A frame may have no address to change, and a browser limits how often. "Copy link" serves then.
    }
  }

  readAddress();
  addEventListener("hashchange", readAddress);
  store.watch((state) => [state.stage, state.line, state.base, state.tab], writeAddress);
  root.focus();
}

openReport();
