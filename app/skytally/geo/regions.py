"""Questions about large, ragged polygons, answered in time that follows the size of the answer.

None of these prepares the geometry that it is given, so threads may share one.
"""

import copy
from collections.abc import Iterable

import numpy as np
import shapely

from skytally.geo.boxes import Flags, Floats

# A hair's shift, in no direction that a border takes, settles points that lie on one.
NUDGE = np.array([1.3e-7, 0.7e-7])
_SLIVER = 0.05  # area over perimeter, which is half the width of a long thin part
_MANY_POINTS, _GRID = 20_000, 128
_PIECE_VERTICES = 256


def polygons(shapes: shapely.Geometry | Iterable[shapely.Geometry]) -> np.ndarray:
    """The parts that have an area: an overlay also leaves lines and points."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[shapely.area(parts) > 0]


def union(
    shapes: shapely.Geometry | Iterable[shapely.Geometry], grid_size: float | None = None
) -> shapely.Geometry:
    parts = polygons(shapes)
    return shapely.union_all(parts, grid_size=grid_size) if len(parts) else shapely.Polygon()


def without_slivers(region: shapely.Geometry) -> shapely.Geometry:
    """Drops what rounding leaves when one outline is taken from nearly the same."""
    parts = polygons(region)
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > _SLIVER * shapely.length(parts)]))


def prepared(region: shapely.Geometry) -> shapely.Geometry:
    """A copy with a spatial index, for one thread."""
    indexed = copy.copy(region)
    shapely.prepare(indexed)
    return indexed


def holds(region: shapely.Geometry, x: np.ndarray, y: np.ndarray) -> Flags:
    """Whether each point lies in `region`."""
    if region.is_empty:
        return np.zeros(len(x), bool)
    region = prepared(region)
    inside, unsure = np.zeros(len(x), bool), np.ones(len(x), bool)
    if len(x) > _MANY_POINTS:
        # Most points lie in a cell of a coarse grid that is wholly inside or wholly outside.
        low = np.array([x.min(), y.min()], float)
        step = (np.array([x.max(), y.max()]) - low + 1) / _GRID
        corners = np.indices((_GRID, _GRID)).reshape(2, -1).T * step + low
        cells = shapely.box(*(corners - 0.1).T, *(corners + step + 0.1).T)
        covered, touched = shapely.covers(region, cells), shapely.intersects(region, cells)
        columns = ((x - low[0]) / step[0]).astype(np.intp).clip(0, _GRID - 1)
        homes = columns * _GRID + ((y - low[1]) / step[1]).astype(np.intp).clip(0, _GRID - 1)
        inside, unsure = covered[homes], (touched & ~covered)[homes]
    points = np.column_stack([x[unsure], y[unsure]]) + NUDGE
    inside[unsure] = shapely.contains_xy(region, points)
    return inside


def areas_within(region: shapely.Geometry, shapes: np.ndarray) -> Floats:
    """How much of each shape lies in `region`."""
    indexed = prepared(region)
    covered = shapely.covers(indexed, shapes)
    areas = np.where(covered, shapely.area(shapes), 0.0)
    crossed = np.flatnonzero(~covered & shapely.intersects(indexed, shapes))
    # An overlay takes time by the vertices of both sides, so each shape meets only nearby pieces.
    pieces = np.array(_subdivide(region) if len(crossed) > 8 else [region], dtype=object)
    own, piece = shapely.STRtree(pieces).query(shapes[crossed])
    shared = shapely.area(shapely.intersection(shapes[crossed[own]], pieces[piece]))
    return areas + np.bincount(crossed[own], shared, minlength=len(shapes))


def _subdivide(region: shapely.Geometry, depth: int = 24) -> list[shapely.Geometry]:
    """As PostGIS's ST_Subdivide."""
    if shapely.get_num_coordinates(region) <= _PIECE_VERTICES or not depth:
        return [region]
    left, top, right, bottom = region.bounds
    x, y = (left + right) / 2, (top + bottom) / 2
    if right - left > bottom - top:
        halves = shapely.box([left, x], top, [x, right], bottom)
    else:
        halves = shapely.box(left, [top, y], right, [y, bottom])
    parts = (shapely.MultiPolygon(list(polygons(region & half))) for half in halves)
    return [piece for part in parts for piece in _subdivide(part, depth - 1)]
