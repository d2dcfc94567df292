"""What the cut reads of a photo: all of it, or a window around a small object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import cv2
import numpy as np

from cocut.coseg.energy import Window
from cocut.coseg.instance_map import WHOLE_PHOTO
from cocut.coseg.instance_splitting import InstanceNetworks
from cocut.coseg.label_map import CompressedLabelMap
from cocut.coseg.method import Method, MethodInputs
from cocut.coseg.seeds import Seed
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import resize_image, scale_shape_to_area
from cocut.ranker.estimate import ObjectEstimate
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.pool import PhotoRecord

WINDOW_SCALE = 2  # a window's side, over that of the object's bounding box
MAX_MAGNIFICATION = 3  # of one zoom, along each axis
MAX_WINDOW_FRACTION = 0.3  # of the area; a larger window is not worth its network pass
MIN_PIXELS_PER_WORKING_PIXEL = (0.25, 2)  # that the image needs for the first and a further zoom
MIN_RETAINED_FRACTION = 0.1  # of the object; if a window shows less, it has found another one


@dataclass(frozen=True)
class LoadedPhoto[Features]:
    """What the cut reads from disk, once for all objects."""

    features: Features
    working_image: np.ndarray  # RGB, of the method's working area
    image: np.ndarray  # RGB, of the size of the labels and of the record's seed
    alpha: np.ndarray | None = None
    window: Window = WHOLE_PHOTO  # of `image` in the photo
    crop: Photo | None = None  # of `window`, unless that is the whole photo

    def create_instance_networks(self, method: Method, photo: Photo) -> InstanceNetworks:
        load_predictor = cache(
            partial(method.load_mask_predictor, self.crop or photo, self.working_image)
        )
        predict_affinities = method.get_affinity_predictor(self.features)
        return InstanceNetworks(load_predictor, predict_affinities, self.window)


def load_photo[Features, Appearance](
    method: Method[Features, Appearance], photo: Photo
) -> LoadedPhoto[Features]:
    image, alpha = photo.read_with_alpha()
    working_shape = scale_shape_to_area(image.shape, method.working_area)
    return LoadedPhoto(
        method.load_features(photo), resize_image(image, working_shape), image, alpha
    )


def zoom_to_object[Features, Appearance](
    estimator: ObjectEstimator[Features, Appearance],
    record: PhotoRecord,
    loaded: LoadedPhoto[Features],
    partners: Sequence[ObjectEstimate[Appearance]],
) -> tuple[MethodInputs[Appearance], LoadedPhoto[Features]]:
    """Return the method's inputs and `loaded`, cropped to the object's window if it is small."""
    method, inputs = estimator.method, estimator.build_inputs(record, partners)

    def compute_logits(
        inputs: MethodInputs[Appearance], loaded: LoadedPhoto[Features]
    ) -> np.ndarray:
        logits = method.compute_logits(loaded.features, inputs)
        if inputs.seed_masks is None:
            return logits
        # A window must not leave out a box, whatever the logits in it.
        is_in_box = inputs.seed_masks.resize(logits.shape).box_interior
        return np.where(is_in_box, np.maximum(logits, 1), logits)

    logits = None
    for level in range(method.max_zoom_count):
        shape = loaded.image.shape[:2]
        if np.prod(shape) < MIN_PIXELS_PER_WORKING_PIXEL[min(level, 1)] * method.working_area:
            break
        logits = compute_logits(inputs, loaded) if logits is None else logits
        if not (grid_window := choose_window(logits)):
            break
        window = scale_window(grid_window, logits.shape, shape)
        photo = Photo(record.photo.name, np.ascontiguousarray(loaded.image[window]))
        if seed := record.seed:  # a simulated seed is smaller than its photo
            seed = crop_seed(seed, scale_window(grid_window, logits.shape, seed.labels.shape))
        cropped_record = PhotoRecord(photo, method.load_descriptor(photo), seed)
        cropped = load_photo(method, photo)
        cropped_inputs = estimator.build_inputs(cropped_record, partners)
        cropped_logits = compute_logits(cropped_inputs, cropped)
        before = logits[grid_window] > 0
        after = resize_image(cropped_logits, before.shape) > 0
        if (before & after).sum() < MIN_RETAINED_FRACTION * before.sum():
            break
        rows, columns = (
            slice(outer.start + inner.start, outer.start + inner.stop)
            for outer, inner in zip(loaded.window, window, strict=True)
        )
        record, inputs, logits = cropped_record, cropped_inputs, cropped_logits
        loaded = replace(cropped, window=(rows, columns), crop=photo)
    return inputs, loaded


def choose_window(logits: np.ndarray) -> Window | None:
    """Return a window around the likeliest cells of `logits`, or None if it would be too large."""
    is_likely = logits > min(0, logits.max() - 1)
    left, top, width, height = cv2.boundingRect(is_likely.view(np.uint8))
    sides = np.array(logits.shape)
    extents = np.clip(
        WINDOW_SCALE * np.array([height, width]), -(-sides // MAX_MAGNIFICATION), sides
    )
    if extents.prod() > MAX_WINDOW_FRACTION * logits.size:
        return None
    starts = np.clip([top, left] + ([height, width] - extents) // 2, 0, sides - extents)

    rows, columns = map(slice, starts.tolist(), (starts + extents).tolist(), strict=True)
    return rows, columns


def scale_window(window: Window, shape: Sequence[int], target_shape: Sequence[int]) -> Window:
    """Return the smallest window of `target_shape` that covers `window` of `shape`."""
    rows, columns = (
        slice(axis.start * target // side, -(-axis.stop * target // side))
        for axis, side, target in zip(window, shape, target_shape, strict=False)
    )
    return rows, columns


def crop_seed(seed: Seed, window: Window) -> Seed:
    (rows, columns), boxes = window, []
    for box in seed.boxes:
        top, bottom = (max(row - rows.start, 0) for row in (box.top, box.bottom))
        left, right = (max(column - columns.start, 0) for column in (box.left, box.right))
        boxes.append(replace(box, left=left, top=top, right=right, bottom=bottom))
    labels = CompressedLabelMap.compress(seed.labels.decompress()[window])
    return replace(seed, labels=labels, boxes=tuple(boxes), instances=None)


def paste_on_photo(array: np.ndarray, view: LoadedPhoto, loaded: LoadedPhoto) -> np.ndarray:
    """Resample `array`, which covers `view`, to the working size of the whole `loaded` photo."""
    shape = loaded.working_image.shape[:2]
    if view.window == WHOLE_PHOTO:
        return resize_image(array, shape)
    canvas = np.zeros(shape, np.float32)
    target = canvas[scale_window(view.window, loaded.image.shape, shape)]
    target[:] = resize_image(array, target.shape)
    return canvas
