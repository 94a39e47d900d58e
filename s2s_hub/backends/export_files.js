/** Downloads the files of a web export, and the libraries that run them. */

/** @import { Manifest } from "../tasks/types.js" */

const LIBRARY_COMPRESSION_RATIO = 4;

/**
 * @typedef {object} ExportFiles
 * @property {Manifest} manifest
 * @property {typeof import("onnxruntime-web")} onnxruntime
 * @property {typeof import("@huggingface/tokenizers")} tokenizers
 * @property {Map<string, Uint8Array>} contents
 * @property {(name: string) => string} readText
 * @property {(name: string) => any} readJson
 */

/**
 * @param {URL} directory
 * @param {(fraction: number) => void} [onProgress]
 * @returns {Promise<ExportFiles>}
 */
export async function openExport(directory, onProgress) {
  /** @type {Manifest} */
  const manifest = await (await fetchChecked(new URL("web.json", directory), { cache: "no-cache" })).json();
  const librarySizes = Object.values(manifest.libraries).map(({ bytes }) => bytes / LIBRARY_COMPRESSION_RATIO);
  const totalBytes = [...Object.values(manifest.files), ...librarySizes].reduce((sum, size) => sum + size);
  let loadedBytes = 0;

  /** @param {number} byteCount */
  function reportProgress(byteCount) {
    loadedBytes += byteCount;
    onProgress?.(Math.min(1, loadedBytes / totalBytes));
  }

  /** @param {string} name @returns {Promise<[string, Uint8Array]>} */
  async function downloadFile(name) {
    // Revalidation keeps a cached file of an earlier export from being combined with those of this one.
    const { body } = await fetchChecked(new URL(name, directory), { cache: "no-cache" });
    const counter = new TransformStream({
      transform(chunk, controller) {
        reportProgress(chunk.length);
        controller.enqueue(chunk);
      },
    });
    return [name, new Uint8Array(await new Response(body?.pipeThrough(counter)).arrayBuffer())];
  }

  /** `fetch` checks the integrity hash, which `import` cannot do in a worker. @param {string} name */
  async function downloadLibrary(name) {
    const { url, integrity, bytes } = manifest.libraries[name];
    const response = await fetchChecked(new URL(url, directory), { integrity, referrerPolicy: "no-referrer" });
    reportProgress(bytes / LIBRARY_COMPRESSION_RATIO);
    return response.arrayBuffer();
  }

  /** @param {string} name */
  async function importLibrary(name) {
    return import(URL.createObjectURL(new Blob([await downloadLibrary(name)], { type: "text/javascript" })));
  }

  const [onnxruntime, wasmBinary, tokenizers, ...entries] = await Promise.all([
    importLibrary("onnxruntime"),
    downloadLibrary("wasm"),
    importLibrary("tokenizers"),
    ...Object.keys(manifest.files).map(downloadFile),
  ]);
  Object.assign(onnxruntime.env.wasm, { wasmBinary, numThreads: 1 });
  const contents = new Map(entries);
  const readText = (/** @type {string} */ name) => new TextDecoder().decode(contents.get(name));
  return { manifest, onnxruntime, tokenizers, contents, readText, readJson: (name) => JSON.parse(readText(name)) };
}

/** @param {URL} url @param {RequestInit} options */
async function fetchChecked(url, options) {
  const response = await fetch(url, options).catch((cause) => {
    const check = options.integrity ? ", or it fails its integrity check" : "";
    throw new Error(`${url} cannot be downloaded${check}.`, { cause });
  });
  if (!response.ok) throw new Error(`${url} cannot be downloaded: HTTP ${response.status}.`);
  return response;
}
