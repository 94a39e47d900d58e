/** Captioning in a browser. It mirrors task.py. */

import { ExportedTokenizer } from "../s2s_hub/backends/exported_tokenizer.js";
import { generateSequences, SEARCH_OPTION_NAMES } from "../s2s_hub/decoding/generator.js";

/** @import { ExportFiles } from "../s2s_hub/backends/export_files.js" */
/** @import { OnnxBackend } from "../s2s_hub/backends/onnx_runtime.js" */
/** @import { SearchOptions } from "../s2s_hub/tasks/types.js" */

const MAX_CANVAS_SIZE = 4096; // Safari on a phone refuses a larger canvas.

export default class Captioning {
  optionNames = SEARCH_OPTION_NAMES;

  /** @param {ExportFiles} files @param {OnnxBackend} backend */
  constructor(files, backend) {
    this.model = { backend, target: new ExportedTokenizer(files) };
  }

  /** @param {ImageBitmapSource | string} image @param {number} nBest @param {SearchOptions} options */
  async predict(image, nBest, options) {
    if (typeof image === "string" && !image.trim()) return [{ output: "" }];
    if (typeof image === "string") throw new TypeError("This model takes a Blob, an image element or a canvas.");
    const pixels = await this.model.backend.resizeImage(await readImage(image));
    return generateSequences(this.model, { pixels }, nBest, options);
  }

  async align() {
    return [];
  }
}

/** Decode as Pillow does in training: upright, on white, ignoring a colour profile. @param {ImageBitmapSource} source */
async function readImage(source) {
  const bitmap = await createImageBitmap(source, { colorSpaceConversion: "none" }).catch((cause) => {
    throw new TypeError("This browser cannot read that file as an image. Use a JPEG, PNG or WebP file.", { cause });
  });
  const [width, height] = [bitmap.width, bitmap.height].map((size) => Math.min(size, MAX_CANVAS_SIZE));
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(width, height).getContext("2d")
  );
  Object.assign(context, { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, width, height);
  context.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  return context.getImageData(0, 0, width, height);
}
