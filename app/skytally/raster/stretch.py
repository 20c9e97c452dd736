"""From a scene's values to 8-bit colour. One stretch serves the whole scene."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]
Bytes = NDArray[np.uint8]

_MID_GREY = 0.38
_GLINT = 24  # times as bright as bright ground


@dataclass(frozen=True)
class Stretch:
    """The black and the white point of each band, and one gamma."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    gamma: float = 1.0

    def apply(self, values: Values) -> Bytes:
        """(bands, H, W) to (3, H, W)."""
        if values.dtype != np.uint8 or (set(self.low), set(self.high), self.gamma) != (
            {0},
            {255},
            1,
        ):
            planes = zip(values, self.low, self.high, strict=True)
            values = np.stack([self._apply(*plane) for plane in planes])
        return values if len(values) == 3 else np.repeat(values, 3, axis=0)

    def _apply(self, plane: Values, low: float, high: float) -> Bytes:
        share = ((plane.astype(np.float32) - low) / (high - low)).clip(0, 1)
        return np.asarray(cv2.convertScaleAbs(cv2.pow(share, self.gamma), alpha=255))


def fit_stretch(samples: Values) -> Stretch:
    """`samples` is (bands, N) of valid pixels. An 8-bit picture is left as its producer made it."""
    count = len(samples)
    if samples.size and samples.dtype != np.uint8:
        brightest = np.abs(samples.astype(np.float64)).max(axis=0)
        samples = samples[:, brightest <= _GLINT * (np.percentile(brightest, 90) or np.inf)]
    step = 1.0 if samples.dtype == np.uint8 or not samples.size else _eight_bit_step(samples)
    if step:
        return Stretch((0.0,) * count, (255 * step,) * count)

    low, middle, high = np.percentile(samples.astype(np.float64), [0.2, 50, 99.8], axis=1)
    # Open water has hardly any contrast of its own, and must not be given some.
    span = np.maximum(high - low, np.abs(middle))
    span[span == 0] = 1
    grey = float(np.clip(np.mean((middle - low) / span), 0.01, 0.99))
    gamma = float(np.clip(np.log(_MID_GREY) / np.log(grey), 0.6, 1.0))
    return Stretch(tuple(low.tolist()), tuple((low + span).tolist()), gamma)


def _eight_bit_step(samples: Values) -> float | None:
    """The value of one grey level, if this is an 8-bit picture saved in a wider type."""
    ordinary = samples[samples <= np.percentile(samples, 99.9)]  # without hot pixels
    levels = np.unique(ordinary).astype(np.float64)
    if len(levels) < 32 or levels[0] < 0:
        return None
    step = float(np.median(np.diff(levels)))
    return step if levels[-1] / step < 255.5 else None
