/** Pronunciation in a browser. It mirrors task.py. */

import { decodeUnknown } from "../s2s_hub/decoding/generator.js";
import TextTask from "../s2s_hub/text/task.js";
import { getConstants, quoteText } from "../s2s_hub/utils/python.js";
import { restrictWord, splitIntoWords } from "./words.js";

/** @import { Prediction, SearchOptions } from "../s2s_hub/tasks/types.js" */

const { DEFAULT_OPTIONS } = getConstants("s2s_g2p.task");

export default class GraphemeToPhoneme extends TextTask {
  /** @param {string} text */
  segment(text) {
    const options = { ...DEFAULT_OPTIONS, ...this.taskOptions };
    const texts = splitIntoWords(text, options.max_entry_words, options.punctuation);
    return { texts, separators: [...texts.map((_, index) => (index ? options.word_boundary : "")), ""] };
  }

  /** @param {string} text @param {number} nBest @param {SearchOptions} options */
  async predictSegment(text, nBest, options) {
    const [word, omitted] = restrictWord(
      text,
      (form) => !decodeUnknown(this.model, this.model.source.encode(form)).length,
    );
    /** @type {Prediction[]} */
    const predictions = word
      ? await super.predictSegment(word, nBest, options)
      : [{ output: "", score: 0, confidence: 1 }];
    if (!omitted) return predictions;
    const subject = omitted === text ? quoteText(text) : `${quoteText(omitted)} in ${quoteText(text)}`;
    const warning = `The model cannot pronounce ${subject}, so it is omitted. Spell it out.`;
    return predictions.map((prediction) => ({ ...prediction, confidence: 0, warnings: [warning] }));
  }
}
