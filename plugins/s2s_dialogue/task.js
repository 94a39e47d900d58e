/** Dialogue in a browser. It mirrors task.py. */

import TextTask from "../s2s_hub/text/task.js";
import { compileChatTemplate, parseMessages } from "./messages.js";
import { AnswerIndex } from "./stored_answers.js";

/** @import { ExportFiles } from "../s2s_hub/backends/export_files.js" */
/** @import { OnnxBackend } from "../s2s_hub/backends/onnx_runtime.js" */
/** @import { SearchOptions } from "../s2s_hub/tasks/types.js" */

export default class Dialogue extends TextTask {
  /** @param {ExportFiles} files @param {OnnxBackend} backend */
  constructor(files, backend) {
    super(files, backend);
    this.renderChat = compileChatTemplate(files.readText("chat_template.jinja"));
    this.answerIndex = AnswerIndex.create(this.taskOptions);
  }

  /** @param {unknown} input */
  formatSource(input) {
    const messages = parseMessages(input);
    return messages.at(-1)?.content ? this.renderChat(messages) : "";
  }

  /** @param {unknown} input @param {number} nBest @param {SearchOptions} options */
  async predict(input, nBest, options) {
    if (!this.answerIndex) return super.predict(input, nBest, options);
    const message = parseMessages(input).at(-1)?.content;
    if (!message) return [{ output: "", score: 0, confidence: 0 }];
    const [reply] = await super.predict(input, 1, options);
    const answers = this.answerIndex.rankAnswers(message, reply.output).slice(0, nBest);
    return answers.map((answer) => ({ ...answer, score: answer.confidence }));
  }
}
