// The regions under the pointer that a click can add or remove. One request is in flight at a time.

import { sendRequest } from "./api.js";

const requestProposals = (photoId, [x, y]) => sendRequest("GET", `photos/${photoId}/proposals/${x}/${y}`);
const getCacheKey = (target) => target && `${target.photoId}/${target.point}/${target.isImported}`;

export class ProposalSource {
  #target = null; // { photoId, point, isImported } under the pointer
  #latest = null; // { target, proposals } of the latest response
  #isRequesting = false;
  #variantIndex = 0;
  #onChange;

  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** The proposal to display. While the pointer moves, it is that of a recent position. */
  get current() {
    const isRelevant = this.#target && this.#target.photoId === this.#latest?.target.photoId;
    return isRelevant ? this.#selectVariant(this.#latest.proposals, this.#variantIndex) : undefined;
  }

  /** `target` is null while no proposal should be displayed. */
  setTarget(target) {
    if (getCacheKey(target) === getCacheKey(this.#target)) return;
    this.#target = target;
    if (!target) this.#latest = null;
    this.#onChange();
    this.#update();
  }

  showNextVariant() {
    this.#variantIndex += 1;
    this.#onChange();
  }

  /** Returns a function that resolves to the proposal of a click on `target`, and resets the variant. */
  takeProposal(target) {
    const variantIndex = this.#variantIndex;
    const cached = getCacheKey(target) === getCacheKey(this.#latest?.target) ? this.#latest.proposals : null;
    this.#variantIndex = 0;
    return async () => this.#selectVariant(cached ?? (await requestProposals(target.photoId, target.point)), variantIndex);
  }

  #selectVariant(proposals, index) {
    return proposals[index % proposals.length];
  }

  async #update() {
    const target = this.#target;
    if (this.#isRequesting || !target) return;
    this.#isRequesting = true;
    // A failure hides the proposal. The page's polling reports a server that has stopped.
    this.#latest = await requestProposals(target.photoId, target.point).then((proposals) => ({ target, proposals }), () => null);
    this.#isRequesting = false;
    this.#onChange();
    if (target !== this.#target) this.#update();
  }
}
