"""Relating the pixel grids of several scenes. A frame is a grid that holds them all."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import shapely
from msgspec.structs import replace
from rasterio import Affine

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.geo.crs import parse_crs, reproject
from skytally.geo.georeference import Georeference
from skytally.geo.tiling import enclosing

_TOLERANCE = 0.05  # pixels; world files round their coordinates
_LONGEST_EDGE = 512  # pixels, over which a straight line stays straight in another CRS
_LATTICE = np.array([(x, y) for y in (0, 0.5, 1) for x in (0, 0.5, 1)])


class PixelMap:
    """Takes points of shape (..., 2) from the pixels of one grid to those of another."""

    def __init__(self, source: Georeference, target: Georeference) -> None:
        self.source, self.target = source, target

    def __call__(self, pixels: Floats) -> Floats:
        if self._scaling is None:
            return self._through_map(pixels)
        scale, shift = self._scaling
        return pixels * scale + shift

    def shape(self, geometry: shapely.Geometry) -> shapely.Geometry:
        if self.is_upright:
            return shapely.transform(geometry, self)
        moved = shapely.transform(shapely.segmentize(geometry, _LONGEST_EDGE), self)
        return shapely.make_valid(moved, method="structure", keep_collapsed=False)

    def check(self) -> None:
        """Raise if the way between the grids needs a ballpark datum shift that is not allowed."""
        if self.source.crs and self.source.crs != self.target.crs:
            self.source.to_map(self.source.centre, self.target.crs)

    @cached_property
    def inverse(self) -> "PixelMap":
        return PixelMap(self.target, self.source)

    @cached_property
    def bounds(self) -> Floats:
        """Left, top, right and bottom of the source, in the target's pixels."""
        points = self(_LATTICE * self.source.extent[2:])
        return np.concatenate([points.min(axis=0), points.max(axis=0)])

    @property
    def is_upright(self) -> bool:
        """Whether rows stay rows and columns stay columns, in the same order."""
        return self._scaling is not None

    @cached_property
    def is_aligned(self) -> bool:
        """Whether the two are windows of one grid, so that nothing needs resampling."""
        if self._scaling is None:
            return False
        scale, shift = self._scaling
        return bool((scale == 1).all() and (shift % 1 == 0).all())

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats] | None:
        if self.source == self.target:
            return np.ones(2), np.zeros(2)
        points = _LATTICE * self.source.extent[2:]
        moved = self._through_map(points)
        scale, shift = (moved[-1] - moved[0]) / points[-1], moved[0]
        if np.abs(moved - points - shift.round()).max() < _TOLERANCE:
            return np.ones(2), shift.round()
        is_scaled = np.abs(moved - points * scale - shift).max() < _TOLERANCE * scale.min()
        return (scale, shift) if is_scaled else None

    def _through_map(self, pixels: Floats) -> Floats:
        points = self.source.to_map(pixels)
        if self.source.crs and self.target.crs:
            points = reproject(points, self.source.crs, self.target.crs, ballpark=True)
        return self.target.to_pixels(points)


def footprint(georeference: Georeference, frame: Georeference) -> shapely.Geometry:
    """A scene's outline in the pixels of `frame`."""
    return PixelMap(georeference, frame).shape(shapely.box(*georeference.extent))


def common_frame(georeferences: Sequence[Georeference], reach: int | None = None) -> Georeference:
    """The grid of the first, grown to hold the others, by at most `reach` pixels on each side."""
    first = georeferences[0]
    if all(other == first for other in georeferences):
        return first
    if len({other.crs is None for other in georeferences}) > 1 or any(
        other.method == "nothing" for other in georeferences
    ):
        raise SkytallyError("A scene that is not placed on the map cannot be joined to others.")
    grid = _north_up(first) if first.gcps or first.rpcs else first
    bounds = np.array([PixelMap(other, grid).bounds for other in georeferences])
    whole = enclosing([bounds[:, :2].min(0) + _TOLERANCE, bounds[:, 2:].max(0) - _TOLERANCE])
    if reach is not None:
        whole = whole.clipped(enclosing(bounds[0]).grown(reach))
    transform = Affine(*grid.transform) * Affine.translation(whole.left, whole.top)
    return replace(grid, width=whole.width, height=whole.height, transform=transform[:6])


def _north_up(scene: Georeference) -> Georeference:
    """RPCs and control points hold only within their own scene, so its UTM zone stands in."""
    size, crs, centre = float(np.hypot(*scene.steps.T).min()), None, scene.to_map(scene.centre)
    if scene.crs:
        longitude, latitude = scene.to_lonlat(scene.centre)
        zone = int(longitude + 180) // 6 % 60 + 1
        crs = parse_crs(f"EPSG:{(32600 if latitude >= 0 else 32700) + zone}").to_wkt()
        centre = reproject(centre, scene.crs, crs, ballpark=True)
    x, y = centre.tolist()
    return Georeference(1, 1, crs, (size, 0.0, x, 0.0, -size, y), gsd=scene.gsd)
