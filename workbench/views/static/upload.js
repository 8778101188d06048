// Sends a file to the kernel in pieces, since Jupyter drops a message of over 10 MB.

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
