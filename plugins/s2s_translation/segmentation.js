/** Splits an input into segments. It mirrors segmentation.py, sentence_splitting.py and source_normalization.py. */

import {
  capitalize,
  compilePattern,
  findAll,
  getConstants,
  isLower,
  isSpace,
  search,
} from "../s2s_hub/utils/python.js";
import { normalizeCase } from "./letter_case.js";
import { compileSpanPatterns, createTemplate, findSentinels, getCharacterAt } from "./spans.js";

/** @import { CaseRules, CaseStyle } from "./letter_case.js" */
/** @import { Match, SpanTable } from "./spans.js" */
/** @typedef {Record<string, any>} Rules */
/** @typedef {{ text: string, template: string, sentinels: string[], spans: SpanTable, style: CaseStyle, addedMark: string, isOnlyNames: boolean }} Segment */

const { LAYOUT_GAP, LETTER, LINE_BREAK, NUMBER } = getConstants("s2s_translation.segmentation");
const { FIRST_WORD, LOWERCASE_INITIAL, UNPUNCTUATED_END } = getConstants("s2s_translation.source_normalization");

/** @param {string} text @param {Rules} rules @param {CaseRules} caseRules @param {Match[]} glossaryMatches */
export function segmentText(text, rules, caseRules, glossaryMatches) {
  if (isSpace(text)) return { segments: [], separators: [""] };
  const { template, spans } = createTemplate(text, compileSpanPatterns(rules.span_patterns), glossaryMatches);
  const [segments, literals] = [/** @type {Segment[]} */ ([]), [""]];
  for (const piece of splitTemplate(template, spans, rules)) {
    const [start, end] = findContent(piece, spans);
    const segment = createSegment(piece.slice(start, end), spans, rules, caseRules);
    literals[segments.length] += spans.fill(segment ? piece.slice(0, start) : piece, "output");
    if (segment) literals[segments.push(segment)] = spans.fill(piece.slice(end), "output");
  }
  const isAutomatic = (/** @type {number} */ index) =>
    index > 0 && index < segments.length && ["", " "].includes(literals[index]);
  return { segments, separators: literals.map((literal, index) => (isAutomatic(index) ? null : literal)) };
}

/** @param {string} template @param {SpanTable} spans @param {Rules} rules */
function splitTemplate(template, spans, rules) {
  const groups = [""];
  for (const character of template) {
    if (spans.getKind(character) === "block") groups.push(character, "");
    else groups[groups.length - 1] += character;
  }
  const blocks = groups.flatMap((group) => group.split(LAYOUT_GAP));
  return rules.split_sentences ? blocks.flatMap((block) => splitSentences(block, rules.sentence_boundary)) : blocks;
}

/** @param {string} text @param {string} boundaryPattern */
function splitSentences(text, boundaryPattern) {
  const sentences = [];
  let start = 0;
  for (const boundary of text.matchAll(compilePattern(boundaryPattern))) {
    const end = boundary.index + boundary[0].length;
    if (end < text.length && (isLower(getCharacterAt(text, start)) || !isLower(getCharacterAt(text, end)))) {
      sentences.push(text.slice(start, end));
      start = end;
    }
  }
  return [...sentences, text.slice(start)];
}

/** @param {string} piece @param {SpanTable} spans */
function findContent(piece, spans) {
  let [start, end, position] = [0, 0, 0];
  for (const character of piece) {
    position += character.length;
    if (isSpace(character) || spans.isInline(character) || spans.getKind(character) === "block") continue;
    [start, end] = [end ? start : position - character.length, position];
  }
  for (const sentinel of findSentinels(piece.slice(start, end))) {
    const { partner } = spans.bySentinel[sentinel];
    const index = partner ? piece.indexOf(partner) : -1;
    if (index >= 0) [start, end] = [Math.min(start, index), Math.max(end, index + sentinel.length)];
  }
  return [start, end];
}

/** @param {string} content @param {SpanTable} spans @param {Rules} rules @param {CaseRules} caseRules @returns {Segment | null} */
function createSegment(content, spans, rules, caseRules) {
  if (!content || (rules.keep_numbers && !search(LETTER, content))) return null;
  let { template, style } = normalizeCase(content, spans, caseRules);
  const isOnlyNames = template !== content && !search(LETTER, template);
  template = template.replace(LINE_BREAK, (lineBreak) => spans.add("marker", lineBreak));
  if (rules.keep_numbers) template = template.replace(NUMBER, (number) => spans.add("number", number));
  let addedMark = "";
  if (rules.stop && search(UNPUNCTUATED_END, template)) {
    const firstWord = findAll(FIRST_WORD, template.toLowerCase())[0];
    addedMark = Object.hasOwn(rules.openers, firstWord) ? rules.openers[firstWord] : rules.stop;
  }
  if (rules.capital) template = template.replace(LOWERCASE_INITIAL, capitalize);
  if (style !== "upper" && !rules.keep_title_case) style = null;
  const text = spans.fill(content, "source");
  return {
    text,
    template: template + addedMark,
    sentinels: findSentinels(template),
    spans,
    style,
    addedMark,
    isOnlyNames,
  };
}
