"""Stage 5: cut each object out of each photo, and merge the masks into one label map."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.cleanup import clean_labels
from cocut.coseg.cut import cut_mask
from cocut.coseg.instance_map import WHOLE_PHOTO, InstanceMap, resize_ids
from cocut.coseg.instances import partition_labels
from cocut.coseg.label_map import BACKGROUND, UNMARKED, CompressedLabelMap
from cocut.coseg.probability import ProbabilityMap
from cocut.coseg.seeds import Box, Seed
from cocut.coseg.upsample import upsample_mask
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import resize_image
from cocut.models.mlp import run_mlp
from cocut.ranker.confidence import compute_confidence_features
from cocut.ranker.estimator import ObjectEstimator
from cocut.ranker.options import Options
from cocut.ranker.parallel.executor import Executor
from cocut.ranker.pipeline.selection import (
    PartnerSelection,
    is_declared_absent,
    select_final_partners,
)
from cocut.ranker.pipeline.tasks import SegmentationTask
from cocut.ranker.pipeline.view import (
    LoadedPhoto,
    load_photo,
    paste_on_photo,
    zoom_to_object,
)
from cocut.ranker.pool import PhotoId, PhotoRecord, get_photo_id
from cocut.ranker.ranksvm import PartnerScore
from cocut.ranker.results import Finding, Partner, Segmentation


@dataclass(frozen=True)
class ObjectMask:
    view: LoadedPhoto  # the photo, or the window of it that was cut
    mask: np.ndarray  # at the working size of `view`
    logits: np.ndarray
    probability: np.ndarray  # at the working size of the whole photo
    confidence_features: np.ndarray  # `ConfidenceFeatures`, then the method's quality cues
    purity: float


@dataclass(frozen=True)
class PhotoOutput:
    """A `Segmentation` without `Photo` objects, which a worker process could only copy."""

    labels: CompressedLabelMap
    findings: tuple[Finding, ...]
    partner_scores: Mapping[PhotoId, PartnerScore]
    instance_map: InstanceMap | None
    probability_map: ProbabilityMap

    def to_segmentation(self, photo: Photo, photos_by_id: Mapping[PhotoId, Photo]) -> Segmentation:
        partners = (
            Partner(photos_by_id[key], *score)
            for key, score in self.partner_scores.items()
            if key in photos_by_id  # not a reference
        )
        return Segmentation(
            photo,
            self.labels,
            self.findings,
            tuple(partners),
            self.instance_map,
            self.probability_map,
        )


def cut_photos(
    tasks: Sequence[SegmentationTask],
    photos: Sequence[Photo],
    partner_photos: Iterable[Photo],
    options: Options,
    executor: Executor,
) -> Iterator[Segmentation]:
    """Yield the result of each task. `photos` are the tasks' photos, in the same order."""
    photos_by_id = {get_photo_id(photo): photo for photo in partner_photos}
    outputs = executor.imap(partial(segment_photo, options=options), tasks, "Cutting")
    for photo, output in zip(photos, outputs, strict=True):
        yield output.to_segmentation(photo, photos_by_id)


def segment_photo(
    task: SegmentationTask,
    options: Options,
    loaded: LoadedPhoto | None = None,
    with_instances: bool = True,
) -> PhotoOutput:
    """Select partners, cut each object, apply the seed, remove specks, and find the instances."""
    record, seed = task.record, task.record.seed
    loaded = loaded or load_photo(task.objects[0].estimator.method, record.photo)
    estimators = dict(enumerate((entry.estimator for entry in task.objects), 1))
    selections = {
        label: select_final_partners(record, object_task, options)
        for label, object_task in enumerate(task.objects, 1)
    }
    is_finished = seed is not None and seed.is_complete
    is_fully_marked = seed is not None and is_finished and UNMARKED not in seed.labels.decompress()
    masks = {
        label: cut_object(estimator, record, loaded, selections[label])
        for label, estimator in estimators.items()
        if not (is_fully_marked or is_declared_absent(record, estimator.name))
        and (selections[label].is_present or not (estimator.is_seeded or options.drop_absent))
    }
    labels = _merge_masks(masks, estimators, loaded)
    is_fixed = np.zeros(labels.shape, bool) if loaded.alpha is None else loaded.alpha == 0
    np.copyto(labels, BACKGROUND, where=is_fixed)
    names = [estimator.name for estimator in estimators.values()]
    boxes = _apply_seed(seed, names, labels, is_fixed) if seed else []
    _fill_empty_boxes(boxes, masks, labels, is_fixed)
    clean_labels(labels, masks, is_fixed, boxes, options.min_area, options.fill_holes)
    findings = tuple(
        _build_finding(estimator, selections[label], masks.get(label), label in labels, is_finished)
        for label, estimator in estimators.items()
    )
    partner_scores: dict[PhotoId, PartnerScore] = {}
    for selection in selections.values():
        for key, score in selection.scores.items():
            partner_scores.setdefault(key, score)
    instance_map = None
    if with_instances:
        method = task.objects[0].estimator.method
        instance_labels, scores = partition_labels(
            labels,
            seed.instances.decompress() if seed and seed.instances else None,
            boxes,
            loaded.create_instance_networks(method, record.photo),
            {
                label: mask.view.create_instance_networks(method, record.photo)
                for label, mask in masks.items()
                if mask.view.window != WHOLE_PHOTO
            },
        )
        confidences = scores * _compute_confidences(instance_labels, labels, masks, findings)
        packed = CompressedLabelMap.compress(instance_labels, np.uint16)
        instance_map = InstanceMap(packed, tuple(confidences.tolist()))
    probability_map = ProbabilityMap.compress([m.probability for m in masks.values()], is_fixed)
    packed = CompressedLabelMap.compress(labels)
    return PhotoOutput(packed, findings, partner_scores, instance_map, probability_map)


