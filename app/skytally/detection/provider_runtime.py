"""Runs our own graphs, in batches, on one of onnxruntime's accelerators."""

from pathlib import Path

import numpy as np

from skytally.detection.batching import BatchedRuntime
from skytally.detection.session import Provider, open_session
from skytally.geometry.boxes import Floats
from skytally.raster.stretch import Bytes


class ProviderRuntime(BatchedRuntime):
    def __init__(self, graph: Path, provider: Provider) -> None:
        super().__init__()
        self._session, self.device = open_session(graph, provider=provider), provider.label

    def run_batch(self, pixels: Bytes, floor: float) -> Floats:
        return self._session.run(None, {"pixels": pixels, "floor": np.array(floor, np.float32)})[0]
