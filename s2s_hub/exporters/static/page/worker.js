/** Runs the pipeline off the main thread. Each request names a method, and each response repeats the request's id. */

import { loadPipeline } from "../pipeline.js";

const loading = loadPipeline(undefined, { onProgress: (progress) => postMessage({ progress }) }).then(
  async (pipeline) => {
    // The first call compiles WebAssembly functions and patterns. A model that takes no text refuses it.
    await pipeline.predict(["Hello there."]).catch(() => {});
    return pipeline;
  },
);

addEventListener("message", async ({ data: { id, method, args } }) => {
  try {
    const pipeline = /** @type {any} */ (await loading);
    postMessage({ id, result: method && (await pipeline[method](...args)) });
  } catch (error) {
    postMessage({ id, error: error instanceof Error ? error.message : String(error) });
  }
});
