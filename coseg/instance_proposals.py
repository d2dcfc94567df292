"""Covering an object's mask with those of SAM's proposals that are whole, single instances.

SAM answers a box around one object with a stable mask that fills the box, and a box around a group
with an unstable or partial one. A point mostly gives a part, so points only suggest boxes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.deep.proposals import MaskPredictor, compute_iou_matrix
from cocut.features.ops.resize import resize_image

BASE_PROMPT_COUNT, PROMPTS_PER_INSTANCE, MAX_PROMPT_COUNT = 12, 5, 300
HALF_FRACTION = 0.55  # of a box's side, in each of its halves
DUPLICATE_BOX_IOU = 0.85
MIN_DEPTH = 2  # pixels; a thinner region is not prompted
MIN_RELATIVE_DEPTH = 0.3  # the same, as a fraction of the median instance's depth
DOUBTFUL_EXCLUSION_RATIO = 1.5  # the distance between points in one proposal, over their depth
MIN_PROPOSAL_AREA = 12  # pixels
# Below these, a proposal has spread over the background, or spans many separate objects.
MIN_CONTAINMENT, MIN_LARGEST_PIECE = 0.6, 0.3
MIN_PIECE_FRACTION = 0.1  # of a region's largest piece, for a piece to extend the region's box
MAX_OVERLAP = 0.3  # of the smaller of two accepted proposals
MIN_SCORE, CONFIDENT_SCORE = 0.45, 0.85
# In a crowd every instance touches others, which lowers all scores.
MIN_CROWD_SCORE, MIN_CROWD_COUNT = 0.2, 10
AREA_PER_SQUARED_DEPTH = 8  # of a typical instance; estimates how many a mask has room for
MIN_WHOLE_FRACTION = 0.8  # of a confident proposal, in its largest piece
WHOLE_OUTPUT = 1  # of SAM's four masks, the largest in scope; 0 is its single best guess

type Rectangle = tuple[int, int, int, int]  # left, top, right, bottom; the last two are exclusive


class ProposalFeatures(NamedTuple):
    predicted_iou: float  # SAM's own estimate
    stability: float  # the area above logit 1 over that above logit −1
    agreement: float  # the mean IoU with the other masks of its prompt
    containment: float  # the fraction of the proposal that lies in the object's mask
    coverage: float  # the fraction that it covers of the mask's components that it touches
    box_coverage: float  # the fraction that it covers of the mask inside its prompt
    box_iou: float  # of its bounding box and its prompt
    inner_boundary: float  # the fraction of its contour that runs through the mask
    cut_depth: float  # the mask's greatest depth on that contour over that in the proposal
    largest_piece: float  # the fraction of it in one connected component
    solidity: float
    log_area: float  # of its fraction of the photo
    log_relative_area: float  # of its fraction of the mask
    log_aspect: float  # of its height over its width
    part_penalty: float  # `log_relative_area` times the evidence that the mask is one instance


# A logistic regression on whether a proposal matches a true instance, fitted on the validation
# split of PASCAL VOC and on crowds composed of its instances.
WEIGHTS = ProposalFeatures(
    predicted_iou=0.93,
    stability=0.28,
    agreement=2.38,
    containment=1.65,
    coverage=1.05,
    box_coverage=-1.2,
    box_iou=-1.27,
    inner_boundary=-2.75,
    cut_depth=-2.39,
    largest_piece=2.77,
    solidity=0.62,
    log_area=0.33,
    log_relative_area=0.1,
    log_aspect=0.11,
    part_penalty=1.69,
)
BIAS = -0.80


@dataclass(frozen=True, eq=False)
class Proposal:
    pixels: np.ndarray  # (H, W) bool, within the object's mask
    area: int
    depth: float  # the mask's greatest depth in it
    features: ProposalFeatures
    score: float

    @property
    def is_confident(self) -> bool:
        """Whether to search no further. Several pieces may always be several instances."""
        return self.score >= CONFIDENT_SCORE and self.features.largest_piece >= MIN_WHOLE_FRACTION


def find_proposed_instances(
    mask: np.ndarray, predict_masks: MaskPredictor
) -> tuple[np.ndarray, list[float]]:
    """Return (H, W) instance ids on part of the nonempty `mask`, and each instance's score."""
    search = _ProposalSearch(mask, predict_masks)
    search.explore_box(bound_region(mask))
    is_open = mask.copy()  # not near an earlier point
    capacity = np.count_nonzero(mask) / (AREA_PER_SQUARED_DEPTH * search.depths.max() ** 2)
    expected_count = capacity * (1 - search.unity)
    while True:
        accepted = search.select_proposals(MIN_CROWD_SCORE)
        if len(accepted) < MIN_CROWD_COUNT:
            accepted = search.select_proposals(MIN_SCORE)
        ids = np.zeros(mask.shape, np.int32)
        for index, proposal in reversed(list(enumerate(accepted, 1))):
            ids[proposal.pixels] = index
        typical_depth = float(np.median([p.depth for p in accepted] or [0]))
        budget = min(
            BASE_PROMPT_COUNT + PROMPTS_PER_INSTANCE * max(len(accepted), expected_count),
            MAX_PROMPT_COUNT,
        )
        is_doubtful = np.array([False, *(not p.is_confident for p in accepted)])[ids]
        depths = np.maximum(*(compute_depths(is_open & part) for part in (ids == 0, is_doubtful)))
        _, depth, _, (x, y) = cv2.minMaxLoc(depths)
        is_thin = depth < max(MIN_DEPTH, MIN_RELATIVE_DEPTH * typical_depth)
        if is_thin or search.prompt_count >= budget:
            return ids, [proposal.score for proposal in accepted]
        _, pieces = cv2.connectedComponents((mask & (ids == ids[y, x])).view(np.uint8))
        search.explore_piece(pieces == pieces[y, x], (x, y))
        radius = round(depth * (DOUBTFUL_EXCLUSION_RATIO if ids[y, x] else 1))
        disc = cv2.circle(np.zeros(mask.shape, np.uint8), (x, y), radius, 1, cv2.FILLED)
        is_open[(disc > 0) & (ids == ids[y, x])] = False


