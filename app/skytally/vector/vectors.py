"""Vector files of the user's, brought into a scene's pixel coordinates."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.crs import parse_crs
from skytally.geo.georeference import Georeference
from skytally.geo.polygons import valid_polygons
from skytally.vector.vector_files import KML_SUFFIXES, read_vectors

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def read_in_pixels(
    path: Path, georeference: Georeference, layer: str | None = None, *, fields: bool = True
) -> "GeoDataFrame":
    """For zones and areas. The pins and paths among Google Earth's polygons are left out."""
    frame = read_vectors(path, layer, fields)
    if path.suffix.lower() in KML_SUFFIXES:
        frame = frame[~np.isin(shapely.get_dimensions(frame.geometry.to_numpy()), (0, 1))]
    return in_pixels(frame, map_crs(frame, path, georeference), georeference)


def map_crs(frame: "GeoDataFrame", path: Path, georeference: Georeference) -> str | None:
    """None if the file is in the coordinates of a scene that has no CRS."""
    if frame.crs is None or not (frame.crs.is_geographic or frame.crs.is_projected):
        if georeference.crs:
            raise SkytallyError(
                f"{path} has no CRS. A shapefile or a CSV file keeps it in a .prj file."
            )
        return None
    if frame.crs.is_geographic and np.abs(frame.total_bounds[1::2]).max() > 90:
        if not georeference.crs:
            return None  # GeoJSON claims longitude and latitude merely by naming no CRS
        raise SkytallyError(
            f"{path} claims longitude and latitude, but a latitude in it is over 90. "
            "Save it again with its true CRS."
        )
    return frame.crs.to_wkt()


def in_pixels(frame: "GeoDataFrame", crs: str | None, georeference: Georeference) -> "GeoDataFrame":
    """The frame with valid shapes in scene pixels."""
    shapes = shapes_in_pixels(frame.geometry.to_numpy(), crs, georeference)
    return frame.set_crs(None, allow_override=True).set_geometry(list(shapes))


def shapes_in_pixels(shapes: np.ndarray, crs: str | None, georeference: Georeference) -> np.ndarray:
    """Made valid. `crs` is None for shapes in the scene's own coordinates."""
    shapes = shapes.copy()
    _repair(shapes)
    far = np.zeros(len(shapes), bool)
    if crs:
        is_lonlat = parse_crs(crs).is_geographic
        shapes, far = _near_scene(shapes, georeference, crs, is_lonlat)
        # A long edge that is straight in one CRS is bent in another.
        step = 0.01 if is_lonlat else 1000
        long = (shapely.length(shapes) > step) & (shapely.area(shapes) > 0)
        shapes[long] = shapely.segmentize(shapes[long], step)
    with np.errstate(invalid="ignore"):
        shapes = shapely.transform(
            shapes, lambda points: far_if_unplaced(georeference.to_pixels(points, crs))
        )
    if georeference.method == "nothing" and _is_above_scene(shapes):
        shapes = shapely.transform(shapes, lambda points: points * [1, -1])
    _repair(shapes)
    shapes[far] = shapely.box(-2e9, -2e9, -1e9, -1e9)
    return shapes


def _repair(shapes: np.ndarray) -> None:
    """A polygon that has collapsed into a line stays as it is, for its place."""
    invalid = np.flatnonzero(~shapely.is_valid(shapes))
    repaired = valid_polygons(shapes[invalid])
    has_area = shapely.area(repaired) > 0
    shapes[invalid[has_area]] = repaired[has_area]


def _is_above_scene(shapes: np.ndarray) -> bool:
    """As columns and rows are, which labelling tools write, where a GIS has y as minus the row."""
    rows = shapely.get_coordinates(shapes)[:, 1]
    return bool(rows.size) and rows.min() + rows.max() < 0 and np.median(rows) < 0


def _near_scene(
    shapes: np.ndarray, georeference: Georeference, crs: str, is_lonlat: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Cuts polygons to the scene's surroundings, beyond which its CRS folds the world over.

    Also tells which of them lie wholly beyond.
    """
    corners = georeference.to_map(
        np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * 2 * georeference.centre, crs
    )
    if not np.isfinite(corners).all():
        return shapes, np.ones(len(shapes), bool)
    if is_lonlat:
        corners[:, 0] = np.unwrap(corners[:, 0], period=360)
    reach = np.ptp(corners, axis=0) + (1 if is_lonlat else 100_000)
    bounds = np.concatenate([corners.min(axis=0) - reach, corners.max(axis=0) + reach])
    turns = (-360, 0, 360) if is_lonlat else (0,)
    near = shapely.union_all([shapely.box(*(bounds + np.array([t, 0, t, 0]))) for t in turns])
    shapely.prepare(near)
    shapes, reaching = shapes.copy(), (shapely.area(shapes) > 0) & ~shapely.covers(near, shapes)
    shapes[reaching] = shapes[reaching] & near
    return shapes, reaching & (shapely.area(shapes) == 0)


def far_if_unplaced(points: np.ndarray) -> np.ndarray:
    """Points that the scene's CRS cannot express are far away, which is all that matters."""
    return np.nan_to_num(points, nan=1e12, posinf=1e12, neginf=-1e12)


def require_shapes(shapes: np.ndarray, path: Path) -> None:
    """Ground that is silently left out would shorten a count."""
    for index in np.flatnonzero(shapely.is_missing(shapes) | shapely.is_empty(shapes)):
        raise SkytallyError(f"Feature {index + 1} of {path} has no readable shape.")


def read_area(path: Path, georeference: Georeference, layer: str | None = None) -> shapely.Geometry:
    """The union of the file's polygons, holes kept, in scene pixels."""
    shapes = read_in_pixels(path, georeference, layer, fields=False).geometry.to_numpy()
    require_shapes(shapes, path)
    parts = shapely.get_parts(valid_polygons(shapes))
    polygons = parts[shapely.area(parts) > 0]
    if not len(polygons):
        raise SkytallyError(f"{path} holds no polygon, so it marks no area.")
    area = shapely.union_all(polygons).intersection(shapely.box(*georeference.extent))
    if not area.area:
        raise SkytallyError(f"The area in {path} lies outside the scene.")
    return area
