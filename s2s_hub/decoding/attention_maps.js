/** A decoder's attention weights, aggregated from tokens to readable pieces of text. */

/** @import { ExportedTokenizer } from "../backends/exported_tokenizer.js" */
/** @import { Alignment } from "../tasks/types.js" */
/** @import { TextModel } from "./generator.js" */

/** @param {TextModel} model @param {{ source: number[], output: number[] }} tokens @returns {Promise<Alignment>} */
export async function alignTokens({ backend, source, target }, tokens) {
  // Position t of the decoder reads token t and predicts token t + 1, and `output` begins with the start token.
  const weights = await backend.computeAttention(tokens.source, tokens.output);
  const columns = mergeTokens(source, tokens.source);
  const rows = mergeTokens(target, tokens.output.slice(1));
  /** @param {number[]} rowIndices @param {number[]} columnIndices */
  const sumWeights = (rowIndices, columnIndices) =>
    rowIndices.flatMap((row) => columnIndices.map((column) => weights[row][column])).reduce((a, b) => a + b);
  return {
    inputs: columns.map(({ text }) => text),
    outputs: rows.map(({ text }) => text),
    weights: rows.map((row) => columns.map(({ indices }) => sumWeights(row.indices, indices) / row.indices.length)),
  };
}

/**
 * Join the byte tokens of a character, and attach a space to the next token. A placeholder token is shown as ◇.
 *
 * @param {ExportedTokenizer} tokenizer @param {number[]} tokenIds
 */
function mergeTokens(tokenizer, tokenIds) {
  const pieces = [];
  let indices = [];
  for (const index of tokenIds.keys()) {
    indices.push(index);
    const text = tokenizer.decode(indices.map((position) => tokenIds[position])).trim();
    if (text && !(text.includes("\ufffd") && indices.length < 5)) {
      pieces.push({ text: text.replace(/\p{Co}/gu, "◇"), indices });
      indices = [];
    }
  }
  return pieces;
}
