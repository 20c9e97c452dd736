"""From a scene's values to 8-bit colour. One stretch serves the whole scene.

It is fitted to the ground, and assumes nothing of what the numbers mean, so that haze, dim light
and a sensor's gain or offset all come out alike.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from skytally.geo.boxes import Floats

Values = NDArray[Any]
Bytes = NDArray[np.uint8]

RUN = 32  # samples come in runs of this many neighbouring pixels

_MID_GREY = 0.38
_GLINT = 24  # times as bright as bright ground
_WELL_EXPOSED = 190  # of 255 levels
# Ground with features spans more than this many times its noise, and this many levels.
_LEAST_NOISES, _LEAST_LEVELS = 32, 28
_FEWEST_SAMPLES = 256  # from which noise can be told
_FLAT = 0.15  # the most that a run of cloud varies, as a share of its brightness


@dataclass(frozen=True)
class Stretch:
    """The black and the white point of each band, and one gamma."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    gamma: float = 1.0

    def apply(self, values: Values) -> Bytes:
        """(bands, H, W) to (3, H, W)."""
        if values.dtype != np.uint8 or self != _as_it_is(len(values)):
            planes = zip(values, self.low, self.high, strict=True)
            values = np.stack([self._apply(*plane) for plane in planes])
        return values if len(values) == 3 else np.repeat(values, 3, axis=0)

    def _apply(self, plane: Values, low: float, high: float) -> Bytes:
        if plane.dtype == np.uint8:
            return np.asarray(cv2.LUT(plane, self._apply(np.arange(256)[None], low, high)))
        share = ((plane.astype(np.float32) - low) / (high - low)).clip(0, 1)
        return np.asarray(cv2.convertScaleAbs(cv2.pow(share, self.gamma), alpha=255))


def _as_it_is(bands: int, step: float = 1) -> Stretch:
    return Stretch((0.0,) * bands, (255.0 * step,) * bands)


def fit_stretch(samples: Values) -> Stretch:
    """`samples` is (bands, N) of valid pixels. A well-exposed 8-bit picture is left as it is."""
    count = len(samples)
    runs = np.resize(samples.T, (max(1, samples.shape[1] // RUN), RUN, count)).astype(np.float64)
    varied = np.ptp(runs, axis=1).any(axis=1)  # the rest is fill, or burnt out
    if not varied.any():
        return _as_it_is(count, 1 if samples.dtype == np.uint8 else np.abs(runs).max() / 128 or 1)
    step, is_8_bit = (1.0, True) if samples.dtype == np.uint8 else _quantisation(runs)
    runs = runs[varied]
    grey = runs.mean(axis=2)
    black = np.percentile(grey, 0.2)
    white = _brightest_ground(grey - black)
    # An 8-bit picture's cloud or white roofs are burnt out only for the sake of very dim ground.
    white = np.inf if is_8_bit and white > _WELL_EXPOSED * step / 2 else white
    ground = runs[grey - black <= white]
    # Whoever made an 8-bit picture has cut off its glints, so what is bright in it is a boat.
    low, middle, high = np.percentile(ground, [0.2, 50, 99.99 if is_8_bit else 99.8], axis=0)

    # An 8-bit picture's colours have been balanced already.
    used = np.full(count, (high - low).max()) if is_8_bit else high - low
    # Open water has hardly any contrast of its own, and must not be given some.
    least = max(_LEAST_NOISES * _noise(runs[..., count // 2]), _LEAST_LEVELS * step)
    least = least if samples.shape[1] >= _FEWEST_SAMPLES or is_8_bit else used.max() or step
    least_share = np.clip((used.max() / least) ** 2, 1 / 8, 1)
    span = used if least_share == 1 else np.full(count, least / least_share)
    span = span.clip(span.max() / 8)
    if is_8_bit and span.max() >= _WELL_EXPOSED * step:
        return _as_it_is(count, step)
    low -= 0.2 * (span - used)
    darkness = float(np.clip(np.mean((middle - low) / span), 0.01, 0.99))
    gamma = float(np.clip(np.log(_MID_GREY) / np.log(darkness), 0.6, 1.0))
    is_plain = is_8_bit or least_share < 1
    return Stretch(tuple(low.tolist()), tuple((low + span).tolist()), 1.0 if is_plain else gamma)


def _noise(band: Floats) -> float:
    """The roughness of the smoothest places. Even a full car park has some; waves have none."""
    pieces = band.reshape(-1, 8)
    return float(np.percentile(np.abs(pieces[:, 2:] - pieces[:, :-2]).mean(axis=1), 5))


def _brightest_ground(grey: Floats) -> float:
    """The level above which lies only cloud, snow or glint. `grey` is (runs, RUN), over black."""
    dimmest, brightest = grey.min(axis=1), grey.max(axis=1)
    flat = brightest - dimmest < _FLAT * dimmest
    # Fine detail marks the ground. A median, because the edge of a cloud is one step or a ramp.
    detail = np.median(np.abs(np.diff(grey[:, ::2], 2)), axis=1) ** 2 * ~flat
    if not detail.any():
        return np.inf
    usual = np.percentile(brightest, 75, weights=detail, method="inverted_cdf")
    has_cloud = (flat & (dimmest > 1.7 * usual)).mean() > 0.001
    return float(usual * (1.5 if has_cloud else _GLINT))


def _quantisation(values: Floats) -> tuple[float, bool]:
    """The step between levels, and whether this is an 8-bit picture saved in a wider type."""
    levels = np.unique(values[values <= np.percentile(values, 99.9)])  # without hot pixels
    step = float(np.median(np.diff(levels))) if len(levels) > 1 else 1.0
    return step, bool(len(levels) >= 32 and levels[0] >= 0 and levels[-1] / step < 255.5)
