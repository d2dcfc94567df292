"""Synthetic photos that show a labelled object among distractors of other classes."""

from collections.abc import Sequence

import numpy as np

from cocut.coseg.label_map import CompressedLabelMap
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import downscale_to_area, resize_image
from cocut.training.data.examples import Example, group_by, sample_without_replacement

LabelledImage = tuple[np.ndarray, np.ndarray]  # (H, W, 3) RGB, and (H, W) foreground fractions

CANVAS_SHAPE = (384, 512)
CLUTTER_SET_NAME = "clutter"
DISTRACTOR_COUNT = 3
MAX_SYNTHETIC_COUNT = 200  # per call


def compose_clutter(examples: Sequence[Example], rng: np.random.Generator) -> list[Example]:
    """Return a small synthetic group for each group, if there are enough distractor classes."""
    classes = group_by(examples, lambda example: example.class_name)
    synthetic: list[Example] = []
    if len(classes) > DISTRACTOR_COUNT:
        for members in group_by(examples, lambda example: example.key).values():
            distractors = [
                group for name, group in classes.items() if name != members[0].class_name
            ]
            for target in sample_without_replacement(
                members, max(5, len(members) // 5) * (len(synthetic) < MAX_SYNTHETIC_COUNT), rng
            ):
                originals = (
                    target,
                    *(
                        sample_without_replacement(group, 1, rng)[0]
                        for group in sample_without_replacement(distractors, DISTRACTOR_COUNT, rng)
                    ),
                )
                synthetic.append(_compose_example(originals, rng))
    return [example for example in synthetic if example.ground_truth.decompress().any()]


def _load_image(example: Example) -> LabelledImage:
    image = downscale_to_area(example.photo.read(), CANVAS_SHAPE[0] * CANVAS_SHAPE[1])
    return image, example.compute_foreground_fraction(image.shape)


def _compose_example(originals: tuple[Example, ...], rng: np.random.Generator) -> Example:
    target, *distractors = map(_load_image, originals)
    image, mask = (compose_mosaic if rng.random() < 0.45 else compose_collage)(
        target, distractors, rng
    )
    origin = originals[0]
    photo = Photo(f"{origin.source}/{origin.photo.name}", image)
    group = f"{origin.source} {origin.group}"
    return Example(
        photo,
        CompressedLabelMap.compress(mask >= 0.5),
        CLUTTER_SET_NAME,
        group,
        origin.class_name,
        originals,
    )


def compose_mosaic(
    target: LabelledImage, distractors: Sequence[LabelledImage], rng: np.random.Generator
) -> LabelledImage:
    """Tile `target` with one or three of `distractors`, which count as background."""
    height, width = CANVAS_SHAPE
    split_x, split_y = (int(side * rng.uniform(0.4, 0.6)) for side in (width, height))
    rows = [np.s_[:split_y], np.s_[split_y:]] if rng.random() < 0.6 else [np.s_[: height * 2 // 3]]
    tiles = [(row, column) for row in rows for column in (np.s_[:split_x], np.s_[split_x:])]
    image = np.zeros((rows[-1].stop or height, width, 3), np.uint8)
    mask = np.zeros(image.shape[:2], np.float32)
    shuffled = [tiles[i] for i in rng.permutation(len(tiles))]
    for tile, (source, _) in zip(shuffled, [target, *distractors], strict=False):
        image[tile] = resize_image(source, mask[tile].shape)
    mask[shuffled[0]] = resize_image(target[1], mask[shuffled[0]].shape)
    return image, mask


def compose_collage(
    target: LabelledImage, distractors: Sequence[LabelledImage], rng: np.random.Generator
) -> LabelledImage:
    """Paste `distractors` into `target`, or all the objects into the first distractor."""
    moves_target = rng.random() < 0.5
    image, mask = (
        resize_image(array, CANVAS_SHAPE).copy()
        for array in (distractors[0] if moves_target else target)
    )
    mask *= not moves_target
    pasted = [*distractors[1:], target] if moves_target else distractors[: int(rng.integers(1, 3))]
    for layer in pasted:
        _paste_object(image, mask, layer, layer is target, rng)
    return image, mask


def _paste_object(
    image: np.ndarray,
    mask: np.ndarray,
    layer: LabelledImage,
    is_target: bool,
    rng: np.random.Generator,
) -> None:
    """Composite `layer`'s object into `image` in place, beside or partly behind the target."""
    colours, alpha = _crop_object(layer, rng)
    corners = rng.integers(0, np.subtract(mask.shape, alpha.shape) + 1, (8, 2))
    windows = [np.s_[y : y + alpha.shape[0], x : x + alpha.shape[1]] for y, x in corners]
    target_overlap = rng.choice([0, 0.25]) * alpha.sum()
    window = min(windows, key=lambda window: abs((mask[window] * alpha).sum() - target_overlap))
    alpha = alpha * (1 - mask[window])
    image[window] = alpha[..., None] * colours + (1 - alpha[..., None]) * image[window]
    mask[window] += alpha * is_target


def _crop_object(photo: LabelledImage, rng: np.random.Generator) -> LabelledImage:
    """Crop to the object's bounding box, scaled to 35 to 65% of the canvas."""
    rows, columns = np.nonzero(photo[1] == photo[1].max())
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    extent = np.array(photo[1][box].shape)
    shape = tuple(
        np.maximum(extent * rng.uniform(0.35, 0.65) / max(extent / CANVAS_SHAPE), 1).astype(int)
    )
    return resize_image(photo[0][box], shape), resize_image(photo[1][box], shape)
