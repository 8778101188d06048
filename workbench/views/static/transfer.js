// Files to and from the kernel. They go in pieces, since Jupyter drops a message of over 10 MB.

import { download } from "./dom.js";

const PIECE = 4 << 20;

/**
 * Gives the path at which the kernel keeps the file.
 * @param {import("./store.js").Store} store @param {File} file @param {(fraction: number) => void} [onprogress]
 * @returns {Promise<string>}
 */
export async function sendFile(store, file, onprogress) {
  const path = await store.ask("begin_upload", file.name, file.size);
  for (let start = 0; start < file.size; start += PIECE) {
    onprogress?.(start / file.size);
    await store.source.ask("upload", [path], await file.slice(start, start + PIECE).arrayBuffer());
  }
  return path;
}

/**
 * Has the kernel make a file, and saves it.
 * @param {import("./store.js").Store} store @param {string} kind @param {unknown[]} args
 */
export async function saveFile(store, kind, ...args) {
  /** @type {Offer} */
  const { id, name, size } = await store.ask(kind, ...args);
  const pieces = [];
  for (let start = 0; start < size; start += pieces[pieces.length - 1].length)
    pieces.push(await store.ask("piece", id, start));
  download(name, new Blob(pieces));
}
