"""Runs other people's YOLO exports, and decodes each layout to our rows."""

from pathlib import Path

import numpy as np

from skytally._util.onnx_session import Provider
from skytally.catalog.card import Card, Layout
from skytally.catalog.foreign_card import input_spec
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.inference.detections import Detections
from skytally.inference.runtime import CpuRuntime, Prediction, padded
from skytally.raster.stretch import Bytes

YOLO_PADDING = 114
MAX_CANDIDATES = 20_000


def _to_rows(output: Floats, layout: Layout) -> Floats:
    """One image's output as centre x, centre y, width, height, angle, score and class."""
    if layout == "obb-nms":
        return output[:, [0, 1, 2, 3, 6, 4, 5]]
    if layout == "detect-nms":
        low, high = output[:, :2], output[:, 2:4]
        return np.column_stack([(low + high) / 2, high - low, np.zeros(len(output)), output[:, 4:]])
    if layout == "yolov5":
        scores = output[:, 5:] * output[:, 4:5]
    else:
        output = output.T
        scores = output[:, 4:-1] if layout == "obb" else output[:, 4:]
    angles = output[:, -1] if layout == "obb" else np.zeros(len(output))
    return np.column_stack([output[:, :4], angles, scores.max(axis=1), scores.argmax(axis=1)])


class ForeignRuntime(CpuRuntime):
    def __init__(self, graph: Path, card: Card, provider: Provider) -> None:
        super().__init__(graph, provider)
        self._card = card
        try:
            self._input, self._shape, self._dtype = input_spec(self._session)
        except ValueError as error:
            raise SkytallyError(f"{graph} does not match its card: {error}.") from error
        self.tile = self.largest_window = min(self._shape[2:])
        self.margin = self.tile // 10
        self._mean, self._std = np.array([card.input_mean, card.input_std], np.float32)[
            ..., None, None
        ]

    def detect(self, pixels: Bytes, min_score: float) -> Prediction:
        image = padded(pixels, self._shape[2], self._shape[3], YOLO_PADDING) / np.float32(255)
        batch: Floats = np.broadcast_to((image - self._mean) / self._std, self._shape).astype(
            self._dtype
        )
        rows = _to_rows(self._run({self._input: batch})[0].astype(np.float32), self._card.layout)
        passed = rows[rows[:, 5] >= min_score]
        known = (passed[:, 6] >= 0) & (passed[:, 6] < len(self._card.classes))
        if not known.all() or (passed[:, 5] > 1.001).any() or len(passed) > MAX_CANDIDATES:
            raise SkytallyError(
                f"The output of {self._graph} does not read as {self._card.layout}."
            )
        # A graph with a fixed number of rows hides whatever did not fit.
        stated = self._session.get_outputs()[0].shape[1:2]
        limit = stated[0] if stated and isinstance(stated[0], int) else max(len(rows), 100)
        saturated = self._card.layout.endswith("-nms") and len(passed) >= limit
        return Prediction(Detections.from_rows(passed), saturated)
