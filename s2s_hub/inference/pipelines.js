/** The object that `loadPipeline` returns. pipeline.js documents its methods. */

import { openExport } from "../backends/export_files.js";
import { OnnxBackend } from "../backends/onnx_runtime.js";
import { getConstants, quoteText } from "../utils/python.js";

/** @import { Options, Prediction, Task } from "../tasks/types.js" */

const { MAX_NEW_TOKENS, MAX_NUM_BEAMS } = getConstants("s2s_hub.utils.limits");
/** @type {Record<string, [minimum: number, maximum: number, isInteger: boolean]>} */
const OPTION_RANGES = {
  length_penalty: [-100, 100, false],
  max_new_tokens: [1, MAX_NEW_TOKENS, true],
  min_confidence: [0, 1, false],
  n_best: [1, Number.MAX_SAFE_INTEGER, true],
  num_beams: [1, MAX_NUM_BEAMS, true],
};

export class Pipeline {
  #task;

  /** @param {URL} directory @param {(fraction: number) => void} [onProgress] */
  static async load(directory, onProgress) {
    const files = await openExport(directory, onProgress);
    const { default: TaskClass } = await import(new URL(files.manifest.module, directory).href);
    return new Pipeline(new TaskClass(files, await OnnxBackend.load(files)));
  }

  /** @param {Task} task */
  constructor(task) {
    this.#task = task;
  }

  /** @param {unknown[]} inputs @param {Options} [options] */
  async predict(inputs, options = {}) {
    if (options.n_best != null) throw new TypeError("predict gives one output each. Use predictDetails for n_best.");
    return (await this.predictDetails(inputs, options)).map(([best]) => best.output);
  }

  /** @param {unknown[]} inputs @param {Options} [options] @returns {Promise<Prediction[][]>} */
  async predictDetails(inputs, options = {}) {
    if (!Array.isArray(inputs)) throw new TypeError("inputs must be an array, also for one input.");
    this.#checkOptions(options);
    const { n_best: nBest, min_confidence: minConfidence, fallback, ...searchOptions } = options;
    const results = [];
    for (const input of inputs) {
      const predictions = (await this.#task.predict(input, nBest ?? 1, searchOptions)).map(addWarnings);
      results.push(minConfidence == null ? predictions : applyMinConfidence(predictions, minConfidence, fallback));
    }
    return results;
  }

  /** @param {unknown} input @param {Prediction} prediction */
  align(input, prediction) {
    return this.#task.align(input, prediction);
  }

  /** @param {Options} options */
  #checkOptions(options) {
    const supported = ["n_best", "min_confidence", "fallback", ...this.#task.optionNames];
    for (const [name, value] of Object.entries(options).filter(([, value]) => value != null)) {
      if (!supported.includes(name)) throw new TypeError(`There is no option ${name}. Use: ${supported.join(", ")}.`);
      if (!(name in OPTION_RANGES)) continue;
      const [minimum, maximum, isInteger] = OPTION_RANGES[name];
      if (!(isInteger ? Number.isInteger(value) : Number.isFinite(value)) || value < minimum || value > maximum) {
        throw new RangeError(`${name} must be ${isInteger ? "an integer" : "a number"} from ${minimum} to ${maximum}.`);
      }
    }
    if (options.fallback != null && options.min_confidence == null) {
      throw new TypeError("fallback is used only together with min_confidence.");
    }
  }
}

/** @param {Prediction} prediction */
function addWarnings(prediction) {
  const warnings = [...(prediction.warnings ?? [])];
  if (prediction.cutOff) warnings.push("The length limit cut off the output.");
  if (prediction.unseen)
    warnings.push(`The model never learned ${quoteText(prediction.unseen, 10)}, and the output lacks it.`);
  return { ...prediction, confidence: prediction.confidence ?? null, warnings };
}

/** @param {Prediction[]} predictions @param {number} minConfidence @param {string} [fallback] */
function applyMinConfidence(predictions, minConfidence, fallback) {
  const { output, confidence, warnings } = predictions[0];
  if (confidence == null && output) throw new TypeError("This model gives no confidence for min_confidence.");
  const isAccepted = confidence == null || confidence >= minConfidence;
  return isAccepted ? predictions : [{ output: fallback ?? "", confidence, warnings, abstained: true }];
}
