// Undo and redo. Both act on the open photo, except directly after an Accept or a change of
// several photos: they then act on the photos that it changed.

import { removeLastGesture } from "./marks.js";

// An entry restores `edits` on `photo`. The entries of such an action share a `batch` object.

function findEntries(stack, photo) {
  const batch = stack.at(-1)?.batch;
  if (batch) return stack.slice(stack.findLastIndex((entry) => entry.batch !== batch) + 1);
  return stack.filter((entry) => entry.photo === photo).slice(-1);
}

/** The entry, if any, that reverts the last edit that was stored before the page was loaded. */
function createStoredEntries(photo) {
  const { edits } = photo;
  if (!edits) return [];
  if (edits.accepted) return [{ photo, edits: { ...edits, accepted: null } }];
  const marks = removeLastGesture(edits.marks);
  return marks.length < edits.marks.length ? [{ photo, edits: { ...edits, marks } }] : [];
}

export class UndoHistory {
  #undoStack = [];
  #redoStack = [];

  /** Apply `changes` to the edits of `photo`. Resolves to whether the server accepted them. */
  applyChanges(photo, changes, batch = changes.accepted ? {} : null) {
    this.#undoStack.push({ photo, edits: photo.edits, batch });
    this.#redoStack = this.#redoStack.filter((entry) => entry.photo !== photo).map((entry) => ({ ...entry, batch: null }));
    return photo.setEdits({ ...photo.edits, ...changes });
  }

  /** Apply each of the [photo, changes] `pairs`, as one undo step. */
  applyBatch(pairs) {
    const batch = {};
    return Promise.all(pairs.map(([photo, changes]) => this.applyChanges(photo, changes, batch)));
  }

  findUndoEntries(photo) {
    const entries = findEntries(this.#undoStack, photo);
    return entries.length ? entries : createStoredEntries(photo);
  }

  findRedoEntries(photo) {
    return findEntries(this.#redoStack, photo);
  }

  /** Returns the photos that changed. */
  undo(photo) {
    return this.#restore(this.findUndoEntries(photo), this.#undoStack, this.#redoStack);
  }

  redo(photo) {
    return this.#restore(this.findRedoEntries(photo), this.#redoStack, this.#undoStack);
  }

  /** Forget the entries of `photo`, or all entries. */
  clear(photo) {
    const isKept = (entry) => photo && entry.photo !== photo;
    this.#undoStack = this.#undoStack.filter(isKept);
    this.#redoStack = this.#redoStack.filter(isKept);
  }

  #restore(entries, source, destination) {
    return entries.map((entry) => {
      if (source.includes(entry)) source.splice(source.indexOf(entry), 1);
      destination.push({ ...entry, edits: entry.photo.edits });
      entry.photo.setEdits(entry.edits);
      return entry.photo;
    });
  }
}
