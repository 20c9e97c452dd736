"""Turns parts of an exported graph to 8-bit integers, which a CPU multiplies faster."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from skytally._util.files import written_aside
from skytally.training.crops import Batches

CALIBRATION_BATCHES = 8


class _TrainingCrops(CalibrationDataReader):
    def __init__(self, batches: Batches) -> None:
        self._pixels = (
            batches[step][0].contiguous().numpy() for step in range(CALIBRATION_BATCHES)
        )

    def get_next(self) -> dict[str, Any] | None:
        pixels = next(self._pixels, None)
        return None if pixels is None else {"pixels": pixels, "floor": np.array(0.05, np.float32)}


def quantise(graph: Path, parts: Sequence[str], batches: Batches) -> None:
    names = [
        node.name for node in onnx.load(graph).graph.node if set(node.name.split("/")) & set(parts)
    ]
    # It advises a preparing step that our graphs do not need.
    logging.getLogger().addFilter(lambda record: "before quantization" not in record.getMessage())
    with written_aside(graph) as draft:
        quantize_static(
            graph,
            draft,
            _TrainingCrops(batches),
            per_channel=True,
            reduce_range=True,  # or sums overflow on CPUs without VNNI
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=names,
        )
