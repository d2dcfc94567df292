"""The pretrained networks: their weights, ONNX graphs and inference."""

import os

# onnxruntime reads this on import, and would otherwise store a device id and upload events.
# Every import of it, in workers too, is in this package and so comes after this line.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
