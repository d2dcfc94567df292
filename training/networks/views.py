"""Square training views: crops of real photos, and synthetic groups that share a background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from cocut.features.ops.resize import resize_image
from cocut.training.networks.sources import IGNORE_LABEL, LabelledPhoto
from cocut.training.networks.specimens import (
    SIDE,
    paint_layer,
    paint_species,
    sample_material,
    sample_species,
    warp_cutout,
)

GROUP_SIZE = 5  # views of a synthetic group
COMPETITOR_COUNT = 3  # further views of a collage, which show a second class
MIN_TARGET_FRACTION = 0.002  # of a view


class Target(NamedTuple):
    """One thing to segment in one view: the pixels that have any of `labels`."""

    group: str  # the targets of one group are the same class
    labels: tuple[int, ...]
    area: float  # fraction of the view
    is_dominant: bool  # it is what the view shows when seen alone


class View(NamedTuple):
    image: np.ndarray  # (SIDE, SIDE, 3) uint8
    labels: np.ndarray  # (SIDE, SIDE) uint8
    targets: list[Target]
    classes: frozenset[str]  # the groups that have any pixel in the view


@dataclass(frozen=True)
class ViewSpec:
    """How to render `view_count` views. A synthetic group's first photos share a class."""

    kind: str  # "crops", "video", "studio", "specimens" or "collage"
    photos: Sequence[LabelledPhoto]
    view_count: int
    random_state: int

    def render(self) -> list[View]:
        rng = np.random.default_rng(self.random_state)
        sources = [photo.read() for photo in self.photos]
        if self.kind == "crops":
            return _render_crops(self.photos[0], *sources[0], self.view_count, rng)
        render_group = {
            "video": _render_video,
            "studio": _render_studio,
            "specimens": _render_specimens,
            "collage": _render_collage,
        }
        frames, label_sets = render_group[self.kind](sources, rng)
        groups = {
            f"{self.kind}/{self.random_state}/{name}": labels for name, labels in label_sets.items()
        }
        blur, noise, is_grey = rng.uniform(0.3, 1.3), rng.uniform(0, 5), rng.random() < 0.15
        views = []
        for image, labels in frames:
            image = cv2.GaussianBlur(image, (0, 0), blur) + noise * rng.standard_normal(
                (SIDE, SIDE, 1), np.float32
            )
            image = image.mean(axis=2, keepdims=True).repeat(3, axis=2) if is_grey else image
            views.append(_make_view(image.clip(0, 255).astype(np.uint8), labels, groups))
        return views


Source = tuple[np.ndarray, np.ndarray]  # an image and its labels
Rendering = tuple[list[Source], dict[str, tuple[int, ...]]]  # frames, and each target's labels


def _make_view(image: np.ndarray, labels: np.ndarray, groups: dict[str, tuple[int, ...]]) -> View:
    fractions = np.bincount(labels.ravel(), minlength=256) / labels.size
    labelled_area = float(fractions[1:IGNORE_LABEL].sum())
    areas = {group: float(fractions[list(ids)].sum()) for group, ids in groups.items()}
    targets = [
        Target(group, groups[group], area, area > 0.75 * labelled_area)
        for group, area in areas.items()
        if area >= MIN_TARGET_FRACTION
    ]
    return View(image, labels, targets, frozenset(group for group, area in areas.items() if area))


