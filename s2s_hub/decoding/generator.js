/** Text generation for one input. It mirrors generator.py. */

import { encodeBounded } from "../tokenization/encoding.js";
import { getConstants, isSpace } from "../utils/python.js";
import { computeFamiliarity, computeOutputConfidence } from "./confidence.js";

/** @import { Tensor } from "onnxruntime-web" */
/** @import { ExportedTokenizer } from "../backends/exported_tokenizer.js" */
/** @import { OnnxBackend } from "../backends/onnx_runtime.js" */
/** @import { Prediction, SearchOptions } from "../tasks/types.js" */
/** @typedef {{ backend: OnnxBackend, target: ExportedTokenizer, isExact?: boolean }} GenerativeModel */
/** @typedef {GenerativeModel & { source: ExportedTokenizer }} TextModel */

export const SEARCH_OPTION_NAMES = ["num_beams", "max_new_tokens", "length_penalty"];
const { MAX_NUM_BEAMS } = getConstants("s2s_hub.utils.limits");
const { CONFIDENCE_KEY, UNSEEN_CHARACTER_FACTOR } = getConstants("s2s_hub.decoding.confidence");
const { FIRST_BYTE_ID } = getConstants("s2s_hub.decoding.generator");

/**
 * Return up to `nBest` distinct outputs, best first.
 *
 * @param {GenerativeModel} model @param {Record<string, Tensor>} inputs @param {number} nBest
 * @param {SearchOptions} options @returns {Promise<(Prediction & { outputIds: number[] })[]>}
 */
export async function generateSequences({ backend, target, isExact }, inputs, nBest, options) {
  const beamCount = options.num_beams ?? Math.max(backend.defaults.num_beams, Math.min(2 * nBest - 1, MAX_NUM_BEAMS));
  if (nBest > beamCount) throw new RangeError(`n_best=${nBest} needs as many beams, and num_beams is ${beamCount}.`);
  const searchOptions = { ...options, num_beams: beamCount, num_return_sequences: nBest > 1 ? beamCount : 1 };
  const { sequences, scores } = await backend.generate(inputs, searchOptions);
  const predictions = sequences.map((tokenIds, row) => {
    const [output, score, tokenCount] = [
      target.decode(tokenIds),
      scores[row],
      tokenIds.indexOf(target.eosTokenId ?? -1),
    ];
    if (tokenCount < 0) return { output, score, cutOff: true, confidence: 0, outputIds: tokenIds };
    const logProb = score * tokenCount ** (options.length_penalty ?? backend.defaults.length_penalty);
    const { label_smoothing: smoothing } = backend.config;
    const confidence = computeOutputConfidence(logProb, tokenCount, smoothing, getParameters(backend), isExact);
    return { output, score, confidence, outputIds: tokenIds.slice(0, tokenCount) };
  });
  return removeDuplicates(predictions).slice(0, nBest);
}

/** @param {TextModel} model @param {string} text @param {number} nBest @param {SearchOptions} options @returns {Promise<Prediction[]>} */
export async function generateText(model, text, nBest, options) {
  const sourceIds = encodeBounded(model.source, text);
  const inputs = { input_ids: model.backend.createIdTensor(sourceIds) };
  const [unknown, familiarity] = [
    decodeUnknown(model, sourceIds),
    computeFamiliarity(text, getParameters(model.backend)),
  ];
  return (await generateSequences(model, inputs, nBest, options)).map(({ outputIds, ...prediction }) => {
    const unseen = unknown.filter((character) => !prediction.output.includes(character));
    const confidence = (prediction.confidence ?? 0) * familiarity * UNSEEN_CHARACTER_FACTOR ** unseen.length;
    return { ...prediction, unseen: unseen.join(""), confidence, tokens: [{ source: sourceIds, output: outputIds }] };
  });
}

/** Keep the first prediction of each output. @template {Prediction} T @param {T[]} predictions */
export function removeDuplicates(predictions) {
  return predictions.filter(({ output }, index) => predictions.findIndex((other) => other.output === output) === index);
}

/** Return the source characters that the model has not learned. @param {TextModel} model @param {number[]} tokenIds */
export function decodeUnknown({ backend, source }, tokenIds) {
  if (source.getTokenId("<0x00>") !== FIRST_BYTE_ID) return [];
  const bytes = tokenIds.map((id) => id - FIRST_BYTE_ID).filter((byte) => byte >= 0 && byte < 256);
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));
  const learned = getParameters(backend).byte_encoded ?? "";
  return [...new Set(text)].filter((character) => !isSpace(character) && !learned.includes(character));
}

/** @param {OnnxBackend} backend */
function getParameters(backend) {
  return backend.config.task_options?.[CONFIDENCE_KEY] ?? {};
}
