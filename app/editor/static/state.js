// The page's copy of the session: one row per photo, the objects, and the worker's status.

import { sendRequest, setRenewalKey } from "./api.js";
import { writeQueue } from "./write-queue.js";

export const state = { runId: null, clock: -1, rows: new Map(), objects: [], markNext: [], export: {} };

/** Fetch the rows that changed after `state.clock`, or all rows from a restarted server. */
export async function refreshState() {
  const { completedCount } = writeQueue;
  const query = new URLSearchParams({ runId: state.runId, since: state.clock });
  const { photos, objects, renewalKey, ...status } = await sendRequest("GET", `state?${query}`);
  setRenewalKey(renewalKey);
  if (status.runId !== state.runId) state.rows = new Map();
  if (!writeQueue.length && writeQueue.completedCount === completedCount) state.objects = objects;
  Object.assign(state, status);
  photos.forEach(updateRow);
}

export function updateRow(row) {
  const previous = state.rows.get(row.id);
  if (row.runId === state.runId && !(previous?.clock > row.clock)) state.rows.set(row.id, row);
}

/** The readable photos that have a mask of their own, unlike those that are only in the pool. */
export const listEditableRows = () => [...state.rows.values()].filter((row) => !row.skipped && !row.isInPoolOnly);

export const findRowByName = (name) => state.rows.values().find((row) => row.name === name);

export function getImageUrl(id, size) {
  return `api/photos/${id}/${size}?v=${size === "thumbnail" ? state.rows.get(id).maskHash : ""}`;
}
