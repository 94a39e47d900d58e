/** The page's proxy for the pipeline in worker.js. */

/** @import { Alignment, Options, Prediction } from "../../../tasks/types.js" */

export class WorkerClient {
  #worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  /** @type {Map<number, PromiseWithResolvers<any>>} */
  #requests = new Map();
  #nextId = 0;

  /** @param {(fraction: number) => void} onProgress */
  constructor(onProgress) {
    this.#worker.addEventListener("message", ({ data: { id, result, error, progress } }) => {
      if (progress !== undefined) return onProgress(progress);
      if (error === undefined) this.#requests.get(id)?.resolve(result);
      else this.#requests.get(id)?.reject(new Error(error));
      this.#requests.delete(id);
    });
    this.#worker.addEventListener("error", () => {
      for (const request of this.#requests.values()) request.reject(new Error("This browser cannot run the model."));
    });
  }

  waitUntilLoaded() {
    return this.#call(undefined);
  }

  /** @param {unknown[]} inputs @param {Options} [options] @returns {Promise<Prediction[][]>} */
  predictDetails(inputs, options) {
    return this.#call("predictDetails", inputs, options);
  }

  /** @param {unknown} input @param {Prediction} prediction @returns {Promise<Alignment[]>} */
  align(input, prediction) {
    return this.#call("align", input, prediction);
  }

  /** @param {string | undefined} method @param {unknown[]} args */
  #call(method, ...args) {
    const request = Promise.withResolvers();
    this.#requests.set(this.#nextId, request);
    this.#worker.postMessage({ id: this.#nextId++, method, args });
    return request.promise;
  }
}
