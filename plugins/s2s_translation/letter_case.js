/** Normalizes the case of a source, marks its names, and restores the case of an output. It mirrors letter_case.py. */

import {
  capitalize,
  findAll,
  getConstants,
  getLength,
  isLower,
  isTitle,
  isUpper,
  matchAt,
  slice,
} from "../s2s_hub/utils/python.js";
import { findSentinels } from "./spans.js";

/** @import { SpanTable } from "./spans.js" */
/** @typedef {"upper" | "title" | "headline" | null} CaseStyle */
/** @typedef {{ hasKey: (key: string) => boolean, copyNames: boolean, copyCapitalized: boolean, canMarkEmphasis: boolean }} CaseRules */

const {
  CAPITALIZED_WORD,
  MAX_MINOR_WORD_LENGTH,
  MAX_SUFFIX_LENGTH,
  MIN_STEM_LENGTH,
  NAME_INITIAL,
  PHRASE_GAPS,
  SENTENCE_INITIAL,
  TITLE_WORD,
  WORD,
} = getConstants("s2s_translation.letter_case");

/** @param {string} template @param {SpanTable} spans @param {CaseRules} rules */
export function normalizeCase(template, spans, rules) {
  const [style, matches] = [detectStyle(template, rules), [...template.matchAll(CAPITALIZED_WORD)]];
  const ends = [0, ...matches.map((match) => match.index + match[0].length)];
  const gaps = matches.map((match, index) => template.slice(ends[index], match.index));
  const words = matches.map((match) => classifyWord(match, style, rules));
  /** @type {string[]} */
  const pieces = [];
  let previousRole = "";
  for (let [index, [role, form]] of words.entries()) {
    const gap = gaps[index];
    if (role === "capitalized") {
      const precedesName = gaps[index + 1] === " " && ["name", "capitalized"].includes(words[index + 1][0]);
      role = precedesName || (previousRole === "name" && gap === " ") ? "name" : "";
    }
    if (role === "name" && previousRole === role && [...PHRASE_GAPS, ". "].includes(gap)) {
      const span = spans.bySentinel[pieces[pieces.length - 1]];
      span.source = span.output = span.source + gap + form;
    } else if (role === "emphasis" && previousRole === role && PHRASE_GAPS.includes(gap)) {
      pieces[pieces.length - 2] += gap + form;
    } else if (role === "emphasis") {
      const [open, close] = [spans.add("open", ""), spans.add("close", "")];
      spans.linkPair(open, close);
      pieces.push(gap, open, form, close);
    } else {
      pieces.push(gap, role === "name" ? spans.add("term", form) : form);
    }
    previousRole = role;
  }
  return { template: pieces.join("") + template.slice(ends.at(-1)), style };
}

/** @param {string} template @param {SpanTable} spans @param {CaseStyle} style */
export function restoreCase(template, spans, style) {
  if (style === "upper") return toUpper(template);
  if (style) {
    const minLength = style === "headline" ? MAX_MINOR_WORD_LENGTH : 1;
    return template.replace(TITLE_WORD, (word, index) =>
      index && getLength(word) < minLength ? word : slice(word, 0, 1).toUpperCase() + slice(word, 1),
    );
  }
  for (const sentinel of findSentinels(template)) {
    const { kind, source, partner } = spans.bySentinel[sentinel];
    if (kind === "open" && !source && partner) {
      const [start, end] = [template.indexOf(sentinel), template.indexOf(partner)];
      template = template.slice(0, start) + toUpper(template.slice(start, end)) + template.slice(end);
    }
  }
  return template;
}

/** @param {string} template @param {CaseRules} rules @returns {CaseStyle} */
function detectStyle(template, rules) {
  if (isUpper(template)) {
    const isChanged = findAll(WORD, template).some(
      (word) => getLength(word) > 1 && findUsualForm(word, rules) !== word,
    );
    return isChanged ? "upper" : null;
  }
  const [first, ...words] = findAll(TITLE_WORD, template);
  const minorWords = words.filter(isLower);
  if (!words.length || isLower(first) || 2 * minorWords.length > words.length) return null;
  if (minorWords.some((word) => getLength(word) > MAX_MINOR_WORD_LENGTH)) return null;
  const ordinaryWords = words.filter((word) => isTitle(word) && rules.hasKey(word.toLowerCase()));
  const loweredCount = ordinaryWords.filter((word) => !rules.hasKey(`=${word}`)).length;
  const isLong = words.length - minorWords.length > 2 && ordinaryWords.length > 0;
  if (!isLong && loweredCount < Math.max(minorWords.length, minorWords.length ? 2 : 1)) return null;
  return minorWords.length ? "headline" : "title";
}

/** @param {RegExpExecArray} match @param {CaseStyle} style @param {CaseRules} rules @returns {[role: string, form: string]} */
function classifyWord({ 0: word, index, input, groups }, style, rules) {
  const [usualForm, isMedial] = [findUsualForm(word, rules), groups?.medial !== undefined];
  const isDeliberate = !style && (isMedial || isUpper(word));
  if (rules.copyNames && style !== "upper" && matchAt(NAME_INITIAL, input, index)) return ["name", word];
  if (!style && rules.hasKey(`+${word}`)) return ["", word];
  if (rules.copyNames && getLength(word) > 1) {
    if (isDeliberate && (!usualForm || rules.hasKey(`=${word}`))) return ["name", word];
    if (!usualForm && !hasKnownStem(word.toLowerCase(), rules)) return ["name", word];
    if (isDeliberate && usualForm !== word && !isUpper(word))
      return [rules.copyCapitalized ? "name" : "capitalized", word];
  }
  if (!style && !(usualForm && usualForm !== word && isUpper(word) && getLength(word) > 2)) return ["", word];
  let form = usualForm ?? (isUpper(word) || isTitle(word) ? word.toLowerCase() : word);
  if (isLower(form) && !isMedial && matchAt(SENTENCE_INITIAL, input, index)) form = capitalize(form);
  return [!style && rules.canMarkEmphasis ? "emphasis" : "", form];
}

/** @param {string} word @param {CaseRules} rules */
function findUsualForm(word, rules) {
  return [word.toLowerCase(), capitalize(word), word, word.toUpperCase()].find(rules.hasKey);
}

/** @param {string} word @param {CaseRules} rules */
function hasKnownStem(word, rules) {
  for (
    let length = Math.max(MIN_STEM_LENGTH, getLength(word) - MAX_SUFFIX_LENGTH);
    length < getLength(word);
    length++
  ) {
    if (rules.hasKey(slice(word, 0, length))) return true;
  }
  return false;
}

/** @param {string} text */
const toUpper = (text) => text.replaceAll("ß", "ẞ").toUpperCase();
