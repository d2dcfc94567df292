"""The regions that a click can add or remove: SAM's masks or, without SAM, superpixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np

from cocut.coseg.deep.proposals import MaskPredictor, compute_iou_matrix
from cocut.coseg.method import Method
from cocut.features.io.photo import Photo
from cocut.features.ops.resize import Shape, resize_image
from cocut.features.superpixels import compute_superpixels
from cocut.formats.outlines import trace_polygons
from cocut.inputs.editor_regions import rescale_points
from cocut.ranker.pipeline.view import load_photo

SUPERPIXEL_SCALES = (300, 1500, 40)  # Felzenszwalb's, in the order of the proposals
DUPLICATE_IOU = 0.9
MAX_PINHOLE_FRACTION = 0.01  # of the area of a proposal
MIN_RADIUS_PIXELS = 3  # every proposal includes this disc around the pointer
CORE_MARGIN_PIXELS = 5  # a proposal's outline is uncertain by this much
MAX_OUTLINE_ERROR_PIXELS = 0.8

type Pixel = tuple[int, int]  # x and y
type Polygon = list[list[int]]


@dataclass(frozen=True)
class Proposal:
    """Polygons in pixels of the photo. A click marks `core`, and the cut finds the boundary."""

    outline: list[Polygon]  # the outer contour and those of its holes
    core: Polygon


@dataclass(frozen=True)
class RegionProposer:
    predict_regions: Callable[[Pixel], list[np.ndarray]]  # masks of `working_shape`, best first
    working_shape: Shape
    photo_shape: Shape

    @classmethod
    def load(cls, photo: Photo, method: Method) -> Self:
        image = load_photo(method, photo).working_image
        shape = image.shape[:2]
        if predict_masks := method.load_mask_predictor(photo, image):
            return cls(partial(_predict_sam_regions, predict_masks, shape), shape, photo.shape)
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
        layers = [compute_superpixels(lab, scale) for scale in SUPERPIXEL_SCALES]
        return cls(partial(_get_superpixels, layers), shape, photo.shape)

    def find_proposals(self, point: tuple[float, float], is_exact: bool = False) -> list[Proposal]:
        """Return distinct proposals at `point`, best first. If `is_exact`, a core has no margin."""
        x, y = rescale_points(np.array(point), self.photo_shape, self.working_shape).tolist()
        masks = [
            _fill_pinholes(_get_component(mask, (x, y))) for mask in self.predict_regions((x, y))
        ]
        is_duplicate = np.tril(compute_iou_matrix(np.array(masks)) > DUPLICATE_IOU, -1).any(axis=1)
        proposals = []
        for mask in np.array(masks)[~is_duplicate]:
            contours, _ = cv2.findContours(
                mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
            )
            (core,) = trace_polygons(mask if is_exact else _shrink_mask(mask, (x, y)))
            proposals.append(
                Proposal(list(map(self._convert_contour, contours)), self._convert_contour(core))
            )
        return proposals

    def _convert_contour(self, polygon: np.ndarray) -> Polygon:
        simplified = cv2.approxPolyDP(polygon.astype(np.int32), MAX_OUTLINE_ERROR_PIXELS, True)
        return rescale_points(simplified[:, 0], self.working_shape, self.photo_shape).tolist()


def _predict_sam_regions(
    predict_masks: MaskPredictor, shape: Shape, pixel: Pixel
) -> list[np.ndarray]:
    """Return the largest mask first: SAM's predicted IoU favours parts over whole objects."""
    (logits,), _ = predict_masks([np.add([pixel], 0.5) / shape[::-1]])
    masks = (resize_image(mask_logits, shape) > 0 for mask_logits in logits)
    return sorted(masks, key=np.count_nonzero, reverse=True)


def _get_superpixels(layers: Sequence[np.ndarray], pixel: Pixel) -> list[np.ndarray]:
    return [layer == layer[pixel[::-1]] for layer in layers]


def _get_component(mask: np.ndarray, pixel: Pixel) -> np.ndarray:
    """Return the component at `pixel` of `mask` together with a disc around `pixel`."""
    filled = cv2.circle(mask.astype(np.uint8), pixel, MIN_RADIUS_PIXELS, 1, cv2.FILLED)
    cv2.floodFill(filled, None, pixel, 2, flags=8)
    return filled == 2


def _fill_pinholes(mask: np.ndarray) -> np.ndarray:
    _, holes, stats, _ = cv2.connectedComponentsWithStats((~mask).view(np.uint8), connectivity=4)
    is_pinhole = stats[:, cv2.CC_STAT_AREA] < MAX_PINHOLE_FRACTION * np.count_nonzero(mask)
    return mask | is_pinhole[holes.astype(int)]


def _shrink_mask(mask: np.ndarray, pixel: Pixel) -> np.ndarray:
    """Erode `mask`, except at the photo's border, and keep the component at `pixel`."""
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * CORE_MARGIN_PIXELS + 1,) * 2)
    eroded = cv2.erode(mask.view(np.uint8), kernel)
    # Near the outline, the pointer's neighbourhood connects `pixel` to the eroded mask.
    cv2.circle(eroded, pixel, 2 * CORE_MARGIN_PIXELS, 1, cv2.FILLED)
    return _get_component(mask & (eroded > 0), pixel)
