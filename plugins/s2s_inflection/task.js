/** Inflection in a browser. It mirrors task.py. */

import TextTask from "../s2s_hub/text/task.js";
import { checkText } from "../s2s_hub/tokenization/encoding.js";
import { findAll, getConstants, quoteText, strip } from "../s2s_hub/utils/python.js";

/** @import { SearchOptions } from "../s2s_hub/tasks/types.js" */

const { TAG } = getConstants("s2s_inflection.task");

export default class Inflection extends TextTask {
  /** @param {unknown} input */
  formatSource(input) {
    checkText(input);
    const text = strip(input);
    const index = text.lastIndexOf(text.includes("\t") ? "\t" : " ");
    return index < 0 ? text : `${strip(text.slice(0, index))}\t${text.slice(index + 1).replaceAll(" ", "")}`;
  }

  /** @param {string} text @param {number} nBest @param {SearchOptions} options */
  async predictSegment(text, nBest, options) {
    const predictions = await super.predictSegment(text, nBest, options);
    const unknown = findAll(TAG, text).find((tag) => !this.taskOptions.tags?.includes(tag));
    if (!unknown && text.includes("\t")) return predictions;
    const problem = unknown ? `the unknown tag ${quoteText(unknown.slice(1))}` : "no tags, such as V;PST";
    const warnings = [`The input has ${problem}.`];
    return predictions.map((prediction) => ({ ...prediction, confidence: 0, warnings }));
  }
}
