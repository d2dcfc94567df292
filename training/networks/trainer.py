"""The loop that trains the group and pixel networks, and its checkpoints."""

import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from pytorch_optimizer import SOAP
from torch import Tensor, nn

from cocut.models.atomic_write import write_atomically
from cocut.training.networks.episodes import Batch, EpisodeSampler
from cocut.training.networks.losses import compute_losses
from cocut.training.networks.networks import Networks, fit_whitening
from cocut.training.networks.view_store import COLUMNS, ViewStore

LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.05
WARMUP_STEPS, DECAY_FRACTION = 60, 0.65  # the last part of the steps, in which the rate falls
BATCHES_PER_STEP = 2  # each on its own thread, which scales better than splitting an operation
CHECKPOINT_STEPS = 100

logger = logging.getLogger("cocut")


def train_networks(
    store: ViewStore, sampler: EpisodeSampler, step_count: int, checkpoint_path: Path
) -> Networks:
    """Train from scratch, or resume from `checkpoint_path`. Views are read from disk as needed."""
    torch.manual_seed(0)
    _configure_thread()
    networks, first_step = Networks(), 0
    parameters = list(networks.parameters())
    optimizer = SOAP(
        parameters,
        weight_decay=WEIGHT_DECAY,
        precondition_frequency=20,
        merge_dims=True,
        max_precondition_dim=400,
    )
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path)
        networks.load_state_dict(checkpoint["networks"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        first_step = checkpoint["step"]
    else:
        fit_whitening(networks.encoder, store["tokens"])

    def compute_gradients(batch_index: int) -> tuple[dict[str, Tensor], tuple[Tensor, ...]]:
        batch = Batch(*map(torch.from_numpy, sampler.sample_batch(batch_index)))
        losses = compute_losses(networks, batch, _load_views(store, batch))
        return losses, torch.autograd.grad(torch.stack([*losses.values()]).sum(), parameters)

    totals = Counter[str]()
    with ThreadPoolExecutor(BATCHES_PER_STEP, initializer=_configure_thread) as threads:
        for step in range(first_step + 1, step_count + 1):
            decay = (1.01 - step / step_count) / DECAY_FRACTION
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(step / WARMUP_STEPS, 1, decay)
            batch_indices = range(BATCHES_PER_STEP * step, BATCHES_PER_STEP * (step + 1))
            losses, gradients = zip(*threads.map(compute_gradients, batch_indices), strict=True)
            for parameter, *terms in zip(parameters, *gradients, strict=True):
                parameter.grad = sum(terms)
            nn.utils.clip_grad_norm_(parameters, 2.0)
            optimizer.step()
            totals.update({name: loss.item() for name, loss in losses[0].items()} | {"steps": 1})
            if step % CHECKPOINT_STEPS == 0 or step == step_count:
                count = totals.pop("steps")
                means = ", ".join(f"{name} {total / count:.3f}" for name, total in totals.items())
                logger.info("Step %d of %d: %s", step, step_count, means)
                totals.clear()
                state = {
                    "networks": networks.state_dict(),
                    "optimizer": optimizer.state_dict(),
                    "step": step,
                }
                with write_atomically(checkpoint_path) as temporary_path:
                    torch.save(state, temporary_path)
    return networks.eval()


def _configure_thread() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # a softmax gives many, and they are slow


def _load_views(store: ViewStore, batch: Batch[Tensor]) -> dict[str, Tensor]:
    views = {name: torch.from_numpy(store[name][batch.views.numpy()]) for name in COLUMNS}
    for tensor in views.values():
        if tensor.ndim > 3:
            tensor[batch.is_flipped] = tensor[batch.is_flipped].flip(2)
    return views
