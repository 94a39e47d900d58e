/** One side of an export's tokenizer. */

/** @import { ExportFiles } from "./export_files.js" */

export class ExportedTokenizer {
  #backend;
  #specialIds;

  /** @param {ExportFiles} files */
  constructor(files, fileName = "tokenizer.json") {
    const definition = files.readJson(fileName);
    /** @type {{ id: number, special: boolean }[]} */
    const addedTokens = definition.added_tokens;
    this.#specialIds = new Set(addedTokens.filter((token) => token.special).map((token) => token.id));
    // Without its special tokens, the library reads a typed </s> as text.
    definition.added_tokens = addedTokens.filter((token) => !token.special);
    this.#backend = new files.tokenizers.Tokenizer(definition, { clean_up_tokenization_spaces: false });
    this.eosTokenId = this.getTokenId("</s>");
  }

  /** @param {string} text @returns {number[]} */
  encode(text) {
    return this.#backend.encode(text).ids;
  }

  /** @param {number[]} tokenIds @returns {string} */
  decode(tokenIds) {
    const textIds = tokenIds.filter((id) => !this.#specialIds.has(id));
    return textIds.length ? this.#backend.decode(textIds) : "";
  }

  /** @param {string} token @returns {number | undefined} */
  getTokenId(token) {
    return this.#backend.token_to_id(token);
  }
}
