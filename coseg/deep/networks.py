"""Running a model's ONNX graphs, which `training.networks` defines and exports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from cocut.coseg.deep.inputs import SEED_CHANNELS, encode_seeds, sample_exemplars
from cocut.coseg.seed_masks import SeedMasks
from cocut.features.networks.sessions import open_graph
from cocut.features.ops.resize import resize_image

PIXEL_STRIDE = 16  # the pixel network's input sides are multiples of this
MAX_EXEMPLAR_PHOTOS = 8  # the cost of the kernel regression is quadratic in this

Graphs = Mapping[str, bytes]


@dataclass(frozen=True)
class PatchFeatures:
    """What is cached of a photo. It does not depend on the model."""

    tokens: np.ndarray  # (rows, columns, 384) unit vectors
    cls_token: np.ndarray  # (384,)
    colours: np.ndarray  # (rows, columns, 4), from `compute_patch_colours`
    cluster_index: np.ndarray  # (rows, columns)


@dataclass(frozen=True)
class EncodedClusters:
    """All that the group network reads of a partner, in float16."""

    clusters: np.ndarray  # (K, D + 5): centroid, mean colour and area fraction
    state: np.ndarray  # (K, W)
    cls_token: np.ndarray  # (384,)
    exemplars: np.ndarray  # (M, D + 8) as in `match_exemplars`; M is 0 without seeds


class EncodedPhoto(NamedTuple):
    patches: PatchFeatures
    vectors: np.ndarray  # (rows, columns, D) whitened unit vectors
    state: np.ndarray  # (rows, columns, W)
    clusters: EncodedClusters


class MixedGroups(NamedTuple):
    """The outputs of the mixer, for B groups of G photos."""

    state: np.ndarray  # (B, G, K, W)
    cluster_logits: np.ndarray  # (B, G, K)
    partner_weights: np.ndarray  # (B, G, G)
    pair_logits: np.ndarray  # (B, G, G) that two photos show one class
    photo_logits: np.ndarray  # (B, G, 2) of presence, and of the expected IoU


class Prediction(NamedTuple):
    logits: np.ndarray  # (4 rows, 4 columns)
    presence_logit: float
    iou_logit: float


def run_graph(graph: bytes, **inputs: np.ndarray) -> list[np.ndarray]:
    """Run `graph` on `inputs`; float16 ones are converted to float32."""
    feed = {
        name: array.astype(np.float32) if array.dtype.kind == "f" else array
        for name, array in inputs.items()
    }
    return open_graph(graph).run(None, feed)


def encode_photo(
    graphs: Graphs, patches: PatchFeatures, seed_masks: SeedMasks | None
) -> EncodedPhoto:
    grid_shape = patches.cluster_index.shape
    seeds = np.zeros((*grid_shape, len(SEED_CHANNELS)))
    if seed_masks:
        seeds = encode_seeds(seed_masks, grid_shape)
    (vectors,), (state,), (clusters,), (cluster_state,) = run_graph(
        graphs["encoder"],
        tokens=patches.tokens[None],
        cls_token=patches.cls_token[None],
        colours=patches.colours[None],
        cluster_index=patches.cluster_index[None].astype(np.int64),
        seeds=seeds[None],
    )
    exemplars = np.zeros((0, vectors.shape[-1] + 8))
    if seed_masks:
        indices, labels = sample_exemplars(seeds)
        rows, columns = np.unravel_index(indices, grid_shape)
        exemplars = np.hstack([vectors[rows, columns], patches.colours[rows, columns], labels])
    arrays = clusters, cluster_state, patches.cls_token, exemplars
    return EncodedPhoto(
        patches, vectors, state, EncodedClusters(*(array.astype(np.float16) for array in arrays))
    )


def _stack_groups(groups: Sequence[Sequence[EncodedClusters]]) -> dict[str, np.ndarray]:
    """Return the mixer's inputs for `groups` of one size. Exemplars are padded with zero rows."""
    inputs = {
        name: np.array([[getattr(photo, name) for photo in group] for group in groups], np.float32)
        for name in ("clusters", "state", "cls_token")
    }
    seeded = [
        [photo.exemplars for photo in group if len(photo.exemplars)][:MAX_EXEMPLAR_PHOTOS]
        for group in groups
    ]
    row_counts = [sum(map(len, arrays)) for arrays in seeded]
    inputs["exemplars"] = np.zeros(
        (len(groups), max(*row_counts, 2), groups[0][0].exemplars.shape[1]), np.float32
    )
    for padded, arrays, row_count in zip(inputs["exemplars"], seeded, row_counts, strict=True):
        if arrays:
            padded[:row_count] = np.concatenate(arrays)
    return inputs


def mix_groups(graphs: Graphs, groups: Sequence[Sequence[EncodedClusters]]) -> MixedGroups:
    """Co-segment the clusters of each of `groups`, which have one size."""
    return MixedGroups(*run_graph(graphs["mixer"], **_stack_groups(groups)))


def predict_object(
    graphs: Graphs, query: EncodedPhoto, partners: Sequence[EncodedClusters]
) -> Prediction:
    """Co-segment `query` with `partners`, and decode the query's patches."""
    inputs = _stack_groups([[query.clusters, *partners]])
    mixed = MixedGroups(*run_graph(graphs["mixer"], **inputs))
    (logits,), (photo_logits,) = run_graph(
        graphs["decoder"],
        vectors=query.vectors[None, None],
        state=query.state[None, None],
        colours=query.patches.colours[None, None],
        cluster_index=query.patches.cluster_index[None, None].astype(np.int64),
        cluster_state=mixed.state[:, :1],
        partner_weights=mixed.partner_weights[:, :1],
        clusters=inputs["clusters"],
        cluster_logits=mixed.cluster_logits,
        exemplars=inputs["exemplars"],
    )
    return Prediction(logits, *photo_logits.tolist())


def predict_affinities(
    graphs: Graphs, patches: PatchFeatures, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `mask`'s coverage of the N patches, and the (N, N) same-instance probabilities."""
    coverage = resize_image(mask, patches.cluster_index.shape)
    ((logits,),) = run_graph(
        graphs["affinities"],
        tokens=patches.tokens[None],
        colours=patches.colours[None],
        coverage=coverage[None],
    )
    return coverage, expit(logits)


def predict_pixels(graphs: Graphs, image: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Return the (H, W) logits of RGB `image`, given `logits` on any grid."""
    height, width = image.shape[:2]
    bottom, right = -height % PIXEL_STRIDE, -width % PIXEL_STRIDE
    image, logits = (
        cv2.copyMakeBorder(array, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        for array in (image, resize_image(logits, image.shape))
    )
    quarter_logits = resize_image(logits, (image.shape[0] // 4, image.shape[1] // 4))
    ((pixel_logits,),) = run_graph(graphs["pixels"], image=image[None], logits=quarter_logits[None])
    return pixel_logits[:height, :width]
