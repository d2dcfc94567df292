// Every change reaches the server through this queue, in order. A write is retried until it is
// stored or rejected. Writes are idempotent, so a lost response is harmless.

import { isRetryable, sleep } from "./api.js";

const RETRY_INTERVAL_MS = 1000;

class WriteQueue {
  length = 0;
  completedCount = 0;
  error = null; // why the first write has not been stored yet
  onChange = () => {};
  #tail = Promise.resolve();

  /** Queue the async function `write`. Settles with its first result that is not retryable. */
  enqueue(write) {
    this.length += 1;
    const result = this.#tail.then(() => this.#retry(write)).finally(() => {
      this.length -= 1;
      this.completedCount += 1;
      this.error = null;
      this.onChange();
    });
    this.#tail = result.catch(() => {});
    this.onChange();
    return result;
  }

  waitUntilEmpty() {
    return this.#tail;
  }

  async #retry(write) {
    for (;;) {
      try {
        return await write();
      } catch (error) {
        if (!isRetryable(error)) throw error;
        this.error = error;
        this.onChange();
        await sleep(RETRY_INTERVAL_MS);
      }
    }
  }
}

export const writeQueue = new WriteQueue();
