/** A caption for a photo that is chosen, dropped or pasted. */

import { getElement, showError } from "./rendering.js";
import { ResultPane } from "./result_pane.js";

/** @import { WorkerClient } from "./worker_client.js" */

/** @param {WorkerClient} client @returns {(example: string) => void} */
export function createPhotoView(client) {
  const [dropZone, preview, resultPane] = [getElement("drop-zone"), getElement("preview"), new ResultPane(client)];

  /** @param {Blob | undefined} photo */
  function showPhoto(photo) {
    if (!photo) return;
    URL.revokeObjectURL(preview.src);
    preview.src = URL.createObjectURL(photo);
    getElement("output").textContent = "…";
    resultPane.update(photo);
  }

  for (const type of ["load", "error"]) {
    preview.addEventListener(type, () => preview.toggleAttribute("hidden", type === "error"));
  }
  getElement("photo").addEventListener("change", () => showPhoto(getElement("photo").files[0]));
  addEventListener("paste", (event) => showPhoto(event.clipboardData?.files[0]));
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      event.preventDefault();
      dropZone.classList.toggle("dragging", type === "dragover");
      if (type === "drop") showPhoto(event.dataTransfer?.files[0]);
    });
  }
  return (example) =>
    fetch(example)
      .then((response) => response.blob())
      .then(showPhoto, showError);
}
