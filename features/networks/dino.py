"""Running DINOv2 on an image."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cocut.features.ops.resize import Shape, resize_for_network

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PATCH_SIZE = 14


@dataclass(frozen=True)
class DinoOutput:
    """DINOv2's features of one image."""

    vectors: np.ndarray  # (rows, columns, 384), unit length
    cls_token: np.ndarray  # (384,), unit length: the class token
    attention: np.ndarray  # (rows, columns, 6): each head's logit from the class token to the patch


def run_dino(session: InferenceSession, image: np.ndarray, grid_shape: Shape) -> DinoOutput:
    """Resize the (H, W, 3) uint8 `image` to `grid_shape` patches, and run the network."""
    rows, columns = grid_shape
    resized = resize_for_network(image, (rows * PATCH_SIZE, columns * PATCH_SIZE))
    (tokens,), attention = session.run(["tokens", "attention"], {"pixels": resized[None]})
    tokens = (tokens / np.linalg.norm(tokens, axis=1, keepdims=True)).astype(np.float16)
    attention = attention[1:].astype(np.float16).reshape(rows, columns, -1)
    return DinoOutput(tokens[1:].reshape(rows, columns, -1), tokens[0], attention)
