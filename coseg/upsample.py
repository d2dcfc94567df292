"""Edge-aware upsampling of a mask from the working size to the photo's size."""

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from cocut.features.ops.resize import resize_image

STRIP_PIXEL_COUNT = 1 << 20  # processed at a time, to bound memory
COLOUR_WEIGHT = 1.2  # of the colour score, relative to the interpolated mask
COLOUR_NOISE_VARIANCE = 300  # squared RGB distance below which colour is uninformative


def upsample_mask(mask: np.ndarray, working_image: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return the (h, w) `mask` of RGB `working_image` at the size of the (H, W, 3) `image`.

    A pixel near the contour takes the label whose local mean colour is closer. Where the two
    means are similar, the contour is that of the smoothed mask.
    """
    height, width = image.shape[:2]
    if height * width <= mask.size:
        return resize_image(mask, (height, width)) >= 0.5
    soft_mask = resize_image(mask, mask.shape)
    planes = [
        *_fit_local_discriminant(soft_mask, working_image.astype(np.float32)),
        cv2.GaussianBlur(soft_mask, (0, 0), 0.7),
    ]
    result = resize_image(mask.view(np.uint8) * 255, (height, width)) > 127
    contour = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    band = resize_image(contour * 255, (height, width))
    strip_height = max(STRIP_PIXEL_COUNT // width, 1)
    for top in range(0, height, strip_height):
        rows, columns = np.nonzero(band[top : top + strip_height])
        rows += top
        y = (rows + 0.5) * mask.shape[0] / height - 0.5
        x = (columns + 0.5) * mask.shape[1] / width - 0.5
        *slope, offset, coverage = (
            map_coordinates(plane, [y, x], order=1, mode="nearest") for plane in planes
        )
        score = np.einsum("ij,ij->i", np.column_stack(slope), image[rows, columns]) + offset
        result[rows, columns] = COLOUR_WEIGHT * score.clip(-0.5, 0.5) + coverage > 0.5
    return result


def _fit_local_discriminant(soft_mask: np.ndarray, colours: np.ndarray) -> list[np.ndarray]:
    """Return four (h, w) planes: the RGB slopes and the offset of a linear foreground score."""
    means = []
    for coverage in (soft_mask, 1 - soft_mask):
        weights = cv2.blur(coverage, (3, 3)) ** 6 * coverage + 1e-6  # low for mixed pixels
        total = cv2.GaussianBlur(weights, (0, 0), 2)[..., None]
        means.append(cv2.GaussianBlur(colours * weights[..., None], (0, 0), 2) / total)
    foreground, background = means
    axis = foreground - background
    slope = axis / ((axis**2).sum(axis=2, keepdims=True) + COLOUR_NOISE_VARIANCE)
    return [*slope.transpose(2, 0, 1), -(slope * (foreground + background) / 2).sum(axis=2)]
