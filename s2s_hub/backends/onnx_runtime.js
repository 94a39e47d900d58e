/** Runs the graphs of an export on onnxruntime-web, for one input at a time. */

/** @import { InferenceSession, Tensor } from "onnxruntime-web" */
/** @import { SearchOptions } from "../tasks/types.js" */
/** @import { ExportFiles } from "./export_files.js" */

export class OnnxBackend {
  #files;
  /** @type {Map<string, Promise<InferenceSession>>} */
  #sessions = new Map();
  /** @type {Promise<unknown>} */
  #lastRun = Promise.resolve();

  /** @param {ExportFiles} files */
  static async load(files) {
    const backend = new OnnxBackend(files);
    await backend.#getSession("predict.onnx");
    return backend;
  }

  /** @param {ExportFiles} files */
  constructor(files) {
    this.#files = files;
    this.config = files.readJson("config.json");
    /** @type {Record<string, number>} The saved values of the graph's scalar inputs. */
    this.defaults = files.readJson("defaults.json");
    this.hasAttention = files.contents.has("attention.onnx");
  }

  /** Return a batch of one sequence. @param {number[]} tokenIds */
  createIdTensor(tokenIds) {
    return new this.#files.onnxruntime.Tensor("int64", tokenIds.map(BigInt), [1, tokenIds.length]);
  }

  /** Return the logits of a model that does not generate. @param {number[]} tokenIds */
  async forward(tokenIds) {
    const { logits } = await this.#run("predict.onnx", { input_ids: this.createIdTensor(tokenIds) });
    return readRows(logits)[0];
  }

  /** @param {Record<string, Tensor>} inputs @param {SearchOptions & { num_return_sequences: number }} options */
  async generate(inputs, { max_new_tokens: maxNewTokens, ...options }) {
    /** @type {Record<string, number | undefined>} */
    const values = { ...options, max_length: maxNewTokens ? maxNewTokens + 1 : undefined };
    const { Tensor } = this.#files.onnxruntime;
    const scalars = Object.entries(this.defaults).map(([name, defaultValue]) => {
      const value = values[name] ?? defaultValue;
      const isFloat = name === "length_penalty";
      return [name, isFloat ? new Tensor("float32", [value], []) : new Tensor("int64", [BigInt(value)], [])];
    });
    const { sequences, scores } = await this.#run("predict.onnx", { ...inputs, ...Object.fromEntries(scalars) });
    return { sequences: readRows(sequences), scores: readRows(scores)[0] };
  }

  /** Return the weights [T, S] with which the decoder reads `outputIds`. @param {number[]} sourceIds @param {number[]} outputIds */
  async computeAttention(sourceIds, outputIds) {
    const inputs = { input_ids: this.createIdTensor(sourceIds), decoder_input_ids: this.createIdTensor(outputIds) };
    return readRows((await this.#run("attention.onnx", inputs)).attention);
  }

  /** Return the graph's `pixels` input. @param {ImageData} image */
  async resizeImage({ data, height, width }) {
    const rgba = new this.#files.onnxruntime.Tensor("uint8", new Uint8Array(data.buffer), [1, height, width, 4]);
    return (await this.#run("resize.onnx", { rgba })).pixels;
  }

  /** onnxruntime-web allows one call at a time. @param {string} graphName @param {Record<string, Tensor>} inputs */
  #run(graphName, inputs) {
    const result = this.#lastRun.then(async () => (await this.#getSession(graphName)).run(inputs));
    this.#lastRun = result.catch(() => {});
    return result;
  }

  /** @param {string} graphName */
  #getSession(graphName) {
    const { onnxruntime, contents } = this.#files;
    const [graph, data] = [graphName, "model.onnx"].map((name) => contents.get(name) ?? new Uint8Array());
    const session =
      this.#sessions.get(graphName) ??
      onnxruntime.InferenceSession.create(graph, { externalData: [{ path: "model.onnx", data }], logSeverityLevel: 3 });
    this.#sessions.set(graphName, session);
    return session;
  }
}

/** Return the vectors along the last axis. @param {Tensor} tensor */
function readRows({ data, dims }) {
  const values = Array.from(/** @type {ArrayLike<number | bigint>} */ (data), Number);
  const width = dims[dims.length - 1];
  return Array.from({ length: values.length / width }, (_, row) => values.slice(row * width, (row + 1) * width));
}
