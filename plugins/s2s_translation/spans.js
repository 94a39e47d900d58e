/** Replaces the spans that translation must not change by sentinels. It mirrors spans.py. */

import { compilePattern, findAll, getConstants, getLength, search } from "../s2s_hub/utils/python.js";

/** @typedef {{ kind: string, source: string, output: string, partner?: string }} Span */
/** @typedef {[start: number, end: number, kind: string, output: string]} Match */

const {
  DEFAULT_SPAN_PATTERNS,
  EMBEDDED_FORMAT,
  FIRST_SENTINEL,
  INLINE_KINDS,
  INSIDE_WORD,
  SENTINEL,
  TAG_NAME_PATTERN,
} = getConstants("s2s_translation.spans");

export class SpanTable {
  /** @type {Record<string, Span>} */
  bySentinel = Object.create(null);
  #count = 0;

  /** @param {string} kind @param {string} source */
  add(kind, source, output = source) {
    const sentinel = String.fromCodePoint(FIRST_SENTINEL + this.#count++);
    this.bySentinel[sentinel] = { kind, source, output };
    return sentinel;
  }

  /** @param {string} openSentinel @param {string} closeSentinel */
  linkPair(openSentinel, closeSentinel) {
    this.bySentinel[openSentinel].partner = closeSentinel;
    this.bySentinel[closeSentinel].partner = openSentinel;
  }

  /** @param {string} character @returns {string | undefined} */
  getKind(character) {
    return this.bySentinel[character]?.kind;
  }

  /** @param {string} character @returns {boolean} */
  isInline(character) {
    return INLINE_KINDS.includes(this.getKind(character));
  }

  /** @param {string} template @param {"source" | "output"} side */
  fill(template, side) {
    return template.replace(SENTINEL, (sentinel) => this.bySentinel[sentinel][side]);
  }
}

/** @param {string} template */
export const findSentinels = (template) => findAll(SENTINEL, template);

/** @param {Record<string, string>} patterns */
export function compileSpanPatterns(patterns) {
  const groups = Object.entries(DEFAULT_SPAN_PATTERNS).map(
    ([kind, pattern]) => `(?<${kind}>${patterns[kind] ?? pattern})`,
  );
  return compilePattern(groups.join("|"));
}

/** Return the name of the group that matched. @param {Record<string, string | undefined>} groups */
export function getMatchedKind(groups = {}) {
  return Object.keys(groups).find((kind) => groups[kind] !== undefined) ?? "";
}

/** @param {string} text @param {RegExp} spanPattern @param {Match[]} glossaryMatches */
export function createTemplate(text, spanPattern, glossaryMatches) {
  const matches = [...glossaryMatches];
  for (const { 0: source, index, groups } of text.matchAll(spanPattern)) {
    matches.push([index, index + source.length, getMatchedKind(groups), source]);
  }
  const spans = new SpanTable();
  let [template, position] = ["", 0];
  for (let [start, end, kind, output] of matches.sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
    if (kind === "symbol") kind = getLength(output) === 1 ? "marker" : "term";
    else if (kind === "term" && search(EMBEDDED_FORMAT, output)) kind = "positional";
    if (start < position) continue;
    template += text.slice(position, start) + spans.add(kind, text.slice(start, end), output);
    position = end;
  }
  pairTags(spans);
  return { template: template + text.slice(position), spans };
}

/** @param {SpanTable} spans */
function pairTags(spans) {
  const tags = Object.entries(spans.bySentinel).filter(([, { kind }]) => kind === "open" || kind === "close");
  /** @type {Record<string, string[]>} */
  const unclosed = Object.create(null);
  for (const [sentinel, { kind, source }] of tags) {
    const name = findAll(TAG_NAME_PATTERN, source)[0].toLowerCase();
    unclosed[name] ??= [];
    const partner = kind === "close" && unclosed[name].pop();
    if (kind === "open") unclosed[name].push(sentinel);
    if (partner) spans.linkPair(partner, sentinel);
  }
  for (const [, span] of tags) if (!span.partner) span.kind = span.kind === "open" ? "term" : "marker";
}

/** @param {string} text @param {number} index */
export const getCharacterBefore = (text, index) => [...text.slice(Math.max(0, index - 2), index)].at(-1) ?? "";
/** @param {string} text @param {number} index */
export const getCharacterAt = (text, index) => [...text.slice(index, index + 2)][0] ?? "";

/** @param {string} text @param {number} index */
export function isWordBoundary(text, index) {
  return !search(INSIDE_WORD, getCharacterBefore(text, index) + getCharacterAt(text, index));
}
