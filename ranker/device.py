"""The device that a method's network runs on."""

from cocut.coseg.method import Method
from cocut.features.networks.sessions import DINO_FP32, has_gpu


def get_device(method: Method) -> str:
    """Return "cuda" or "cpu". Only DINOv2's float32 graph runs on a GPU."""
    network = getattr(method, "network", None)
    return "cuda" if network and network.stem == DINO_FP32 and has_gpu() else "cpu"
