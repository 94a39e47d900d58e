/**
 * Runs an s2s-hub web export in a browser or in a worker. Inputs are never sent anywhere.
 *
 *     import { loadPipeline } from "./my-model/pipeline.js";
 *     const pipeline = await loadPipeline("./my-model/");
 *
 * `await pipeline.predict(inputs, options)` returns a string for each input. An input is a string. A dialogue model
 * also takes a list of `{role, content}` messages, and a captioner takes a Blob, an image element or a canvas.
 *
 * `await pipeline.predictDetails(inputs, options)` returns, for each input, a list of up to `n_best` objects
 * `{output, score, confidence, warnings}`, best first.
 *
 * `await pipeline.align(input, prediction)` returns `{inputs, outputs, weights}` for each segment of the input: an
 * attention map or, for a classifier, the weight of each word.
 *
 * The options are named as in Python: `num_beams`, `max_new_tokens`, `length_penalty`, `min_confidence`, `fallback`
 * and, for `predictDetails`, `n_best`. A task may add its own.
 */

/**
 * Download the model, and return its pipeline.
 *
 * @param {string | URL} [baseUrl] The directory of the export. The default is that of this file.
 * @param {{ onProgress?: (fraction: number) => void }} [options] `onProgress` receives values from 0 to 1.
 */
export async function loadPipeline(baseUrl = new URL(".", import.meta.url), { onProgress } = {}) {
  const directory = new URL(baseUrl, globalThis.document?.baseURI ?? location.href);
  directory.pathname = directory.pathname.replace(/\/?(?:index\.html)?$/, "/");
  /** @type {typeof import("../../inference/pipelines.js")} */
  const { Pipeline } = await import(new URL("modules/s2s_hub/inference/pipelines.js", directory).href);
  return Pipeline.load(directory, onProgress);
}
