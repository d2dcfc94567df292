"""Procedural groups of small, thin or nested shapes on one background, as in a laboratory."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cocut.features.ops.resize import resize_image

SIDE = 384


@dataclass(frozen=True)
class Material:
    """A colour with fractal noise, or a photo's texture, that covers or tints what is under it."""

    colour: np.ndarray
    contrast: float
    roughness: float
    texture: np.ndarray | None
    opacity: float

    def render(self, rng: np.random.Generator) -> np.ndarray:
        """Return a new (SIDE, SIDE, 3) float32 sample."""
        if self.texture is not None:
            top, left = rng.integers(0, len(self.texture) - SIDE, 2)
            return self.texture[top : top + SIDE, left : left + SIDE].astype(np.float32)
        noise = np.zeros((SIDE, SIDE), np.float32)
        for size in (3, 8, 24, 64, 192):
            octave = rng.standard_normal((size, size), np.float32)
            noise += (
                cv2.resize(octave, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
                * size**self.roughness
            )
        colour = self.colour + rng.normal(0, 6, 3) + rng.normal(0, 8)
        return colour.astype(np.float32) + (self.contrast / noise.std() * noise)[..., None]


@dataclass(frozen=True)
class Species:
    """A family of shapes: "blob", "polygon", "curve" or "cutout"."""

    shape: str
    radius: float  # pixels; half the line width of a curve
    mean_count: float
    irregularity: float
    elongation: float
    material: Material
    core: Material | None  # of a nested part, which gets the next label
    cutouts: Sequence[tuple[np.ndarray, np.ndarray]]


def sample_material(images: Sequence[np.ndarray], rng: np.random.Generator) -> Material:
    texture = None
    if rng.random() < 0.4:
        image = images[int(rng.integers(len(images)))]
        side = int(min(image.shape[:2]) * rng.uniform(0.2, 0.7))
        top, left = (rng.integers(length - side + 1) for length in image.shape[:2])
        texture = resize_image(image[top : top + side, left : left + side], (400, 400))
    colour = rng.uniform(20, 235) + rng.normal(0, rng.choice([8, 25, 50]), 3)
    opacity = 1.0 if rng.random() < 0.6 else rng.uniform(0.45, 0.9)
    return Material(colour, rng.uniform(2, 22), rng.uniform(-0.8, 0.3), texture, opacity)


def sample_species(
    images: Sequence[np.ndarray],
    cutouts: Sequence[tuple[np.ndarray, np.ndarray]],
    rng: np.random.Generator,
) -> Species:
    shape = rng.choice(["blob", "polygon", "curve", "cutout"], p=[0.35, 0.1, 0.3, 0.25])
    low, high = {"curve": (0.8, 10), "cutout": (12, 60)}.get(shape, (4, 75))
    radius = float(np.exp(rng.uniform(np.log(low), np.log(high))))
    most = min(30, 5000 / radius**2 + 1)
    if shape == "curve":  # a few cracks, or a network as of vessels or streets
        most = 4 if rng.random() < 0.5 else max(60 / (radius + 1), 4)
    count = 1 if rng.random() < 0.35 else rng.uniform(1, most)
    has_core = shape == "blob" and radius > 16 and rng.random() < 0.6
    core = sample_material(images, rng) if has_core else None
    material = sample_material(images, rng)
    return Species(
        shape, radius, count, rng.uniform(0, 0.3), rng.uniform(0, 0.6), material, core, cutouts
    )


def _draw_blob(
    alpha: np.ndarray, centre: np.ndarray, radius: float, species: Species, rng: np.random.Generator
) -> None:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    if species.shape == "polygon":
        angles = angles[6::12]
    waves = sum(rng.normal() / k * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 8))
    stretch = np.exp(species.elongation * np.array([1, -1]))
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * stretch
    points *= radius * np.exp(species.irregularity * np.asarray(waves))[:, None]
    rotation = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), 1)[:, :2]
    cv2.fillPoly(alpha, [(points @ rotation + centre).astype(np.int32)], 255, cv2.LINE_AA)


def _draw_curve(
    alpha: np.ndarray, centre: np.ndarray, radius: float, species: Species, rng: np.random.Generator
) -> None:
    step_count = int(rng.integers(8, 70))
    headings = rng.uniform(0, 7) + np.cumsum(rng.normal(0, species.elongation / 4, step_count))
    headings += rng.normal(0, 2 * species.irregularity / radius**0.5, step_count)
    points = np.cumsum(8 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
    points = (points - points[step_count // 2] + centre).astype(np.int32)
    cv2.polylines(alpha, [points], False, 255, max(round(2 * radius), 1), cv2.LINE_AA)


def warp_cutout(
    cutout: tuple[np.ndarray, np.ndarray], centre: np.ndarray, radius: float, degrees: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the RGB image and uint8 alpha of an (image, mask) object, moved onto a blank view."""
    image, mask = cutout
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    scale = 2 * radius / max(width, height, 1)
    shape = max(round(height * scale), 1), max(round(width * scale), 1)
    layer = np.dstack([image, 255 * mask.astype(np.uint8)])[
        top : top + max(height, 1), left : left + max(width, 1)
    ]
    matrix = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), degrees, 1)
    matrix[:, 2] += centre - np.array(shape[::-1]) / 2
    layer = cv2.warpAffine(resize_image(layer, shape), matrix, (SIDE, SIDE))
    return layer[..., :3], layer[..., 3]


def paint_layer(
    image: np.ndarray,
    labels: np.ndarray,
    colours: np.ndarray,
    alpha: np.ndarray,
    label: int,
    opacity: float = 1,
) -> None:
    """Composite `colours` onto float32 `image` by uint8 `alpha`, and set `label`, in place."""
    image += (alpha * np.float32(opacity / 255))[..., None] * (colours - image)
    labels[alpha > 127] = label


def paint_species(
    image: np.ndarray, labels: np.ndarray, species: Species, label: int, rng: np.random.Generator
) -> None:
    """Scatter shapes of `species` over `image`, in place; their cores get `label` + 1."""
    alpha, core_alpha = np.zeros((2, SIDE, SIDE), np.uint8)
    margin = 0.25 if species.mean_count < 2 else 0.03
    for _ in range(1 + rng.poisson(species.mean_count - 1)):
        centre = rng.uniform(margin, 1 - margin, 2) * SIDE
        radius = species.radius * np.exp(rng.normal(0, 0.2))
        if species.shape == "cutout":
            cutout = species.cutouts[int(rng.integers(len(species.cutouts)))]
            paint_layer(
                image, labels, *warp_cutout(cutout, centre, radius, rng.uniform(0, 360)), label
            )
        else:
            draw_shape = _draw_curve if species.shape == "curve" else _draw_blob
            draw_shape(alpha, centre, radius, species, rng)
            if species.core:
                _draw_blob(
                    core_alpha,
                    centre + rng.normal(0, radius / 8, 2),
                    radius * rng.uniform(0.4, 0.7),
                    species,
                    rng,
                )
    paint_layer(image, labels, species.material.render(rng), alpha, label, species.material.opacity)
    if species.core:
        paint_layer(
            image, labels, species.core.render(rng), np.minimum(core_alpha, alpha), label + 1
        )
