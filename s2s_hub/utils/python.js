/** Python's semantics for text, and the constants of the Python modules, for the scripts that mirror them. */

import constants from "../../constants.js";

const ESCAPES = /** @type {Record<string, string>} */ ({
  A: "^",
  Z: "$",
  d: "\\p{Nd}",
  D: "\\P{Nd}",
  s: "\\p{White_Space}",
  S: "\\P{White_Space}",
});
const WORD_CLASS = "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\u200c\\u200d";
const WHITESPACE = "[\\p{White_Space}\\x1c-\\x1f]";
/** @type {Map<string, RegExp>} */
const compiledPatterns = new Map();

/**
 * Return the upper-case globals of a Python module, with its regular expressions compiled.
 *
 * @param {string} moduleName
 * @returns {Record<string, any>}
 */
export function getConstants(moduleName) {
  return new Proxy(constants[moduleName], {
    get(values, name) {
      if (!(name in values)) throw new ReferenceError(`${moduleName} has no constant ${String(name)}.`);
      const value = values[String(name)];
      return value?.regex === undefined ? value : compilePattern(value.regex);
    },
  });
}

/** Convert a pattern of Python's `regex` package. The result is global by default. @param {string} pattern */
export function compilePattern(pattern, flags = "g") {
  const key = `${flags}/${pattern}`;
  const compiled = compiledPatterns.get(key) ?? new RegExp(convertPattern(pattern), `${flags}u`);
  compiledPatterns.set(key, compiled);
  return compiled;
}

/** @param {string} pattern */
function convertPattern(pattern) {
  let isInClass = false;
  return pattern.replace(/\\p\{(?:Han|Hiragana|Katakana)\}|\\.|[[\]$.]/gsu, (token) => {
    if (token === "[" || token === "]") isInClass = token === "[";
    if (token.length > 3) return token.replace("{", "{Script=");
    if (token === "\\w") return isInClass ? WORD_CLASS : `[${WORD_CLASS}]`;
    if (/^\\["'#&~ -]/.test(token)) return `\\x${token.charCodeAt(1).toString(16)}`;
    if (token.length > 1) return ESCAPES[token[1]] ?? token;
    return isInClass ? token : ({ $: "(?=\\n?$)", ".": "[^\\n]" }[token] ?? token);
  });
}

/** `pattern.search(text)` @param {RegExp} pattern @param {string} text */
export function search(pattern, text) {
  return execute(pattern, text, 0);
}

/** `pattern.match(text, index)` @param {RegExp} pattern @param {string} text */
export function matchAt(pattern, text, index = 0) {
  return execute(new RegExp(pattern, "uy"), text, index);
}

/** @param {RegExp} pattern @param {string} text @param {number} index */
function execute(pattern, text, index) {
  pattern.lastIndex = index;
  const match = pattern.exec(text);
  pattern.lastIndex = 0;
  return match;
}

/** The whole text of each match. @param {RegExp} pattern @param {string} text @returns {string[]} */
export function findAll(pattern, text) {
  return text.match(pattern) ?? [];
}

/** `text[start:end]`, in code points. @param {string} text @param {number} start @param {number} [end] */
export function slice(text, start, end) {
  return [...text].slice(start, end).join("");
}

/** `len(text)` @param {string} text */
export const getLength = (text) => [...text].length;
/** `text.split()` @param {string} text */
export const splitWords = (text) => text.split(compilePattern(`${WHITESPACE}+`)).filter(Boolean);
/** @param {string} text */
export const strip = (text) => rstrip(text).replace(compilePattern(`^${WHITESPACE}+`), "");
/** @param {string} text */
export const rstrip = (text) => text.replace(compilePattern(`(?<!${WHITESPACE})${WHITESPACE}+\\Z`), "");
/** @param {string} text */
export const isSpace = (text) => text !== "" && strip(text) === "";
/** @param {string} text */
export const isAlphanumeric = (text) => /^[\p{L}\p{N}]+$/u.test(text);
/** @param {string} text */
export const isLower = (text) => /\p{Lowercase}/u.test(text) && !/[\p{Uppercase}\p{Lt}]/u.test(text);
/** @param {string} text */
export const isUpper = (text) => /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text);
/** @param {string} text */
export const isTitle = (text) =>
  /\p{Cased}/u.test(text) && !/\p{Cased}[\p{Uppercase}\p{Lt}]|(?<!\p{Cased})\p{Lowercase}/u.test(text);

/** @param {string} text */
export function capitalize(text) {
  const first = slice(text, 0, 1);
  const upper = first.toUpperCase();
  return slice(upper, 0, 1) + slice(upper, 1).toLowerCase() + text.toLowerCase().slice(first.toLowerCase().length);
}

/** `quote_text` @param {string} text */
export function quoteText(text, limit = 60) {
  return `“${getLength(text) <= limit ? text : `${slice(text, 0, limit - 1)}…`}”`;
}

/** `zlib.crc32(text.encode())` @param {string} text */
export function computeCrc32(text) {
  let checksum = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    checksum ^= byte;
    for (let bit = 0; bit < 8; bit++) checksum = (checksum >>> 1) ^ (checksum & 1 ? 0xedb88320 : 0);
  }
  return ~checksum >>> 0;
}

/** `base64.b64decode(text)` @param {string} text */
export const decodeBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
