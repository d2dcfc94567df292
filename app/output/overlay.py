"""A photo with its objects outlined and its background dimmed."""

import colorsys

import cv2
import numpy as np

GOLDEN_ANGLE_TURNS = 0.381966  # keeps any number of hues apart
BACKGROUND_GAIN = 0.35


def compute_label_colour(label: int) -> tuple[int, ...]:
    hue = (0.14 + (label - 1) * GOLDEN_ANGLE_TURNS) % 1
    return tuple(round(255 * value) for value in colorsys.hsv_to_rgb(hue, 0.85, 1))


def get_css_colour(label: int) -> str:
    return "#" + bytes(compute_label_colour(label)).hex()


def draw_overlay(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return RGB of the size of `image` (H, W, 3). `labels` (h, w) uint8 is resized to it."""
    labels = cv2.resize(labels, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    overlay = cv2.convertScaleAbs(image, alpha=BACKGROUND_GAIN, beta=20)
    cv2.copyTo(image, labels, overlay)
    for label in range(1, int(labels.max()) + 1):
        mask = (labels == label).view(np.uint8)
        contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(overlay, contours, -1, compute_label_colour(label), 2)
    return overlay
