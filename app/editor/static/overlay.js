// Draws masks and marks on a canvas context whose unit is one photo pixel.
// `pixelSize` is the size of one screen pixel in that unit.

import { BACKGROUND, getCorners, isBox, isRegion } from "./marks.js";
import { state } from "./state.js";

const BACKGROUND_COLOUR = getComputedStyle(document.body).getPropertyValue("--background-brush");
const ERASER_COLOUR = "#fff9";
const DIM_COLOUR = "#0a0c1299";
const GOLDEN_ANGLE_DEGREES = 137.5; // keeps any number of hues apart
const pathCache = new WeakMap();

function getLabelColour(label) {
  if (label === BACKGROUND) return BACKGROUND_COLOUR;
  return state.objects.find((object) => object.key === label)?.colour ?? ERASER_COLOUR;
}

/** Dim the background, and outline each instance. If `isTinted`, each also gets its own hue. */
export function drawMask(context, { mask, width, height }, pixelSize, isTinted) {
  if (!pathCache.has(mask)) pathCache.set(mask, mask.instances.map(({ key, path }) => [key, new Path2D(path)]));
  context.save();
  context.fillStyle = DIM_COLOUR; // with a margin, since the browser rounds the image's edges
  context.fillRect(-pixelSize, -pixelSize, width + 2 * pixelSize, height + 2 * pixelSize);
  context.scale(width / mask.width, height / mask.height);
  context.translate(0.5, 0.5);
  context.lineWidth = (2 * pixelSize * mask.width) / width;
  context.globalCompositeOperation = "destination-out";
  context.fillStyle = "black";
  for (const [, path] of pathCache.get(mask)) context.fill(path, "evenodd");
  context.globalCompositeOperation = "source-over";
  for (const [index, [key, path]] of pathCache.get(mask).entries()) {
    context.fillStyle = `hsl(${200 + GOLDEN_ANGLE_DEGREES * index} 100% 55% / 0.4)`;
    if (isTinted) context.fill(path, "evenodd");
    context.strokeStyle = getLabelColour(key);
    context.stroke(path);
  }
  context.restore();
}

export function drawMark(context, mark, pixelSize) {
  const isClosed = isBox(mark) || isRegion(mark);
  const [x0, y0] = mark.points[0];
  const path = new Path2D();
  for (const point of isClosed ? getCorners(mark) : [[x0 + pixelSize / 10, y0], ...mark.points]) path.lineTo(...point);
  if (isClosed) path.closePath();
  const width = Math.max(isClosed ? 0 : 2 * (mark.radius ?? 0) + 1, 2 * pixelSize);
  const labelColour = getLabelColour(mark.label);
  // A region's long outline is a hairline, which is much faster to rasterize.
  const layers = isRegion(mark) ? [[labelColour, 0.75 * pixelSize]] : [["#0008", width + 2 * pixelSize], [labelColour, width]];
  for (const layer of layers) {
    [context.strokeStyle, context.lineWidth] = layer;
    context.stroke(path);
  }
}
