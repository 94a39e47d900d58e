/** Finds the terms of a glossary in an input. It mirrors glossary.py. */

import { isUpper } from "../s2s_hub/utils/python.js";
import { isWordBoundary } from "./spans.js";

/** @import { Match } from "./spans.js" */

/** @param {string} text @param {Record<string, string>} glossary @returns {Match[]} */
export function findTerms(text, glossary) {
  if (glossary?.constructor !== Object || Object.values(glossary).some((target) => typeof target !== "string")) {
    throw new TypeError("glossary must be an object that maps source terms to target terms.");
  }
  /** @type {Match[]} */
  const matches = [];
  for (const [source, target] of Object.entries(glossary).filter(([source]) => source)) {
    for (const { 0: term, index } of text.matchAll(new RegExp(RegExp.escape(source), isUpper(source) ? "gu" : "giu"))) {
      if (isWordBoundary(text, index) && isWordBoundary(text, index + term.length)) {
        matches.push([index, index + term.length, "term", Object.hasOwn(glossary, term) ? glossary[term] : target]);
      }
    }
  }
  return matches;
}
