"""Cutting a grid of pixels into tiles.

A `Rect` includes its left and top and excludes its right and bottom. The *cores* of a tiling cover
the grid exactly once; a model sees each core with a margin round it.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skytally.geo.boxes import Flags, Floats

STRIDE = 32  # the coarsest of any network


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    @property
    def corners(self) -> Floats:
        return np.array(self, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]

    def grown(self, by: int) -> "Rect":
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def clipped(self, other: "Rect") -> "Rect":
        left, top = max(self.left, other.left), max(self.top, other.top)
        return Rect(left, top, min(self.right, other.right), min(self.bottom, other.bottom))

    def slices(self, outer: "Rect") -> tuple[slice, slice]:
        """Rows and columns of this rectangle in an array that holds `outer`."""
        rows = slice(self.top - outer.top, self.bottom - outer.top)
        return rows, slice(self.left - outer.left, self.right - outer.left)

    def holds(self, points: Floats) -> Flags:
        x, y = points.T
        return (x >= self.left) & (x < self.right) & (y >= self.top) & (y < self.bottom)


def enclosing(bounds: ArrayLike, step: int = 1) -> Rect:
    """The smallest rectangle with edges on multiples of `step` that holds these four bounds."""
    low, high = np.reshape(bounds, (2, 2)) / step
    return Rect(*(int(edge) * step for edge in (*np.floor(low), *np.ceil(high))))


def padded_to(
    array: np.ndarray, rect: Rect, outer: Rect, mode: Literal["constant", "edge"] = "constant"
) -> np.ndarray:
    """`array` holds `rect` in its last two axes, and the result holds `outer`."""
    if rect == outer:
        return array
    rows = rect.top - outer.top, outer.bottom - rect.bottom
    columns = rect.left - outer.left, outer.right - rect.right
    return np.pad(array, [(0, 0)] * (array.ndim - 2) + [rows, columns], mode)


def cores(extent: Rect, width: int, height: int | None = None) -> list[Rect]:
    """Tiles of `extent`, row by row. Those at the right and the bottom may be smaller."""
    height = height or width
    return [
        Rect(left, top, left + width, top + height).clipped(extent)
        for top in range(extent.top, extent.bottom, height)
        for left in range(extent.left, extent.right, width)
    ]
