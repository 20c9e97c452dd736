"""A scene's own values, summarised in cells of about two metres, to tell ground from cloud."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytally.geo.boxes import Flags
from skytally.raster.stretch import Values

Plane = NDArray[np.float32]


class Cells(NamedTuple):
    colour: Plane  # (bands, H, W), the mean
    grey: Plane
    detail: Plane  # the contrast of edges and texture, without that of gradients and pixel noise
    constant: Flags  # the pixels in and beside it are all the same
    valid: Flags

    def part(self, rows: slice, columns: slice) -> "Cells":
        return Cells._make(np.ascontiguousarray(field[..., rows, columns]) for field in self)


def measure(values: Values, valid: Flags | None, rows: int, columns: int) -> Cells:
    """`values` spans this many cells. Each is measured as 2 × 2 samples."""
    if values.dtype not in (np.uint8, np.uint16):
        values = values.astype(np.float32)
    size, fine = (columns, rows), (2 * columns, 2 * rows)
    samples = np.stack([_mean(plane, fine) for plane in values]).astype(np.float32)
    grey = samples.mean(axis=0)
    constant = np.ones((rows, columns), bool)
    for plane in values:
        picked = cv2.resize(plane, fine, interpolation=cv2.INTER_NEAREST)
        constant &= cv2.morphologyEx(picked, cv2.MORPH_GRADIENT, square(3))[1::2, 1::2] == 0
    if valid is not None:
        valid = _mean(valid * np.uint8(255), size) == 255
    return Cells(
        np.stack([_mean(plane, size) for plane in samples]),
        _mean(grey, size),
        _mean(np.abs(cv2.Laplacian(grey, cv2.CV_32F, scale=0.25)), size),
        constant,
        np.ones_like(constant) if valid is None else shrunk(valid, 1),
    )


def grown(mask: Flags, by: int) -> Flags:
    return np.asarray(cv2.dilate(mask.view(np.uint8), square(2 * by + 1))).view(bool)


def shrunk(mask: Flags, by: int) -> Flags:
    """A part that meets the edge of the array is taken to go on beyond it."""
    return ~grown(~mask, by)


def opened(mask: Flags, by: int) -> Flags:
    """Without the parts that are no wider than twice `by`."""
    return grown(shrunk(mask, by), by)


@dataclass
class Region:
    """Connected cells, as a mask of a window that leaves some room round them."""

    window: tuple[slice, slice]
    mask: Flags

    @cached_property
    def depth(self) -> Plane:
        """The distance from each cell to the nearest one outside the region or the array."""
        padded = np.pad(self.mask, 1).view(np.uint8)
        return np.asarray(cv2.distanceTransform(padded, cv2.DIST_L2, 3), np.float32)[1:-1, 1:-1]

    @cached_property
    def outline(self) -> cv2.typing.MatLike:
        mask = self.mask.view(np.uint8)
        return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]

    @cached_property
    def filled(self) -> Flags:
        blank = np.zeros(self.mask.shape, np.uint8)
        return np.asarray(cv2.drawContours(blank, [self.outline], 0, [1], cv2.FILLED)).view(bool)

    def spread(self, through: Flags, steps: int) -> "Region":
        reached = self.mask
        for _ in range(steps):
            reached = reached | (grown(reached, 1) & through)
        return Region(self.window, reached)


def regions(mask: Flags, seeds: Flags, room: int) -> Iterator[Region]:
    """The connected parts of `mask` that hold one of `seeds`."""
    if not seeds.any():
        return
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    for label in np.unique(labels[seeds]):
        left, top, width, height = stats[label, :4]
        rows = slice(max(0, top - room), top + height + room)
        window = rows, slice(max(0, left - room), left + width + room)
        yield Region(window, labels[window] == label)


def square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)


def _mean(plane: Values, size: tuple[int, int]) -> Values:
    """OpenCV halves a picture several times as quickly as it shrinks one by any other factor."""
    height, width = plane.shape
    if width % (4 * size[0]) == 0 and height % (4 * size[1]) == 0:
        return _mean(_mean(plane, (width // 2, height // 2)), size)
    return cv2.resize(plane, size, interpolation=cv2.INTER_AREA)
