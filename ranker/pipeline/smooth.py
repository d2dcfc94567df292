"""Stage 6: remove flicker from the masks of a clip's frames."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from statistics import fmean

import numpy as np

from cocut.coseg.cleanup import clean_labels
from cocut.coseg.instance_map import InstanceMap, iterate_regions
from cocut.coseg.label_map import CompressedLabelMap
from cocut.coseg.temporal import FLOW_AREA_PIXELS, transfer_instances, vote_labels, warp_labels
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import resize_image, scale_shape_to_area
from cocut.ranker.options import Options
from cocut.ranker.parallel.executor import Executor
from cocut.ranker.results import Finding, Segmentation

RADIUS_FRAMES = 2
CHUNK_FRAME_COUNT = 64  # each chunk may cost a seek
MAX_FRAME_PIXELS = 36_000_000  # 8K video; the flow takes 16 bytes a pixel


@dataclass(frozen=True)
class FrameChunk:
    frames: Sequence[Segmentation]  # consecutive, without partners
    targets: Sequence[int]  # the indices of those to smooth


def smooth_clips(
    results: Sequence[Segmentation],
    marked_photos: Collection[Photo],
    options: Options,
    executor: Executor,
) -> tuple[Segmentation, ...]:
    """Return `results`, in which only the frames that are not among `marked_photos` change."""
    clips: dict[str, list[Segmentation]] = defaultdict(list)
    for result in results:
        if result.photo.clip is not None and math.prod(result.packed.shape) <= MAX_FRAME_PIXELS:
            clips[result.photo.clip].append(replace(result, partners=()))
    chunks = [chunk for clip in clips.values() for chunk in _split_clip(clip, marked_photos)]
    photos = (chunk.frames[index].photo for chunk in chunks for index in chunk.targets)
    outputs = executor.imap(partial(_smooth_chunk, options=options), chunks, "Smoothing")
    smoothed = dict(zip(photos, chain.from_iterable(outputs), strict=True))
    return tuple(
        replace(smoothed.get(result.photo, result), photo=result.photo, partners=result.partners)
        for result in results
    )


def _split_clip(frames: list[Segmentation], marked_photos: Collection[Photo]) -> list[FrameChunk]:
    frames, chunks = sorted(frames, key=lambda f: f.photo.frame.index if f.photo.frame else 0), []
    for start in range(0, len(frames), CHUNK_FRAME_COUNT):
        first, stop = max(start - RADIUS_FRAMES, 0), min(start + CHUNK_FRAME_COUNT, len(frames))
        targets = [i - first for i in range(start, stop) if frames[i].photo not in marked_photos]
        chunks.append(FrameChunk(frames[first : stop + RADIUS_FRAMES], targets))
    return chunks


def _smooth_chunk(chunk: FrameChunk, options: Options) -> list[Segmentation]:
    frames, images, has_alpha = chunk.frames, [], []
    for frame in frames:
        image, alpha = frame.photo.read_with_alpha()
        images.append(resize_image(image, scale_shape_to_area(image.shape, FLOW_AREA_PIXELS)))
        has_alpha.append(alpha is not None)
    results = []
    for index in chunk.targets:
        neighbours, warped_labels = [], []
        for other in range(max(index - RADIUS_FRAMES, 0), index + RADIUS_FRAMES + 1):
            if other != index and other < len(frames) and not has_alpha[index]:
                labels = warp_labels(images[index], images[other], frames[other].labels)
                if labels is not None:
                    neighbours.append(frames[other])
                    warped_labels.append(labels)
        frame = frames[index]
        if len(neighbours) > 1:  # one cannot outvote the frame
            labels = vote_labels(frame.labels, warped_labels)
            object_labels, is_fixed = range(1, len(frame.objects) + 1), np.zeros(labels.shape, bool)
            clean_labels(labels, object_labels, is_fixed, (), options.min_area, options.fill_holes)
            frame = _replace_labels(frame, labels, neighbours)
        results.append(frame)
    return results


def _replace_labels(
    frame: Segmentation, labels: np.ndarray, neighbours: Sequence[Segmentation]
) -> Segmentation:
    old_labels = frame.labels
    findings = tuple(
        _update_finding(
            finding,
            [neighbour.objects[label - 1] for neighbour in neighbours],
            label in old_labels,
            label in labels,
        )
        for label, finding in enumerate(frame.objects, 1)
    )
    instance_map = frame.instance_map
    if instance_map:
        transferred = transfer_instances(frame.instance_labels, old_labels, labels)
        instance_labels, confidences = np.zeros(labels.shape, np.uint16), []
        for window, mask in iterate_regions(transferred):
            index, label = transferred[window][mask][0] - 1, labels[window][mask][0]
            is_new = index >= len(instance_map.confidences)
            confidences.append(
                findings[label - 1].confidence if is_new else instance_map.confidences[index]
            )
            instance_labels[window][mask] = len(confidences)
        packed = CompressedLabelMap.compress(instance_labels, np.uint16)
        instance_map = InstanceMap(packed, tuple(confidences))
    packed = CompressedLabelMap.compress(labels)
    return replace(frame, packed=packed, objects=findings, instance_map=instance_map)


def _update_finding(
    finding: Finding, neighbours: Sequence[Finding], had_pixels: bool, has_pixels: bool
) -> Finding:
    """If presence changes, the confidence is that of the neighbours that agree."""
    present_count = sum(neighbour.present for neighbour in neighbours)
    is_present = has_pixels and (
        finding.present or present_count > (len(neighbours) / 2 if had_pixels else 0)
    )
    if is_present == finding.present:
        return finding
    confidences = [other.confidence for other in neighbours if other.present == is_present]
    return Finding(finding.name, is_present, fmean(confidences or [0.5]))
