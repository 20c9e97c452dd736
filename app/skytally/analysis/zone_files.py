"""Zones and areas from a vector file, in map coordinates."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely
from msgspec.structs import replace

from skytally.errors import SkytallyError
from skytally.geo.polygons import valid_polygons
from skytally.geo.regions import areas_within
from skytally.project.importing import field_names, field_texts
from skytally.project.project import Project
from skytally.project.records import MapZone
from skytally.project.zones import short_crs, zone_shapes
from skytally.vector.vector_files import KML_SUFFIXES, read_vectors
from skytally.vector.vectors import map_crs, require_shapes, shapes_in_pixels

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

MAX_ZONES = 100_000
_NAME_FIELDS = ("name", "zone", "label", "title")


def read_polygons(
    path: Path, project: Project, layer: str | None = None, *, fields: bool = True
) -> tuple["GeoDataFrame", list[MapZone]]:
    """The features of a file, and each as a nameless zone with a valid outline."""
    frame = read_vectors(path, layer, fields)
    if path.suffix.lower() in KML_SUFFIXES:  # Google Earth has pins and paths among its polygons
        frame = frame[~np.isin(shapely.get_dimensions(frame.geometry.to_numpy()), (0, 1))]
    if len(frame) > MAX_ZONES:
        raise SkytallyError(f"{path} has {len(frame):,} zones; the limit is {MAX_ZONES:,}.")
    shapes, grids = frame.geometry.to_numpy(), [s.georeference for s in project.surveys]
    require_shapes(shapes, path)
    grid = next((each for each in grids if each.crs), grids[0])
    crs = map_crs(frame, path, grid)
    if not grid.crs:  # the file may count rows up or down, which the way through pixels settles
        shapes = shapely.transform(shapes_in_pixels(shapes, crs, grid), grid.to_map)
    outlines = shapely.to_wkt(valid_polygons(shapes), rounding_precision=-1)
    return frame, [MapZone("", outline, short_crs(crs)) for outline in outlines]


def any_on_scenes(zones: Sequence[MapZone], project: Project) -> bool:
    return any(
        areas_within(each.footprint, zone_shapes(zones, each.georeference, each.number)).any()
        for each in project.surveys
    )


def read_area(path: Path, project: Project, layer: str | None = None) -> list[MapZone]:
    """The polygons of a file, for `Project.set_area` or for one run."""
    zones = read_polygons(path, project, layer, fields=False)[1]
    zones = [zone for zone in zones if shapely.from_wkt(zone.outline).area]
    if not zones:
        raise SkytallyError(f"{path} holds no polygon, so it marks no area.")
    if not any_on_scenes(zones, project):
        raise SkytallyError(f"The area in {path} lies outside the scene.")
    return zones


def read_zones(
    path: Path, project: Project, name_field: str | None = None, layer: str | None = None
) -> list[MapZone]:
    frame, zones = read_polygons(path, project, layer)
    for index in np.flatnonzero(shapely.area(shapely.from_wkt([z.outline for z in zones])) == 0):
        raise SkytallyError(f"Feature {index + 1} of {path} is not a polygon, so it is no zone.")
    if not any_on_scenes(zones, project):
        raise SkytallyError(f"No zone in {path} lies on the scene.")

    fields = field_names(frame)
    if name_field and name_field.lower() not in fields:
        raise SkytallyError(f"{path} has no field {name_field!r}. It has: {', '.join(fields)}.")
    texts = [name for name, column in fields.items() if frame[column].dtype.kind == "O"]
    field = name_field or next(
        (name for name in (*_NAME_FIELDS, *texts, "id") if name in fields), ""
    )
    names = (
        name.strip() or f"Zone {i}"
        for i, name in enumerate(field_texts(frame, field.lower()), start=1)
    )
    return [replace(zone, name=name) for name, zone in zip(names, zones, strict=True)]
