"""The limit and the peers of the speed benchmark. Each works on one photo, on one core."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from cocut.features.networks.checkpoints import DINO, SAM
from cocut.features.networks.dino import PATCH_SIZE, run_dino
from cocut.features.networks.onnx_builder import MEAN, STD
from cocut.features.networks.sessions import open_session
from cocut.features.ops.resize import scale_shape_to_area
from cocut.ranker.methods.deep import QUALITY_SETTINGS, DeepMethod
from cocut.ranker.methods.registry import resolve_model
from cocut.ranker.options import Options

SETTINGS = QUALITY_SETTINGS["default"]
PATCH_COUNT = SETTINGS.grid_side**2
ITERATION_COUNT = 5
BORDER_FRACTION = 0.02  # of each side, fixed as background for grabCut
SAM_SIDE = 1024

Peer = Callable[[np.ndarray, np.ndarray], np.ndarray | None]  # (RGB image, ground truth) -> mask


def read_image(path: Path) -> np.ndarray:
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def create_network_passes() -> Peer:
    """Return DINOv2 and SAM's encoder as a default run calls them, with nothing else."""
    method = DeepMethod.from_options(resolve_model(Options()), Options())
    session = open_session(method.network, method.grid_side * PATCH_SIZE)
    open_session(method.sam.encoder)

    def run(image: np.ndarray, _: np.ndarray) -> None:
        run_dino(session, image, (method.grid_side, method.grid_side))
        method.sam.compute_embedding(image)

    return run


def create_grabcut() -> Peer:
    return lambda image, _: _run_grabcut(image, np.ones(image.shape[:2], bool))


def _run_grabcut(image: np.ndarray, initial_mask: np.ndarray) -> np.ndarray:
    margin_y, margin_x = (max(int(BORDER_FRACTION * side), 1) for side in initial_mask.shape)
    labels, inside = (
        np.zeros(initial_mask.shape, np.uint8),
        np.s_[margin_y:-margin_y, margin_x:-margin_x],
    )
    labels[inside] = np.where(initial_mask[inside], cv2.GC_PR_FGD, cv2.GC_PR_BGD)
    models = np.zeros((2, 1, 65))
    cv2.grabCut(image, labels, (0, 0, 0, 0), *models, ITERATION_COUNT, cv2.GC_INIT_WITH_MASK)
    return labels == cv2.GC_PR_FGD


def _preprocess(image: np.ndarray, height: int, width: int) -> np.ndarray:
    scaled = cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)
    return ((scaled / 255 - MEAN) / STD).astype(np.float32).transpose(2, 0, 1)[None]


def create_dino_grabcut() -> Peer:
    """The patches' first principal component, with the border as background, starts grabCut."""
    import torch
    from transformers import AutoModel

    torch.set_num_threads(1)
    network = AutoModel.from_pretrained(DINO.repository).eval()

    @torch.inference_mode()
    def run(image: np.ndarray, _: np.ndarray) -> np.ndarray:
        rows, columns = scale_shape_to_area(image.shape, PATCH_COUNT)
        planes = torch.from_numpy(_preprocess(image, rows * PATCH_SIZE, columns * PATCH_SIZE))
        patches = network(planes).last_hidden_state[0, 1:]
        first = torch.pca_lowrank(patches, 6)[0][:, 0].reshape(rows, columns).numpy()
        first = first * np.sign(first[1:-1, 1:-1].sum())  # the whole sums to zero
        return _run_grabcut(image, cv2.resize(first, image.shape[1::-1]) > 0)

    return run


def create_sam() -> Peer:
    """Return SAM, prompted with the ground-truth bounding box."""
    import torch
    from transformers import Sam2Model

    torch.set_num_threads(1)
    network = Sam2Model.from_pretrained(SAM.repository).eval()

    @torch.inference_mode()
    def run(image: np.ndarray, ground_truth: np.ndarray) -> np.ndarray:
        left, top, width, height = cv2.boundingRect((ground_truth == 1).view(np.uint8))
        box = np.array([left, top, left + width, top + height]) / (2 * ground_truth.shape[::-1])
        output = network(
            torch.from_numpy(_preprocess(image, SAM_SIDE, SAM_SIDE)),
            input_boxes=torch.tensor(SAM_SIDE * box).float()[None, None],
            multimask_output=False,
        )
        return cv2.resize(output.pred_masks[0, 0, 0].numpy(), ground_truth.shape[::-1]) > 0

    return run
