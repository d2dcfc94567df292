"""The modules that are trained together, and how a batch of groups passes through them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cocut.training.networks.group_network import (
    VECTOR_WIDTH,
    GroupMixer,
    PatchDecoder,
    PhotoEncoder,
)
from cocut.training.networks.pixel_network import PixelNetwork


class GroupOutput(NamedTuple):
    logits: Tensor  # (B G, 4 rows, 4 columns)
    photo_logits: Tensor  # (B G, 2)
    cluster_logits: Tensor  # (B, G, K)
    trial_photo_logits: Tensor  # (B, G, 2), from the clusters alone
    pair_logits: Tensor  # (B, G, G)


class Networks(nn.Module):
    """All that is trained together. Inference runs the same modules, one graph each."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.mixer, self.decoder = PhotoEncoder(), GroupMixer(), PatchDecoder()
        self.pixels = PixelNetwork()

    def forward(
        self,
        tokens: Tensor,
        cls_tokens: Tensor,
        colours: Tensor,
        cluster_index: Tensor,
        seeds: Tensor,
        exemplar_indices: Tensor,
        exemplar_labels: Tensor,
        semantic_gate: Tensor,
    ) -> GroupOutput:
        """Segment every photo of every group. All inputs are (B, G, ...), as in `Batch`."""
        inputs = (tokens, cls_tokens, colours, cluster_index, seeds, semantic_gate)
        encoded = self.encoder(*(tensor.flatten(0, 1) for tensor in inputs))
        vectors, state, clusters, cluster_state = (
            tensor.unflatten(0, tokens.shape[:2]) for tensor in encoded
        )
        if seeded_count := exemplar_indices.shape[1]:
            patches = torch.cat([vectors[:, :seeded_count], colours[:, :seeded_count]], -1).flatten(
                2, 3
            )
            samples = patches.take_along_dim(exemplar_indices[..., None], 2)
            exemplars = torch.cat([samples, exemplar_labels], -1).flatten(1, 2)
        else:
            exemplars = vectors.new_zeros(len(tokens), 2, VECTOR_WIDTH + 8)
        cluster_state, cluster_logits, weights, pair_logits, trial_logits = self.mixer(
            clusters, cluster_state, cls_tokens, exemplars
        )
        logits, photo_logits = self.decoder(
            vectors,
            state,
            colours,
            cluster_index,
            cluster_state,
            weights,
            clusters,
            cluster_logits,
            exemplars,
        )
        return GroupOutput(logits, photo_logits, cluster_logits, trial_logits, pair_logits)


def fit_whitening(encoder: PhotoEncoder, tokens: np.ndarray) -> None:
    """Set the encoder's projection to the principal components, scaled by eigenvalue^-0.25."""
    sample = (
        tokens[:: len(tokens) // 4000 + 1, 2::5, 2::5]
        .reshape(-1, tokens.shape[-1])
        .astype(np.float32)
    )
    variances, directions = np.linalg.eigh(np.cov(sample.T))
    encoder.mean.copy_(torch.tensor(sample.mean(axis=0)))
    scale = (variances[-VECTOR_WIDTH:].clip(0) + 1e-6) ** -0.25
    encoder.projection.copy_(torch.tensor(directions[:, -VECTOR_WIDTH:] * scale))
