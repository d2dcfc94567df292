// The grid dialog, which accepts many masks at once. It shows the most confident ones first.

import { $, cloneTemplate } from "./dom.js";
import { formatBadge } from "./photo-list.js";
import { listEditableRows, state } from "./state.js";
import { showThumbnail } from "./thumbnails.js";

const PAGE_SIZE = 48;

export class Grid {
  #dialog = $("#grid-dialog");
  #tiles = new Map();
  #selection = new Map(); // by photo id, the hash of the mask that was selected
  #shownIds = new Set(); // of this page and the earlier ones
  #anchorId = null;
  #isAccepting = false;
  #host;

  /** `host` has `loadPhoto(id)`, `applyBatch(pairs)` and `onError(error)`. */
  constructor(host) {
    this.#host = host;
    $("#grid").onclick = () => {
      this.#shownIds.clear();
      this.#dialog.showModal();
      this.#showNextPage();
    };
    $("#grid-next").onclick = () => this.#showNextPage();
    $("#grid-all").onclick = () => this.#setSelected([...this.#tiles.keys()], this.#selection.size < this.#tiles.size);
    $("#grid-accept").onclick = () => this.#acceptSelection();
  }

  render() {
    if (!this.#dialog.open) return;
    for (const [id, tile] of this.#tiles) {
      const row = state.rows.get(id);
      if (this.#selection.has(id) && this.#selection.get(id) !== row?.maskHash && !this.#isAccepting) {
        this.#selection.delete(id);
        $("#grid-message").textContent = "Masks that have changed since you selected them are deselected.";
      }
      if (!row) continue;
      const badge = $(".badge", tile);
      [badge.textContent, badge.dataset.tone] = formatBadge(row);
      tile.ariaPressed = this.#selection.has(id);
      showThumbnail($("img", tile), id);
    }
    const count = this.#selection.size;
    Object.assign($("#grid-accept"), { textContent: `Accept ${count} selected`, disabled: !count || this.#isAccepting });
    $("#grid-all").textContent = count && count === this.#tiles.size ? "Select none" : "Select all";
    $("#grid-next").hidden = !this.#listRemainingRows().length;
    $("#grid-tiles").inert = $("#grid-all").disabled = $("#grid-next").disabled = this.#isAccepting;
  }

  #listRemainingRows() {
    return listEditableRows().filter((row) => row.maskHash && !row.accepted && !this.#shownIds.has(row.id));
  }

  #showNextPage() {
    const rows = this.#listRemainingRows().sort((first, second) => second.confidence - first.confidence);
    this.#tiles = new Map(rows.slice(0, PAGE_SIZE).map((row) => [row.id, this.#createTile(row)]));
    for (const id of this.#tiles.keys()) this.#shownIds.add(id);
    this.#selection.clear();
    $("#grid-tiles").replaceChildren(...this.#tiles.values());
    $("#grid-message").textContent = rows.length ? "" : "No mask is waiting to be accepted.";
    this.render();
  }

  #createTile({ id, name }) {
    const tile = cloneTemplate("grid-tile");
    tile.title = $(".name", tile).textContent = name;
    tile.onclick = ({ shiftKey }) => {
      const ids = [...this.#tiles.keys()];
      const ends = [shiftKey && this.#tiles.has(this.#anchorId) ? this.#anchorId : id, id].map((end) => ids.indexOf(end));
      this.#anchorId = id;
      this.#setSelected(ids.slice(Math.min(...ends), Math.max(...ends) + 1), !this.#selection.has(id));
    };
    return tile;
  }

  #setSelected(ids, isSelected) {
    for (const id of ids) {
      if (isSelected) this.#selection.set(id, state.rows.get(id).maskHash);
      else this.#selection.delete(id);
    }
    this.render();
  }

  /** Every mask is fetched before the first is accepted, since an accepted mask changes the others. */
  async #acceptSelection() {
    const selection = new Map(this.#selection);
    this.#isAccepting = true;
    this.render();
    try {
      const photos = await Promise.all([...selection.keys()].map(this.#host.loadPhoto));
      const unchanged = photos.filter((photo) => !photo.isAccepted && photo.detail.row.maskHash === selection.get(photo.id));
      this.#host.applyBatch(unchanged.map((photo) => [photo, { accepted: photo.detail.mask.labelMap }]));
      this.#showNextPage();
      if (unchanged.length < photos.length) {
        $("#grid-message").textContent = `Changed meanwhile, and not accepted: ${photos.length - unchanged.length}.`;
      } else if (!this.#tiles.size) this.#dialog.close();
    } catch (error) {
      this.#dialog.close();
      this.#host.onError(error);
    }
    this.#isAccepting = false;
    this.render();
  }
}
