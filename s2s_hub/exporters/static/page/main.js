/** Starts the model's worker, and the view that index.html names. */

import { createChatView } from "./chat_view.js";
import { createPhotoView } from "./photo_view.js";
import { getElement, showError } from "./rendering.js";
import { createTextView } from "./text_view.js";
import { WorkerClient } from "./worker_client.js";

/** @type {Record<string, typeof createTextView>} */
const VIEWS = { text: createTextView, chat: createChatView, photo: createPhotoView };

const client = new WorkerClient((fraction) => {
  getElement("progress").value = fraction;
  getElement("loading-text").textContent = `Loading the model… ${Math.round(100 * fraction)}%`;
});
const runExample = VIEWS[document.body.dataset.view ?? "text"](client);
for (const button of getElement("examples")?.querySelectorAll("button") ?? []) {
  button.addEventListener("click", () => runExample(button.value));
}

try {
  await client.waitUntilLoaded();
  document.body.dataset.state = "ready";
} catch (error) {
  document.body.dataset.state = "failed";
  showError(error);
}
getElement("loading").hidden = true;
