// The choice among the objects that the photos share, offered while no photo is marked.

import { sendRequest } from "./api.js";
import { $, cloneTemplate } from "./dom.js";
import { state } from "./state.js";

const DISMISSAL_STORAGE_KEY = "isDiscoveryDismissed";

export class DiscoveryPanel {
  #requestedRunId = null;
  #renderedRunId = null;
  #isChoosing = false;
  #host;

  /** `host` has `getObjectKey()`, `loadPhoto(id)`, `applyBatch(pairs)`, `openPhoto(id)` and `onError(error)`. */
  constructor(host) {
    this.#host = host;
    $("#dismiss-discovery").onclick = () => {
      sessionStorage.setItem(DISMISSAL_STORAGE_KEY, "true");
      sendRequest("DELETE", "discovery").catch(host.onError);
      this.render();
    };
  }

  render() {
    const isMarked = state.rows.values().some((row) => row.marked || row.accepted);
    const isOffered = state.rows.size > 1 && !isMarked && !sessionStorage.getItem(DISMISSAL_STORAGE_KEY);
    const choices = state.discoveredObjects;
    $("#discovery").hidden = !isOffered || choices?.length === 0 || this.#isChoosing;
    $("#discovery p").textContent = choices ? "Choose one to mark it in all photos." : "Looking for the objects that the photos share…";
    if (isOffered && this.#requestedRunId !== state.runId) {
      this.#requestedRunId = state.runId;
      sendRequest("POST", "discovery").catch(this.#host.onError);
    }
    const runId = choices ? state.runId : null;
    if (runId !== this.#renderedRunId) $("#choices").replaceChildren(...(choices ?? []).map((choice, index) => this.#createCard(choice, index)));
    this.#renderedRunId = runId;
  }

  #createCard({ photoCount, exampleIds }, index) {
    const card = cloneTemplate("choice");
    const createImage = (id) => Object.assign(new Image(), { alt: "", src: `api/discovery/${index}/${id}` });
    $(".examples", card).append(...exampleIds.map(createImage));
    $(".count", card).textContent = `In ${photoCount} photos`;
    card.onclick = async () => {
      this.#isChoosing = true;
      this.render();
      await this.#chooseObject(index).catch(this.#host.onError);
      this.#isChoosing = false;
    };
    return card;
  }

  async #chooseObject(index) {
    const entries = await sendRequest("GET", `discovery/${index}?key=${this.#host.getObjectKey()}`);
    const photos = await Promise.all(entries.map(({ id }) => this.#host.loadPhoto(id)));
    const saving = this.#host.applyBatch(photos.map((photo, row) => [photo, { marks: [...entries[row].marks, ...photo.edits.marks] }]));
    this.#host.openPhoto(photos[0].id);
    await saving;
  }
}
