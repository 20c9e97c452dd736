"""Generated ground, and cloud to paint over any scene. Sizes are in metres."""

import cv2
import numpy as np


def fractal(shape, gsd, seed=0, longest=60):
    """Noise of unit spread, with features from `longest` metres down to a sixteenth of that."""
    rng, total = np.random.default_rng(seed), np.zeros(shape, np.float32)
    for octave in range(5):
        size = [int(side * gsd / longest * 2**octave) + 2 for side in shape]
        coarse = rng.normal(0, 0.5**octave, size).astype(np.float32)
        total += cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (total - total.mean()) / total.std()


def town(side, gsd):
    """Fields, roofs and cars, all too dark for the exact detector."""
    rng, count = np.random.default_rng(0), round(side / gsd)
    pixels = np.float32([75, 85, 65]) + 12 * fractal((count, count), gsd, longest=20)[..., None]
    for size, number in (((16, 10), side**2 // 1500), ((4.5, 2), side**2 // 150)):
        width, height = np.ceil(np.divide(size, gsd)).astype(int)
        for x, y in rng.integers(0, count, (number, 2)):
            pixels[y : y + height, x : x + width] = rng.uniform(15, 125) + rng.normal(0, 4, 3)
    pixels += rng.normal(0, 2, (count, count, 1))
    return pixels.clip(3, 133).astype(np.uint8).transpose(2, 0, 1).copy()


def opacity(shape, gsd, size, edge=0, ragged=0, square=False, centre=(0.5, 0.5)):
    """An ellipse or a rectangle, which fades over `edge` metres."""
    y, x = (np.indices(shape, np.float32).T - np.multiply(centre[::-1], shape)).T * gsd
    x, y = np.abs(x) / size[0] * 2, np.abs(y) / size[1] * 2
    inside = (1 - (np.maximum(x, y) if square else np.hypot(x, y))) * min(size) / 2
    inside += ragged * fractal(shape, gsd, seed=1)
    return (inside / max(edge, 1e-3) + 0.5).clip(0, 1).astype(np.float32)


def covered(pixels, gsd, alpha, level=238, billows=0, noise=2):
    white = level + billows * fractal(alpha.shape, gsd, seed=2)
    white += np.random.default_rng(3).normal(0, noise, alpha.shape)
    mixed = pixels * (1 - alpha) + white * alpha
    return mixed.round().clip(0, np.iinfo(pixels.dtype).max).astype(pixels.dtype)


# The arguments of `opacity`, and of `covered`.
CLOUDS = {
    "soft": ({"size": (150, 110), "edge": 30}, {}),
    "billowy": ({"size": (150, 110), "edge": 25, "ragged": 8}, {"level": 225, "billows": 14}),
    "grey": ({"size": (150, 110), "edge": 25, "ragged": 8}, {"level": 205, "billows": 6}),
    "burnt out": ({"size": (130, 100), "edge": 12, "ragged": 6}, {"level": 255, "noise": 0}),
    "small": ({"size": (75, 60), "edge": 20}, {"billows": 5}),
    "hard": ({"size": (130, 85)}, {"level": 245, "noise": 4}),
    "hard and ragged": ({"size": (120, 100), "ragged": 8}, {"billows": 8}),
    "bank": ({"size": (160, 120), "square": True}, {"billows": 8, "noise": 5}),
}
