// The text of one stage, fetched a page at a time.

import { range } from "./dom.js";

export class Text {
  /** @param {import("./store.js").Store} store @param {number} run @param {number} stage */
  constructor(store, run, stage) {
    this.store = store;
    this.run = run;
    this.stage = stage;
    this.pageSize = store.state.overview?.pageSize ?? 1;
  }

  /** @param {number} line */
  pageOf(line) {
    return Math.floor((line - 1) / this.pageSize);
  }

  /** Undefined until its page is here. @param {number} line @returns {string | undefined} */
  peek(line) {
    return this.store.peek("page", this.run, this.stage, this.pageOf(line))?.[(line - 1) % this.pageSize];
  }

  /** @param {number} line @returns {Promise<string>} */
  async line(line) {
    return (await this.store.get("page", this.run, this.stage, this.pageOf(line)))[(line - 1) % this.pageSize];
  }

  /** @returns {Promise<number>} */
  length() {
    return this.store.get("length", this.run, this.stage);
  }

  /** @returns {Promise<string[]>} */
  async lines() {
    const pages = range(this.pageOf(await this.length()) + 1);
    return (await Promise.all(pages.map((page) => this.store.get("page", this.run, this.stage, page)))).flat();
  }

  /** Null for a stage that no toolchain could read. @returns {Promise<OpTable | null>} */
  ops() {
    return this.store.get("ops", this.run, this.stage);
  }

  /** The innermost op on a line, or -1. @param {number} line */
  async opAt(line) {
    const ops = await this.ops();
    return ops ? ops.first.findLastIndex((first, op) => first > 0 && first <= line && line <= ops.last[op]) : -1;
  }
}
