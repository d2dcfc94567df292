// One photo's edits, and the server's latest response for it.

import { sendRequest } from "./api.js";
import { updateRow } from "./state.js";
import { writeQueue } from "./write-queue.js";

export class PhotoDocument {
  detail = null; // the latest response
  edits = null; // immutable; may be ahead of `detail.edits`
  #queued = []; // the edits that wait in `writeQueue`
  #listener;

  /** `listener` has `onChange()`, `onReset(photo)` and `onError(error)`. */
  constructor(id, listener) {
    this.id = id;
    this.#listener = listener;
  }

  get isAccepted() {
    return Boolean(this.edits?.accepted);
  }

  /** Fetch `detail`. The response is discarded if the user edits the photo in the meantime. */
  async fetchDetail(method = "GET", path = "") {
    const { edits } = this;
    const detail = await sendRequest(method, `photos/${this.id}${path}`);
    if (this.#queued.length || this.edits !== edits) return;
    if (detail.revision !== this.detail?.revision) this.#reset(detail.edits);
    this.#setDetail(detail);
  }

  /** Replace the edits. Resolves to whether the server accepted them. */
  async setEdits(edits) {
    this.edits = edits;
    const entry = { edits, isSent: false };
    this.#queued.push(entry);
    try {
      await writeQueue.enqueue(() => this.#send(entry));
      return true;
    } catch (error) {
      this.#queued = [];
      this.#reset(this.detail.edits);
      this.#listener.onError(error);
      this.fetchDetail().catch(this.#listener.onError);
      return false;
    }
  }

  /** A superseded entry is skipped, unless the server may already have stored it. */
  async #send(entry) {
    if (entry.isSent || entry === this.#queued.at(-1)) {
      entry.isSent = true;
      const body = { revision: this.detail.revision, edits: entry.edits };
      this.#setDetail(await sendRequest("PUT", `photos/${this.id}`, body));
    }
    this.#queued = this.#queued.filter((other) => other !== entry);
  }

  #reset(edits) {
    this.edits = edits;
    this.#listener.onReset(this);
  }

  #setDetail(detail) {
    this.detail = detail;
    updateRow(detail.row);
    this.#listener.onChange();
  }
}
