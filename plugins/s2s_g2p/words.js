/** Splits running text into words, and restricts each to a model's alphabet. It mirrors words.py. */

import { compilePattern, findAll, getConstants, matchAt, splitWords, strip } from "../s2s_hub/utils/python.js";

const { LETTER, NONSPACING_MARK, READ_ALOUD, SENTENCE_END, WORD_CHARACTER } = getConstants("s2s_g2p.words");

/** @param {string} input @param {number} maxEntryWords @param {string} punctuation */
export function splitIntoWords(input, maxEntryWords, punctuation) {
  const text = strip(input.normalize("NFC"));
  const isEntry = [...text].every(
    (character) => ` ${punctuation}`.includes(character) || matchAt(READ_ALOUD, character),
  );
  if (text && isEntry && splitWords(text).length <= maxEntryWords && !matchAt(SENTENCE_END, text)) return [text];
  const joiners = `'’·${[...":-"].filter((mark) => punctuation.includes(mark)).join("")}`;
  const pattern = `${WORD_CHARACTER}+(?:(?:[${joiners}]|(?<=[0-9])[.,:](?=[0-9]))${WORD_CHARACTER}+)*`;
  return findAll(compilePattern(pattern), text);
}

/** Return the word with known substitutes, and the symbols that have none. @param {string} word @param {(form: string) => boolean} isKnown */
export function restrictWord(word, isKnown) {
  let [kept, omitted] = ["", ""];
  for (const character of word) {
    const forms = [character, character.normalize("NFKD").replace(NONSPACING_MARK, "")];
    const substitute = forms.flatMap((form) => [form, form.toLowerCase(), form.toUpperCase()]).find(isKnown);
    if (substitute !== undefined || matchAt(LETTER, character)) kept += substitute ?? character;
    else if (matchAt(READ_ALOUD, character)) omitted += character;
  }
  return [kept, omitted];
}
