// The export dialog, and the export status in the header.

import { formatError, sendRequest } from "./api.js";
import { $ } from "./dom.js";
import { refreshState, state } from "./state.js";
import { writeQueue } from "./write-queue.js";

const STATUS_LABELS = {
  running: "Exporting…",
  current: "Exported",
  outdated: "Export out of date",
  failed: "Export failed",
};
const INTERRUPTED = { status: "failed", error: "The editor stopped before the export finished. Export again." };
const DEFAULT_FORMAT = "coco";

const form = $("#export-dialog form");
const optionFormats = new Map(); // for each option's input, the formats that it applies to
let localStatus = null; // overrides `state.export` with what only the page knows
let runningRunId = null; // the server run in which an export is in progress

export function bindExportDialog(onChange) {
  $("#export").onclick = async () => {
    $("#export-dialog").showModal();
    const description = await sendRequest("GET", "export").catch(() => null);
    if (description) updateFields(description);
    onChange();
  };
  form.onchange = () => {
    showApplicableOptions();
    onChange();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    localStatus = { status: "running" };
    onChange();
    try {
      await writeQueue.waitUntilEmpty();
      await sendRequest("POST", "export", readRequest());
      await refreshState();
      localStatus = null;
    } catch (error) {
      localStatus = { status: "failed", error: formatError(error) };
    }
    onChange();
  };
}

function appendField(parent, title, properties) {
  const label = document.createElement("label");
  const input = Object.assign(document.createElement("input"), properties);
  label.append(...(input.type === "checkbox" ? [input, ` ${title}`] : [`${title} `, input]));
  parent.append(label);
  return input;
}

/** Creates the fields on the first call. They then keep what the user has entered. */
function updateFields({ formats, options }) {
  for (const { name, title, isSaved } of formats) {
    const properties = { type: "checkbox", name: "format", value: name, checked: name === DEFAULT_FORMAT };
    const checkbox = $(`[name=format][value="${name}"]`, form) ?? appendField($("#export-formats"), title, properties);
    checkbox.disabled = isSaved;
    checkbox.checked ||= isSaved;
  }
  for (const { name, title, formats, properties } of options) {
    if (form.elements[name]) continue;
    optionFormats.set(appendField($("#export-options"), title, { name, ...properties }), formats);
  }
  showApplicableOptions();
}

function showApplicableOptions() {
  const selected = [...form.querySelectorAll("[name=format]:checked")].map((checkbox) => checkbox.value);
  for (const [input, formats] of optionFormats) {
    input.parentElement.hidden = input.disabled = !formats.some((name) => selected.includes(name));
  }
}

function readRequest() {
  const options = [...optionFormats.keys()]
    .filter((input) => !input.disabled)
    .map((input) => [input.name, input.type === "checkbox" ? input.checked : input.value.trim() || null]);
  return { formats: new FormData(form).getAll("format"), ...Object.fromEntries(options) };
}

function formatWarnings() {
  const rows = [...state.rows.values()].filter((row) => !row.isInPoolOnly);
  const skippedCount = rows.filter((row) => row.skipped).length;
  const unacceptedCount = rows.filter((row) => !row.skipped && !row.accepted).length;
  const outcome = form.elements.accepted_only?.checked ? "left out" : "exported as they are";
  return [
    unacceptedCount && `Not accepted yet, and ${outcome}: ${unacceptedCount} of ${rows.length} photos.`,
    skippedCount && `Unreadable, and left out: ${skippedCount} of ${rows.length} photos.`,
  ].filter(Boolean);
}

export function renderExport(isConnected, progressText) {
  if (runningRunId && (!isConnected || runningRunId !== state.runId)) localStatus = INTERRUPTED;
  runningRunId = isConnected && state.export.status === "running" ? state.runId : null;
  const { status, error, paths } = localStatus ?? state.export;
  const lines = {
    running: [`Exporting. ${progressText}`],
    failed: [`Export failed. ${error}`],
    current: [...(paths?.length ? ["Written:", ...paths] : []), ...formatWarnings()],
    outdated: ["The last export is out of date.", ...formatWarnings()],
  };
  $("output", form).value = (lines[status] ?? formatWarnings()).join("\n");
  $(".primary", form).disabled = status === "running" || !optionFormats.size;
  Object.assign($("#export-status"), { textContent: STATUS_LABELS[status], title: error ?? "" });
  $("#export-status").dataset.status = status;
}
