// The open photo's partners with their reasons, and its pinned and rejected photos.

import { $, cloneTemplate, setChildren } from "./dom.js";
import { findRowByName, state } from "./state.js";
import { showThumbnail } from "./thumbnails.js";

let cards = new Map();

export function renderPartners({ detail, edits }, actions) {
  const partners = new Map(detail?.partners.map((partner) => [partner.name, partner]));
  const names = new Set([...partners.keys(), ...(edits?.pinned ?? []), ...(edits?.rejected ?? [])]);
  const rows = [...names].map(findRowByName).filter(Boolean);
  cards = new Map(rows.map((row) => [row.id, cards.get(row.id) ?? createCard(row, actions)]));
  for (const row of rows) {
    const card = cards.get(row.id);
    const isRejected = edits.rejected.includes(row.name);
    const partner = isRejected ? undefined : partners.get(row.name);
    card.classList.toggle("rejected", isRejected);
    $(".reject", card).ariaPressed = isRejected;
    $(".pin", card).ariaPressed = edits.pinned.includes(row.name);
    $(".score", card).textContent = partner?.gain ? `${partner.gain} IoU` : "";
    $("ul", card).replaceChildren(...(partner?.reasons ?? []).map(createReasonItem));
    showThumbnail($("img", card), row.id);
  }
  $("#partner-warning").textContent = (!detail?.row.isPreview && detail?.partnerWarning) || "";
  if (cards.size) setChildren($("#partners"), [...cards.values()]);
  else $("#partners").textContent = formatEmptyMessage(detail, edits);
}

function formatEmptyMessage(detail, edits) {
  if (!detail?.mask || state.busy || detail.row.isPreview) return "";
  if (edits.accepted) return "None: this mask is accepted.";
  return detail.row.imported ? "None: this mask is imported." : "No other photo is a good partner for this one.";
}

function createCard({ id, name, isInPoolOnly }, actions) {
  const card = cloneTemplate("partner");
  $(".name", card).title = $(".name", card).textContent = name;
  if (isInPoolOnly) $(".open", card).inert = true;
  else $(".open", card).onclick = () => actions.openPhoto(id);
  $(".pin", card).onclick = () => actions.togglePartner(name, "pinned");
  $(".reject", card).onclick = () => actions.togglePartner(name, "rejected");
  return card;
}

const createReasonItem = (textContent) => Object.assign(document.createElement("li"), { textContent });