def compute_depths(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the nearest one outside `mask` or outside the image."""
    return cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]


class _ProposalSearch:
    def __init__(self, mask: np.ndarray, predict_masks: MaskPredictor) -> None:
        self.mask, self.predict_masks = mask, predict_masks
        self.depths = compute_depths(mask)
        self.components = cv2.connectedComponents(mask.view(np.uint8))[1].astype(np.int32)
        self.component_areas = np.bincount(self.components.ravel())
        self.boxes: list[Rectangle] = []
        self.proposals: list[Proposal] = []
        self.conflicts: list[set[int]] = []
        self.prompt_count = 0
        self.unity = 0.0  # how completely and unanimously the first prompt's masks cover `mask`

    def explore_piece(self, piece: np.ndarray, point: tuple[int, int]) -> None:
        """Try the box of `piece`; failing that, its halves and the object at (x, y) `point`."""
        box = bound_region(piece)
        if any(proposal.pixels[point[::-1]] for proposal in self.explore_box(box)):
            return
        for half in _halve_box(box, piece):
            self.explore_box(half)
        self.prompt_count += 1
        (logits,), _ = self.predict_masks([(np.array([point]) + 0.5) / self.mask.shape[::-1]])
        region = (resize_image(logits[WHOLE_OUTPUT], self.mask.shape) > 0) & self.mask
        if region.any():
            self.explore_box(bound_region(region))

    def explore_box(self, box: Rectangle) -> list[Proposal]:
        """Return the confident proposals for `box`. Without one, try the box of its proposal."""
        proposals = self._prompt_box(box)
        confident = [proposal for proposal in proposals if proposal.is_confident]
        if proposals and not confident:
            self._prompt_box(bound_region(proposals[0].pixels))
        return confident

    def select_proposals(self, min_score: float) -> list[Proposal]:
        """Return compatible proposals, best first, with a high sum of scores above `min_score`."""
        gains = np.array([proposal.score - min_score for proposal in self.proposals])
        order = [index for index in np.argsort(-gains, kind="stable").tolist() if gains[index] > 0]

        def complete_selection(selected: set[int], excluded: int = -1) -> set[int]:
            for index in order:
                if index != excluded and selected.isdisjoint(self.conflicts[index]):
                    selected.add(index)
            return selected

        selected = complete_selection(set())
        for index in order:
            if index in selected:
                trial = complete_selection(selected - {index}, index)
                selected = max(selected, trial, key=lambda indices: gains[list(indices)].sum())
        return [self.proposals[index] for index in order if index in selected]

    def _prompt_box(self, box: Rectangle) -> list[Proposal]:
        if any(_compute_box_iou(box, other) >= DUPLICATE_BOX_IOU for other in self.boxes):
            return []
        self.prompt_count += 1
        self.boxes.append(box)
        (logits,), (ious,) = self.predict_masks([np.reshape(box, (2, 2)) / self.mask.shape[::-1]])
        agreements = compute_iou_matrix(logits > 0).mean(axis=1)
        proposals = [
            proposal
            for output in (0, WHOLE_OUTPUT)
            if (
                proposal := self._build_proposal(
                    box, logits[output], ious[output], agreements[output]
                )
            )
        ]
        for proposal in proposals:
            self.conflicts.append(set())
            for index, other in enumerate(self.proposals):
                overlap = np.count_nonzero(proposal.pixels & other.pixels)
                if overlap > MAX_OVERLAP * min(proposal.area, other.area):
                    self.conflicts[index].add(len(self.proposals))
                    self.conflicts[-1].add(index)
            self.proposals.append(proposal)
        return proposals

    def _build_proposal(
        self,
        box: Rectangle,
        logits: np.ndarray,
        predicted_iou: float,
        agreement: float,
    ) -> Proposal | None:
        proposed = resize_image(logits, self.mask.shape) > 0
        pixels = proposed & self.mask
        if (area := int(np.count_nonzero(pixels))) < MIN_PROPOSAL_AREA:
            return None
        overlaps = np.bincount(self.components[pixels], minlength=len(self.component_areas))
        is_touched = overlaps > 0.05 * np.minimum(area, self.component_areas)
        contours, _ = cv2.findContours(pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        points = np.concatenate(contours)[:, 0]
        contour_depths, depth = self.depths[points[:, 1], points[:, 0]], self.depths[pixels].max()
        window, bounds = np.s_[box[1] : box[3], box[0] : box[2]], bound_region(pixels)
        containment = area / np.count_nonzero(proposed)
        largest_piece = min(max(map(cv2.contourArea, contours)) / area, 1)
        if containment < MIN_CONTAINMENT or largest_piece < MIN_LARGEST_PIECE:
            return None
        relative_area = area / self.component_areas[1:].sum()
        if self.prompt_count == 1:
            self.unity = max(self.unity, relative_area * agreement)
        features = ProposalFeatures(
            predicted_iou,
            np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1),
            agreement,
            containment,
            area / max(int(self.component_areas[is_touched].sum()), area),
            pixels[window].sum() / max(self.mask[window].sum(), 1),
            _compute_box_iou(box, bounds),
            (contour_depths > 3).mean(),
            contour_depths.max() / depth,
            largest_piece,
            area / max(cv2.contourArea(cv2.convexHull(points)), area),
            np.log(area / self.mask.size),
            np.log(relative_area),
            np.log((bounds[3] - bounds[1]) / (bounds[2] - bounds[0])),
            np.log(relative_area) * self.unity,
        )
        return Proposal(
            pixels, area, depth, features, float(expit(np.dot(WEIGHTS, features) + BIAS))
        )


def bound_region(region: np.ndarray) -> Rectangle:
    """Return the bounding box of the nonempty `region`, without its small pieces."""
    stats = cv2.connectedComponentsWithStats(region.view(np.uint8))[2][1:]
    areas = stats[:, cv2.CC_STAT_AREA]
    stats = stats[areas >= MIN_PIECE_FRACTION * areas.max()]
    return (
        *stats[:, :2].min(axis=0).tolist(),
        *(stats[:, :2] + stats[:, 2:4]).max(axis=0).tolist(),
    )


def _halve_box(box: Rectangle, mask: np.ndarray) -> Iterator[Rectangle]:
    """Yield the bounds of `mask` in two halves of `box`. Objects mostly stand side by side."""
    left, top, right, bottom = box
    width, height = (round(HALF_FRACTION * side) for side in (right - left, bottom - top))
    windows = [np.s_[top:bottom, left : left + width], np.s_[top:bottom, right - width : right]]
    if height > 2 * width:
        windows = [
            np.s_[top : top + height, left:right],
            np.s_[bottom - height : bottom, left:right],
        ]
    for window in windows:
        half = np.zeros_like(mask)
        half[window] = mask[window]
        if half.any():
            yield bound_region(half)


def _compute_box_iou(first: Rectangle, second: Rectangle) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    intersection = max(width, 0) * max(height, 0)
    total = sum((right - left) * (bottom - top) for left, top, right, bottom in (first, second))
    return intersection / (total - intersection)
