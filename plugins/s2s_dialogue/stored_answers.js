/** Ranks a memorizing model's stored answers by TF-IDF similarity. It mirrors stored_answers.py. */

import { computeCrc32, decodeBase64, findAll, getConstants, getLength } from "../s2s_hub/utils/python.js";

/** @typedef {Map<number, number>} SparseVector */

const { ANSWERS_KEY, CALIBRATION_KEY, LENGTH_PRIOR_QUESTIONS, MAX_WORD_LENGTH, WORD_PATTERN } =
  getConstants("s2s_dialogue.stored_answers");

export class AnswerIndex {
  /** @type {Map<number, number>} */
  #documentCounts = new Map();
  #questionCount = 0;
  #answers;
  #calibration;

  /** Return `null` for a model that generates its replies. @param {Record<string, any>} taskOptions */
  static create(taskOptions) {
    return ANSWERS_KEY in taskOptions ? new AnswerIndex(taskOptions[ANSWERS_KEY], taskOptions[CALIBRATION_KEY]) : null;
  }

  /**
   * @param {{ answer: string, questions: string[] }[]} entries
   * @param {{ exponent: number, null_similarity: number }} calibration
   */
  constructor(entries, calibration) {
    const hashes = entries.map(({ questions }) =>
      questions.map((text) => [...new Uint32Array(decodeBase64(text).buffer)]),
    );
    this.#questionCount = hashes.flat().length;
    for (const hash of hashes.flat(2)) this.#documentCounts.set(hash, (this.#documentCounts.get(hash) ?? 0) + 1);
    this.#answers = entries.map(({ answer }, index) => {
      /** @type {SparseVector} */
      const centroid = new Map();
      for (const question of hashes[index]) {
        for (const [hash, weight] of this.#createVector(question.map((hash) => [hash, 1]))) {
          centroid.set(hash, (centroid.get(hash) ?? 0) + weight);
        }
      }
      return { answer, questionKeys: new Set(hashes[index].map(String)), centroid: normalize([...centroid]) };
    });
    this.#calibration = calibration;
  }

  /** `generated` is the network's reply, which breaks ties. @param {string} message @param {string} generated */
  rankAnswers(message, generated) {
    const { exponent, null_similarity: nullSimilarity } = this.#calibration;
    const wordLengths = [...hashNgrams(message)].sort(([first], [second]) => first - second);
    const questionKey = String(wordLengths.map(([hash]) => hash));
    const lengthExponent = LENGTH_PRIOR_QUESTIONS / (LENGTH_PRIOR_QUESTIONS + this.#questionCount);
    const vector = this.#createVector(
      wordLengths.map(([hash, length]) => [hash, Math.min(length, MAX_WORD_LENGTH) ** lengthExponent]),
    );
    const matches = this.#answers.map(({ answer, questionKeys, centroid }) => {
      const similarity = sum([...vector].map(([hash, weight]) => weight * (centroid.get(hash) ?? 0)));
      return { answer, power: (similarity / nullSimilarity) ** exponent, isExact: questionKeys.has(questionKey) };
    });
    const total = 1 + sum(matches.map(({ power }) => power));
    const limit = matches.some(({ isExact }) => isExact) ? 0.5 : 1;
    return matches
      .map(({ answer, power, isExact }) => ({
        output: answer,
        confidence: isExact ? 1 : Math.min(power / total, limit),
      }))
      .sort(
        (a, b) =>
          Math.round(b.confidence * 1e9) - Math.round(a.confidence * 1e9) ||
          Number(b.output === generated) - Number(a.output === generated),
      );
  }

  /** Multiply each weight by its n-gram's IDF, and normalize. @param {[number, number][]} weights */
  #createVector(weights) {
    const computeIdf = (/** @type {number} */ hash) =>
      1 + Math.log((1 + this.#questionCount) / (1 + (this.#documentCounts.get(hash) ?? 0)));
    return normalize(weights.map(([hash, weight]) => [hash, weight * computeIdf(hash)]));
  }
}

/** Map the hash of each n-gram to the length of its word. @param {string} message */
function hashNgrams(message) {
  const text = message.normalize("NFKC").toLowerCase();
  const matches = findAll(WORD_PATTERN, text);
  const words = matches.length ? matches : [text];
  /** @type {[string, number][]} */
  const ngrams = [];
  for (const [index, word] of words.entries()) {
    const [padded, length, next] = [` ${word} `, getLength(word), words[index + 1]];
    ngrams.push([padded, length]);
    for (const [, trigram] of padded.matchAll(/(?=(.{3}))/gsu)) ngrams.push([trigram, length]);
    if (next) ngrams.push([`${padded} ${next} `, Math.sqrt(length * getLength(next))]);
  }
  return new Map(ngrams.sort((a, b) => a[1] - b[1]).map(([ngram, length]) => [computeCrc32(ngram), length]));
}

/** @param {[number, number][]} entries @returns {SparseVector} */
function normalize(entries) {
  const norm = Math.sqrt(sum(entries.map(([, weight]) => weight * weight)));
  return new Map(entries.map(([hash, weight]) => [hash, weight / norm]));
}

/** @param {number[]} values */
function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}
