"""Class-level proposals on the patch grid: each covers all instances of one thing in one photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from cocut.coseg.deep.networks import EncodedPhoto
from cocut.features.ops.resize import resize_image
from cocut.features.ops.vectors import l2_normalize

MAX_CLASS_COUNT = 5  # in one photo
MIN_PATCH_COUNT = 3
MIN_CLASS_COSINE = 0.75  # of a patch's class vector to its region's
MIN_CERTAINTY = 0.6  # of a class region, for it to count as a distinct thing in the shared object
COMPOUND_FRACTION = 0.15  # of the shared object; a second class of this size makes it a compound
MAX_DISTINCT_COSINE = 0.4  # between the mean vectors of two components of the shared object
MIN_BACKGROUND_RATIO = 0.1  # of a region's area; a smaller region may be a part of it
CLASS_WEIGHT = 0.45  # of the class vector in the descriptor, at a certainty of 1


@dataclass(frozen=True)
class Region:
    mask: np.ndarray  # (rows, columns) bool
    background: np.ndarray  # (rows, columns) bool: patches that are surely something else
    descriptor: np.ndarray  # unit vector
    weight: float  # how prominent it is, and how surely one thing


def propose_regions(
    photo: EncodedPhoto, probabilities: np.ndarray, shared: np.ndarray
) -> list[Region]:
    """Return the regions of the classes that the model knows, and those of the shared object.

    `probabilities` are from `predict_classes`.
    `shared` is the probability, on any grid, of the object that the photo shares with its partners.
    It supplies the things of unknown classes.
    """
    shape = photo.vectors.shape[:2]
    vectors = photo.vectors.reshape(-1, photo.vectors.shape[2])
    salience = resize_image(shared, shape).ravel()
    classes = _find_class_regions(probabilities)

    def build_region(
        mask: np.ndarray, certainty: float, class_weight: float, others: list[np.ndarray]
    ) -> Region:
        class_vector = l2_normalize(np.sqrt(probabilities[mask, 1:].mean(axis=0)))
        descriptor = np.concatenate(
            [
                np.sqrt(1 - class_weight) * l2_normalize(vectors[mask].sum(axis=0)),
                np.sqrt(class_weight) * class_vector,
            ],
            dtype=np.float32,
        )
        coverage = salience[mask].sum() / (salience.sum() + 1e-6)
        prominence = np.sqrt(mask.mean()) * (0.3 + 0.7 * salience[mask].mean()) * (coverage + 0.15)
        is_near = cv2.dilate(mask.reshape(shape).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        others = [other for other in others if other.sum() >= MIN_BACKGROUND_RATIO * mask.sum()]
        background = np.any([salience < 0.3, *others], axis=0).reshape(shape) & ~is_near
        return Region(mask.reshape(shape), background, descriptor, certainty * np.sqrt(prominence))

    regions = [
        build_region(mask, certainty, CLASS_WEIGHT * certainty, [other for other, _ in classes])
        for mask, certainty in classes
    ]
    components = _group_components((salience > 0.5).reshape(shape), vectors)
    for mask in components:
        first, second, *_ = _measure_class_fractions(mask, classes)
        if second < COMPOUND_FRACTION:
            certainty = (1 - second / COMPOUND_FRACTION) * (0.5 if first > 0.6 else 0.9)
            regions.append(build_region(mask, certainty, CLASS_WEIGHT * certainty / 2, components))
    return regions


def compute_purity(probabilities: np.ndarray, mask: np.ndarray) -> float:
    """Return the fraction of (N,) `mask` that is not of a known class besides its main one."""
    if not mask.any():
        return 1
    return 1 - sum(_measure_class_fractions(mask, _find_class_regions(probabilities))[1:])


def _measure_class_fractions(
    mask: np.ndarray, classes: list[tuple[np.ndarray, float]]
) -> list[float]:
    """Return the fractions of `mask` in the certain `classes`, descending; at least two."""
    fractions = [
        float(other[mask].mean()) for other, certainty in classes if certainty > MIN_CERTAINTY
    ]
    return sorted([*fractions, 0, 0], reverse=True)


def _find_class_regions(probabilities: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Return (N,) masks and their certainties, from (N, 1 + classes) `probabilities`.

    Patches are compared by their whole distribution, since synonyms divide one class's probability.
    """
    is_free, probabilities = probabilities[:, 0] < 0.5, probabilities[:, 1:]
    roots = np.sqrt(probabilities)
    class_vectors, regions = l2_normalize(roots), []
    for _ in range(MAX_CLASS_COUNT):
        masses = probabilities**2 * is_free[:, None]
        weights = masses[:, masses.sum(axis=0).argmax()]
        mask = is_free & (class_vectors @ l2_normalize(weights @ class_vectors) > MIN_CLASS_COSINE)
        is_free &= ~mask
        is_free[weights.argmax()] = False
        if mask.sum() >= MIN_PATCH_COUNT:
            centre = l2_normalize(class_vectors[mask].sum(axis=0))
            regions.append((mask, float(np.mean((roots[mask] @ centre) ** 2))))
    return regions


def _group_components(mask: np.ndarray, vectors: np.ndarray) -> list[np.ndarray]:
    """Return the connected components of `mask` as (N,) masks, with similar ones merged."""
    labels = cv2.connectedComponents(mask.view(np.uint8))[1].ravel().astype(int)
    groups: list[np.ndarray] = []
    for label in 1 + np.argsort(-np.bincount(labels)[1:], kind="stable"):
        component = labels == label
        vector = l2_normalize(component @ vectors)
        cosines = [l2_normalize(group @ vectors) @ vector for group in groups]
        if cosines and max(cosines) > MAX_DISTINCT_COSINE:
            groups[np.argmax(cosines)] |= component
        elif component.sum() >= MIN_PATCH_COUNT:
            groups.append(component)
    return groups
