// Thumbnails load a few at a time, and pause during a stroke, so that they never delay one.

import { getImageUrl, state } from "./state.js";

const MAX_CONCURRENT_REQUESTS = 2;
const pendingImages = new Set();
let requestCount = 0;
let isPaused = false;

export function showThumbnail(image, id) {
  const url = getImageUrl(id, "thumbnail");
  const version = state.runId + url;
  if (image.dataset.version === version || state.rows.get(id).skipped) return;
  Object.assign(image.dataset, { url, version });
  pendingImages.add(image);
  queueMicrotask(loadPendingImages);
}

export function setThumbnailsPaused(value) {
  isPaused = value;
  loadPendingImages();
}

function loadPendingImages() {
  for (const image of pendingImages) {
    if (isPaused || requestCount === MAX_CONCURRENT_REQUESTS) return;
    pendingImages.delete(image);
    if (image.isConnected) loadImage(image);
  }
}

async function loadImage(image) {
  const loader = Object.assign(new Image(), { src: image.dataset.url });
  requestCount += 1;
  await loader.decode().then(() => (image.src = loader.src), () => image.removeAttribute("src"));
  requestCount -= 1;
  loadPendingImages();
}
