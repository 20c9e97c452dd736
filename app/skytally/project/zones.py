"""Zones and areas between the job's map coordinates and a survey's pixels."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import shapely
from msgspec.structs import replace

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.geo.crs import parse_crs
from skytally.geo.georeference import Georeference
from skytally.geo.polygons import valid_polygons
from skytally.geo.regions import union
from skytally.project.records import MapZone, Zone
from skytally.vector.vectors import shapes_in_pixels

_DECIMALS = 6  # of a pixel: what is drawn on a whole pixel comes back on it
_FAR_AWAY = shapely.box(-2e9, -2e9, -1e9, -1e9)
_STRAIGHT_PIXELS = 256  # under RPCs or control points, a longer edge is bent on the map


@lru_cache(maxsize=64)
def short_crs(crs: str | None) -> str | None:
    """Its code if it has one, as every zone carries a copy."""
    return crs and parse_crs(crs).to_string()


def repaired(shape: shapely.Geometry) -> shapely.Geometry:
    """The ground that a user's polygon encloses."""
    if not isinstance(shape, shapely.Geometry):
        raise SkytallyError("Ground is given as a shapely polygon.")
    if not np.isfinite(shapely.get_coordinates(shape)).all():
        raise SkytallyError("The polygon has a corner that is not a finite number.")
    is_sound = shape.is_valid and shape.geom_type in ("Polygon", "MultiPolygon")
    return shape if is_sound else union(valid_polygons(shape))


def checked_zone(zone: MapZone) -> MapZone:
    shape = repaired(shapely.from_wkt(zone.outline))
    if not shape.area:
        raise SkytallyError("The polygon encloses no ground.")
    return replace(zone, outline=shape.wkt, crs=short_crs(zone.crs))


def to_map_zone(zone: Zone, georeference: Georeference, survey: int) -> MapZone:
    is_warped = bool(georeference.gcps or georeference.rpcs)

    def to_map(pixels: Floats) -> Floats:
        points = georeference.to_map(pixels)
        # The two directions are separate fits, so find the point that leads back to the pixel.
        aim = pixels
        for _ in range(3 if is_warped else 0):
            aim = aim + pixels - georeference.to_pixels(points)
            points = georeference.to_map(aim)
        return points

    shape = repaired(shapely.from_wkt(zone.outline))
    if is_warped and shape.length < 1e4 * _STRAIGHT_PIXELS:
        shape = shapely.segmentize(shape, _STRAIGHT_PIXELS)
    crs = short_crs(georeference.crs)
    return MapZone(zone.name, shapely.transform(shape, to_map).wkt, crs, None if crs else survey)


def zone_shapes(zones: Sequence[MapZone], georeference: Georeference, survey: int) -> np.ndarray:
    """Each zone in a survey's pixels. One that cannot be related to it is far away."""
    shapes, places = np.full(len(zones), _FAR_AWAY, object), defaultdict(list)
    for place, zone in enumerate(zones):
        if bool(zone.crs) == bool(georeference.crs) and zone.survey in (None, survey):
            places[zone.crs].append(place)
    for crs, own in places.items():
        outlines = shapely.from_wkt([zones[place].outline for place in own])
        is_direct = np.full(len(own), crs == short_crs(georeference.crs))
        if crs and is_direct.any() and parse_crs(crs).is_geographic:
            # Longitudes wrap round on the far side of the world.
            middle = georeference.to_map(georeference.centre)[0]
            is_direct = np.abs(shapely.bounds(outlines)[:, ::2] - middle).max(axis=1) < 90
        outlines[is_direct] = _in_own_pixels(outlines[is_direct], georeference)
        if not is_direct.all():
            outlines[~is_direct] = shapes_in_pixels(outlines[~is_direct], crs, georeference)
        shapes[own] = outlines
    return shapes


def _in_own_pixels(shapes: np.ndarray, georeference: Georeference) -> np.ndarray:
    shapes = shapely.transform(shapes, lambda p: georeference.to_pixels(p).round(_DECIMALS))
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = valid_polygons(shapes[invalid])
    return shapes
