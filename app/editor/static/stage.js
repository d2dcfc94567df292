// The viewport of the open photo: zooms, pans, and converts pointer drags to marks.

import { $ } from "./dom.js";
import { getVisibleMarks, isBox } from "./marks.js";
import { drawMark, drawMask } from "./overlay.js";
import { getImageUrl } from "./state.js";

const MARGIN_PX = 12;
const MAX_SCALE = 24; // screen pixels per photo pixel
const MAX_CLICK_DISTANCE_PX = 4; // a pointer that moves farther is dragging
const MIDDLE_BUTTON = 1;
const RIGHT_BUTTON = 2;

export class Stage {
  isImageLoaded = false;
  #container = $("#stage");
  #image = $("#stage img");
  #canvas = $("#stage canvas");
  #cursor = $("#cursor");
  #proposal = $("#proposal");
  #tool;
  #photo = null;
  #photoSize = null;
  #view = { x: 0, y: 0, scale: 1 };
  #isFitted = true;
  #draftMark = null;
  #clickOrigin = null; // [left, top] of the press, until the pointer drags
  #panOrigin = null;
  #pointer = null; // [left, top] while the pointer is over the stage
  #frameRequest = null;
  #isOverlayHidden = false;
  #isFullSizeRequested = false;

  /** `tool` is the page's `Tools`. */
  constructor(tool, onImageLoad) {
    this.#tool = tool;
    const listen = (type, listener) => this.#container.addEventListener(type, listener, { passive: false });
    listen("pointerdown", (event) => this.#onPointerDown(event));
    listen("pointermove", (event) => this.#onPointerMove(event));
    listen("lostpointercapture", () => this.#onPointerRelease());
    listen("pointerleave", () => this.#setPointer(null));
    listen("contextmenu", (event) => event.preventDefault());
    listen("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), this.#getStagePoint(event));
    });
    this.#image.onload = () => {
      this.isImageLoaded = true;
      onImageLoad();
    };
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.#requestDraw())).observe(this.#container);
  }

  get isDrawing() {
    return this.#draftMark !== null;
  }

  setPanning(isPanning) {
    this.#container.classList.toggle("panning", isPanning);
  }

  setOverlayHidden(isHidden) {
    this.#isOverlayHidden = isHidden;
    this.#requestDraw();
  }

  show(photo) {
    if (photo !== this.#photo) {
      this.#photo = photo;
      this.#photoSize = this.#draftMark = null;
      this.#isFullSizeRequested = this.isImageLoaded = false;
      this.#image.removeAttribute("src");
    }
    if (photo.detail && !this.#photoSize) {
      this.#photoSize = { width: photo.detail.width, height: photo.detail.height };
      this.fit();
    }
    const url = new URL(getImageUrl(photo.id, "screen"), location).href; // changes with the token
    if (photo.detail && !this.isImageLoaded && this.#image.src !== url) this.#image.src = url;
    this.#requestDraw();
  }

  drawProposal() {
    const proposal = !this.#isOverlayHidden && this.#tool.proposals.current;
    const { x, y, scale } = this.#view;
    const attributes = {
      d: proposal ? proposal.outline.map((contour) => `M${contour}Z`).join("") : "",
      transform: `translate(${x} ${y}) scale(${scale}) translate(0.5 0.5)`,
    };
    for (const [name, value] of Object.entries(attributes)) {
      if (this.#proposal.getAttribute(name) !== value) this.#proposal.setAttribute(name, value); // avoids a repaint
    }
  }

  fit() {
    if (!this.#photoSize) return;
    const scale = this.#fitScale;
    const x = (this.#container.clientWidth - scale * this.#photoSize.width) / 2;
    const y = (this.#container.clientHeight - scale * this.#photoSize.height) / 2;
    this.#setView({ x, y, scale }, true);
  }

  zoom(factor, [left, top] = [this.#container.clientWidth / 2, this.#container.clientHeight / 2]) {
    if (!this.#photoSize) return;
    const { x, y, scale: previousScale } = this.#view;
    const scale = Math.min(previousScale * factor, Math.max(MAX_SCALE, previousScale));
    if (scale <= this.#fitScale) return this.fit();
    const ratio = scale / previousScale;
    this.#setView({ x: left - (left - x) * ratio, y: top - (top - y) * ratio, scale }, false);
    this.#loadFullSizeImage().catch(() => (this.#isFullSizeRequested = false));
  }

  get #fitScale() {
    const [width, height] = [this.#container.clientWidth, this.#container.clientHeight].map((side) => side - 2 * MARGIN_PX);
    return Math.min(width / this.#photoSize.width, height / this.#photoSize.height);
  }

  #setView(view, isFitted) {
    [this.#view, this.#isFitted] = [view, isFitted];
    this.#requestDraw();
  }

  async #loadFullSizeImage() {
    if (this.#isFullSizeRequested || this.#image.naturalWidth === this.#photoSize.width) return;
    this.#isFullSizeRequested = true;
    const photo = this.#photo;
    const loader = Object.assign(new Image(), { src: getImageUrl(photo.id, "full") });
    await loader.decode();
    if (photo === this.#photo) this.#image.src = loader.src;
  }

  #getStagePoint({ clientX, clientY }) {
    const { left, top } = this.#container.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  #getPhotoPoint([left, top]) {
    const { x, y, scale } = this.#view;
    return [Math.floor((left - x) / scale), Math.floor((top - y) / scale)];
  }

  /** The radius in photo pixels with which a stroke is stored. */
  #getStrokeRadius(isSecondary) {
    const radius = Math.round(this.#tool.getRadius(isSecondary) / this.#view.scale);
    return Math.min(Math.max(radius, 1), Math.max(this.#photoSize.width, this.#photoSize.height));
  }

  #onPointerDown(event) {
    if (!this.#photoSize || !event.isPrimary) return;
    this.#container.setPointerCapture(event.pointerId);
    const isPan = event.button === MIDDLE_BUTTON || this.#container.classList.contains("panning");
    const isSecondary = event.button === RIGHT_BUTTON;
    const mark = isPan ? null : this.#tool.beginMark(isSecondary);
    if (mark) {
      if (this.#tool.getRadius(isSecondary)) mark.radius = this.#getStrokeRadius(isSecondary);
      this.#clickOrigin = this.#getStagePoint(event);
      this.#draftMark = { ...mark, points: [this.#getPhotoPoint(this.#clickOrigin)] };
      if (this.#tool.name !== "click") this.#requestDraw();
    } else {
      this.#panOrigin = [event.clientX - this.#view.x, event.clientY - this.#view.y];
    }
  }

  #onPointerMove(event) {
    if (!event.isPrimary) return;
    const [left, top] = this.#getStagePoint(event);
    const distance = this.#clickOrigin && Math.hypot(left - this.#clickOrigin[0], top - this.#clickOrigin[1]);
    if (distance > MAX_CLICK_DISTANCE_PX) this.#clickOrigin = null;
    this.#setPointer([left, top]);
    if (this.#panOrigin) {
      const [x, y] = [event.clientX - this.#panOrigin[0], event.clientY - this.#panOrigin[1]];
      this.#setView({ ...this.#view, x, y }, false);
    } else if (this.#draftMark) {
      const [{ points }, point] = [this.#draftMark, this.#getPhotoPoint([left, top])];
      if (isBox(this.#draftMark)) points[1] = point;
      else if (`${point}` !== `${points.at(-1)}`) points.push(point);
      this.#requestDraw();
    }
  }

  #onPointerRelease() {
    const [mark, isClick] = [this.#draftMark, this.#clickOrigin !== null];
    this.#draftMark = this.#panOrigin = this.#clickOrigin = null;
    if (mark && isBox(mark)) mark.points[1] ??= mark.points[0];
    if (mark) this.#tool.endMark(mark, isClick);
  }

  /** Request the proposal at `point`, and draw the cursor with the diameter that a stroke would have. */
  #setPointer(point) {
    this.#pointer = point;
    const isHovering = point && this.#photoSize && !this.#panOrigin && !this.#draftMark;
    if (!this.#clickOrigin) this.#tool.setHoverPoint(isHovering ? this.#getPhotoPoint(point) : null);
    const radius = point && this.#photoSize && (this.#draftMark?.radius ?? (this.#tool.getRadius() && this.#getStrokeRadius()));
    this.#cursor.hidden = !radius;
    if (!radius) return;
    const diameter = `${(2 * radius + 1) * this.#view.scale}px`;
    Object.assign(this.#cursor.style, { left: `${point[0]}px`, top: `${point[1]}px`, width: diameter, height: diameter });
  }

  #requestDraw() {
    this.#frameRequest ??= requestAnimationFrame(() => {
      this.#frameRequest = null;
      this.#draw();
    });
  }

  #draw() {
    const { x, y, scale } = this.#view;
    const context = this.#canvas.getContext("2d");
    const canvasSize = { width: this.#container.clientWidth, height: this.#container.clientHeight };
    for (const [side, length] of Object.entries(canvasSize)) {
      const pixelCount = Math.round(length * devicePixelRatio);
      if (this.#canvas[side] !== pixelCount) this.#canvas[side] = pixelCount;
    }
    context.reset();
    this.#setPointer(this.#pointer);
    this.drawProposal();
    const { detail, edits } = this.#photo ?? {};
    this.#container.dataset.revision = detail?.revision ?? "";
    if (!detail) return;
    const bounds = { left: x, top: y, width: detail.width * scale, height: detail.height * scale };
    for (const [name, length] of Object.entries(bounds)) this.#image.style[name] = `${length}px`;
    if (this.#isOverlayHidden) return;
    context.setTransform(new DOMMatrix().scale(devicePixelRatio).translate(x, y).scale(scale));
    context.lineJoin = context.lineCap = "round";
    const isEditingInstances = Boolean(this.#tool.instanceHint);
    if (detail.mask) drawMask(context, detail, 1 / scale, isEditingInstances);
    context.translate(0.5, 0.5);
    for (const mark of edits.accepted || isEditingInstances ? [] : getVisibleMarks(edits.marks)) drawMark(context, mark, 1 / scale);
    if (this.#draftMark) drawMark(context, this.#draftMark, 1 / scale);
  }
}
