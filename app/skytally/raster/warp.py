"""Laying a turned part of a scene square."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from skytally.geo.boxes import Floats
from skytally.geo.tiling import Rect


def straightening(
    outline: Floats, source: Rect, read_size: ArrayLike, size: tuple[int, int]
) -> cv2.typing.MatLike:
    """The warp that fills a picture of `size` with `outline`, from `source` read at `read_size`."""
    # OpenCV counts from the middle of the first pixel, and we from its corner.
    placed = (outline[:3] - source[:2]) * np.asarray(read_size) / [source.width, source.height]
    frame = Rect(0, 0, *size).corners[:3]
    return cv2.getAffineTransform(
        (placed - 0.5).astype(np.float32), (frame - 0.5).astype(np.float32)
    )
