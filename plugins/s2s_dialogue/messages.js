/** Converts a conversation to the encoder's text. It mirrors messages.py and its chat template. */

import { checkText } from "../s2s_hub/tokenization/encoding.js";
import { getConstants, quoteText, slice, splitWords, strip } from "../s2s_hub/utils/python.js";

/** @typedef {{ role: string, content: string }} Message */

const { ASSISTANT, IGNORED_ROLES, ROLES, TEMPLATE, USER } = getConstants("s2s_dialogue.messages");
const TEMPLATE_PATTERN = /^(.*\[-)(\d+)(:\] -%\}.*\[-(\d+):\].*)$/s;

/** @param {unknown} input A string, or a list of messages. @returns {Message[]} */
export function parseMessages(input) {
  const messages = Array.isArray(input) ? input : [{ role: USER, content: input }];
  return messages.flatMap((message) => {
    const role = strip(String(message?.role)).toLowerCase();
    if (IGNORED_ROLES.includes(role)) return [];
    if (!Object.hasOwn(ROLES, role)) {
      throw new TypeError(`The role ${quoteText(role)} is not user, assistant or system.`);
    }
    checkText(message.content);
    return [{ role: ROLES[role], content: strip(message.content) }];
  });
}

/** Return a function that renders messages as `template` does. @param {string} template */
export function compileChatTemplate(template) {
  const [, head, turnCount, tail, historyLength] = TEMPLATE_PATTERN.exec(strip(template)) ?? [];
  if (`${head}TURNS${tail}` !== strip(TEMPLATE)) throw new Error("A browser cannot run an edited chat template.");
  return (/** @type {Message[]} */ messages) =>
    messages
      .slice(-turnCount)
      .map(({ role, content }, index, turns) => {
        const text = splitWords(content).join(" ");
        const kept = index === turns.length - 1 ? text : `${strip(slice(text, -historyLength))}\n `;
        return (role === ASSISTANT ? "◆ " : "") + kept;
      })
      .join("");
}
