// The page's controller: connects the components, and polls the server.

import { formatError, HttpError, sleep } from "./api.js";
import { DiscoveryPanel } from "./discovery.js";
import { $ } from "./dom.js";
import { bindExportDialog, renderExport } from "./export.js";
import { Grid } from "./grid.js";
import { bindKeys } from "./keys.js";
import { getVisibleMarks, isBox, isImportedMark, toggleAbsenceFlag } from "./marks.js";
import { ObjectPanel } from "./object-panel.js";
import { renderPartners } from "./partners.js";
import { PhotoDocument } from "./photo-document.js";
import { PhotoList } from "./photo-list.js";
import { Stage } from "./stage.js";
import { listEditableRows, refreshState, state } from "./state.js";
import { setThumbnailsPaused } from "./thumbnails.js";
import { Tools } from "./tools.js";
import { UndoHistory } from "./undo-history.js";
import { writeQueue } from "./write-queue.js";

const POLL_INTERVAL_MS = 400;
const LOAD_DEBOUNCE_MS = 50; // a held arrow key does not load the photos that it passes
const ERROR_DISPLAY_MS = 6000;
const ACCEPT_COOLDOWN_MS = 400; // a repeated key press must not accept the next photo unseen
const ZOOM_STEP = 1.5;

const photos = new Map(); // the opened PhotoDocuments, by id
const passedOverIds = new Set(); // photos that the user left without accepting
let photo = null;
let recentError = null;
let connectionError = null;
let isAcceptBlocked = false;

const undoHistory = new UndoHistory();
const actions = {
  openPhoto: navigateTo,
  togglePartner,
  loadPhoto,
  getEditablePhoto: () => (isEditable() ? photo : null),
  getObjectKey: () => objectPanel.selected.key,
  applyChanges: (target, changes) => undoHistory.applyChanges(target, changes),
  applyBatch: (pairs) => undoHistory.applyBatch(pairs),
  onProposalChange: () => stage.drawProposal(),
  onChange: render,
  onError: showError,
};
const list = new PhotoList(actions);
const grid = new Grid(actions);
const discoveryPanel = new DiscoveryPanel({ ...actions, openPhoto });
const tools = new Tools(actions);
const stage = new Stage(tools, render);
const objectPanel = new ObjectPanel({
  onSelect: () => tools.selectObjectTool(),
  onToggleAbsence: (key) => applyChanges({ marks: toggleAbsenceFlag(photo.edits.marks, key) }),
  onRemove: reloadPhotos,
  onChange: render,
  onError: showError,
});
const photoListener = { onChange: render, onReset: (resetPhoto) => undoHistory.clear(resetPhoto), onError: showError };

const isEditable = () => Boolean(photo?.edits) && !photo.isAccepted;
const hasUnsavedChanges = () => writeQueue.length > 0 || objectPanel.hasUnsavedName;
const applyChanges = (changes) => undoHistory.applyChanges(photo, changes);

function navigateTo(id) {
  if (id && photo && id !== photo.id && !photo.isAccepted) passedOverIds.add(photo.id);
  openPhoto(id);
}

function getPhoto(id) {
  if (!photos.has(id)) photos.set(id, new PhotoDocument(id, photoListener));
  return photos.get(id);
}

/** Fetch a photo's edits and mask without opening it. */
async function loadPhoto(id) {
  await getPhoto(id).fetchDetail();
  return getPhoto(id);
}

function openPhoto(id) {
  if (!state.rows.has(id)) return;
  photo = getPhoto(id);
  history.replaceState(null, "", `#${id}`);
  list.select(id);
  render();
  if (!state.rows.get(id).skipped) prepareOpenPhoto(photo).catch(showError);
}

async function prepareOpenPhoto(target) {
  await sleep(LOAD_DEBOUNCE_MS);
  if (target === photo) await target.fetchDetail();
  if (target === photo) await target.fetchDetail("POST", "/open");
}

function reloadPhotos() {
  photos.clear();
  undoHistory.clear();
  openPhoto(photo.id);
}

