"""A scene as a worse sensor, a worse day or a careless producer would give it."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio import Affine

Way = Callable[[np.ndarray, float], np.ndarray]  # (H, W, 3) floats, and the pixel size


def _bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels.round().clip(0, 255).astype(np.uint8)


def _noise(shape: tuple[int, ...], sigma: float) -> np.ndarray:
    return np.random.default_rng(0).normal(0, sigma, shape)


def _at(metres: float) -> Way:
    """Through soft optics, with a little noise."""

    def resampled(pixels: np.ndarray, gsd: float) -> np.ndarray:
        zoom = gsd / metres
        blurred = cv2.GaussianBlur(pixels, None, 0.45 / zoom)
        shrunk = cv2.resize(blurred, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return _bytes(shrunk + _noise(shrunk.shape, 1.5))

    return resampled


def _beside_cloud(pixels: np.ndarray, _: float) -> np.ndarray:
    """In 11 bits, with cloud four times as bright as the ground over a third of the scene."""
    height, width = len(pixels), pixels.shape[1] // 2
    cloud = 1750 + cv2.resize(_noise((10, 10), 120), (width, height))[..., None]
    both = np.hstack([180 + 1.6 * pixels, cloud + _noise((height, width, 3), 4)])
    return both.clip(1, 2047).astype(np.uint16)


RESAMPLED = {f"{metres:g}m": _at(metres) for metres in (0.6, 1, 2, 3)}
WAYS: dict[str, Way] = RESAMPLED | {
    "hazy": lambda pixels, _: _bytes(pixels / 5 + [130, 138, 152]),
    "dark": lambda pixels, _: _bytes(0.15 * pixels),
    "cloudy": _beside_cloud,
    "swapped": lambda pixels, _: _bytes(pixels[..., ::-1]),
    "grey": lambda pixels, _: _bytes(pixels.mean(axis=2, keepdims=True).repeat(3, axis=2)),
}


def degraded(scene: Path, way: str, out: Path) -> Path:
    """The scene is 8-bit RGB, in metres."""
    with rasterio.open(scene) as source:
        before, grid, crs = np.moveaxis(source.read(), 0, 2), source.transform, source.crs
    after = WAYS[way](before.astype(np.float32), grid.a)
    if way in RESAMPLED:
        grid *= Affine.scale(*np.divide(before.shape, after.shape)[1::-1])
    size = after.shape[1::-1]
    with rasterio.open(
        out, "w", "GTiff", *size, 3, crs, grid, after.dtype, photometric="rgb"
    ) as to:
        to.write(np.moveaxis(after, 2, 0))
    return out
