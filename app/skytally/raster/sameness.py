"""Whether two scenes of the same ground are one picture, or were taken at different times."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
import shapely

from skytally.geo.frames import footprint
from skytally.geo.tiling import Rect, cores, enclosing
from skytally.raster.cells import Plane, shrunk
from skytally.raster.layer import Layer
from skytally.raster.members import Member, Source
from skytally.raster.scene import Scene

_CELL_M = 1.2  # fine enough to show cars, and coarse enough to hide resampling and compression
_WINDOW = 128  # cells
_MOST_WINDOWS = 16
_FEWEST_CELLS = 400
_LEAST_DETAIL = 1.0  # in 8-bit levels; open water has less
_SAME_FROM = 0.9  # the correlation of their detail
_OBJECT_LEVELS, _OBJECT_CELLS = 14, 4  # what a car that has come or gone leaves in the difference


def same_picture(first: Scene, second: Scene) -> bool:
    """True also if they share too little ground, or too little detail, to tell."""
    coarse, fine = sorted((first, second), key=_pixel_size, reverse=True)
    both = np.hstack([np.empty((2, 0)), *islice(_shared_detail(coarse, fine), _MOST_WINDOWS)])
    if both.shape[1] < _FEWEST_CELLS:
        return True
    weak, strong = sorted(both, key=lambda detail: float(detail.std()))
    # One may have more contrast than the other, so each is judged by the best fit.
    unexplained = strong - weak * (weak @ strong) / max(weak @ weak, 1e-9)
    if np.count_nonzero(np.abs(unexplained) > _OBJECT_LEVELS) >= _OBJECT_CELLS:
        return False
    return bool(
        strong.std() < _LEAST_DETAIL or unexplained.var() < (1 - _SAME_FROM**2) * strong.var()
    )


def _shared_detail(coarse: Scene, fine: Scene) -> Iterator[Plane]:
    """(2, N) for the cells that both show, in windows from all over their overlap."""
    grid = coarse.georeference
    shared = footprint(fine.georeference, grid) & shapely.box(*grid.extent)
    if not shared.area:
        return
    step = max(2, round(_CELL_M / _pixel_size(coarse)))
    windows = cores(enclosing(shared.bounds).clipped(grid.extent), _WINDOW * step)
    with Layer([Source(Member.of(fine), strict=True)], grid) as other:
        for turn in np.random.default_rng(0).permutation(len(windows))[: 16 * _MOST_WINDOWS]:
            left, top, right, bottom = windows[turn]
            width, height = (right - left) // step, (bottom - top) // step
            if min(width, height) < 5:
                continue
            window = Rect(left, top, left + width * step, top + height * step)
            details, valid = [], np.ones((height, width), bool)
            for scene, raster in ((coarse, coarse), (fine, other)):
                patch = raster.read(window, width, height)
                details.append(_detail(scene.stretch.apply(patch.values).mean(axis=0)))
                valid &= True if patch.valid is None else shrunk(patch.valid, 3)
            if valid.any():
                yield np.stack(details)[:, valid]


def _pixel_size(scene: Scene) -> float:
    size = scene.georeference.pixel_size
    return float(np.hypot(*scene.georeference.steps.T).max() if size is None else size.max())


def _detail(grey: np.ndarray) -> Plane:
    """Without the broad shapes, which the ground keeps from year to year."""
    grey = grey.astype(np.float32)
    return np.asarray(cv2.GaussianBlur(grey, (3, 3), 0) - cv2.blur(grey, (5, 5)), np.float32)
