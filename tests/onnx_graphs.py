"""Tiny graphs with the shapes and metadata of other people's detectors."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BOX = (100, 80, 12, 40, np.radians(-60))  # w is the short side
NAMES = {"names": "{0: 'car', 1: 'boat', 2: 'jet'}"}


def output(layout):
    """One boat, scoring 0.8."""
    x, y, w, h, angle = BOX
    row = {
        "detect": [x, y, w, h, 0.1, 0.8, 0],
        "obb": [x, y, w, h, 0.1, 0.8, 0, angle],
        "detect-nms": [x - w / 2, y - h / 2, x + w / 2, y + h / 2, 0.8, 1],
        "obb-nms": [x, y, w, h, 0.8, 1, angle],
        "yolov5": [x, y, w, h, 0.8, 0.1, 1, 0],
    }[layout]
    rows = np.zeros((1, 300 if "nms" in layout else 4032, len(row)), np.float32)
    rows[0, : 1 if "nms" in layout else 3] = row
    return rows.transpose(0, 2, 1) if layout in ("detect", "obb") else rows


def write(path, result, metadata=NAMES, shape=(1, 3, 256, 256), half=False):
    kind = TensorProto.FLOAT16 if half else TensorProto.FLOAT
    constant = numpy_helper.from_array(result.astype(np.float16 if half else np.float32), "result")
    graph = helper.make_graph(
        [helper.make_node("Identity", ["result"], ["output0"])],
        "detector",
        [helper.make_tensor_value_info("images", kind, shape)],
        [helper.make_tensor_value_info("output0", kind, result.shape)],
        [constant],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path
