// The viewer's state, and a cache in front of its source.

import { clamp } from "./dom.js";
import { Kept } from "./kept.js";

const CACHED_ANSWERS = 1500;

export class Store {
  /** @param {Source} source @param {Session} session @param {string} widget what tells it from other widgets */
  constructor(source, session, widget = "") {
    this.source = source;
    this.kept = new Kept(widget);
    /** Rewords a message of the kernel for this kind of widget. @type {(text: string) => string} */
    this.reword = String;
    /** @type {State} */
    this.state = {
      session,
      overview: null,
      stage: 0,
      base: null,
      op: null,
      line: null,
      tab: "IR",
      value: null,
      only: null,
      setup: false,
      complaint: "",
      silent: false,
    };
    /** @type {(() => void)[]} */
    this.watchers = [];
    /** @type {Map<string, {promise: Promise<any>, value?: any}>} */
    this.cache = new Map();
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    this.state = { ...this.state, ...changes };
    for (const watcher of this.watchers) watcher();
  }

  /**
   * Calls `react` now, and whenever one of the values from `depends` changes.
   * Slow work asks `stale()` whether a later call has overtaken it.
   * @param {(state: State) => unknown[]} depends @param {(stale: () => boolean) => unknown} react
   */
  watch(depends, react) {
    /** @type {unknown[] | undefined} */
    let seen;
    const watcher = () => {
      const now = depends(this.state);
      if (seen && now.every((value, index) => value === seen?.[index])) return;
      seen = now;
      react(() => seen !== now);
    };
    this.watchers.push(watcher);
    watcher();
  }

  get run() {
    return this.state.overview?.run ?? 0;
  }

  get stages() {
    return this.state.overview?.stages ?? [];
  }

  /** An answer that never changes. @param {string} kind @param {unknown[]} args @returns {Promise<any>} */
  get(kind, ...args) {
    const key = JSON.stringify([kind, args]);
    const entry = this.cache.get(key) ?? { promise: this.source.ask(kind, args) };
    if (!this.cache.delete(key)) {
      entry.promise.then(
        (value) => (entry.value = value),
        () => this.cache.delete(key),
      );
    }
    this.cache.set(key, entry);
    if (this.cache.size > CACHED_ANSWERS) this.cache.delete(this.cache.keys().next().value ?? "");
    return entry.promise;
  }

  /** The same if it is here already, else undefined. @param {string} kind @param {unknown[]} args */
  peek(kind, ...args) {
    return this.cache.get(JSON.stringify([kind, args]))?.value;
  }

  /** @param {string} kind @param {unknown[]} args */
  ask(kind, ...args) {
    return this.source.ask(kind, args);
  }

  /** Asks the kernel to do something, and shows a refusal. @param {string} kind @param {unknown[]} args */
  act(kind, ...args) {
    return this.attempt(() => this.ask(kind, ...args));
  }

  /** Does what the user asked for, and shows why if it fails. @param {() => Promise<unknown>} action */
  async attempt(action) {
    this.set({ complaint: "" });
    await action().catch((error) => this.set({ complaint: error.message }));
  }

  /** The stage that this one is compared with, as the owner of its text. @returns {Side | null} */
  before() {
    const { base, stage } = this.state;
    if (base && base.run !== this.run) return base;
    const text = base ? this.stages[base.stage]?.text : this.textBefore(stage);
    return text == null ? null : { run: this.run, stage: text };
  }

  /** @param {number} stage @param {Partial<State>} [more] */
  go(stage, more = {}) {
    const to = clamp(stage, 0, this.stages.length - 1);
    this.set({ stage: to, ...(to === this.state.stage ? {} : { line: null, value: null }), ...more });
  }

  /** Shows a line, and selects an op on it. @param {number} stage @param {number | null} line @param {number} [op] */
  show(stage, line, op) {
    const text = this.stages[stage]?.text ?? stage;
    const selection = op === undefined ? {} : { op: { stage: text, op } };
    this.go(stage, { tab: "IR", base: null, line: line ? { stage: text, line } : null, ...selection });
  }

  /** The nearest stage before this one that has a text. @param {number} stage */
  textBefore(stage) {
    return this.stages.findLast((row, index) => index < stage && row.text !== null)?.text ?? null;
  }

  /** @param {Side} side */
  sideTitle({ run, stage }) {
    const other = this.state.session.runs.find(({ id }) => id === run && id !== this.run);
    return other ? `${other.label}, stage ${stage}` : this.title(stage);
  }

  /** @param {number} stage */
  title(stage) {
    return `${stage} ${this.stages[stage]?.name ?? ""}`;
  }
}
