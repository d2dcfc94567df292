// The virtualised list of photos: only the tiles in the viewport exist.

import { $, cloneTemplate } from "./dom.js";
import { state } from "./state.js";
import { showThumbnail } from "./thumbnails.js";

const MIN_TILE_WIDTH_PX = 125;
const TILE_HEIGHT_PX = 126;
const collator = new Intl.Collator(undefined, { numeric: true });

/** Masks by ascending confidence, then photos without a mask, accepted ones and unreadable ones. */
const getSortKey = (row) => (row.skipped ? 4 : row.accepted ? 3 : (row.confidence ?? 2));

/** `text` without case and accents, whichever way they are encoded. */
const foldText = (text) => text.normalize("NFKD").replaceAll(/\p{Diacritic}/gu, "").toLowerCase();

/** Returns [text, tone]. */
export function formatBadge(row) {
  if (row.skipped) return ["skipped", "poor"];
  if (row.accepted) return [row.presence === "absent" ? "✓ absent" : "✓ accepted", "accepted"];
  if (!row.maskHash) return ["waiting", ""];
  if (row.imported) return ["imported", "fair"];
  const tone = row.confidence < 0.5 ? "poor" : row.confidence < 0.75 ? "fair" : "good";
  const note = row.marked ? " · marked" : row.isPreview || row.presence === "present" ? "" : ` · ${row.presence}`;
  return [`${Math.round(100 * row.confidence)}%${note}`, tone];
}

export class PhotoList {
  ids = []; // filtered and sorted
  #nameOrder = { rows: null, ids: [] };
  #tiles = new Map();
  #selectedId = null;
  #selectedRow = null; // as it was when selected, so that strokes do not move its tile
  #pinnedNames = [];
  #container = $("#list");
  #filter = $("#filter");
  #actions;

  /** `actions` has `openPhoto(id)` and `togglePartner(name, field)`. */
  constructor(actions) {
    this.#actions = actions;
    this.#container.addEventListener("scroll", () => this.#render());
    new ResizeObserver(() => this.#render()).observe(this.#container);
    this.#filter.addEventListener("submit", (event) => {
      event.preventDefault();
      document.activeElement.blur();
    });
    this.#filter.addEventListener("input", () => {
      this.#container.scrollTop = 0;
      this.sort();
    });
  }

  /** Tiles keep their positions while the pointer is over the list. */
  update() {
    if (this.#nameOrder.rows === state.rows && this.#container.matches(":hover")) this.#render();
    else this.sort();
  }

  sort() {
    if (this.#nameOrder.rows !== state.rows) {
      const rows = [...state.rows.values()].filter((row) => !row.isInPoolOnly);
      rows.sort((first, second) => collator.compare(first.name, second.name));
      this.#nameOrder = { rows: state.rows, ids: rows.map((row) => row.id) };
    }
    const { order, find } = this.#filter.elements;
    const query = foldText(find.value);
    const rows = this.#nameOrder.ids.map((id) => (id === this.#selectedRow?.id ? this.#selectedRow : state.rows.get(id)));
    if (order.value === "doubtful") rows.sort((first, second) => getSortKey(first) - getSortKey(second));
    this.ids = rows.filter((row) => !query || foldText(row.name).includes(query)).map((row) => row.id);
    this.#render();
  }

  select(id) {
    this.#selectedId = id;
    this.#selectedRow = state.rows.get(id).maskHash ? state.rows.get(id) : null;
    const top = Math.floor(this.ids.indexOf(id) / this.#columnCount) * TILE_HEIGHT_PX;
    const { scrollTop, clientHeight } = this.#container;
    this.#container.scrollTop = Math.min(Math.max(scrollTop, top + TILE_HEIGHT_PX - clientHeight), top);
    this.#render();
  }

  setPinnedNames(names) {
    if (names === this.#pinnedNames) return;
    this.#pinnedNames = names;
    this.#render();
  }

  getNeighbourId(offset) {
    return this.ids[this.ids.indexOf(this.#selectedId) + offset];
  }

  /** The next readable photo that is neither accepted nor in `excludedIds`. */
  findNextToReview(excludedIds) {
    const start = this.#filter.elements.order.value === "name" ? this.ids.indexOf(this.#selectedId) : 0;
    return [...this.ids.slice(start), ...this.ids].find((id) => {
      const { accepted, skipped } = state.rows.get(id);
      return id !== this.#selectedId && !accepted && !skipped && !excludedIds.has(id);
    });
  }

  get #columnCount() {
    return Math.max(1, Math.floor(this.#container.firstElementChild.clientWidth / MIN_TILE_WIDTH_PX));
  }

  #render() {
    const { scrollTop, clientHeight, firstElementChild: content } = this.#container;
    const columnCount = this.#columnCount;
    const start = Math.floor(scrollTop / TILE_HEIGHT_PX) * columnCount;
    const visibleIds = this.ids.slice(start, Math.ceil((scrollTop + clientHeight) / TILE_HEIGHT_PX + 1) * columnCount);
    content.style.height = `${Math.ceil(this.ids.length / columnCount) * TILE_HEIGHT_PX}px`;
    for (const [id, tile] of this.#tiles) {
      if (!visibleIds.includes(id) && this.#tiles.delete(id)) tile.remove();
    }
    visibleIds.forEach((id, index) => {
      const row = state.rows.get(id);
      const tile = this.#tiles.get(id) ?? content.appendChild(this.#createTile(row));
      Object.assign(tile.style, {
        top: `${Math.floor((start + index) / columnCount) * TILE_HEIGHT_PX}px`,
        left: `${((index % columnCount) * 100) / columnCount}%`,
        width: `${100 / columnCount}%`,
        height: `${TILE_HEIGHT_PX}px`,
      });
      const badge = $(".badge", tile);
      [badge.textContent, badge.dataset.tone] = formatBadge(row);
      tile.ariaCurrent = id === this.#selectedId;
      $(".pin", tile).ariaPressed = Boolean(this.#pinnedNames?.includes(row.name));
      showThumbnail($("img", tile), id);
    });
  }

  #createTile({ id, name }) {
    const tile = cloneTemplate("tile");
    tile.title = $(".name", tile).textContent = name;
    $(".open", tile).onclick = () => this.#actions.openPhoto(id);
    $(".pin", tile).onclick = () => this.#actions.togglePartner(name, "pinned");
    this.#tiles.set(id, tile);
    return tile;
  }
}
