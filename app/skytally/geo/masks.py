"""Between masks and shapes."""

import numpy as np
import rasterio.features
import shapely

from skytally.geo.boxes import Flags, Floats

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
    """True to within a few pixels, which keeps a ragged edge light enough to store and draw."""
    height, width = mask.shape
    x, y = (np.append(np.arange(0, side, _STEP), side) for side in (width, height))
    cells = mask[np.ix_((y[:-1] + y[1:]) // 2, (x[:-1] + x[1:]) // 2)]
    edges = np.array([width, height])
    return shapely.transform(polygons(cells), lambda points: np.minimum(points * _STEP, edges))


def polygons(mask: Flags) -> shapely.Geometry:
    """Exactly the cells that are set."""
    if not mask.any():
        return shapely.Polygon()
    shapes = rasterio.features.shapes(mask.astype(np.uint8), mask)
    return shapely.union_all([shapely.geometry.shape(shape) for shape, _ in shapes])
