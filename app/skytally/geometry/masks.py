"""From a mask of pixels to the polygons round them."""

import numpy as np
import shapely

from skytally.geometry.boxes import Flags

_STEP = 8


def outline(mask: Flags) -> shapely.Geometry:
    """True to within a few pixels, which keeps a ragged edge light enough to store and draw."""
    height, width = mask.shape
    x, y = (np.append(np.arange(0, side, _STEP), side) for side in (width, height))
    cells = mask[np.ix_((y[:-1] + y[1:]) // 2, (x[:-1] + x[1:]) // 2)]
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    runs = shapely.box(x[edges[::2]], y[rows[::2]], x[edges[1::2]], y[rows[::2] + 1])
    return shapely.union_all(runs).simplify(0) if len(runs) else shapely.Polygon()
