/** The base class of text-to-text tasks in a browser. It mirrors task.py. */

import { ExportedTokenizer } from "../backends/exported_tokenizer.js";
import { OnnxBackend } from "../backends/onnx_runtime.js";
import { alignTokens } from "../decoding/attention_maps.js";
import { generateText, SEARCH_OPTION_NAMES } from "../decoding/generator.js";
import { checkText } from "../tokenization/encoding.js";
import { rstrip, strip } from "../utils/python.js";
import { joinPredictions } from "./segmentation.js";

/** @import { ExportFiles } from "../backends/export_files.js" */
/** @import { Prediction, SearchOptions } from "../tasks/types.js" */
/** @import { Segments } from "./segmentation.js" */

export default class TextTask {
  optionNames = SEARCH_OPTION_NAMES;

  /** @param {ExportFiles} files @param {OnnxBackend} backend */
  constructor(files, backend) {
    const [source, target] = [new ExportedTokenizer(files, "source_tokenizer.json"), new ExportedTokenizer(files)];
    this.model = { backend, source, target, isExact: files.manifest.has_exact_outputs };
    /** @type {Record<string, any>} */
    this.taskOptions = backend.config.task_options ?? {};
  }

  /** @param {any} input @returns {string} */
  formatSource(input) {
    return input;
  }

  /** @param {string} text */
  split(text) {
    return [text];
  }

  /** @param {string} text @returns {Segments} */
  segment(text) {
    const texts = this.split(strip(text)).filter(strip);
    const lineBreaks = texts.slice(0, -1).map((segment) => segment.slice(rstrip(segment).length).replace(/[^\n]/g, ""));
    return { texts, separators: texts.length ? ["", ...lineBreaks.map((breaks) => breaks || null), ""] : [""] };
  }

  /** @param {unknown} input @param {number} nBest @param {SearchOptions} options @returns {Promise<Prediction[]>} */
  async predict(input, nBest, options) {
    const text = this.formatSource(input);
    checkText(text);
    const { texts, separators } = this.segment(text);
    const nBestLists = await Promise.all(texts.map((segment) => this.predictSegment(segment, nBest, options)));
    return joinPredictions(nBestLists, separators, nBest, this.model.isExact);
  }

  /** @param {string} text @param {number} nBest @param {SearchOptions} options */
  predictSegment(text, nBest, options) {
    return generateText(this.model, text, nBest, options);
  }

  /** @param {unknown} _input @param {Prediction} prediction */
  async align(_input, { tokens = [] }) {
    const segments = this.model.backend.hasAttention ? tokens.filter(({ output }) => output.length > 1) : [];
    return Promise.all(segments.map((segment) => alignTokens(this.model, segment)));
  }
}
