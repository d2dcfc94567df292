"""The classic method's features of one photo."""

from dataclasses import dataclass

import cv2
import numpy as np

from cocut.coseg.classic.single_image import segment_single_image
from cocut.features.ops.colour import convert_to_cielab
from cocut.features.ops.region_means import compute_region_means
from cocut.features.ops.resize import resize_image, scale_shape_to_area
from cocut.features.ops.vectors import relabel_sequential
from cocut.features.saliency import compute_saliency
from cocut.features.sift import compute_dense_sift
from cocut.features.superpixels import compute_superpixels

GRID_CELL_COUNT = 19_200  # of the (H, W) grid that logits are computed on
SIFT_SITE_COUNT = 350
SUPERPIXEL_SCALE = 100


@dataclass(frozen=True)
class ClassicFeatures:
    lab: np.ndarray  # (H, W, 3) 8-bit
    saliency_logits: np.ndarray  # (H, W)
    single_image_logits: np.ndarray  # (H, W)
    regions: np.ndarray  # (H, W) superpixel index
    region_features: np.ndarray  # (regions, 5) mean CIELAB colour, then texture at two scales
    sift: np.ndarray  # (rows, columns, 128)


def compute_classic_features(image: np.ndarray) -> ClassicFeatures:
    """Return the features of an RGB `image` of any size."""
    shape = scale_shape_to_area(image.shape, GRID_CELL_COUNT)
    lab = cv2.cvtColor(resize_image(image, shape), cv2.COLOR_RGB2LAB)
    saliency = compute_saliency(lab)
    regions = relabel_sequential(compute_superpixels(lab, SUPERPIXEL_SCALE))
    cell_features = np.dstack([convert_to_cielab(lab), _compute_texture(image, shape)])
    return ClassicFeatures(
        lab,
        saliency,
        segment_single_image(lab, saliency),
        regions,
        compute_region_means(regions, cell_features),
        compute_dense_sift(image, scale_shape_to_area(image.shape, SIFT_SITE_COUNT)),
    )


def _compute_texture(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return (H, W, 2) log Laplacian magnitudes, at twice and once the resolution of `shape`."""
    grey = cv2.cvtColor(resize_image(image, (2 * shape[0], 2 * shape[1])), cv2.COLOR_RGB2GRAY)
    responses = (cv2.Laplacian(level, cv2.CV_32F) for level in (grey, resize_image(grey, shape)))
    return np.log(np.dstack([resize_image(np.abs(response), shape) for response in responses]) + 2)
