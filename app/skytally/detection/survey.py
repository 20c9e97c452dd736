"""Which part of a tile shows the ground."""

import shapely

from skytally.detection.grids import Grid
from skytally.geometry.masks import outline
from skytally.geometry.tiling import Rect
from skytally.raster.scene import Patch, Scene


def survey(
    scene: Scene, grid: Grid, core: Rect, window: Rect, patch: Patch
) -> tuple[shapely.Geometry, shapely.Geometry]:
    """The surveyed and the obscured part of `core`, in scene pixels. `patch` holds `window`."""
    if patch.valid is None:
        return shapely.Polygon(grid.outline(core)), shapely.Polygon()
    imagery = outline(patch.valid[core.slices(window)])
    return shapely.transform(imagery, lambda p: grid.to_scene(p + core[:2])), shapely.Polygon()
