/** Splits an input into segments, and joins their predictions. It mirrors segmentation.py. */

import { compilePattern, getConstants, search, slice, strip } from "../utils/python.js";

/** @import { Prediction } from "../tasks/types.js" */
/** @typedef {{ texts: string[], separators: (string | null)[] }} Segments */
/** @typedef {{ total: number, parent?: Path, prediction?: Prediction }} Path */

const { NO_SPACE_AFTER } = getConstants("s2s_hub.text.segmentation");

/** @param {string} text @param {string} pattern @returns {Segments} */
export function splitByPattern(text, pattern) {
  const [texts, separators] = /** @type {string[][]} */ ([[], []]);
  let position = 0;
  for (const match of text.matchAll(compilePattern(pattern)).filter((match) => strip(match[0]))) {
    texts.push(match[0]);
    separators.push(text.slice(position, match.index));
    position = match.index + match[0].length;
  }
  return { texts, separators: [...separators, text.slice(position)] };
}

/** @param {Prediction[][]} nBestLists @param {Segments["separators"]} separators @param {number} nBest @param {boolean} [isExact] */
export function joinPredictions(nBestLists, separators, nBest, isExact) {
  if (nBestLists.length === 1 && !separators.some(Boolean)) return nBestLists[0];
  /** @type {Path[]} */
  let paths = [{ total: 0 }];
  for (const alternatives of nBestLists) {
    const candidates = paths.flatMap((parent) =>
      alternatives.map((prediction) => ({ total: parent.total + (prediction.score ?? 0), parent, prediction })),
    );
    paths = candidates.sort((a, b) => b.total - a.total).slice(0, nBest);
  }
  return paths.map((path) => {
    const predictions = [];
    for (let node = path; node.parent && node.prediction; node = node.parent) predictions.push(node.prediction);
    return concatenate(predictions.reverse(), separators, path.total / Math.max(1, predictions.length), isExact);
  });
}

/** @param {Prediction[]} predictions @param {Segments["separators"]} separators @param {number} score @param {boolean} [isExact] @returns {Prediction} */
function concatenate(predictions, separators, score, isExact) {
  let [output, suffix] = ["", ""];
  for (const [index, separator] of separators.entries()) {
    const piece = (separator ?? (search(NO_SPACE_AFTER, suffix) ? "" : " ")) + (predictions[index]?.output ?? "");
    output += piece;
    suffix = slice(suffix + piece, -4);
  }
  const confidences = predictions.map(({ confidence }) => confidence ?? 1);
  return {
    output,
    score,
    cutOff: predictions.some(({ cutOff }) => cutOff),
    unseen: [...new Set(predictions.map(({ unseen }) => unseen).join(""))].join(""),
    confidence: confidences.reduce((a, b) => (isExact ? a * b : Math.min(a, b)), 1),
    warnings: [...new Set(predictions.flatMap(({ warnings }) => warnings ?? []))],
    tokens: predictions.flatMap(({ tokens }) => tokens ?? []),
  };
}
