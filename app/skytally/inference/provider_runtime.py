"""Runs our own graphs, in batches, on one of onnxruntime's accelerators.

Its CUDA provider takes up to 2 s over each change of the input's shape. So it gets whole tiles
only, always as many, and windows that cannot be padded to one stay on the CPU.
"""

from pathlib import Path

import numpy as np

from skytally._util.onnx_session import Provider, open_session
from skytally.geo.boxes import Floats
from skytally.inference.batching import BatchedRuntime
from skytally.inference.runtime import Prediction, Runtime, padded
from skytally.raster.stretch import Bytes

BATCH = 4
BLANK = 116  # the grey that a convolution pads with


class ProviderRuntime(BatchedRuntime):
    fills_batches = True

    def __init__(self, graph: Path, provider: Provider, tile: int | None, cpu: Runtime) -> None:
        super().__init__()
        self._session, self.device = open_session(graph, provider=provider), provider.label
        self.batch_size, self._cpu = BATCH, cpu
        if tile:  # such a network pools over its input, so much padding would change its scores
            self.tile, self._shortest = tile, tile - self.margin
        else:
            self.largest_window, self._shortest = self.tile, self.tile // 3

    def detect(self, pixels: Bytes, min_score: float) -> Prediction:
        if all(self._shortest <= side <= self.tile for side in pixels.shape[1:]):
            return super().detect(padded(pixels, self.tile, self.tile, BLANK)[0], min_score)
        return self._cpu.detect(pixels, min_score)

    def run_batch(self, pixels: Bytes, min_score: float) -> Floats:
        full = np.pad(pixels, [(0, self.batch_size - len(pixels)), (0, 0), (0, 0), (0, 0)])
        return self._session.run(None, {"pixels": full, "floor": np.array(min_score, np.float32)})[
            0
        ]
