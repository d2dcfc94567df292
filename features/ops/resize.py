"""Resampling between the sizes that the stages work at."""

import cv2
import numpy as np

Shape = tuple[int, int]


def scale_shape_to_area(shape: tuple[int, ...], area: float) -> Shape:
    """Return a (height, width) of about `area` cells with the aspect ratio of `shape`."""
    scale = np.sqrt(area / (shape[0] * shape[1]))
    height, width = (int(np.clip(round(side * scale), 1, area)) for side in shape[:2])
    return height, width


def resize_image(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Downscale by area averaging, or upscale bilinearly. A boolean array becomes fractions."""
    if array.dtype == bool:
        return resize_image(array.astype(np.uint16) * 65535, shape) / np.float32(65535)
    if array.shape[:2] == shape[:2]:
        return array
    is_downscale = shape[0] <= array.shape[0] and shape[1] <= array.shape[1]
    interpolation = cv2.INTER_AREA if is_downscale else cv2.INTER_LINEAR
    return cv2.resize(array, (shape[1], shape[0]), interpolation=interpolation)


def downscale_to_area(image: np.ndarray, area: float) -> np.ndarray:
    """Return `image`, downscaled if it has more than `area` pixels."""
    if image.shape[0] * image.shape[1] <= area:
        return image
    return resize_image(image, scale_shape_to_area(image.shape, area))


def resize_for_network(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Upscale bicubically, which keeps edges as sharp as in the networks' training data."""
    if shape[0] > image.shape[0]:
        return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return resize_image(image, shape)
