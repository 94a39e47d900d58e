/** Classification in a browser. It mirrors task.py. */

import { ExportedTokenizer } from "../s2s_hub/backends/exported_tokenizer.js";
import { checkText } from "../s2s_hub/tokenization/encoding.js";
import { getConstants, strip } from "../s2s_hub/utils/python.js";

/** @import { ExportFiles } from "../s2s_hub/backends/export_files.js" */
/** @import { OnnxBackend } from "../s2s_hub/backends/onnx_runtime.js" */
/** @import { Prediction } from "../s2s_hub/tasks/types.js" */

const { MAX_OCCLUDED_SPANS, WORD_PATTERN } = getConstants("s2s_classification.task");

export default class Classification {
  /** @type {string[]} */
  optionNames = [];

  /** @param {ExportFiles} files @param {OnnxBackend} backend */
  constructor(files, backend) {
    this.backend = backend;
    this.tokenizer = new ExportedTokenizer(files);
    /** @type {string[]} Integer keys enumerate in ascending order. */
    this.labels = Object.values(backend.config.id2label);
  }

  /** @param {unknown} text @param {number} nBest @returns {Promise<Prediction[]>} */
  async predict(text, nBest) {
    checkText(text);
    if (!strip(text)) return [{ output: "", confidence: 0 }];
    const logits = await this.backend.forward(this.tokenizer.encode(text));
    const normalizer = computeLogSumExp(logits);
    const predictions = logits.map((logit, labelId) => {
      const score = Math.exp(logit - normalizer);
      const confidence = this.backend.config.ensemble_weights ? Math.exp(Math.min(logit, 0)) : score;
      return { output: this.labels[labelId], score, confidence };
    });
    return predictions.sort((a, b) => b.score - a.score).slice(0, nBest);
  }

  /** @param {string} text @param {Prediction} prediction */
  async align(text, { output }) {
    const [words, labelId] = [[...text.matchAll(WORD_PATTERN)], this.labels.indexOf(output)];
    if (!words.length || labelId < 0) return [];
    const computeLogOdds = async (/** @type {string} */ variant) => {
      const logits = await this.backend.forward(this.tokenizer.encode(variant));
      return logits[labelId] - computeLogSumExp(logits.toSpliced(labelId, 1));
    };
    const [logOdds, size] = [await computeLogOdds(text), Math.ceil(words.length / MAX_OCCLUDED_SPANS)];
    const [inputs, weights] = /** @type {[string[], number[]]} */ ([[], []]);
    for (let index = 0; index < words.length; index += size) {
      const last = words[Math.min(index + size, words.length) - 1];
      const [start, end] = [words[index].index, last.index + last[0].length];
      inputs.push(text.slice(start, end));
      weights.push(Math.max(0, logOdds - (await computeLogOdds(text.slice(0, start) + text.slice(end).trimStart()))));
    }
    return [{ inputs, outputs: [output], weights: [weights] }];
  }
}

/** @param {number[]} values */
function computeLogSumExp(values) {
  const maximum = values.reduce((a, b) => Math.max(a, b), -Infinity);
  return maximum + Math.log(values.reduce((sum, value) => sum + Math.exp(value - maximum), 0));
}
