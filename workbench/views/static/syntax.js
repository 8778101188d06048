// Colours a line of MLIR, and finds where a name is defined. Both work on text alone, so on any dialect.

import { h } from "./dom.js";

const LONGEST_LINE = 2000;
const TOKEN = new RegExp(
  [
    /(?<comment>\/\/.*)/,
    /(?<op>(?<=^\s*(?:%[^=]*= )?)(?:"[\w$.]+"|[a-z_][\w$.]*))/,
    /(?<string>"(?:[^"\\]|\\.)*"?)/,
    /(?<value>%[\w$.-]+)/,
    /(?<symbol>[@^](?:[\w$.-]+|"[^"]*"))/,
    /(?<alias>#[\w$.]+)/,
    /(?<type>![\w$.]+|\b(?:tensor|memref|vector|complex)(?:<[^<>,]*(?:>|(?=,))|\b)|\b(?:[su]?i\d+|b?f\d+\w*|index)\b)/,
    /(?<number>-?\b\d[\w.]*(?:(?<=e)[+-]\d+)?)/,
    /[\w$.]+/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);
const NAME = /[%@^#!][\w$.-]+|@"[^"]*"/g;

/**
 * As `views/answers.py` has it: a query that ends in a digit is a type, a name or a number, and is found only whole.
 * @param {string} query
 */
export function searchPattern(query) {
  const literal = query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const start = /^[a-z]/i.test(query) ? "(?:(?<![a-z])|(?<=[\\d?\\]*]x))" : /^\d/.test(query) ? "(?<!\\d)" : "";
  return new RegExp(/\d$/.test(query) ? `${start}${literal}(?!\\d)` : literal, "gi");
}

/**
 * @param {string} line @param {number[]} changed start, end, start, ... @param {string} query
 * @returns {Child[]}
 */
export function highlight(line, changed, query) {
  const text = line.slice(0, LONGEST_LINE);
  const classes = new Array(text.length).fill("");
  /** @param {number} start @param {number} end @param {string} name */
  const paint = (start, end, name) => {
    for (let i = start; i < Math.min(end, text.length); i++) classes[i] += ` wb-${name}`;
  };
  /** @type {(string | undefined)[]} */
  const names = [];
  for (const match of text.matchAll(TOKEN)) {
    const kind = Object.entries(match.groups ?? {}).find(([, value]) => value)?.[0];
    const end = match.index + match[0].length;
    if (kind) paint(match.index, end, kind);
    if (/^[%@^#!]/.test(match[0])) for (let i = match.index; i < end; i++) names[i] = match[0];
  }
  for (let i = 0; i < changed.length; i += 2) paint(changed[i], changed[i + 1], "changed");
  for (const hit of query ? text.matchAll(searchPattern(query)) : [])
    paint(hit.index, hit.index + hit[0].length, "hit");

  const pieces = [];
  for (let start = 0, end = 1; start < text.length; end++) {
    if (end < text.length && classes[end] === classes[start] && names[end] === names[start]) continue;
    const piece = text.slice(start, end);
    pieces.push(classes[start] ? h("span", { class: classes[start].trim(), "data-name": names[start] }, piece) : piece);
    start = end;
  }
  const cut = line.length - text.length;
  return [pieces, cut > 0 && h("span", "wb-comment", ` … ${cut.toLocaleString("en")} more characters`)];
}

/** Not those in a comment, such as the predecessors of a block. @param {string} text @returns {string[]} */
function namesIn(text) {
  return text.replace(/\s\/\/ .*/, "").match(NAME) ?? [];
}

/** The names that a line defines as results, aliases or a block. @param {string} line */
function defined(line) {
  return namesIn(line.match(/^\s*(?:[%#!][^=]*=|\^.*)/)?.[0] ?? "");
}

/** The values and symbols that a line uses. @param {string} line */
export function usedNames(line) {
  const own = defined(line);
  return [...new Set(namesIn(line))].filter((name) => /^[%@^]/.test(name) && !own.includes(name));
}

/**
 * The number of the line that defines a name used on line `from`, or 0.
 * Names repeat from region to region, so the search skips the regions that have closed.
 * @param {string[]} lines @param {number} from @param {string} name
 */
export function definition(lines, from, name) {
  /** @param {string} line */
  const defines = (line) => line.includes(name) && defined(line).includes(name);
  if (name[0] === "@") {
    const generic = `sym_name = "${name.slice(1).replaceAll('"', "")}"`;
    const declares = /^\s*[\w.]*(?:func|global|module|executable|sequence)[\w.]* [^@%]*(@[\w$.-]+|@"[^"]*")/;
    /** @param {string} line */
    const isIt = (line) => !/call|launch/.test(line.split("@")[0]) && line.match(declares)?.[1] === name;
    return lines.findIndex((line) => line.includes(generic) || (line.includes(name) && isIt(line))) + 1;
  }
  if (name[0] === "#" || name[0] === "!") return lines.findIndex(defines) + 1;

  // A block's label stands one level left of its ops.
  /** @param {string} line */
  const depthOf = (line) => line.search(/\S/) + (/^\s*\^/.test(line) ? 2 : 0);
  const start = depthOf(lines[from - 1]);
  // An op that opens a region names its arguments. If it only uses the name, one further out defines it.
  let opener = lines[from - 1].trimEnd().endsWith("{") && name[0] === "%" ? from : 0;
  for (const step of [-1, 1]) {
    for (let at = from - 1, depth = start; at >= 0 && at < lines.length; at += step) {
      const [line, here] = [lines[at], depthOf(lines[at])];
      if (here < 0 || here > depth) continue;
      if (here < start && name[0] === "^") break; // A branch stays in its region.
      if (defines(line)) return at + 1;
      if (here < depth && step < 0 && name[0] === "%" && namesIn(line).includes(name)) opener = at + 1;
      depth = here;
    }
    if (opener) return opener;
  }
  return 0;
}