function stepBrushSize(offset) {
  $("#size").valueAsNumber += offset;
  render();
}

/** Toggle the photo `name` in `field`, "pinned" or "rejected", and remove it from the other. */
function togglePartner(name, field) {
  if (!photo.edits) return;
  const exclude = (names) => names.filter((other) => other !== name);
  const changes = { pinned: exclude(photo.edits.pinned), rejected: exclude(photo.edits.rejected) };
  if (!photo.edits[field].includes(name)) changes[field].push(name);
  applyChanges(changes);
}

/** `accepted` is the displayed label map, or [] for "not in this photo". */
async function acceptMask(accepted) {
  const target = photo;
  const isSaved = await applyChanges({ accepted });
  list.sort();
  if (!isSaved || target !== photo || !photo.isAccepted) return;
  isAcceptBlocked = true;
  openPhoto(list.findNextToReview(passedOverIds));
  await sleep(ACCEPT_COOLDOWN_MS);
  isAcceptBlocked = false;
  render();
}

function showChangedPhoto(changedPhotos) {
  if (!changedPhotos.includes(photo)) openPhoto(changedPhotos[0].id);
}

async function showError(error) {
  recentError = error;
  render();
  await sleep(ERROR_DISPLAY_MS);
  if (recentError === error) recentError = null;
}

function render() {
  setThumbnailsPaused(stage.isDrawing || writeQueue.length > 0);
  objectPanel.render(isEditable() ? photo.edits.marks : null);
  renderHeader();
  renderAlert();
  grid.render();
  discoveryPanel.render();
  if (!state.rows.has(photo?.id)) return;
  stage.show(photo);
  list.setPinnedNames(photo.edits?.pinned);
  renderControls(state.rows.get(photo.id));
  renderPartners(photo, actions);
}

function findSuggestedRow() {
  const rows = state.markNext.map((id) => state.rows.get(id));
  return rows.find((row) => !row.marked && !row.accepted && row.id !== photo?.id);
}

function formatStatus(progressText) {
  if (hasUnsavedChanges()) return writeQueue.error ? "Not saved" : "Saving";
  if (connectionError) return "Disconnected";
  return state.busy ? progressText : "Saved and up to date";
}

function renderHeader() {
  const rows = listEditableRows();
  const { label = "Updating", done, total } = state.progress ?? {};
  const progressText = total ? `${label} ${done} of ${total}` : label;
  $("#tally").textContent = `${rows.filter((row) => row.accepted).length} of ${rows.length} accepted`;
  $("#status span").textContent = formatStatus(progressText);
  Object.assign($("#status progress"), { hidden: !state.busy || Boolean(connectionError), value: total ? done / total : 0 });
  const suggestedRow = findSuggestedRow();
  $("#mark-next").hidden = !suggestedRow;
  $("#mark-next b").textContent = suggestedRow?.name;
  renderExport(!connectionError, progressText);
}

function renderAlert() {
  const error = writeQueue.error ?? connectionError ?? recentError;
  const text = error ? (writeQueue.error ? "Not saved yet; keep this page open. " : "") + formatError(error) : state.error;
  Object.assign($("#alert"), { textContent: text, hidden: !text });
}

function renderControls(row) {
  const { isAccepted } = photo;
  tools.render();
  $("#undo").disabled = !undoHistory.findUndoEntries(photo).length;
  $("#redo").disabled = !undoHistory.findRedoEntries(photo).length;
  const canAccept = stage.isImageLoaded && !isAcceptBlocked;
  Object.assign($("#accept"), { hidden: isAccepted, disabled: !canAccept || !photo.detail?.mask });
  Object.assign($("#absent"), { hidden: isAccepted, disabled: !canAccept });
  $("#reopen").hidden = !isAccepted;
  $("#discard-import").hidden = isAccepted || !row.imported;
  $("#title b").textContent = row.name;
  $("#title span").textContent = formatMaskSummary(row);
  $("#hint").textContent = formatHint(row);
}

