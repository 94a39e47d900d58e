/** Normalization in a browser. It mirrors task.py. */

import { splitByPattern } from "../s2s_hub/text/segmentation.js";
import TextTask from "../s2s_hub/text/task.js";
import { strip } from "../s2s_hub/utils/python.js";

export default class Normalization extends TextTask {
  /** @param {string} text */
  segment(text) {
    const { pattern } = this.taskOptions;
    return pattern ? splitByPattern(strip(text), pattern) : super.segment(text);
  }
}
