"""Opaque cloud: wide, bright, colourless and without detail, and not shaped like a roof."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from skytally.geo.boxes import Flags
from skytally.raster.cells import Cells, Region, grown, opened, regions, shrunk, square
from skytally.raster.levels import SMOOTH, Levels

# The least width of the part without detail, in metres and in cells. The less a patch looks like
# a cloud, the wider it must be.
_VERY_SOFT, _SOFT, _HARD = (30, 8), (50, 8), (50, 15)
_ON_BRIGHT_GROUND, _LIKE_A_ROOF = (70, 25), (110, 25)
_FRINGE = 16  # cells
# As shares of the brightness above the scene's darkest ground:
_SHARP, _BLANK, _BILLOWY, _TINTED, _WHITE = 0.07, 0.008, 0.007, 0.2, 0.08


def find_cloud(cells: Cells, levels: Levels, cell_m: float) -> Flags:
    found, lift = np.zeros_like(cells.valid), cells.grey - levels.black
    cloudlike = cells.valid & (cells.grey >= levels.bright)
    cloudlike &= cv2.medianBlur(cells.detail, 3) < SMOOTH * lift
    cloudlike &= cells.detail < 2 * SMOOTH * lift
    cloudlike = opened(cloudlike, 2)
    # A square that fits inside the narrowest cloud.
    half_side = int(0.3 * max(_VERY_SOFT[0] / cell_m, _VERY_SOFT[1]))
    for core in regions(cloudlike, shrunk(cloudlike, half_side), _FRINGE + 6):
        patch = _BrightPatch(core, cells.part(*core.window), levels, cell_m)
        if patch.is_cloud():
            found[core.window] |= patch.hidden()
    return found


class _Edge(NamedTuple):
    ends: float  # the share of a patch's outline where it gives way to darker ground
    fades: float  # and where it does so gradually


@dataclass
class _BrightPatch:
    core: Region  # the part without detail
    cells: Cells
    levels: Levels
    cell_m: float

    def is_cloud(self) -> bool:
        if not self._is_wider(*_VERY_SOFT) or self._tint() > _TINTED:
            return False
        if self._share_of_objects() > 0.002:  # snow, or an apron
            return False
        fades = self._edge.fades
        if fades > 0.8 or (fades > 0.55 and self._is_wider(*_SOFT)):
            return True
        if self._tint() > _WHITE:
            return False
        if self._is_on_bright_ground:
            is_blank = np.median(self.cells.detail[self.core.mask]) < _BLANK * self._lift
            if not (is_blank and self._is_wider(*_ON_BRIGHT_GROUND)):
                return False
        is_natural = self._billows() > _BILLOWY or not self._looks_built()
        return self._is_wider(*(_HARD if is_natural else _LIKE_A_ROOF))

    def hidden(self) -> Flags:
        """Objects are lost well before a cloud is opaque, so its edge is where it veils half."""
        if self._is_on_bright_ground:
            return grown(self.core.mask, 3)
        if self._edge.fades < 0.25:
            return grown(self.core.mask, 2)
        sharp = self.cells.detail > _SHARP * self._lift
        return grown(self.core.spread(opened(self._veiled & ~sharp, 2), _FRINGE).mask, 2)

    @property
    def _is_on_bright_ground(self) -> bool:
        return self._edge.ends < 0.75

    @cached_property
    def _lift(self) -> float:
        return float(np.median(self.cells.grey[self.core.mask])) - self.levels.black

    @cached_property
    def _smooth(self) -> cv2.typing.MatLike:
        return cv2.blur(self.cells.grey, (3, 3))

    @cached_property
    def _veiled(self) -> Flags:
        """Nearer to the patch than to the ground in brightness."""
        half = (np.percentile(self.cells.grey[self.core.mask], 25) + self.levels.ground) / 2
        return np.asarray((self._smooth > half) & self.cells.valid)

    def _is_wider(self, metres: float, cells: int) -> bool:
        return bool(2 * self.core.depth.max() >= max(metres / self.cell_m, cells))

    def _tint(self) -> float:
        """Cloud is colourless, or adds no colour to the haze."""
        colour = np.median(self.cells.colour[:, self.core.mask], axis=1)
        added = np.ptp(colour - self.levels.dark) / self._lift
        return float(min(added, np.ptp(colour) / abs(colour.mean())))

    def _share_of_objects(self) -> float:
        return float(np.mean(self.cells.detail[self.core.filled] > 2 * SMOOTH * self._lift))

    @cached_property
    def _edge(self) -> _Edge:
        whole = self.core.spread(opened(self._veiled, 1), _FRINGE).filled
        rim = grown(whole, 1) & ~whole & ~grown(~self.cells.valid, 2)
        if not rim.any():
            return _Edge(1, 0)
        down, across = np.gradient(self._smooth)
        steepest = cv2.dilate(np.hypot(down, across), square(3))
        fall = cv2.morphologyEx(self._smooth, cv2.MORPH_GRADIENT, square(13))
        ends = ~self._veiled[rim]
        return _Edge(ends.mean(), (ends & (5 * steepest < fall)[rim]).mean())

    def _billows(self) -> float:
        """The typical rise and fall over ten metres or so, without noise and even slopes."""
        lag = max(2, round(10 / self.cell_m))
        inner = self.core.depth > lag + 1
        if not inner.any():
            return 0.0
        around = sum(np.roll(self._smooth, by, axis) for by in (-lag, lag) for axis in (0, 1))
        return float(np.median(np.abs(around / 2 - 2 * self._smooth)[inner])) / self._lift

    def _looks_built(self) -> bool:
        """Whether a few straight sides make up most of its outline, or it is round like a tank."""
        outline = self.core.outline
        corners = cv2.approxPolyDP(outline, 1.2, True)[:, 0]
        sides = np.sort(np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1))
        circle = np.pi * cv2.minEnclosingCircle(outline)[1] ** 2
        return bool(
            sides[-4:].sum() > 0.6 * sides.sum() or cv2.contourArea(outline) > 0.85 * circle
        )
