"""Running SAM with box and point prompts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from cocut.features.io.cache import Arrays
from cocut.features.networks.sessions import SAM_DECODER, SAM_ENCODER, open_session, prepare_network
from cocut.features.ops.resize import resize_for_network

# (x, y) normalized to 0-1: one point on the object, or the two corners of a box around it.
type Prompt = np.ndarray
POINT_LABELS = {1: np.array([1]), 2: np.array([2, 3])}  # SAM's, by the prompt's length


@dataclass(frozen=True)
class Sam:
    encoder: Path
    decoder: Path

    @classmethod
    def prepare(cls, weights_directory: Path | None, side: int) -> Self:
        names = SAM_ENCODER.format(side), SAM_DECODER.format(side)
        return cls(*(prepare_network(weights_directory, name) for name in names))

    def compute_embedding(self, image: np.ndarray) -> Arrays:
        """Return the feature maps of the RGB `image`, by the names of the decoder's inputs."""
        encoder = open_session(self.encoder)
        resized = resize_for_network(image, encoder.get_inputs()[0].shape[1:3])
        names = [output.name for output in encoder.get_outputs()]
        return dict(zip(names, encoder.run(names, {"pixels": resized[None]}), strict=True))

    def compute_quantized_embedding(self, image: np.ndarray) -> Arrays:
        """Return the embedding as uint8 maps, each with its channels' offsets and scales."""
        arrays = {}
        for name, maps in self.compute_embedding(image).items():
            offset, scale = maps.min((0, 1, 2)), np.ptp(maps, (0, 1, 2)) / 255 + 1e-9
            arrays[name] = np.rint((maps - offset) / scale).astype(np.uint8)
            arrays[f"{name}_range"] = np.stack([offset, scale])
        return arrays

    @staticmethod
    def dequantize_embedding(arrays: Arrays) -> Arrays:
        return {
            name: arrays[f"{name}_range"][0] + arrays[f"{name}_range"][1] * maps
            for name, maps in arrays.items()
            if maps.dtype == np.uint8
        }

    def predict_masks(
        self, embedding: Arrays, prompts: Sequence[Prompt] | np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (P, 4, side / 4, side / 4) mask logits and (P, 4) IoUs for P `prompts`."""
        decoder = open_session(self.decoder)
        feeds = (
            {"points": prompt.astype(np.float32), "labels": POINT_LABELS[len(prompt)]}
            for prompt in prompts
        )
        masks, ious = zip(
            *(decoder.run(None, {**embedding, **feed}) for feed in feeds), strict=True
        )
        return np.array(masks), np.array(ious)
