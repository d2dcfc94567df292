"""The immediate response to a stroke: the pipeline's cut on a low-resolution copy in memory."""

from dataclasses import dataclass, replace
from typing import Self

import msgspec
import numpy as np

from cocut.coseg.method import Method
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import resize_image, scale_shape_to_area
from cocut.inputs.editor_edits import Shapes, build_seed
from cocut.ranker.options import Options
from cocut.ranker.pipeline.cut import PhotoOutput, segment_photo
from cocut.ranker.pipeline.tasks import SegmentationTask
from cocut.ranker.pipeline.view import LoadedPhoto

PREVIEW_AREA = 40_000  # pixels
MAX_AREA_DIVISOR = 3  # several objects divide the area, so that the latency stays the same


@dataclass(frozen=True)
class PreviewSegmenter[Features]:
    features: Features
    image: np.ndarray
    alpha: np.ndarray | None

    @classmethod
    def load[Appearance](cls, photo: Photo, method: Method[Features, Appearance]) -> Self:
        image, alpha = photo.read_preview_with_alpha(4 * PREVIEW_AREA)
        shape = scale_shape_to_area(photo.shape, PREVIEW_AREA)
        return cls(method.load_features(photo), resize_image(image, shape), alpha)

    def segment(self, task: SegmentationTask, marks: Shapes, options: Options) -> PhotoOutput:
        """Cut with `marks` as the seed. The labels have the preview's size."""
        photo, area = task.record.photo, PREVIEW_AREA // min(len(task.objects), MAX_AREA_DIVISOR)
        image = resize_image(self.image, scale_shape_to_area(photo.shape, area))
        alpha = None if self.alpha is None else resize_image(self.alpha, image.shape)
        scale_y, scale_x = np.divide(image.shape[:2], photo.shape)
        scaled_marks = [
            msgspec.structs.replace(
                mark,
                points=[(x * scale_x, y * scale_y) for x, y in mark.points],
                radius=mark.radius * min(scale_x, scale_y),
            )
            for mark in marks
        ]
        seed = build_seed(Photo(photo.name, image), scaled_marks) if marks else None
        method = task.objects[0].estimator.method.with_preview_area(area)
        objects = [
            replace(entry, estimator=replace(entry.estimator, method=method))
            for entry in task.objects
        ]
        task = SegmentationTask(replace(task.record, seed=seed), objects)
        return segment_photo(task, options, LoadedPhoto(self.features, image, image, alpha))
