/** Masks spans, and puts each back exactly once in the model's output. It mirrors masking.py. */

import { getConstants, getLength, isAlphanumeric, matchAt, search } from "../s2s_hub/utils/python.js";
import { findSentinels, getCharacterAt, getCharacterBefore, getMatchedKind, isWordBoundary } from "./spans.js";

/** @import { Segment } from "./segmentation.js" */
/** @import { SpanTable } from "./spans.js" */
/** @typedef {Record<string, string>} Surrogates */

const {
  CLOSE_TOKENS,
  NUMBER,
  NUMERALS,
  OPEN_TOKENS,
  REMOVED,
  SENTINEL,
  SPACED_RUN,
  SYNTAX_CHARACTERS,
  TERM_TOKEN,
  TERM_TOKENS,
  TEXT_BETWEEN_SENTINELS,
  WORD,
} = getConstants("s2s_translation.masking");

/** @param {Segment} segment @returns {Surrogates} */
export function getLiteralSurrogates({ sentinels, spans }) {
  return Object.fromEntries(sentinels.map((sentinel) => [sentinel, spans.bySentinel[sentinel].output]));
}

/** @param {Segment} segment @param {string[]} missing @param {boolean} hasPlaceholderTokens */
export function assignSurrogates({ template, sentinels, spans }, missing, hasPlaceholderTokens) {
  const source = spans.fill(template, "source");
  const unusedNumerals = NUMERALS.filter((/** @type {string} */ numeral) => !source.includes(numeral));
  const numerals = unusedNumerals.length ? unusedNumerals : NUMERALS;
  const surrogates = /** @type {Surrogates} */ ({});
  let [numeralCount, termCount, tagCount] = [0, 0, 0];
  for (const sentinel of sentinels) {
    const { kind, output, partner = "" } = spans.bySentinel[sentinel];
    if (kind === "number" && !missing.includes(sentinel)) surrogates[sentinel] = output;
    else if (!spans.isInline(sentinel)) {
      const isToken = hasPlaceholderTokens && kind !== "number";
      surrogates[sentinel] = isToken
        ? TERM_TOKENS[termCount++ % TERM_TOKENS.length]
        : numerals[numeralCount++ % numerals.length];
    } else if (!hasPlaceholderTokens) surrogates[sentinel] = "";
    else if (partner in surrogates) surrogates[sentinel] = CLOSE_TOKENS[OPEN_TOKENS.indexOf(surrogates[partner])];
    else surrogates[sentinel] = (kind === "open" ? OPEN_TOKENS : CLOSE_TOKENS)[tagCount++ % OPEN_TOKENS.length];
  }
  return surrogates;
}

/** @param {Segment} segment @param {Surrogates} surrogates */
export function maskTemplate({ template, spans }, surrogates) {
  const masked = template.replace(SPACED_RUN, (run, index) => {
    let [text, hasSpace] = ["", false];
    for (const character of run) {
      if (character === " ") hasSpace = true;
      else if (spans.isInline(character)) {
        text += surrogates[character];
        hasSpace ||= spans.bySentinel[character].source.includes("\n");
      } else [text, hasSpace] = [text + (hasSpace ? " " : "") + surrogates[character], false];
    }
    return hasSpace || (index === 0 && spans.getKind(getCharacterBefore(run, run.length)) === "open")
      ? `${text} `
      : text;
  });
  return trimStart(trimEnd(masked));
}

/** @param {string} output @param {Segment} segment @param {Surrogates} surrogates @param {RegExp} spanPattern */
export function restoreSpans(output, segment, surrogates, spanPattern) {
  const { sentinels, spans } = segment;
  let template = output.replace(SENTINEL, "");
  for (const sentinel of sentinels.toSorted((a, b) => getLength(surrogates[b]) - getLength(surrogates[a]))) {
    const index = findSurrogate(template, surrogates[sentinel], spans.getKind(sentinel));
    if (index >= 0) template = splice(template, index, surrogates[sentinel].length, sentinel);
  }
  const [located, inserted] = [template, /** @type {string[]} */ ([])];
  const missing = sentinels.filter((sentinel) => !located.includes(sentinel));
  for (const sentinel of missing) {
    const pattern = matchAt(NUMBER, surrogates[sentinel]) ? NUMBER : TERM_TOKEN;
    const wrongSurrogate = !spans.isInline(sentinel) && search(pattern, template);
    if (wrongSurrogate) template = splice(template, wrongSurrogate.index, wrongSurrogate[0].length, sentinel);
    else {
      template = insertSentinel(template, sentinel, segment);
      inserted.push(sentinel);
    }
  }
  const unsorted = removeExtraSpans(template, segment, surrogates, spanPattern);
  const select = (/** @type {string[]} */ ...kinds) =>
    sentinels.filter((sentinel) => kinds.includes(spans.bySentinel[sentinel].kind));
  template = sortSentinels(unsorted, select("positional"));
  if (!areTagsNested(template, spans)) template = sortSentinels(template, select("open", "close"));
  const [isReordered, isExact] = [template !== unsorted, template === located];
  return { template: restoreSpacing(template, segment), missing, inserted, isReordered, isExact };
}

