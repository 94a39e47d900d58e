/** The confidence of a generated output. It mirrors confidence.py. */

import { findAll, getConstants, getLength, splitWords, strip } from "../utils/python.js";

const constants = getConstants("s2s_hub.decoding.confidence");

/**
 * @param {number} logProb @param {number} tokenCount @param {number} labelSmoothing
 * @param {Record<string, any>} parameters @param {boolean} [isExact]
 */
export function computeOutputConfidence(logProb, tokenCount, labelSmoothing, parameters, isExact) {
  const adjusted = Math.min(0, logProb - tokenCount * Math.log(1 - labelSmoothing));
  if (!isExact) return Math.exp(adjusted / tokenCount);
  const logit = (parameters.slope ?? 1) * computeLogit(Math.exp(adjusted)) + (parameters.intercept ?? 0);
  return 1 / (1 + Math.exp(-logit));
}

/** @param {string} text @param {Record<string, any>} parameters */
export function computeFamiliarity(text, parameters) {
  let penalty = 0;
  if ("max_length" in parameters) {
    penalty += constants.LENGTH_PENALTY * Math.max(0, getLength(strip(text)) / parameters.max_length - 1);
  }
  const shapes = findAll(constants.NUMBER, text).map((number) => number.replace(constants.SHAPE_DIGIT, "9"));
  if (parameters.number_shapes && !shapes.every((shape) => parameters.number_shapes.split(" ").includes(shape))) {
    penalty += constants.NUMBER_SHAPE_PENALTY;
  }
  if ("novel_rate" in parameters) {
    const characters = [...["", ...splitWords(text.normalize("NFC").toLowerCase()), ""].join(" ")];
    const novel = characters
      .slice(1)
      .filter((next, index) => !parameters.successors[characters[index]]?.includes(next));
    const deviance = computeDeviance(novel.length, characters.length - 1, parameters.novel_rate);
    penalty += Math.max(0, deviance - constants.TOLERATED_DEVIANCE);
  }
  return Math.exp(-penalty);
}

/** @param {number} probability */
function computeLogit(probability) {
  const clamped = Math.min(Math.max(probability, constants.MIN_PROBABILITY), constants.MAX_PROBABILITY);
  return Math.log(clamped / (1 - clamped));
}

/** @param {number} count @param {number} total @param {number} rate */
function computeDeviance(count, total, rate) {
  /** @param {number} observed @param {number} expected */
  const computeTerm = (observed, expected) => observed && observed * Math.log(observed / expected);
  return count <= total * rate ? 0 : computeTerm(count, total * rate) + computeTerm(total - count, total * (1 - rate));
}
