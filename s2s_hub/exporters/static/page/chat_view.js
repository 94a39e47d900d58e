/** A conversation. Messages that are sent while a reply is pending are answered in order. */

import { createElement, getElement, renderConfidence, showError } from "./rendering.js";

/** @import { WorkerClient } from "./worker_client.js" */

/** @param {WorkerClient} client @returns {(example: string) => void} */
export function createChatView(client) {
  const [list, input] = [getElement("messages"), getElement("input")];
  /** @type {{ role: string, content: string }[]} */
  let history = [];
  let lastReply = Promise.resolve();

  /** @param {string} content */
  function sendMessage(content) {
    const [conversation, bubble] = [history, createElement("li", { class: "assistant", dir: "auto" }, "…")];
    list.append(createElement("li", { class: "user", dir: "auto" }, content), bubble);
    list.scrollTop = list.scrollHeight;
    lastReply = lastReply.then(async () => {
      try {
        const message = { role: "user", content };
        const [[reply]] = await client.predictDetails([[...conversation, message]]);
        conversation.push(message, { role: "assistant", content: reply.output });
        const warnings = (reply.warnings ?? []).map((warning) => createElement("p", { class: "warning" }, warning));
        const text = createElement("p", {}, reply.output);
        bubble.replaceChildren(text, ...warnings, renderConfidence(reply, " confidence"));
        list.scrollTop = list.scrollHeight;
        showError();
      } catch (error) {
        bubble.remove();
        showError(error);
      }
    });
  }

  getElement("composer").addEventListener("submit", (/** @type {Event} */ event) => {
    event.preventDefault();
    if (input.value.trim()) sendMessage(input.value);
    input.value = "";
  });
  getElement("clear").addEventListener("click", () => {
    history = [];
    list.replaceChildren();
    input.focus();
  });
  return sendMessage;
}