def cut_object[Features, Appearance](
    estimator: ObjectEstimator[Features, Appearance],
    record: PhotoRecord,
    loaded: LoadedPhoto[Features],
    selection: PartnerSelection,
) -> ObjectMask:
    method = estimator.method
    inputs, view = zoom_to_object(estimator, record, loaded, selection.partners)
    problem = method.build_cut_problem(view.features, view.working_image, inputs)
    logits = problem.logits
    mask, unary_logits = cut_mask(problem.energy, view.working_image.shape, inputs.seed_masks)
    prior_logits = method.compute_prior_logits(view.features)
    confidence_features = compute_confidence_features(
        mask, logits, unary_logits, prior_logits, selection.presence_features, bool(record.seed)
    )
    probability = expit(unary_logits, dtype=np.float32).reshape(mask.shape)
    features = np.array([*confidence_features, *problem.quality_cues])
    probability = paste_on_photo(probability, view, loaded)
    return ObjectMask(view, mask, logits, probability, features, problem.purity)


def _merge_masks(
    masks: Mapping[int, ObjectMask], estimators: Mapping[int, ObjectEstimator], loaded: LoadedPhoto
) -> np.ndarray:
    """Return full-size labels. In an overlap a seeded object wins, and of two the likelier."""
    labels, shape = np.zeros(loaded.image.shape[:2], np.uint8), loaded.working_image.shape[:2]
    winners, best_logits = np.zeros(shape, np.uint8), np.zeros(shape)
    for label in sorted(masks, key=lambda label: not estimators[label].is_seeded):
        mask, logits = (
            paste_on_photo(array, masks[label].view, loaded)
            for array in (masks[label].mask, masks[label].logits)
        )
        is_likelier = estimators[label].is_seeded & (logits > best_logits)
        is_won = (mask > 0) & ((winners == BACKGROUND) | is_likelier)
        winners[is_won], best_logits[is_won] = label, logits[is_won]
    for label in sorted(masks, key=lambda label: estimators[label].is_seeded):
        view, mask = masks[label].view, winners == label
        if view.window != WHOLE_PHOTO:
            coverage = resize_image(mask.view(np.uint8) * 255, labels.shape)[view.window]
            mask = masks[label].mask & (resize_image(coverage, view.working_image.shape) > 0)
        labels[view.window][upsample_mask(mask, view.working_image, view.image)] = label
    return labels


def _apply_seed(
    seed: Seed, names: Sequence[str], labels: np.ndarray, is_fixed: np.ndarray
) -> list[Box]:
    """Write the marked pixels into `labels` and `is_fixed`, and return the seed's boxes.

    The seed's labels are converted to the run's, which are 1 + the index in `names`.
    """
    table, seed_labels = np.zeros(UNMARKED + 1, np.uint8), seed.labels.decompress()
    for name in seed.marked_names:
        table[seed.names.index(name) + 1] = names.index(name) + 1
    is_marked = seed_labels != UNMARKED
    np.copyto(labels, cv2.LUT(seed_labels, table), where=is_marked)
    is_fixed |= is_marked
    return [replace(box, label=int(table[box.label])) for box in seed.boxes]


def _fill_empty_boxes(
    boxes: Sequence[Box], masks: Mapping[int, ObjectMask], labels: np.ndarray, is_fixed: np.ndarray
) -> None:
    """Give a box that the cut left empty the likelier half of its unmarked background."""
    for box in boxes:
        crop = labels[box.window]
        is_free = (crop == BACKGROUND) & ~is_fixed[box.window]
        if box.label in masks and is_free.any() and box.label not in crop:
            values = resize_image(masks[box.label].probability, labels.shape)[box.window]
            crop[is_free & (values >= np.median(values[is_free]))] = box.label


def _compute_confidences(
    instance_labels: np.ndarray,
    labels: np.ndarray,
    masks: Mapping[int, ObjectMask],
    findings: Sequence[Finding],
) -> np.ndarray:
    """Return each instance's mean probability, or 0.5 if lower, times its object's confidence."""
    object_labels = np.zeros(int(instance_labels.max()) + 1, int)
    object_labels[instance_labels] = labels
    means = np.ones(len(object_labels))
    for label, mask in masks.items():
        ids = resize_ids(instance_labels, mask.probability.shape).ravel()
        areas = np.bincount(ids, minlength=len(means))
        sums = np.bincount(ids, mask.probability.ravel().clip(0.5), len(means))
        np.divide(sums, areas, out=means, where=(object_labels == label) & (areas > 0))
    return means[1:] * [findings[label - 1].confidence for label in object_labels[1:]]


def _build_finding(
    estimator: ObjectEstimator,
    selection: PartnerSelection,
    mask: ObjectMask | None,
    has_pixels: bool,
    is_finished: bool,
) -> Finding:
    """`is_finished` means that the user supplied the mask."""
    confidence = selection.absence_probability
    if is_finished:
        confidence = 1
    elif mask and has_pixels:
        head = estimator.get_head("confidence")
        confidence = mask.purity * expit(run_mlp(head, mask.confidence_features)[0])
    is_present = has_pixels and (estimator.is_seeded or selection.is_present)
    return Finding(estimator.name, is_present, float(confidence))
