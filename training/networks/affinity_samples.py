"""Samples for the affinity network, from instance masks, boxes or else connected components."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import cv2
import numpy as np
from PIL import Image

from cocut.coseg.instance_map import resize_ids
from cocut.features.ops.resize import resize_image
from cocut.training.networks.affinity_network import AffinitySample
from cocut.training.networks.sources import IGNORE_LABEL, LabelledPhoto, read_boxes
from cocut.training.networks.view_store import ViewStore
from cocut.training.networks.views import ViewSpec

MIN_COVERAGE, MIN_PATCH_COUNT = 0.3, 4
MIN_MAJORITY = 0.6  # of a patch's object pixels, for it to have an instance


def iterate_affinity_samples(
    store: ViewStore, specs: Sequence[ViewSpec]
) -> Iterator[AffinitySample]:
    """Yield a sample of each class in the first view of each real photo, which is uncropped."""
    tokens, colours, all_labels = store["tokens"], store["colours"], store["labels"]
    has_instances = any(spec.photos[0].has_instances for spec in specs)
    rows = accumulate((spec.view_count for spec in specs), initial=0)
    for row, spec in zip(rows, specs, strict=False):
        photo, labels, shape = spec.photos[0], all_labels[row], tokens.shape[1:3]
        if spec.kind != "crops" or (has_instances and not photo.has_instances):
            continue
        for label in photo.classes.keys() & np.unique(labels).tolist():
            coverage = resize_image(labels == label, shape)
            ids = _read_instance_ids(photo, label, labels == label) * (labels == label)
            votes = [MIN_MAJORITY * coverage.clip(MIN_COVERAGE)]
            votes += [resize_image(ids == value, shape) for value in np.unique(ids[ids > 0])]
            if np.count_nonzero(patch_ids := np.argmax(votes, axis=0)) >= MIN_PATCH_COUNT:
                yield AffinitySample(tokens[row], colours[row], coverage, patch_ids)


def _read_instance_ids(photo: LabelledPhoto, label: int, mask: np.ndarray) -> np.ndarray:
    """Return ids for the `mask` of the class `label`. A pixel in several boxes has the id 0."""
    if not photo.has_instances:
        return cv2.connectedComponents(mask.view(np.uint8))[1]
    shape = mask.shape
    if not photo.boxes_path:
        ids = resize_ids(np.asarray(Image.open(photo.instances_path)), shape)
        return np.where(ids == IGNORE_LABEL, 0, ids)
    boxes, (ids, counts) = read_boxes(photo.boxes_path), np.zeros((2, *shape), int)
    for index, (x, y, width, height) in enumerate(boxes[boxes[:, 0] == label - 1, 1:], 1):
        rows = np.abs((np.arange(shape[0]) + 0.5) / shape[0] - y) <= height / 2
        columns = np.abs((np.arange(shape[1]) + 0.5) / shape[1] - x) <= width / 2
        ids[np.ix_(rows, columns)] = index
        counts[np.ix_(rows, columns)] += 1
    return ids * (counts == 1)
