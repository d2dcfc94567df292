// The selected tool, and the conversion of its pointer gestures to marks.

import { sendRequest } from "./api.js";
import { $ } from "./dom.js";
import { BACKGROUND, clipMark, createRegionMark, eraseMarks, isInstanceMark, removeAbsenceFlag } from "./marks.js";
import { ProposalSource } from "./proposals.js";
import { state } from "./state.js";
import { setThumbnailsPaused } from "./thumbnails.js";
import { writeQueue } from "./write-queue.js";

const OBJECT_TOOLS = ["click", "object", "box"];
const INSTANCE_HINTS = {
  split: "Draw a line across an instance, or between its pieces, to split it.",
  join: "Draw a line from one instance to another to join them.",
  delete: "Click on an instance to delete it.",
};

export class Tools {
  name = "click";
  proposals;
  #host;

  /**
   * `host` has `getEditablePhoto()`, `getObjectKey()`, `applyChanges(photo, changes)`, `onChange()`,
   * `onProposalChange()` and `onError(error)`.
   */
  constructor(host) {
    this.#host = host;
    this.proposals = new ProposalSource(host.onProposalChange);
    for (const button of document.querySelectorAll("[data-tool]")) button.onclick = () => this.select(button.dataset.tool);
  }

  /** The instruction of a tool that acts on instances; undefined for any other. */
  get instanceHint() {
    return INSTANCE_HINTS[this.name];
  }

  select(name) {
    this.name = name;
    this.#host.onChange();
  }

  selectObjectTool() {
    this.select(OBJECT_TOOLS.includes(this.name) ? this.name : OBJECT_TOOLS[0]);
  }

  render() {
    for (const button of document.querySelectorAll("[data-tool]")) {
      Object.assign(button, { ariaPressed: button.dataset.tool === this.name, disabled: !this.#host.getEditablePhoto() });
    }
  }

  /** The brush radius in screen pixels, or 0 for a tool without one. */
  getRadius(isSecondary = false) {
    const name = isSecondary ? "background" : this.name;
    if (name === "box" || name in INSTANCE_HINTS || !this.#host.getEditablePhoto()) return 0;
    return $("#size").valueAsNumber * (name === "eraser" ? 2 : 1);
  }

  /** `point` is the photo pixel under a pointer that is not dragging, or null. */
  setHoverPoint(point) {
    const photo = this.#host.getEditablePhoto();
    this.proposals.setTarget(photo && point && this.name === "click" ? createTarget(photo, point) : null);
  }

  /** A mark without points, or null if the photo is not editable. One that is not stored has no label. */
  beginMark(isSecondary) {
    if (!this.#host.getEditablePhoto()) return null;
    setThumbnailsPaused(true);
    if (isSecondary || this.name === "background") return { label: BACKGROUND, shape_type: "linestrip" };
    if (!OBJECT_TOOLS.includes(this.name)) return { shape_type: "linestrip" };
    return { label: this.#host.getObjectKey(), shape_type: this.name === "box" ? "rectangle" : "linestrip" };
  }

  endMark(mark, isClick) {
    const photo = this.#host.getEditablePhoto();
    if (!photo) this.#host.onChange();
    else if (!mark.label && this.instanceHint) this.#editInstances(photo, mark.points);
    else if (!mark.label) this.#setMarks(photo, eraseMarks(photo.edits.marks, mark));
    else if (isClick && this.name === "click") this.#addProposal(photo, mark.label, mark.points[0]);
    else this.#addMarks(photo, mark.label, clipMark(mark, photo.detail));
  }

  #addProposal(photo, label, point) {
    const target = createTarget(photo, point);
    if (!target) return this.#host.onChange();
    const loadProposal = this.proposals.takeProposal(target);
    this.#enqueue(async () => {
      const { core } = await loadProposal();
      this.#addMarks(photo, label, [createRegionMark(label, core)]);
    });
  }

  #editInstances(photo, points) {
    const operation = this.name;
    if (!photo.detail.mask) return this.#host.onChange();
    this.#enqueue(async () => {
      const { labelMap } = photo.detail.mask; // it includes the writes that were queued earlier
      const marks = await sendRequest("POST", `photos/${photo.id}/instances`, { operation, points, labelMap });
      const isReplaced = (mark) => isInstanceMark(mark) && marks.some(isInstanceMark);
      this.#setMarks(photo, [...photo.edits.marks.filter((mark) => !isReplaced(mark)), ...marks]);
    });
  }

  /** A gesture that needs the server counts as unsaved, and is retried, like any write. */
  #enqueue(operation) {
    writeQueue.enqueue(operation).catch(this.#host.onError);
  }

  #addMarks(photo, label, marks) {
    this.#setMarks(photo, [...removeAbsenceFlag(photo.edits.marks, label), ...marks]);
  }

  #setMarks(photo, marks) {
    const previous = photo.edits.marks;
    const isUnchanged = marks.length === previous.length && marks.every((other, index) => other === previous[index]);
    if (isUnchanged || photo.isAccepted) this.#host.onChange();
    else this.#host.applyChanges(photo, { marks });
  }
}

/** Returns null for a point outside the photo. */
function createTarget({ id, detail }, point) {
  const [x, y] = point;
  const isInside = x >= 0 && y >= 0 && x < detail.width && y < detail.height;
  return isInside ? { photoId: id, point, isImported: state.rows.get(id)?.imported } : null;
}
