import cv2
import numpy as np

from cocut.coseg.upsample import upsample_mask
from cocut.features.ops.resize import resize_image


def make_star_mask(size):
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    return np.hypot(y, x) < 0.6 + 0.2 * np.sin(9 * np.arctan2(y, x))


def count_errors(image, expected):
    """Return the error counts of upsample_mask and of nearest-neighbour interpolation."""
    mask = resize_image(expected, (150, 150)) > 0.5
    baseline = cv2.resize(
        mask.view(np.uint8), expected.shape, interpolation=cv2.INTER_NEAREST_EXACT
    )
    actual = upsample_mask(mask, resize_image(image, mask.shape), image)
    return (actual != expected).sum(), (baseline != expected).sum()


def test_upsample_mask_follows_image_edge():
    expected = make_star_mask(1200)
    noise = np.random.default_rng(0).normal(0, 5, (*expected.shape, 3))
    image = np.where(expected[..., None], [200, 60, 40], [50, 120, 60]) + noise
    actual, baseline = count_errors(image.astype(np.uint8), expected)
    assert actual < 0.05 * baseline


def test_upsample_mask_smooths_contour_without_contrast():
    actual, baseline = count_errors(np.full((1200, 1200, 3), 90, np.uint8), make_star_mask(1200))
    assert actual < 0.7 * baseline
