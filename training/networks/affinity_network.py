"""The affinity network, which tells which patches of an object's mask are one instance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cocut.training.networks.group_network import TOKEN_WIDTH, WIDTH, PatchBlock
from cocut.training.networks.semantic_network import TOKEN_SCALE

EMBEDDING_WIDTH, PROJECTION_WIDTH = 14, 32
MAX_STEP_COUNT, BATCH_SIZE = 1000, 12
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 4e-3, 0.2, 0.25


class AffinitySample(NamedTuple):
    """One class in one photo."""

    tokens: np.ndarray  # (rows, columns, 384)
    colours: np.ndarray  # (rows, columns, 4)
    coverage: np.ndarray  # (rows, columns) of the class
    ids: np.ndarray  # (rows, columns) each patch's instance; 0 where there is none, or unknown


class AffinityNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(TOKEN_WIDTH + 7, WIDTH)
        self.blocks = nn.ModuleList(PatchBlock() for _ in range(3))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, EMBEDDING_WIDTH + 3)
        self.project = nn.Linear(TOKEN_WIDTH + 4, PROJECTION_WIDTH, bias=False)
        self.weights = nn.Parameter(torch.ones(4))

    def forward(self, tokens: Tensor, colours: Tensor, coverage: Tensor) -> Tensor:
        """Return (photos, N, N) logits that two patches are of one instance.

        Each patch predicts its instance's centre, its size and an embedding.
        """
        rows, columns = tokens.shape[1:3]
        y = ((torch.arange(rows) + 0.5) / rows - 0.5)[:, None] + 0 * coverage
        x = ((torch.arange(columns) + 0.5) / columns - 0.5) + 0 * coverage
        position, mask = torch.stack([x, y], -1), coverage[..., None]
        scaled = (
            TOKEN_SCALE
            * tokens
            * F.dropout(torch.ones_like(tokens[:, :1, :1]), DROPOUT, self.training)
        )
        state = self.embed(torch.cat([scaled / 2, colours, 8 * position, 6 * mask - 3], -1))
        flat, position = tokens.flatten(1, 2), position.flatten(1, 2)
        cosine, mask = flat @ flat.mT, mask.flatten(1, 2)
        affinity = (10 * cosine - 10 * _compute_distances(position) + 4 * mask.mT).softmax(-1)
        for block in self.blocks:
            state = block(state, affinity)
        outputs = self.head(self.norm(state)).flatten(1, 2)
        centres = position + 0.2 * outputs[..., :2]
        log_sizes = outputs[..., 2:3]
        features = self.project(torch.cat([scaled / 8, colours], -1)).flatten(1, 2)
        distances = (_compute_distances(centres) + 1e-4).sqrt() * (
            -(log_sizes + log_sizes.mT) / 2
        ).exp()
        embeddings = torch.cat([outputs[..., 3:] / 2, log_sizes, features], -1)
        return (
            3 * self.weights[0]
            + 5 * self.weights[1] * (cosine - 0.5)
            - 8 * self.weights[2] * distances
            - self.weights[3] * (_compute_distances(embeddings) + 1e-2).sqrt()
        )


def _compute_distances(points: Tensor) -> Tensor:
    """Return the (..., n, n) squared distances between (..., n, D) `points`."""
    squares = points.square().sum(-1, keepdim=True)
    return (squares + squares.mT - 2 * points @ points.mT).clamp(min=0)


def train_affinity_network(samples: Sequence[AffinitySample], step_count: int) -> AffinityNetwork:
    """Maximize the IoU of each patch's affinities with its instance. Groups are drawn often."""
    torch.manual_seed(0)
    network, rng = AffinityNetwork(), np.random.default_rng(0)
    step_count = min(step_count, MAX_STEP_COUNT)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, step_count)
    frequencies = np.array([min(len(np.unique(sample.ids)) - 1, 3) for sample in samples])
    for _ in range(step_count):
        indices = rng.choice(len(samples), BATCH_SIZE, p=frequencies / frequencies.sum())
        tokens, colours, coverage, ids = (
            torch.from_numpy(np.array(arrays)).float()
            for arrays in zip(*(samples[index] for index in indices.tolist()), strict=True)
        )
        noisy = (coverage * (1 + 0.3 * torch.randn_like(coverage))).clamp(0, 1)
        logits = network(tokens, colours, noisy)
        losses = []
        for row, labels, weights in zip(logits, ids.flatten(1), coverage.flatten(1), strict=True):
            known = labels > 0
            row, weights = row[known][:, known], weights[known]
            target = (labels[known][:, None] == labels[known]).float()
            areas, intersections = target @ weights, (row.sigmoid() * target) @ weights
            ious = intersections / (areas + row.sigmoid() @ weights - intersections)
            entropies = F.binary_cross_entropy_with_logits(row, target, reduction="none") @ weights
            shares = weights / areas.sqrt()  # a small instance counts more than its area
            losses.append((1 - ious + entropies / weights.sum()) @ shares / shares.sum())
        optimizer.zero_grad()
        torch.stack(losses).mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimizer.step()
        schedule.step()
    return network.eval()
