/** Shows the prediction for the latest input. */

import {
  createElement,
  getElement,
  renderConfidence,
  showAlternatives,
  showAttention,
  showError,
} from "./rendering.js";

/** @import { Prediction } from "../../../tasks/types.js" */
/** @import { WorkerClient } from "./worker_client.js" */

const MAX_ALTERNATIVES = 3;
const MAX_DETAILED_LENGTH = 400;

export class ResultPane {
  #client;
  /** @type {unknown} */
  #latestInput;
  #isRunning = false;

  /** @param {WorkerClient} client */
  constructor(client) {
    this.#client = client;
    getElement("copy").addEventListener("click", () =>
      navigator.clipboard?.writeText(getElement("output").textContent).catch(showError),
    );
  }

  /** Inputs that arrive while the model is busy replace each other. @param {unknown} input */
  async update(input) {
    this.#latestInput = input;
    if (this.#isRunning) return;
    this.#isRunning = true;
    getElement("output").ariaBusy = "true";
    try {
      await this.#predict(input);
    } catch (error) {
      showPrediction({ output: "" }, 0);
      showAlternatives([]);
      showAttention([]);
      showError(error);
    }
    this.#isRunning = false;
    getElement("output").ariaBusy = "false";
    if (this.#latestInput !== input) await this.update(this.#latestInput);
  }

  /** The output comes from the saved search settings, which an n-best search would change. @param {unknown} input */
  async #predict(input) {
    await this.#client.waitUntilLoaded();
    const startTime = performance.now();
    const [[best]] = await this.#client.predictDetails([input]);
    showError();
    showPrediction(best, performance.now() - startTime);
    if (this.#latestInput !== input) return;
    const isDetailed = best.output.trim() && !(typeof input === "string" && input.length > MAX_DETAILED_LENGTH);
    const [predictions] = isDetailed
      ? await this.#client.predictDetails([input], { n_best: MAX_ALTERNATIVES + 1 })
      : [[]];
    showAlternatives(predictions.filter(({ output }) => output && output !== best.output).slice(0, MAX_ALTERNATIVES));
    showAttention(isDetailed ? await this.#client.align(input, best) : []);
  }
}

/** @param {Prediction} prediction @param {number} milliseconds */
function showPrediction(prediction, milliseconds) {
  const warnings = (prediction.warnings ?? []).map((warning) => createElement("li", {}, warning));
  getElement("output").textContent = prediction.output;
  getElement("warnings").replaceChildren(...warnings);
  getElement("confidence").replaceChildren(renderConfidence(prediction, " confidence"));
  getElement("latency").textContent = `${Math.ceil(milliseconds)} ms`;
  getElement("result-bar").hidden = !prediction.output.trim();
}
