"""Building a network's ONNX graph on first use, and opening it in onnxruntime."""

import logging
import sys
import zlib
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from platformdirs import user_data_path

from cocut.features.networks.checkpoints import DINO, SAM, Checkpoint
from cocut.models.atomic_write import write_atomically
from cocut.models.errors import CocutError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, SessionOptions

# These name the built graphs and key the cached features: increment one when its graph changes.
DINO_INT8, DINO_FP32 = "dinov2-small-int8-2", "dinov2-small-fp32-2"
SAM_ENCODER, SAM_DECODER = "sam2.1-tiny-{}-encoder-int8-3", "sam2.1-tiny-{}-decoder-fp32-3"
SAM_SIDES = 384, 672
CUDA_PROVIDER, CPU_PROVIDER = "CUDAExecutionProvider", "CPUExecutionProvider"
# A graph file ends with its CRC-32, encoded as ModelProto.doc_string (field 6, 8 bytes), so that
# it remains valid ONNX and is replaced atomically with its checksum.
CHECKSUM_FORMAT, CHECKSUM_BYTES = b"\x32\x08%08x", 10

logger = logging.getLogger("cocut")
_session_lock = Lock()  # threads that start together share one session


@cache
def has_gpu() -> bool:
    """Return whether a CUDA device is usable; onnxruntime-gpu lists CUDA even without one."""
    import onnxruntime

    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        return False
    with redirect_stdout(sys.stderr):  # it prints the libraries that are missing
        onnxruntime.preload_dlls()  # finds CUDA and cuDNN in NVIDIA's Python packages
    try:
        onnxruntime.OrtValue.ortvalue_from_shape_and_type([1], np.float32, "cuda")
    except Exception:  # onnxruntime's exceptions share no base class
        return False
    logger.info("Using a CUDA GPU.")
    return True


def prepare_network(weights_directory: Path | None = None, name: str | None = None) -> Path:
    """Return the path of the verified graph `name`, building it if it is missing or corrupt.

    The default is DINOv2: in float32 on a GPU, since CUDA lacks the integer matrix products.
    """
    name = name or (DINO_FP32 if has_gpu() else DINO_INT8)
    path = user_data_path("cocut", appauthor=False) / f"{name}.onnx"
    if not _has_valid_checksum(path):
        _build_graph_file(name, weights_directory, path)
    return path


def _has_valid_checksum(path: Path) -> bool:
    content = memoryview(path.read_bytes() if path.is_file() else b"")
    return content[-CHECKSUM_BYTES:] == CHECKSUM_FORMAT % zlib.crc32(content[:-CHECKSUM_BYTES])


def _build_graph_file(name: str, weights_directory: Path | None, path: Path) -> None:
    from safetensors.numpy import load_file

    from cocut.features.networks import dino_graph, onnx_builder, sam_graph

    recipes: dict[str, tuple[Checkpoint, Callable, Callable]] = {
        DINO_INT8: (DINO, dino_graph.build_graph, onnx_builder.write_int8_graph),
        DINO_FP32: (DINO, dino_graph.build_graph, onnx_builder.write_fp32_graph),
    }
    for side in SAM_SIDES:
        build_encoder, build_decoder = (
            partial(build, side=side)
            for build in (sam_graph.build_encoder, sam_graph.build_decoder)
        )
        recipes[SAM_ENCODER.format(side)] = SAM, build_encoder, onnx_builder.write_int8_graph
        recipes[SAM_DECODER.format(side)] = SAM, build_decoder, onnx_builder.write_fp32_graph
    checkpoint, build_graph, write_graph = recipes[name]
    graph = build_graph(load_file(checkpoint.fetch_weights(weights_directory)))
    with write_atomically(path) as temporary_path:
        write_graph(graph, temporary_path)
        with temporary_path.open("r+b") as file:
            file.write(CHECKSUM_FORMAT % zlib.crc32(file.read()))


def open_session(path: Path, side: int | None = None) -> InferenceSession:
    """Return this process's single-threaded session; parallel photos scale better than threads.

    `side` fixes the input's height and width, so that DINOv2's position embeddings are
    interpolated once, and not in each pass.
    """
    with _session_lock:
        return _create_session(path, side)


@cache
def _create_session(path: Path, side: int | None) -> InferenceSession:
    import onnxruntime

    if not _has_valid_checksum(path):  # as on a cluster worker, which has its own data directory
        path = prepare_network(name=path.stem)
    options = _create_session_options()
    if side:
        for axis in ("height", "width"):
            options.add_free_dimension_override_by_name(axis, side)
    if path.stem == DINO_FP32 and has_gpu():
        try:  # onnxruntime's own fallback prints to stdout
            providers = [CUDA_PROVIDER, CPU_PROVIDER]
            return onnxruntime.InferenceSession(path, options, providers, enable_fallback=False)
        except Exception as error:
            logger.warning("CUDA failed, so the network runs on the CPU: %s", error)
    return onnxruntime.InferenceSession(path, options, [CPU_PROVIDER], enable_fallback=False)


@lru_cache(maxsize=16)
def open_graph(graph: bytes) -> InferenceSession:
    """Return this process's single-threaded CPU session of a model's serialized `graph`."""
    import onnxruntime

    try:
        return onnxruntime.InferenceSession(
            graph, _create_session_options(), [CPU_PROVIDER], enable_fallback=False
        )
    except Exception as error:
        raise CocutError(
            f"the model holds a network that onnxruntime cannot load: {error}"
        ) from error


def _create_session_options() -> SessionOptions:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a host that imported onnxruntime before cocut
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return options