/** @param {string} text @param {string} surrogate @param {string} [kind] */
function findSurrogate(text, surrogate, kind) {
  if (!surrogate || search(SENTINEL, surrogate)) return -1;
  if (kind === "number" || NUMERALS.includes(surrogate)) {
    return text.matchAll(NUMBER).find((match) => match[0] === surrogate)?.index ?? -1;
  }
  let index = text.indexOf(surrogate);
  while (
    kind === "term" &&
    index >= 0 &&
    !(isWordBoundary(text, index) && isWordBoundary(text, index + surrogate.length))
  ) {
    index = text.indexOf(surrogate, index + 1);
  }
  return index;
}

/** @param {string} template @param {string} sentinel @param {Segment} segment */
function insertSentinel(template, sentinel, { template: source, spans }) {
  const [sourceEnds, positions] = [source, template].map((text) =>
    [...text.matchAll(WORD)].filter(([word]) => !spans.isInline(word)).map((match) => match.index + match[0].length),
  );
  const precedingCount = sourceEnds.filter((end) => end <= source.indexOf(sentinel)).length;
  const index = [0, ...positions][
    Math.floor((precedingCount * positions.length) / Math.max(1, sourceEnds.length) + 0.5)
  ];
  return splice(template, index, 0, spans.isInline(sentinel) ? sentinel : index ? ` ${sentinel}` : `${sentinel} `);
}

/** @param {string} template @param {Segment} segment @param {Surrogates} surrogates @param {RegExp} spanPattern */
function removeExtraSpans(template, { template: source, sentinels, spans }, surrogates, spanPattern) {
  const [sources, allSurrogates] = [spans.fill(sentinels.join(""), "source"), Object.values(surrogates)];
  const masks = sentinels
    .filter((sentinel) => surrogates[sentinel] !== spans.bySentinel[sentinel].output)
    .map((sentinel) => surrogates[sentinel]);
  const strayCharacters = [...SYNTAX_CHARACTERS].filter(
    (character) => sources.includes(character) && !source.includes(character),
  );
  const cleaned = template.replace(TEXT_BETWEEN_SENTINELS, (text) =>
    text
      .replace(spanPattern, (span, ...rest) =>
        ["term", "symbol"].includes(getMatchedKind(rest.at(-1))) && !allSurrogates.includes(span) ? span : "\0",
      )
      .replace(NUMBER, (number) => (masks.includes(number) ? "\0" : number))
      .replace(/./gsu, (character) => (strayCharacters.includes(character) ? "\0" : character)),
  );
  return cleaned.replace(REMOVED, "");
}

/** @param {string} template @param {string[]} sentinels */
function sortSentinels(template, sentinels) {
  let count = 0;
  return template.replace(SENTINEL, (sentinel) => (sentinels.includes(sentinel) ? sentinels[count++] : sentinel));
}

/** @param {string} template @param {SpanTable} spans */
function areTagsNested(template, spans) {
  const stack = [];
  for (const sentinel of findSentinels(template)) {
    const { kind, partner } = spans.bySentinel[sentinel];
    if (kind === "open") stack.push(sentinel);
    else if (kind === "close" && stack.pop() !== partner) return false;
  }
  return !stack.length;
}

/** @param {string} template @param {Segment} segment */
function restoreSpacing(template, { template: source, spans }) {
  for (const sentinel of findSentinels(template).reverse()) {
    const [kind, index] = [spans.getKind(sentinel), source.indexOf(sentinel)];
    const [before, after] = [getCharacterBefore(source, index), getCharacterAt(source, index + sentinel.length)];
    let [head, tail] = template.split(sentinel);
    const gap = head.endsWith(" ") || tail.startsWith(" ") ? " " : "";
    if (kind === "open") [head, tail] = [trimEnd(head) + gap, trimStart(tail)];
    else if (kind === "close") [head, tail] = [trimEnd(head), gap + trimStart(tail)];
    else if (kind === "marker") {
      head = trimEnd(head) + (before === " " ? " " : "");
      if (isAlphanumeric(after) || (spans.getKind(after) ?? "close") !== "close") tail = trimStart(tail);
      else if (isAlphanumeric(getCharacterAt(tail, 0)) && after === " ") tail = ` ${tail}`;
    } else if (kind !== "number") {
      if (!isAlphanumeric(before) && !isWordBoundary(`${head}a`, head.length)) head += " ";
      if (!isAlphanumeric(after) && !isWordBoundary(`a${tail}`, 1)) tail = ` ${tail}`;
    }
    template = head + sentinel + tail;
  }
  return trimStart(trimEnd(template));
}

/** @param {string} text @param {number} index @param {number} length @param {string} replacement */
const splice = (text, index, length, replacement) => text.slice(0, index) + replacement + text.slice(index + length);
/** @param {string} text */
const trimStart = (text) => text.replace(/^ +/, "");
/** @param {string} text */
const trimEnd = (text) => text.replace(/(?<! ) +$/, "");