function formatMaskSummary(row) {
  const count = photo.detail?.mask?.instances.length;
  const hasConfidence = row.maskHash && !photo.isAccepted && !row.imported;
  const parts = [count && `${count} instance${count > 1 ? "s" : ""}`, hasConfidence && `confidence ${Math.round(100 * row.confidence)}%`];
  return parts.filter(Boolean).join(" · ");
}

function formatHint(row) {
  if (row.skipped) return `Skipped: ${row.skipped}`;
  if (photo.edits?.accepted?.length === 0) return "Marked as not in this photo. Unlock it to change that.";
  if (photo.isAccepted) return "Accepted: this mask stays as it is. Unlock it to change it.";
  if (!photo.detail?.mask) return "Looking at this photo…";
  if (tools.instanceHint) return tools.instanceHint;
  if (row.imported) return "An imported mask. It changes only where you mark it.";
  const marks = getVisibleMarks(photo.edits.marks);
  if (marks.length) return marks.every(isBox) ? "All outside the boxes is background. Box or paint any other object too." : "";
  if (!photo.detail.mask.instances.length) return "Nothing found here. Mark the object if it is in this photo.";
  if (row.presence === "alone" && !row.isPreview) return "No other photo shares this object, so it was cut by itself.";
  if (tools.name === "click") return "Click adds the highlighted region, and right click removes it. V shows another. Drag to paint.";
  return "Paint a stroke where the mask is wrong, or accept it.";
}

async function refreshOpenPhoto() {
  if (!state.rows.has(photo?.id)) {
    const requestedId = location.hash.slice(1);
    return openPhoto(list.ids.includes(requestedId) ? requestedId : list.ids[0]);
  }
  const [row, loadedRow] = [state.rows.get(photo.id), photo.detail?.row];
  if (row.skipped) return photos.size === 1 && openPhoto(list.findNextToReview(passedOverIds));
  if (loadedRow?.runId !== row.runId) await photo.fetchDetail("POST", "/open");
  else if (row.clock > loadedRow.clock) await photo.fetchDetail();
}

async function pollServer() {
  try {
    await refreshState();
    connectionError = null;
    list.update();
    await refreshOpenPhoto().catch((error) => error instanceof HttpError && void showError(error));
  } catch (error) {
    connectionError = error;
  }
  render();
  setTimeout(pollServer, POLL_INTERVAL_MS);
}

const clickHandlers = {
  undo: () => showChangedPhoto(undoHistory.undo(photo)),
  redo: () => showChangedPhoto(undoHistory.redo(photo)),
  "zoom-in": () => stage.zoom(ZOOM_STEP),
  "zoom-out": () => stage.zoom(1 / ZOOM_STEP),
  fit: () => stage.fit(),
  previous: () => navigateTo(list.getNeighbourId(-1)),
  next: () => navigateTo(list.getNeighbourId(1)),
  accept: () => acceptMask(photo.detail.mask.labelMap),
  absent: () => acceptMask([]),
  reopen: () => applyChanges({ accepted: null }),
  "discard-import": () => applyChanges({ marks: photo.edits.marks.filter((mark) => !isImportedMark(mark)) }),
  "mark-next": () => navigateTo(findSuggestedRow().id),
  help: () => $("#help-dialog").showModal(),
};
for (const [id, handler] of Object.entries(clickHandlers)) {
  const button = $(`#${id}`);
  button.onclick = ({ detail: clickCount }) => (clickCount > 1 && button.matches(".single-click")) || handler();
}
for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
bindKeys({
  " ": (isDown) => stage.setPanning(isDown),
  h: (isDown) => stage.setOverlayHidden(isDown),
  v: (isDown) => isDown && tools.proposals.showNextVariant(),
  "[": (isDown) => isDown && stepBrushSize(-2),
  "]": (isDown) => isDown && stepBrushSize(2),
});
bindExportDialog(render);
writeQueue.onChange = render;
addEventListener("beforeunload", (event) => hasUnsavedChanges() && event.preventDefault());
pollServer();
