"""The semantic network, which tells apart the classes of one photo's patches, and its training."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from cocut.features.ops.resize import resize_image
from cocut.training.networks.group_network import TOKEN_WIDTH, build_mlp
from cocut.training.networks.recipe import Recipe
from cocut.training.networks.sources import IGNORE_LABEL
from cocut.training.networks.view_store import ViewStore

WIDTH = 128
PATCHES_PER_TARGET, BACKGROUND_PATCHES_PER_VIEW = 12, 24
MAX_STEP_COUNT, BATCH_SIZE = 4000, 512
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 4e-3, 0.1, 0.1
TOKEN_SCALE = TOKEN_WIDTH**0.5  # gives the entries of a unit vector a variance of 1


class SemanticNetwork(nn.Module):
    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.mlp = build_mlp(TOKEN_WIDTH, WIDTH, class_count)

    def forward(self, tokens: Tensor) -> Tensor:
        """Return (N, classes) log probabilities of (N, 384) `tokens`. Class 0 is the background."""
        return self.mlp(F.dropout(TOKEN_SCALE * tokens, DROPOUT, self.training)).log_softmax(1)


def sample_patches(store: ViewStore, set_names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 384) tokens and (N,) classes, as many of a small object as of a large one."""
    rng, class_ids = np.random.default_rng(0), {"": 0}
    all_tokens, all_labels, tokens, classes = store["tokens"], store["labels"], [], list[int]()
    for row, (targets, groups) in enumerate(store.read_records()):
        if not any(group.split("/")[0] in set_names for group in groups):
            continue
        regions: list[tuple[str, tuple[int, ...], int]] = [
            ("", (0, IGNORE_LABEL), BACKGROUND_PATCHES_PER_VIEW)
        ]
        regions += [(target.group, target.labels, PATCHES_PER_TARGET) for target in targets]
        for group, labels, count in regions:
            coverage = resize_image(np.isin(all_labels[row], labels), all_tokens.shape[1:3])
            indices = rng.permutation(np.argwhere(coverage > 0.6))[:count]
            tokens.append(all_tokens[row][*indices.T])
            name = group.split("/")[-1]
            classes += [class_ids.setdefault(name, len(class_ids))] * len(indices)
    return np.concatenate(tokens), np.array(classes)


def train_semantic_network(store: ViewStore, recipe: Recipe) -> SemanticNetwork:
    """Fit on the sets with distinct classes or, if there are none, on all real sets."""
    set_names = [name for name, weights in recipe.sets.items() if weights.has_distinct_classes]
    tokens, classes = map(torch.from_numpy, sample_patches(store, set_names or list(recipe.sets)))
    step_count = min(recipe.steps, MAX_STEP_COUNT)
    torch.manual_seed(0)
    network = SemanticNetwork(int(classes.max()) + 1)
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, step_count)
    for _ in range(step_count):
        rows = torch.randint(len(classes), (BATCH_SIZE,))
        optimizer.zero_grad()
        F.nll_loss(network(tokens[rows].float()), classes[rows]).backward()
        optimizer.step()
        schedule.step()
    return network.eval()
