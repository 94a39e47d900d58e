/** Translation in a browser. It mirrors task.py, translator.py and runaways.py. */

import { removeDuplicates, SEARCH_OPTION_NAMES } from "../s2s_hub/decoding/generator.js";
import { joinPredictions } from "../s2s_hub/text/segmentation.js";
import TextTask from "../s2s_hub/text/task.js";
import { checkText } from "../s2s_hub/tokenization/encoding.js";
import {
  decodeBase64,
  getConstants,
  getLength,
  isLower,
  isUpper,
  matchAt,
  quoteText,
  search,
  slice,
  strip,
} from "../s2s_hub/utils/python.js";
import { containsKey } from "./bloom_filter.js";
import { findTerms } from "./glossary.js";
import { restoreCase } from "./letter_case.js";
import { assignSurrogates, getLiteralSurrogates, maskTemplate, restoreSpans } from "./masking.js";
import { segmentText } from "./segmentation.js";
import { compileSpanPatterns } from "./spans.js";

/** @import { Prediction, SearchOptions } from "../s2s_hub/tasks/types.js" */
/** @import { Surrogates } from "./masking.js" */
/** @import { Segment } from "./segmentation.js" */

const {
  INITIAL_SENTINEL,
  INSERTION_WARNING,
  LOOP_WARNING,
  MAX_UNMASKED_SPAN_LENGTH,
  NAME_CONFIDENCE,
  NAME_WARNING,
  ORDER_WARNING,
  RETRY_BEAMS,
  SENTINEL,
} = getConstants("s2s_translation.translator");
const { LOOP } = getConstants("s2s_translation.runaways");

export default class Translation extends TextTask {
  optionNames = [...SEARCH_OPTION_NAMES, "glossary"];
  #spanPattern = compileSpanPatterns(this.taskOptions.span_patterns);
  /** @type {Uint8Array[]} */
  #lexicons = this.taskOptions.lexicons.map(decodeBase64);
  #caseRules = {
    hasKey: (/** @type {string} */ key) =>
      this.#lexicons.length
        ? this.#lexicons.some((bits) => containsKey(bits, key))
        : this.model.source.getTokenId(` ${key}`) != null,
    copyNames: this.taskOptions.copy_names,
    copyCapitalized: this.taskOptions.copy_capitalized,
    canMarkEmphasis: this.taskOptions.placeholder_tokens,
  };

  /** @param {any} text @param {number} nBest @param {SearchOptions & { glossary?: Record<string, string> }} options */
  async predict(text, nBest, { glossary = {}, ...options }) {
    checkText(text);
    const { segments, separators } = segmentText(text, this.taskOptions, this.#caseRules, findTerms(text, glossary));
    const nBestLists = await Promise.all(segments.map((segment) => this.#translateSegment(segment, nBest, options)));
    return joinPredictions(nBestLists.map(removeDuplicates), separators, nBest);
  }

  /** @param {Segment} segment @param {number} nBest @param {SearchOptions} options */
  async #translateSegment(segment, nBest, options) {
    const { template, sentinels, spans } = segment;
    if (segment.isOnlyNames) {
      const output = spans.fill(template.slice(0, template.length - segment.addedMark.length), "output");
      const warning = NAME_WARNING.replace("{}", () => quoteText(segment.text));
      return [{ output, score: 0, confidence: NAME_CONFIDENCE, warnings: [warning] }];
    }
    let missing = sentinels;
    if (sentinels.every((sentinel) => getLength(spans.bySentinel[sentinel].source) <= MAX_UNMASKED_SPAN_LENGTH)) {
      const predictions = await this.#generateBounded(spans.fill(template, "source"), nBest, options);
      const surrogates = getLiteralSurrogates(segment);
      const restoration = restoreSpans(predictions[0].output, segment, surrogates, this.#spanPattern);
      if (restoration.isExact || !sentinels.length)
        return predictions.map((prediction) => this.#finalize(prediction, segment, surrogates));
      missing = restoration.missing;
    }
    const masks = assignSurrogates(segment, missing, this.taskOptions.placeholder_tokens);
    const predictions = await this.#generateBounded(maskTemplate(segment, masks), nBest, options);
    return predictions.map((prediction) => this.#finalize(prediction, segment, masks));
  }

  /** @param {string} source @param {number} nBest @param {SearchOptions} options @returns {Promise<Prediction[]>} */
  async #generateBounded(source, nBest, options) {
    const hasLoop = (/** @type {Prediction} */ { output }) => search(LOOP, output) && !search(LOOP, source);
    let predictions = await this.predictSegment(source, nBest, options);
    if (hasLoop(predictions[0]) || (predictions[0].cutOff && options.max_new_tokens == null)) {
      const beamCount = Math.max(RETRY_BEAMS, options.num_beams ?? 0, nBest);
      predictions = await this.predictSegment(source, nBest, { ...options, num_beams: beamCount, length_penalty: 0 });
    }
    return predictions.map((prediction) => {
      if (!hasLoop(prediction)) return prediction;
      const output = prediction.output.replace(LOOP, (_, characters, phrase, digits) => characters ?? phrase ?? digits);
      return { ...prediction, output, warnings: [...(prediction.warnings ?? []), LOOP_WARNING] };
    });
  }

  /** @param {Prediction} prediction @param {Segment} segment @param {Surrogates} surrogates @returns {Prediction} */
  #finalize(prediction, segment, surrogates) {
    const { spans, addedMark } = segment;
    let { template, inserted, isReordered } = restoreSpans(prediction.output, segment, surrogates, this.#spanPattern);
    if (addedMark && matchAt(SENTINEL, slice(template, -2)) && template.endsWith(addedMark))
      template = slice(template, 0, -1);
    let output = spans.fill(restoreCase(template, spans, segment.style), "output");
    const initial = spans.bySentinel[matchAt(INITIAL_SENTINEL, template)?.[1] ?? ""];
    if (initial && isUpper(slice(segment.text, 0, 1)) && initial.output !== initial.source && isLower(initial.output)) {
      output = output.replace(initial.output, (term) => slice(term, 0, 1).toUpperCase() + slice(term, 1));
    }
    const insertedTexts = inserted.map((sentinel) => strip(spans.bySentinel[sentinel].output)).filter(Boolean);
    const warnings = [
      ...(prediction.warnings ?? []),
      ...insertedTexts.map((text) => INSERTION_WARNING.replace("{}", () => quoteText(text))),
      ...(isReordered ? [ORDER_WARNING] : []),
    ];
    const unseen = [...(prediction.unseen ?? "")].filter((character) => segment.template.includes(character)).join("");
    return { ...prediction, output, unseen, warnings };
  }
}
