"""Class maps that SAM makes of YOLO boxes. They are model-labelled."""

import numpy as np
from PIL import Image

from cocut.features.networks.sam import Sam
from cocut.features.ops.resize import resize_image
from cocut.models.atomic_write import write_atomically
from cocut.training.networks.sources import IGNORE_LABEL, LabelledPhoto, read_boxes

MIN_BOX_FRACTION = 0.002  # of the photo; a smaller box is ignored, not segmented


def label_boxes(sam: Sam, photo: LabelledPhoto) -> None:
    """Write `photo.labels_path` from its boxes, unless it exists. Small objects lie on top."""
    if photo.boxes_path is None or photo.labels_path.exists():
        return
    image = np.asarray(Image.open(photo.image_path).convert("RGB"))
    labels, embedding = np.zeros(image.shape[:2], np.uint8), sam.compute_embedding(image)
    for row in sorted(read_boxes(photo.boxes_path), key=lambda row: -row[3] * row[4]):
        corners = np.array([row[1:3] - row[3:] / 2, row[1:3] + row[3:] / 2])
        if row[3] * row[4] < MIN_BOX_FRACTION:
            (left, top), (right, bottom) = (corners.clip(0) * labels.shape[::-1]).astype(int)
            labels[top:bottom, left:right] = IGNORE_LABEL
        else:
            logits, _ = sam.predict_masks(embedding, [corners])
            labels[resize_image(logits[0, 0], labels.shape) > 0] = row[0] + 1
    with write_atomically(photo.labels_path) as temporary_path:
        Image.fromarray(labels).save(temporary_path)
