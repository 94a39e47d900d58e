/** Output as the visitor types, and for each line of a file. */

import { getElement, showError } from "./rendering.js";
import { ResultPane } from "./result_pane.js";

/** @import { WorkerClient } from "./worker_client.js" */

const MAX_FILE_BYTES = 20_000_000;
/** @type {File | undefined} Choosing another file cancels the work on this one. */
let currentFile;

/** @param {WorkerClient} client @returns {(example: string) => void} */
export function createTextView(client) {
  const [input, resultPane] = [getElement("input"), new ResultPane(client)];
  input.addEventListener("input", () => resultPane.update(input.value));
  if (input.value) resultPane.update(input.value);
  getElement("file").addEventListener("change", () => {
    [currentFile] = getElement("file").files;
    showError();
    getElement("download").hidden = getElement("file-progress").hidden = true;
    getElement("file-status").textContent = "";
    if (currentFile) processFile(client, currentFile).catch(showError);
  });
  return (example) => {
    input.value = example;
    resultPane.update(example);
  };
}

/** @param {WorkerClient} client @param {File} file */
async function processFile(client, file) {
  const lines = await readLines(file);
  const progress = Object.assign(getElement("file-progress"), { hidden: false, max: lines.length, value: 0 });
  const outputs = [];
  const warnings = [];
  for (const [index, line] of lines.entries()) {
    const [[best]] = await (line.trim() ? client.predictDetails([line]) : Promise.resolve([[]])).catch((error) => {
      progress.hidden = true;
      throw new Error(`${file.name}, line ${index + 1}: ${error.message}`);
    });
    if (file !== currentFile) return;
    outputs.push(`${(best?.output ?? "").replace(/\r\n|[\r\n]/g, " ")}\n`);
    if (best?.warnings?.length) warnings.push(`Line ${index + 1}: ${best.warnings[0]}`);
    progress.value = index + 1;
  }
  const link = getElement("download");
  URL.revokeObjectURL(link.href);
  link.href = URL.createObjectURL(new Blob(outputs, { type: "text/plain;charset=utf-8" }));
  link.download = `${file.name.replace(/\.[^.]*$/, "")}.output.txt`;
  [link.hidden, progress.hidden] = [false, true];
  const summary = warnings.length ? `, ${warnings.length} with a warning. ${warnings[0]}` : ".";
  getElement("file-status").textContent = `${lines.length} ${lines.length === 1 ? "line" : "lines"}${summary}`;
}

/** @param {File} file */
async function readLines(file) {
  if (file.size > MAX_FILE_BYTES) throw new Error(`${file.name} is over ${MAX_FILE_BYTES / 1e6} MB. Split it.`);
  if (/\.(csv|tsv|xlsx?|jsonl?|po|parquet)$/i.test(file.name)) {
    throw new Error(`${file.name} is a table. Save the input column as a .txt file, with one input on each line.`);
  }
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  } catch {
    text = "\0";
  }
  if (text.includes("\0")) throw new Error(`${file.name} is not UTF-8 text. Save it in that encoding.`);
  if (!text) throw new Error(`${file.name} is empty.`);
  return text.replace(/(\r\n|[\r\n])$/, "").split(/\r\n|[\r\n]/);
}
