"""Between masks and shapes."""

import numpy as np
import rasterio.features
import shapely

from skytally.geo.boxes import Flags, Floats, Indices

_STEP = 8


def touched_cells(bounds: Floats) -> Flags:
    """A mask of the unit cells that any of these upright, non-negative bounds touch."""
    left, top, right, bottom = (bounds.astype(np.intp) + np.array([0, 0, 1, 1])).T
    steps = np.zeros((bottom.max() + 1, right.max() + 1), np.int32)
    for rows, columns, sign in (
        (top, left, 1),
        (top, right, -1),
        (bottom, left, -1),
        (bottom, right, 1),
    ):
        np.add.at(steps, (rows, columns), sign)
    return steps.cumsum(axis=0).cumsum(axis=1) > 0


def outline(mask: Flags) -> shapely.Geometry:
    """Straight edges exactly. A ragged one within a few pixels, to be light to store and draw."""
    x, y = _cuts(mask), _cuts(mask.T)
    cells = mask[np.ix_((y[:-1] + y[1:]) // 2, (x[:-1] + x[1:]) // 2)]

    def to_pixels(points: Floats) -> Floats:
        columns, rows = points.astype(np.intp).T
        return np.column_stack([x[columns], y[rows]]).astype(float)

    return shapely.transform(polygons(cells), to_pixels)


def _cuts(mask: Flags) -> Indices:
    """Where one column differs from the next, or at even steps if that is too often."""
    width = mask.shape[1]
    changes = np.flatnonzero((mask[:, 1:] != mask[:, :-1]).any(axis=0)) + 1
    inner = changes if len(changes) < width / _STEP else np.arange(_STEP, width, _STEP)
    return np.concatenate([[0], inner, [width]])


def polygons(mask: Flags) -> shapely.Geometry:
    """Exactly the cells that are set."""
    if not mask.any():
        return shapely.Polygon()
    shapes = rasterio.features.shapes(mask.astype(np.uint8), mask)
    return shapely.union_all([shapely.geometry.shape(shape) for shape, _ in shapes])
