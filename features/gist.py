"""The GIST of a scene (Oliva and Torralba, 2001): Gabor energy on a coarse grid."""

from functools import cache

import cv2
import numpy as np
from scipy import fft

from cocut.features.ops.resize import resize_image

IMAGE_SIZE, SCALE_COUNT, ORIENTATION_COUNT, GRID_SIZE = 64, 4, 8, 4


@cache
def _build_gabor_bank() -> np.ndarray:
    """Return (scales × orientations, size, size) transfer functions, from fine to coarse."""
    fx, fy = np.meshgrid(fft.fftfreq(IMAGE_SIZE), fft.fftfreq(IMAGE_SIZE))
    radius, angle = np.hypot(fx, fy), np.arctan2(fy, fx)
    bank = []
    for scale in range(SCALE_COUNT):
        for orientation in range(ORIENTATION_COUNT):
            offset = (angle - np.pi * orientation / ORIENTATION_COUNT + np.pi) % (2 * np.pi) - np.pi
            bank.append(
                np.exp(-3.5 * (radius * 1.85**scale / 0.3 - 1) ** 2 - 2 * np.pi * offset**2)
            )
    return np.array(bank, np.float32)


def compute_gist(image: np.ndarray) -> np.ndarray:
    """Return the (512,) descriptor of an RGB `image`, by scale, orientation, row and column."""
    grey = cv2.cvtColor(resize_image(image, (IMAGE_SIZE, IMAGE_SIZE)), cv2.COLOR_RGB2GRAY)
    log_grey = np.log1p(grey.astype(np.float32))
    high_pass = log_grey - cv2.GaussianBlur(log_grey, (0, 0), IMAGE_SIZE / 16)
    contrast = np.sqrt(cv2.GaussianBlur(high_pass**2, (0, 0), IMAGE_SIZE / 16))
    energy = np.abs(fft.ifft2(fft.fft2(high_pass / (0.2 + contrast)) * _build_gabor_bank()))
    cell_size = IMAGE_SIZE // GRID_SIZE
    return energy.reshape(-1, GRID_SIZE, cell_size, GRID_SIZE, cell_size).mean(axis=(2, 4)).ravel()
