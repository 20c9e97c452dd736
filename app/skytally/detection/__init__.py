"""Models, the devices that run them, and the pipeline that takes them over a scene."""

import os

# onnxruntime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
