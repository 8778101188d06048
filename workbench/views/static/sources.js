// The two sources of data: a kernel, and the payloads of a report.

import { compareTexts } from "./line_diff.js";
import { searchPattern } from "./syntax.js";

const TICK_MS = 400;
const SILENT_TICKS = 6;

/** @type {Record<string, new (buffer: ArrayBuffer) => ArrayBufferView>} */
const ARRAYS = {
  uint8: Uint8Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
};

/**
 * Parses an answer, with its arrays put back in place.
 * @param {string} json @param {(data: any) => ArrayBuffer} bytesOf
 */
function revive(json, bytesOf) {
  if (!json.includes('"$array"')) return JSON.parse(json);
  return JSON.parse(json, (_, value) => {
    if (!value?.$array) return value;
    const array = new ARRAYS[value.$array](bytesOf(value.data));
    if (array instanceof Int32Array) for (let i = 1; i < array.length; i++) array[i] += array[i - 1];
    return array;
  });
}

/**
 * @param {WidgetModel} model @param {(silent: boolean) => void} onsilence hears when the kernel stops and starts to answer
 * @returns {Source & {close(): void}}
 */
export function kernelSource(model, onsilence) {
  /** @type {Map<string, {resolve(value: unknown): void, reject(error: Error): void}>} */
  const waiting = new Map();
  /** @type {unknown[]} */
  let batch = [];
  // Every view of a widget hears every reply.
  const prefix = Math.random().toString(36).slice(2);
  let serial = 0;
  // An answer may be slow because it is hard. An empty list of requests tells that from a kernel that is not listening.
  let ticks = 0;
  const watch = setInterval(() => {
    if (!waiting.size && ticks < SILENT_TICKS) return void (ticks = 0);
    if (++ticks === 2) send([]);
    if (ticks === SILENT_TICKS) onsilence(true);
  }, TICK_MS);

  /** @param {unknown[]} requests @param {ArrayBuffer[]} [buffers] */
  function send(requests, buffers) {
    try {
      model.send({ requests }, undefined, buffers);
    } catch {
      // The kernel is gone, which its silence will show.
    }
  }

  /** @param {{replies: {id: string, json?: string, error?: string, place?: number[]}[]}} message @param {DataView[]} buffers */
  function receive({ replies }, buffers) {
    /** @param {number} index */
    const bytesOf = (index) => {
      const { buffer, byteOffset, byteLength } = buffers[index];
      return /** @type {ArrayBuffer} */ (buffer.slice(byteOffset, byteOffset + byteLength));
    };
    if (ticks >= SILENT_TICKS) onsilence(false);
    ticks = 0;
    for (const { id, json, error, place } of replies) {
      if (json === undefined) waiting.get(id)?.reject(new Error(error, { cause: place }));
      else waiting.get(id)?.resolve(revive(json, bytesOf));
      waiting.delete(id);
    }
  }
  model.on("msg:custom", receive);

  return {
    live: true,
    close: () => (model.off("msg:custom", receive), clearInterval(watch)),
    ask(kind, args, bytes) {
      const request = { id: `${prefix}-${serial++}`, kind, args };
      if (bytes) send([request], [bytes]);
      else if (batch.push(request) === 1) {
        queueMicrotask(() => {
          send(batch);
          batch = [];
        });
      }
      return new Promise((resolve, reject) => waiting.set(request.id, { resolve, reject }));
    },
  };
}

/** @param {string} text */
function fromBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes.buffer;
}

/** @returns {Source} */
export function embeddedSource() {
  /** @param {string} kind @param {unknown[]} args */
  async function open(kind, args) {
    const payload = document.getElementById([kind, ...args].join("/"))?.textContent;
    if (!payload) return null;
    const stream = new Blob([fromBase64(payload)]).stream().pipeThrough(new DecompressionStream("deflate"));
    return revive(await new Response(stream).text(), fromBase64);
  }

  /** @type {Promise<{batch: number, page: number}>} */
  const sizes = open("sizes", []);
  /** @type {{number: number, stages: Promise<any[]>} | undefined} */
  let batch;

  /**
   * Its details, and its text if the report holds no more of it than that.
   * @param {number} stage @returns {Promise<{stage: unknown, text?: string, functions?: unknown[]}>}
   */
  async function kept(stage) {
    const size = (await sizes).batch;
    const number = Math.floor(stage / size);
    if (batch?.number !== number) batch = { number, stages: open("stages", [number]) };
    return (await batch.stages)[stage % size];
  }

  /** @param {number} stage @returns {Promise<string[]>} */
  async function lines(stage) {
    const { text } = await kept(stage);
    if (text !== undefined) return text.split("\n");
    const pages = [];
    for (let page; (page = await open("page", [0, stage, pages.length]));) pages.push(page);
    return pages.flat();
  }

  /** What a kernel would work out on demand. @type {Record<string, (...args: any[]) => Promise<unknown>>} */
  const derived = {
    diff: async (_, after, __, before, plain) => compareTexts(await lines(before), await lines(after), plain),
    stage: async (_, stage) => (await kept(stage)).stage,
    functions: async (_, stage) => (await kept(stage)).functions,
    length: async (_, stage) => (await lines(stage)).length,
    summary: async (_, stage) => ({ text: `${(await lines(stage)).length} lines`, dialects: {} }),
    async page(_, stage, page) {
      const size = (await sizes).page;
      return (await lines(stage)).slice(page * size, (page + 1) * size);
    },
    marks: async () => ({}),
    graph: (run, stage) => open("graph", [run, stage]),
    block: (run, stage, op, name) => open("block", [run, stage, op, name]),
    async find(_, stage, query) {
      const pattern = searchPattern(query);
      return (await lines(stage)).flatMap((line, index) => (line.search(pattern) >= 0 ? [index + 1] : []));
    },
    async occurrences(run, stages, query) {
      const counts = [];
      for (const stage of stages) counts.push(/** @type {number[]} */ (await derived.find(run, stage, query)).length);
      return counts;
    },
  };

  return { live: false, ask: async (kind, args) => (await open(kind, args)) ?? derived[kind]?.(...args) ?? null };
}
