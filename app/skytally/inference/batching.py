"""Gathers the tiles of many reader threads into batches for one accelerator."""

from abc import abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from skytally._util.onnx_session import first_line
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.inference.detections import Detections
from skytally.inference.runtime import Prediction, Runtime, padded_to_stride, usable_cores
from skytally.raster.stretch import Bytes

LARGEST_BATCH = 16
_OUT_OF_MEMORY = ("out of memory", "failed to allocate", "alloc_failed")


@dataclass(eq=False)
class _Request:
    pixels: Bytes
    min_score: float
    rows: Future[Floats] = field(default_factory=Future)


class BatchedRuntime(Runtime):
    """A tile whose turn comes takes along those of its size that are waiting."""

    fills_batches = False  # to `batch_size`, with blank tiles

    def __init__(self) -> None:
        self.workers = min(usable_cores() + 2, LARGEST_BATCH + 4)  # they mostly read, or wait
        self.batch_size = LARGEST_BATCH
        self._waiting: list[_Request] = []
        # CUDA's libraries set themselves up anew for each thread that calls them.
        self._device_thread = ThreadPoolExecutor(1, "accelerator")

    @abstractmethod
    def run_batch(self, pixels: Bytes, min_score: float) -> Floats:
        """The exported signature, as in `nets.detector`."""

    def detect(self, pixels: Bytes, min_score: float) -> Prediction:
        request = _Request(padded_to_stride(pixels), min_score)
        self._waiting.append(request)
        while not request.rows.done():
            self._device_thread.submit(self._serve, request).result()
        return Prediction(Detections.from_rows(request.rows.result()))

    def _serve(self, first: _Request) -> None:
        if first.rows.done():
            return
        kind = first.pixels.shape, first.min_score
        alike = [
            r
            for r in self._waiting.copy()
            if r is not first and (r.pixels.shape, r.min_score) == kind
        ]
        batch = [first, *alike][: self.batch_size]
        try:
            rows = self.run_batch(
                np.concatenate([request.pixels for request in batch]), first.min_score
            )
        except Exception as error:  # neither torch nor onnxruntime has one type for these
            sent = self.batch_size if self.fills_batches else len(batch)
            if sent > 1 and any(words in str(error).lower() for words in _OUT_OF_MEMORY):
                self.batch_size = sent // 2
            else:
                self._waiting.remove(first)
                first.rows.set_exception(
                    SkytallyError(f"{self.device} failed: {first_line(error)}.")
                )
            return
        for index, request in enumerate(batch):
            self._waiting.remove(request)
            request.rows.set_result(rows[rows[:, 0] == index, 1:])
