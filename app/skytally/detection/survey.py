"""Which part of a tile shows the ground."""

import numpy as np
import shapely

from skytally.detection.grids import Grid
from skytally.geo.masks import outline
from skytally.geo.tiling import Rect
from skytally.raster.base import Patch, Raster


def survey(
    scene: Raster, grid: Grid, core: Rect, window: Rect, patch: Patch
) -> tuple[shapely.Geometry, shapely.Geometry]:
    """The surveyed and the obscured part of `core`, in scene pixels. `patch` holds `window`."""
    if patch.valid is None:
        imagery = shapely.Polygon(grid.outline(core))
    else:
        imagery = outline(patch.valid[core.slices(window)])
        imagery = shapely.transform(imagery, lambda points: grid.to_scene(points + core[:2]))
    if imagery.is_empty or not scene.obscured.may_be_in(*patch, grid.resolution, scene.stretch):
        return imagery, shapely.Polygon()
    hidden = scene.obscured.within(np.array(imagery.bounds))
    if hidden.is_empty:
        return imagery, hidden
    # Shapes that only touch would leave lines and points in the result.
    parts = shapely.get_parts(imagery & hidden)
    return imagery - hidden, shapely.MultiPolygon([part for part in parts if part.area])
