"""A model made ready to run: pixels in, detections out."""

import os
import threading
from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skytally._util.onnx_session import CPU, Provider, first_line, open_session
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.inference.detections import Detections
from skytally.raster.stretch import Bytes

MAX_CPU_WORKERS = 4  # each holds about 130 MB of activations


class Prediction(NamedTuple):
    detections: Detections
    saturated: bool = False  # the graph returned as many boxes as it is able to


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def padded(pixels: Bytes, height: int, width: int, fill: int = 0) -> Bytes:
    """A batch of one, filled out at the right and the bottom."""
    batch = np.full((1, 3, height, width), fill, np.uint8)
    batch[0, :, : pixels.shape[1], : pixels.shape[2]] = pixels
    return batch


def padded_to_stride(pixels: Bytes) -> Bytes:
    height, width = pixels.shape[1:]
    return padded(pixels, height + -height % 32, width + -width % 32)


class Runtime(ABC):
    """Any number of threads may call `detect` at once."""

    device = "CPU"
    workers = 1
    tile = 1024
    margin = 32
    largest_window = 1536

    @abstractmethod
    def detect(self, pixels: Bytes, min_score: float) -> Prediction:
        """`pixels` is (3, H, W) RGB, at most `largest_window` a side."""


class CpuRuntime(Runtime):
    """Tiles run side by side, which keeps cores busier than splitting each layer does."""

    def __init__(self, graph: Path, provider: Provider = CPU) -> None:
        self.workers = min(usable_cores(), MAX_CPU_WORKERS)
        self._graph, self.device = graph, provider.label
        self._session = open_session(graph, usable_cores() - self.workers + 1, provider)
        # DirectML allows only one run at a time.
        self._turns = threading.Semaphore(self.workers if provider == CPU else 1)

    def detect(self, pixels: Bytes, min_score: float) -> Prediction:
        rows = self._run(
            {"pixels": padded_to_stride(pixels), "floor": np.array(min_score, np.float32)}
        )
        return Prediction(Detections.from_rows(rows[:, 1:]))

    def _run(self, inputs: dict[str, np.ndarray]) -> Floats:
        try:
            with self._turns:
                return self._session.run(None, inputs)[0]
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise SkytallyError(f"{self._graph} failed to run: {first_line(error)}.") from error
