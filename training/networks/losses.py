"""The training loss of the group and pixel networks."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from cocut.coseg.deep.inputs import CLUSTER_COUNT, SUBPATCH_COUNT
from cocut.training.networks.episodes import FOREGROUND, IGNORED, Batch
from cocut.training.networks.networks import Networks

SEMANTIC_DROP_RATE = 0.3
TOKEN_NOISE_STD = 0.006  # per component of a unit token
PIXEL_BATCH_STRIDE = 7  # every so many photos of a batch also train the pixel network


def compute_mask_loss(
    logits: Tensor, foreground: Tensor, weights: Tensor, cross_entropy_weight: float = 0.6
) -> Tensor:
    """Return each row's cross-entropy plus soft-IoU loss; all three arguments are (n, cells).

    `foreground` is the object's fraction of a cell, and `weights` the cell's fraction of the photo.
    """
    probability = logits.sigmoid()
    area = (foreground * weights).sum(1)
    intersection = (probability * foreground * weights).sum(1)
    union = (probability * weights).sum(1) + area - intersection
    smoothing = 1e-4 + 0.05 * (area == 0)
    cross_entropy = F.binary_cross_entropy_with_logits(
        logits, foreground, weights, reduction="none"
    ).sum(1)
    return (
        1
        - (intersection + smoothing) / (union + smoothing)
        + cross_entropy_weight * cross_entropy / (area + 0.05).sqrt()
    )


def compute_losses(
    networks: Networks, batch: Batch[Tensor], views: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Return the named loss terms of `batch`, whose rows of the store are `views`."""
    tokens, cluster_index = views["tokens"].float(), views["cluster_index"].long()
    group_count, photo_count = tokens.shape[:2]
    semantic_gate = torch.rand(group_count, 1, 1, 1, 1) > SEMANTIC_DROP_RATE
    output = networks(
        tokens + TOKEN_NOISE_STD * torch.randn(tokens.shape[2:]),
        views["cls_tokens"].float(),
        views["colours"],
        cluster_index,
        batch.seeds,
        batch.exemplar_indices,
        batch.exemplar_labels,
        semantic_gate.expand(-1, photo_count, 1, 1, 1),
    )
    sample = slice(None, None, PIXEL_BATCH_STRIDE)
    pixel_logits = networks.pixels(
        views["images"].flatten(0, 1)[sample], output.logits[sample].detach()
    )

    # Each map is (photos, 2, ...): the fraction of a cell that is foreground, and that is scored.
    classes = batch.label_tables.gather(2, views["labels"].flatten(2).long())
    classes = classes.view(views["labels"].shape).flatten(0, 1)
    pixel_maps = torch.stack([classes == FOREGROUND, classes != IGNORED], 1).float()
    subpatch_maps = F.avg_pool2d(pixel_maps, classes.shape[1] // output.logits.shape[1])
    membership = F.one_hot(cluster_index.flatten(0, 1).flatten(1), CLUSTER_COUNT).float()
    cluster_maps = F.avg_pool2d(subpatch_maps, SUBPATCH_COUNT).flatten(2) @ membership

    def average_mask_loss(logits: Tensor, maps: Tensor, rows: slice = slice(None)) -> Tensor:
        foreground, scored = maps[rows].flatten(2).unbind(1)
        weights = scored / (scored.sum(1, keepdim=True) + 1e-6)
        losses = compute_mask_loss(logits.flatten(1), foreground / (scored + 1e-6), weights)
        return (losses * batch.is_defined.flatten()[rows]).mean()

    mask, (foreground, scored) = (output.logits > 0).flatten(1), subpatch_maps.flatten(2).unbind(1)
    intersection = (mask * foreground).sum(1)
    iou = intersection / ((mask * scored).sum(1) + foreground.sum(1) - intersection + 1e-6)
    photo_targets = torch.stack([batch.is_present.flatten(), iou * batch.is_member.flatten()], 1)
    first, second = batch.is_member[:, :, None], batch.is_member[:, None]
    pair_weights = (first | second) * (1 - torch.eye(photo_count))
    cross_entropy = F.binary_cross_entropy_with_logits
    return {
        "patches": average_mask_loss(output.logits, subpatch_maps),
        "clusters": 0.4 * average_mask_loss(output.cluster_logits.flatten(0, 1), cluster_maps),
        "pixels": average_mask_loss(pixel_logits, pixel_maps, sample),
        "photos": 0.3 * cross_entropy(output.photo_logits, photo_targets),
        "trials": 0.3 * cross_entropy(output.trial_photo_logits.flatten(0, 1), photo_targets),
        "pairs": 0.1 * cross_entropy(output.pair_logits, (first & second).float(), pair_weights),
    }
