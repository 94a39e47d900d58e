/** Builds DOM nodes from predictions. All text is inserted as text, never as markup. */

/** @import { Alignment, Prediction } from "../../../tasks/types.js" */

const MAX_ATTENTION_CELLS = 10_000;

/** @param {string} id @returns {any} */
export const getElement = (id) => document.getElementById(id);

/** @param {string} tag @param {Record<string, string>} attributes @param {(Node | string)[]} children */
export function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Show the message of `error`, or hide the previous one. @param {unknown} [error] */
export function showError(error) {
  Object.assign(getElement("error"), { hidden: !error, textContent: error instanceof Error ? error.message : "" });
}

/** @param {Prediction} prediction */
export function renderConfidence({ confidence }, suffix = "") {
  if (confidence == null) return "";
  const percentage = formatPercentage(confidence);
  const label = createElement("span", {}, (percentage === "0%" ? "<1%" : percentage) + suffix);
  return createElement("span", { class: "confidence", style: `--value: ${percentage}` }, label);
}

/** @param {Prediction[]} predictions */
export function showAlternatives(predictions) {
  const items = predictions.map((prediction) =>
    createElement("li", {}, createElement("span", { dir: "auto" }, prediction.output), renderConfidence(prediction)),
  );
  showCard("alternatives", items);
}

/** @param {Alignment[]} alignments */
export function showAttention(alignments) {
  const render = document.body.dataset.outputKind === "label" ? renderWordWeights : renderAttentionMap;
  let cellCount = 0;
  const nodes = [];
  for (const alignment of alignments) {
    cellCount += alignment.inputs.length * alignment.outputs.length;
    if (cellCount > MAX_ATTENTION_CELLS) {
      nodes.push(createElement("div", { class: "muted" }, "The rest of this input is too long to draw."));
      break;
    }
    nodes.push(render(alignment));
  }
  showCard("attention", nodes);
}

/** @param {string} id @param {Node[]} nodes */
function showCard(id, nodes) {
  getElement(id).replaceChildren(...nodes);
  getElement(`${id}-card`).hidden = nodes.length === 0;
}

/** @param {Alignment} alignment */
function renderAttentionMap({ inputs, outputs, weights }) {
  const headers = inputs.map((piece) => createElement("th", { scope: "col" }, createElement("span", {}, piece)));
  const rows = outputs.map((output, row) => {
    const cells = inputs.map((input, column) => {
      const percentage = formatPercentage(weights[row][column]);
      // The square root makes weights that are spread over several pieces visible.
      const style = `--value: ${formatPercentage(Math.sqrt(weights[row][column]) * 1.25 - 0.25)}`;
      return createElement("td", { class: "weighted", style, title: `${input} → ${output}: ${percentage}` });
    });
    return createElement("tr", {}, createElement("th", { scope: "row" }, output), ...cells);
  });
  return createElement(
    "table",
    { style: `--column-count: ${inputs.length}` },
    createElement("tr", {}, createElement("th", {}), ...headers),
    ...rows,
  );
}

/** @param {Alignment} alignment */
function renderWordWeights({ inputs, weights: [weights] }) {
  const scale = 0.55 / Math.max(...weights, Number.EPSILON); // Text stays legible on the strongest colour.
  const words = inputs.map((word, index) =>
    createElement("span", { class: "weighted", style: `--value: ${formatPercentage(weights[index] * scale)}` }, word),
  );
  return createElement("p", { dir: "auto" }, ...words.flatMap((word) => [word, " "]));
}

/** @param {number} fraction */
function formatPercentage(fraction) {
  return `${Math.round(100 * Math.max(0, fraction))}%`;
}
