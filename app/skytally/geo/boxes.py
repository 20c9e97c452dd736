"""Two ways to hold rotated boxes, and the conversions between them.

Coordinates are pixels: x runs right, y runs down, and (0, 0) is the outer corner of the first
pixel. *Boxes* are (N, 5): centre x, centre y, length, width, and the angle of the length in radians
from +x towards +y. *Corners* are (N, 4, 2), in order round the outline. Corners survive any affine
map, so they are the form that leaves a tile.
"""

import numpy as np
import shapely
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_ALONG = np.array([-0.5, 0.5, 0.5, -0.5])[:, None]
_ACROSS = np.array([-0.5, -0.5, 0.5, 0.5])[:, None]


def to_corners(boxes: Floats) -> Floats:
    cos, sin = np.cos(boxes[:, 4]), np.sin(boxes[:, 4])
    along = np.stack([cos, sin], axis=1) * boxes[:, 2:3]
    across = np.stack([-sin, cos], axis=1) * boxes[:, 3:4]
    return boxes[:, None, :2] + along[:, None] * _ALONG + across[:, None] * _ACROSS


def axes(corners: Floats) -> tuple[Floats, Floats]:
    """The two vectors that join the middles of opposite sides."""
    a, b, c, d = corners.transpose(1, 0, 2)
    return (b - a + c - d) / 2, (d - a + c - b) / 2


def to_boxes(corners: Floats) -> Floats:
    """The canonical box: length >= width, and the angle in [0, pi)."""
    first, second = axes(corners)
    sides = np.stack([np.hypot(*first.T), np.hypot(*second.T)])
    along = np.where((sides[0] >= sides[1])[:, None], first, second)
    angle = np.arctan2(along[:, 1], along[:, 0]) % np.pi
    return np.column_stack([corners.mean(axis=1), sides.max(axis=0), sides.min(axis=0), angle])


def areas(corners: Floats) -> Floats:
    first, second = axes(corners)
    return np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0])


def envelopes(corners: Floats) -> Floats:
    """(N, 4): left, top, right, bottom."""
    a, b, c, d = corners.transpose(1, 0, 2)
    # Pairwise is several times faster than a reduction over so short an axis.
    low = np.minimum(np.minimum(a, b), np.minimum(c, d))
    high = np.maximum(np.maximum(a, b), np.maximum(c, d))
    return np.hstack([low, high])


def fit_boxes(shapes: np.ndarray, pixel_shape: Floats) -> Floats:
    """Corners of the smallest ground rectangle round each shapely shape that has an area."""
    squared = shapely.transform(shapes, lambda points: points * pixel_shape)
    return (
        shapely.get_coordinates(shapely.oriented_envelope(squared)).reshape(-1, 5, 2)[:, :4]
        / pixel_shape
    )
