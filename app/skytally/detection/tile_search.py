"""Searching one tile so that every object comes out whole.

A tile answers for the objects whose centres lie in its core. Margins are thin, to save time; the
few objects that reach past the margin get a second look, in a window of their own.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from skytally.catalog.card import Card
from skytally.detection.grids import Grid
from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, areas, envelopes, to_boxes
from skytally.geo.overlap import ious, shared_areas
from skytally.geo.tiling import STRIDE, Rect, cores, enclosing, padded_to
from skytally.inference.detections import Detections
from skytally.inference.runtime import Runtime
from skytally.raster.base import Patch

# Two tiles never place a centre quite alike, so both claim the strip along their seam.
SEAM_SLACK = 6
EDGE = 2
SMALLEST_SPLIT = 48
CONTEXT = 48
SECOND_LOOK_SCORE = 0.15  # fainter boxes are many, and far under any default threshold


def _imagery(window: Rect, valid: Flags | None) -> Rect:
    """The smallest part of a window that holds all its valid pixels."""
    if valid is None:
        return window
    left, top, width, height = cv2.boundingRect(valid.astype(np.uint8))
    left, top = window.left + left, window.top + top
    return Rect(left, top, left + width, top + height)


@dataclass(frozen=True)
class TileSearch:
    grid: Grid
    runtime: Runtime
    card: Card
    min_score: float
    shortest_m: float = 0.0
    longest_m: float = math.inf

    @property
    def core_side(self) -> int:
        tile = min(self.runtime.tile, self.card.tile or self.runtime.tile)
        return (tile - 2 * self.runtime.margin) // 4 * 4

    def window(self, core: Rect) -> Rect:
        return core.grown(self.runtime.margin).clipped(self.grid.extent)

    def search(self, core: Rect, patch: Patch) -> Detections:
        """Detections in grid pixels. `patch` holds the pixels of `window(core)`."""
        window = self.window(core)
        found = self._look(window, patch)
        found = found[core.grown(SEAM_SLACK).holds(found.centres)]
        cut = self._cut(found, window) & (found.scores >= SECOND_LOOK_SCORE)
        mended = [self._whole(found[np.array([piece])]) for piece in np.flatnonzero(cut)]
        return Detections.joined([found[~cut], *mended]).without_duplicates() if mended else found

    def _look(self, window: Rect, patch: Patch) -> Detections:
        imagery = _imagery(window, patch.valid).clipped(self.grid.imagery)
        if imagery.is_empty:
            return Detections()
        # Nodata and the edge of the scene must look alike: black, up to the next stride.
        shown = enclosing(imagery, step=STRIDE)
        if max(shown.width, shown.height) > self.runtime.largest_window:
            shown = imagery
        pixels = padded_to(patch.values[:, *imagery.slices(window)], imagery, shown)
        found, saturated = self.runtime.detect(pixels, self.min_score)
        if saturated:
            return self._look_in_quarters(window)
        found = found.mapped(lambda corners: corners + shown[:2])
        found = found[imagery.holds(found.centres)]
        if patch.valid is not None:
            columns, rows = (found.centres - window[:2]).astype(np.intp).T
            found = found[patch.valid[rows, columns]]
        found = found[self._plausible(found)]
        return (
            found.after_soft_nms(self.min_score)
            if self.card.soft_nms
            else found.without_duplicates()
        )

    def _look_in_quarters(self, window: Rect) -> Detections:
        if max(window.width, window.height) < SMALLEST_SPLIT:
            raise SkytallyError(f"The model {self.card.id} fills its limit of boxes on any tile.")
        parts = []
        for quarter in cores(window, math.ceil(window.width / 2), math.ceil(window.height / 2)):
            part = quarter.grown(min(window.width, window.height) // 8).clipped(window)
            found = self._look(part, self.grid.read(part))
            parts.append(found[quarter.grown(EDGE).holds(found.centres)])
        return Detections.joined(parts).without_duplicates()

    def _plausible(self, found: Detections) -> Flags:
        """We know the ground scale, and a 40 m car is no car."""
        limits = np.array([entry.length_m or (0, np.inf) for entry in self.card.classes])
        shortest, longest = limits[found.classes].T
        length = to_boxes(found.corners)[:, 2] * self.grid.resolution
        return (length >= np.maximum(shortest, self.shortest_m)) & (
            length <= np.minimum(longest, self.longest_m)
        )

    def _cut(self, found: Detections, window: Rect) -> Flags:
        """Boxes that reach an edge of the window where the scene goes on."""
        bounds, inner = envelopes(found.corners), window.grown(-EDGE)
        reaches = np.hstack([bounds[:, :2] < inner[:2], bounds[:, 2:] > inner[2:]])
        return np.asarray((reaches & np.not_equal(window, self.grid.extent)).any(axis=1))

    def _whole(self, piece: Detections) -> Detections:
        seen = None
        for _ in range(4):
            window = self._window_round(piece)
            if window == seen:
                break
            found, seen = self._look(window, self.grid.read(window)), window
            pieces = piece.corners.repeat(len(found), axis=0)
            shared = shared_areas(found.corners, pieces)
            fit = ious(found.corners, pieces, shared) * (shared > 0.4 * areas(piece.corners))
            if not fit.any():
                return Detections()  # with more to see, the model thinks better of it
            piece = found[np.array([fit.argmax()])]
            if not self._cut(piece, window)[0]:
                break
        return piece

    def _window_round(self, piece: Detections) -> Rect:
        low, high = envelopes(piece.corners).reshape(2, 2)
        reach = (high - low) * 0.7 + CONTEXT
        # On the grid of the network's strides where it fits, so that it sees what the tile saw.
        window = enclosing((low + high) / 2 + np.array([-reach, reach]), step=STRIDE)
        largest = self.runtime.largest_window
        left, top = ((low + high - largest) / 2).astype(int).tolist()
        return window.clipped(Rect(left, top, left + largest, top + largest)).clipped(
            self.grid.extent
        )
