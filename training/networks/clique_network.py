"""The clique network, which weighs object proposals, and its training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cocut.coseg.deep.cliques import CLIQUE_FEATURE_COUNT
from cocut.training.networks.group_network import build_mlp
from cocut.training.networks.losses import compute_mask_loss

WIDTH = 32
STEP_COUNT, BATCH_SIZE = 1500, 8
LEARNING_RATE, WEIGHT_DECAY = 4e-3, 0.3
FEATURE_NOISE_STD = 0.1
MAX_PIXEL_WEIGHT = 8.0
IOU_SHARPNESS = 2.0  # the cut thresholds the logits, so the loss counts a slight lean as a decision


class CliqueSample(NamedTuple):
    """One photo's P proposals, and N pixels that stand for all of its pixels."""

    features: np.ndarray  # (P, CLIQUE_FEATURE_COUNT)
    overlaps: np.ndarray  # (P, P)
    membership: np.ndarray  # (N, 2 P) bool: in each proposal's interior, and in its ring
    logits: np.ndarray  # (N,) the pixel network's
    foreground: np.ndarray  # (N,)
    weights: np.ndarray  # (N,) the fraction of the photo that each pixel stands for


class CliqueNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = build_mlp(CLIQUE_FEATURE_COUNT, WIDTH, WIDTH)
        self.head = build_mlp(2 * WIDTH, WIDTH, 3)

    def forward(self, features: Tensor, overlaps: Tensor) -> Tensor:
        """Return (P, 2) signed weights per pixel. Overlapping proposals compete for one weight."""
        state = self.embed(features)
        neighbour_state = overlaps @ state / overlaps.sum(1, keepdim=True)
        outputs = self.head(torch.cat([state, state - neighbour_state], 1))
        strengths = (3 * outputs[:, :1].tanh()).exp()
        return (
            MAX_PIXEL_WEIGHT
            * (outputs[:, 1:] / 2).tanh()
            * strengths
            / (overlaps.square() @ strengths)
        )


def train_clique_network(samples: Sequence[CliqueSample]) -> CliqueNetwork:
    """Fit through the linearized term, logit + Σ weight · membership, which needs no cut."""
    torch.manual_seed(0)
    network, rng = CliqueNetwork(), np.random.default_rng(0)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, STEP_COUNT)
    for _ in range(STEP_COUNT):
        rows = []
        for index in rng.integers(len(samples), size=BATCH_SIZE).tolist():
            features, overlaps, membership, logits, foreground, weights = (
                torch.from_numpy(array).float() for array in samples[index]
            )
            pixel_weights = network(
                features + FEATURE_NOISE_STD * torch.randn_like(features), overlaps
            )
            rows.append((logits + membership @ pixel_weights.flatten(), foreground, weights))
        logits, foreground, weights = map(torch.stack, zip(*rows, strict=True))
        optimizer.zero_grad()
        compute_mask_loss(
            IOU_SHARPNESS * logits, foreground, weights, cross_entropy_weight=0.02
        ).mean().backward()
        optimizer.step()
        schedule.step()
    return network.eval()
