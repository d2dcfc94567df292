"""An estimate of the object in one photo, and the cues of a pair of estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cocut.coseg.method import Cues, Method
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.global_descriptor import GlobalDescriptor
from cocut.features.ops.resize import resize_image
from cocut.ranker.cues import common
from cocut.ranker.cues.names import CUE_NAMES

AREA_OFFSET = 0.005  # keeps the logarithm of an empty mask's area finite
PEAK_LOGIT_SCALE = 6


@dataclass(frozen=True)
class ObjectEstimate[Appearance]:
    """All that ranking and the photo's partners need. The pool index stores it by field name."""

    descriptor: GlobalDescriptor
    appearance: Appearance
    silhouette: np.ndarray
    source_cues: dict[str, float]  # cues that depend on this photo alone
    peak: float  # tanh of the scaled maximum logit; negative if the object was not detected
    shows_marked_class: bool = False  # see `Method.shows_marked_class`


def build_estimate[Appearance](
    descriptor: GlobalDescriptor,
    appearance: Appearance,
    logits: np.ndarray,
    seed_masks: SeedMasks | None,
) -> ObjectEstimate[Appearance]:
    lab = descriptor.thumbnail
    mask = resize_image(logits, lab.shape) > 0
    source_cues = {
        "separability": common.compute_separability(lab, mask),
        "cut_uncertainty": common.compute_cut_uncertainty(lab, logits),
        "components": float(np.log1p(common.count_connected_components(mask))),
        "object_area": float(np.log(mask.mean() + AREA_OFFSET)),
        "marked": float(seed_masks is not None and seed_masks.has_foreground),
    }
    silhouette = common.compute_silhouette(mask)
    peak = float(np.tanh(logits.max() / PEAK_LOGIT_SCALE))
    return ObjectEstimate(descriptor, appearance, silhouette, source_cues, peak)


def compute_cues[Features, Appearance](
    method: Method[Features, Appearance],
    query: ObjectEstimate[Appearance],
    candidates: Sequence[ObjectEstimate[Appearance]],
) -> Cues:
    """Return every cue of `query` paired with each candidate, in the order of `CUE_NAMES`."""
    cues = {
        name: np.array([candidate.source_cues[name] for candidate in candidates])
        for name in query.source_cues
    }
    gists = np.stack([candidate.descriptor.gist for candidate in candidates])
    embeddings = np.stack([candidate.descriptor.embedding for candidate in candidates])
    silhouettes = np.stack([candidate.silhouette for candidate in candidates])
    appearances = [candidate.appearance for candidate in candidates]
    cues |= {
        "gist_distance": common.compute_gist_distance(query.descriptor.gist, gists),
        "embedding_similarity": embeddings @ query.descriptor.embedding,
        "shape_similarity": common.compute_shape_similarity(query.silhouette, silhouettes),
        "size_difference": np.abs(cues["object_area"] - query.source_cues["object_area"]),
        **method.compute_pair_cues(query.appearance, appearances),
    }
    return {name: cues[name] for name in CUE_NAMES[method.model.implementation]}
