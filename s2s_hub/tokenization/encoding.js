/** Validates inputs. */

import { getConstants, getLength, quoteText } from "../utils/python.js";

/** @import { ExportedTokenizer } from "../backends/exported_tokenizer.js" */

const { MAX_INPUT_CHARACTERS, MAX_SEQUENCE_TOKENS } = getConstants("s2s_hub.utils.limits");

/** @param {unknown} text @returns {asserts text is string} */
export function checkText(text) {
  if (typeof text !== "string") throw new TypeError(`This model takes text, and was given ${quoteText(`${text}`)}.`);
  if (text.length > MAX_INPUT_CHARACTERS && getLength(text) > MAX_INPUT_CHARACTERS) {
    throw new RangeError(`${quoteText(text, 30)} has over ${MAX_INPUT_CHARACTERS} characters. Break it into lines.`);
  }
  if (!text.isWellFormed()) throw new TypeError(`${quoteText(text, 30)} holds a lone surrogate, which is not text.`);
}

/** @param {ExportedTokenizer} tokenizer @param {string} text */
export function encodeBounded(tokenizer, text) {
  const tokenIds = tokenizer.encode(text);
  if (tokenIds.length > MAX_SEQUENCE_TOKENS) {
    throw new RangeError(`${quoteText(text, 30)} has over ${MAX_SEQUENCE_TOKENS} tokens. Break it into lines.`);
  }
  return tokenIds;
}