def _crop_view(
    image: np.ndarray, labels: np.ndarray, centre: np.ndarray, size: np.ndarray
) -> Source:
    size = np.minimum(size, labels.shape).astype(int)
    top, left = np.clip(centre - size / 2, 0, labels.shape - size).astype(int)
    window = np.s_[top : top + size[0], left : left + size[1]]
    cropped_labels = cv2.resize(labels[window], (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    return resize_image(image[window], (SIDE, SIDE)), cropped_labels


def _render_crops(
    photo: LabelledPhoto,
    image: np.ndarray,
    labels: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> list[View]:
    """The whole photo, then crops around random classes, from loose to inside the object."""
    groups: dict[str, tuple[int, ...]] = {
        f"{photo.set_name}/{name}": (label,) for label, name in photo.classes.items()
    }
    shape = np.array(labels.shape)
    views = [_make_view(*_crop_view(image, labels, shape / 2, shape), groups)]
    present = [label for label in np.unique(labels).tolist() if label in photo.classes]
    for _ in range(count - 1):
        left, top, width, height = cv2.boundingRect(
            (labels == rng.choice(present or [0])).view(np.uint8)
        )
        extent = np.array([height, width]) * np.exp(rng.uniform(np.log(0.6), np.log(3)))
        size = np.clip(np.maximum(extent, extent.max() / 1.5), 0.3 * shape.min(), 0.85 * shape)
        centre = np.array([top + height / 2, left + width / 2]) + rng.normal(0, 0.12, 2) * size
        views.append(_make_view(*_crop_view(image, labels, centre, size), groups))
    return views


def _render_video(sources: Sequence[Source], rng: np.random.Generator) -> Rendering:
    """One photo under a moving camera. Its object is enlarged about a moving point."""
    image, labels = sources[0]
    shape, zoom, motion = np.array(labels.shape), rng.uniform(0.55, 0.95), rng.uniform(0, 0.15)
    frames = []
    for _ in range(GROUP_SIZE):
        frame, frame_labels = _crop_view(
            image,
            labels,
            shape * rng.normal(0.5, motion, 2),
            shape * (zoom + rng.uniform(0, motion)),
        )
        frame = frame.astype(np.float32)
        left, top, width, height = cv2.boundingRect(frame_labels)
        centre = left + width * rng.uniform(0.3, 0.7), top + height * rng.uniform(0.3, 0.7)
        matrix = cv2.getRotationMatrix2D(
            centre, rng.normal(0, 20 * motion), 1 + rng.uniform(0, motion)
        )
        moved = (
            cv2.warpAffine(layer, matrix, (SIDE, SIDE)) for layer in (frame, 255 * frame_labels)
        )
        paint_layer(frame, frame_labels, next(moved), next(moved), 1)
        frames.append((frame, frame_labels))
    return frames, {"shared": (1,)}


def _render_studio(sources: Sequence[Source], rng: np.random.Generator) -> Rendering:
    """Objects of one class, or one object, in front of one scene."""
    scene, scene_labels = sources[-1]
    backdrop = sample_material([scene], rng)
    is_real_scene, is_one_object = rng.random() < 0.6, rng.random() < 0.4
    radius, frames = SIDE * rng.uniform(0.12, 0.42), []
    shape, motion = np.array(scene_labels.shape), rng.choice([0, 0.03, 0.1])
    for index in range(GROUP_SIZE):
        frame = backdrop.render(rng)
        if is_real_scene:
            frame = _crop_view(
                scene, scene_labels, shape * rng.normal(0.5, motion, 2), 0.75 * shape
            )[0]
        frame, labels = frame.astype(np.float32), np.zeros((SIDE, SIDE), np.uint8)
        image, mask = sources[0 if is_one_object else index]
        centre = SIDE * rng.normal(0.5, 0.1, 2)
        layer = warp_cutout(
            (image, mask > 0), centre, radius * rng.uniform(0.8, 1.2), rng.normal(0, 12)
        )
        paint_layer(frame, labels, *layer, 1)
        frames.append((frame, labels))
    return frames, {"shared": (1,)}


def _render_collage(sources: Sequence[Source], rng: np.random.Generator) -> Rendering:
    """Two classes and unrelated objects on the same few scenes, so that a scene tells nothing.

    `sources` are the shared class, the competing class, unrelated objects, and two scenes.
    """
    members, competitors = sources[:GROUP_SIZE], sources[GROUP_SIZE : GROUP_SIZE + COMPETITOR_COUNT]
    others, scenes = (
        sources[GROUP_SIZE + COMPETITOR_COUNT : -2],
        [image for image, _ in sources[-2:]],
    )
    backdrops = [sample_material(scenes, rng) for _ in range(rng.choice([1, 2, 4]))]
    if rng.random() < 0.5:
        members, competitors = [members[0]] * GROUP_SIZE, [competitors[0]] * COMPETITOR_COUNT
    competitor_rate, stretch, frames = rng.choice([0, 0.4, 1]), rng.choice([1, 1, 1.5, 2]), []
    for index, source in enumerate([*members, *competitors]):
        objects = [(source, 1 if index < GROUP_SIZE else 2)]
        if index < GROUP_SIZE and rng.random() < competitor_rate * (
            index > 0 or competitor_rate == 1
        ):
            objects.append((competitors[index % COMPETITOR_COUNT], 2))
        elif rng.random() < 0.6:
            objects.append((others[index], 3))
        frame = backdrops[rng.integers(len(backdrops))].render(rng)
        if rng.random() < 0.25:
            frame = resize_image(scenes[rng.integers(2)], (SIDE, SIDE)).astype(np.float32)
        labels = np.zeros((SIDE, SIDE), np.uint8)
        columns = rng.permutation([0.26, 0.74]) if len(objects) > 1 else [0.5]
        for ((image, mask), label), column in zip(objects, columns, strict=True):
            shape = round(stretch * mask.shape[0]), mask.shape[1]
            cutout = resize_image(image, shape), resize_image(mask > 0, shape) > 0.5
            centre = SIDE * rng.normal([column, 0.5], [0.04, 0.1])
            radius = SIDE * rng.uniform(0.15, 0.45 if len(objects) == 1 else 0.34)
            paint_layer(
                frame, labels, *warp_cutout(cutout, centre, radius, rng.normal(0, 8)), label
            )
        frames.append((frame, labels))
    # If the competitor is in every view, only seeds can tell which of the two is meant.
    return frames, {"marked" if competitor_rate == 1 else "shared": (1,), "rival": (2,)}


def _render_specimens(sources: Sequence[Source], rng: np.random.Generator) -> Rendering:
    """Up to three species on one background. Faint ones are targets only where seeds name them."""
    images = [image for image, _ in sources]
    background = sample_material(images[-1:], rng)
    cutouts = [(image, labels > 0) for image, labels in sources[:GROUP_SIZE]]
    species = [
        sample_species(images, cutouts[index::3], rng) for index in range(rng.choice([1, 2, 2, 3]))
    ]
    is_faint = len(species) > 1 and species[0].shape != "cutout" and rng.random() < 0.6
    if is_faint:
        species[0] = replace(
            species[0], material=replace(species[0].material, opacity=0.25), core=None
        )
    frames = []
    for _ in range(GROUP_SIZE):
        frame, labels = background.render(rng), np.zeros((SIDE, SIDE), np.uint8)
        for index, member in enumerate(species):
            paint_species(frame, labels, member, 1 + 2 * index, rng)
        frames.append((frame, labels))
    label_sets = {"shared": tuple(range(3 if is_faint else 1, 7))}
    for index, member in enumerate(species):
        if index or not is_faint:
            label_sets[f"species {index}"] = (1 + 2 * index, 2 + 2 * index)
        if member.core:
            label_sets[f"core {index}"] = (2 + 2 * index,)
    return frames, label_sets
