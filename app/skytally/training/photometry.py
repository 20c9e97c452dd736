"""Changes of light and optics that make one sensor's pixels look like another's."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
_LUMA = np.array([0.3, 0.55, 0.15])


def _pansharpened(image: cv2.typing.MatLike, shrink: float) -> cv2.typing.MatLike:
    """A satellite records colour more coarsely than brightness."""
    sharp = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    small = cv2.resize(sharp, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    blurred = cv2.resize(small, sharp.shape[1::-1])
    blurred[..., 0] = sharp[..., 0]
    return cv2.cvtColor(blurred, cv2.COLOR_YCrCb2RGB)


def recoloured(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """The same shapes in other hues, from nearly grey to garish."""
    turn, strength = rng.uniform(0, 2 * np.pi), np.exp(rng.uniform(-1.2, 1.2))
    rotation = cv2.Rodrigues(np.full(3, turn / np.sqrt(3)))[0]  # about the grey axis
    return np.asarray(cv2.transform(pixels, 1 / 3 + strength * (rotation - 1 / 3)))


def imitate_another_sensor(
    pixels: Pixels, enlargement: float, rng: np.random.Generator, keep_colours: bool = False
) -> Pixels:
    """`pixels` is (H, W, 3) RGB. The sensor's own pixels are `enlargement` times as wide.

    Its noise and its compression are enlarged with them, as a coarse scene's are in a search.
    """
    if enlargement == 1:
        return _recorded(pixels, rng, keep_colours)
    soft = cv2.GaussianBlur(pixels, (0, 0), enlargement * rng.uniform(0.1, 0.55))
    size = [max(8, round(side / enlargement)) for side in pixels.shape[1::-1]]
    small = np.asarray(cv2.resize(soft, size, interpolation=cv2.INTER_AREA), np.uint8)
    method = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    recorded = _recorded(small, rng, keep_colours)
    return np.asarray(cv2.resize(recorded, pixels.shape[1::-1], interpolation=method))


def _band_order(rng: np.random.Generator) -> list[int]:
    """Satellite files often hold blue first, and do not say so."""
    luck = rng.random()
    return [2, 1, 0] if luck < 0.35 else rng.permutation(3).tolist() if luck < 0.42 else [0, 1, 2]


def _recorded(pixels: Pixels, rng: np.random.Generator, keep_colours: bool) -> Pixels:
    image: cv2.typing.MatLike = pixels
    if rng.random() < 0.2:
        amount = rng.uniform(0.3, 1.5)
        blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.8, 1.6))
        image = cv2.addWeighted(image, 1 + amount, blurred, -amount, 0)

    if rng.random() < 0.2:
        image = _pansharpened(image, rng.uniform(0.2, 0.5))

    saturation = 0.0 if rng.random() < 0.1 and not keep_colours else rng.uniform(0.5, 1.5)
    bands = np.eye(3)[slice(None) if keep_colours else _band_order(rng)]
    image = cv2.transform(image, saturation * bands + (1 - saturation) * _LUMA)

    strength = 1.0 if rng.random() < 0.5 else 0.4
    cast = rng.normal(0, 0.05, 3) * (saturation > 0)
    gamma = np.exp(strength * rng.uniform(-0.5, 0.55))
    gain = np.exp(strength * (rng.uniform(-0.4, 0.35) + cast))
    haze = strength * rng.uniform(-0.05, 0.2)
    curve = np.linspace(0, 1, 256)[:, None] ** gamma * gain * (1 - haze) + haze
    if rng.random() < 0.4:  # as a percentile stretch does: dark ground, and burnt-out highlights
        low, high = np.quantile(
            curve[image[::8, ::8, 1], 1], [0.2 * rng.random() ** 3, rng.uniform(0.98, 1)]
        )
        span = max(high - low, rng.uniform(0.25, 0.6))
        curve = (curve - low + rng.uniform(0, 0.4) * (span - high + low)) / span
    if rng.random() < 0.1:  # a dark or hazy scene has few levels to stretch
        levels = rng.uniform(24, 64)
        curve = (curve * levels).round() / levels
    image = cv2.LUT(image, (255 * curve.clip(0, 1)).round().astype(np.uint8)[None])

    if rng.random() < 0.2:
        noise = rng.standard_normal((*pixels.shape[:2], 1), np.float32) * rng.uniform(1, 6)
        image = (image + noise).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.2:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 90))]
        return np.asarray(cv2.imdecode(cv2.imencode(".jpg", image, quality)[1], cv2.IMREAD_COLOR))
    return np.asarray(image)
