"""The boxes of a vector file, in a scene's pixels."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, fit_boxes
from skytally.geo.crs import LONLAT, parse_crs
from skytally.geo.georeference import Georeference
from skytally.vector import baseline
from skytally.vector.baseline import Baselines
from skytally.vector.vectors import in_pixels, map_crs

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_CLASS_FIELDS = ("class_name", "classname", "label", "category")
_NOISE_PIXELS = 0.25  # what a round trip through any CRS stays under


class ClassFieldUnclear(SkytallyError):
    def __init__(self, path: Path, fields: list[str]) -> None:
        super().__init__(
            f"Name the field of {path} that holds the class, or one class for all. "
            f"Its fields: {', '.join(fields) or 'none'}.",
            "class_field",
            "class_name",
        )
        self.choices = fields


@dataclass(frozen=True)
class Boxes:
    """A file's boxes in scene pixels, with the fields that our own exports have."""

    name: str
    shapes: np.ndarray
    corners: Floats  # for a point, all four are that point
    is_point: Flags
    tolerance: Floats  # how far, in pixels, the file's rounding may have moved each shape
    crosses_datums: bool  # then another program may have shifted them all
    classes: list[str]
    scores: Floats
    statuses: list[str]
    models: list[str]
    notes: list[str] | None  # None without that field
    ids: Floats
    baselines: Baselines
    skipped: int  # features that are no polygon, or lie off the scene


def read_boxes(
    frame: "GeoDataFrame",
    path: Path,
    georeference: Georeference,
    class_field: str | None = None,
    class_name: str | None = None,
) -> Boxes:
    """`frame` holds features of the file at `path`."""
    frame = frame.reset_index(drop=True)
    fields, total = field_names(frame), len(frame)
    # Our export of a scene with no CRS is in that scene's coordinates, whatever a GIS called them.
    is_unplaced = baseline.FIELD in fields and not georeference.crs
    crs = None if is_unplaced else map_crs(frame, path, georeference)
    tolerance = _NOISE_PIXELS + _rounding_error(frame.geometry.to_numpy(), crs, georeference)
    frame = in_pixels(frame, crs, georeference)

    shapes = frame.geometry.to_numpy().copy()
    is_polygon = (shapely.get_dimensions(shapes) == 2) & (shapely.area(shapes) > 0)
    # Our own points stand for boxes, as do our boxes that rounding has collapsed.
    is_ours = np.array([bool(text) for text in field_texts(frame, baseline.FIELD)], bool)
    is_ours |= not is_polygon.any() and {"id", "status", "model"} <= fields.keys()
    is_point = ~is_polygon & is_ours & ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    if not (is_polygon | is_point).any():
        raise SkytallyError(f"{path} holds no polygons to import as boxes.")
    shapes[is_point] = shapely.centroid(shapes[is_point])
    # Parts that lie apart are separate objects; the halves of a box on the antimeridian touch.
    several = shapely.get_num_geometries(shapes) > 1
    shapes[several] = shapely.buffer(shapes[several], 0.001, join_style="mitre")
    frame = frame.set_geometry(list(shapes))[is_polygon | is_point].explode(index_parts=False)
    skipped = total - frame.index.nunique()

    shapes, is_point = frame.geometry.to_numpy(), is_point[frame.index]
    corners = np.empty((len(shapes), 4, 2))
    corners[is_point] = shapely.get_coordinates(shapes[is_point])[:, None]
    corners[~is_point] = fit_boxes(shapes[~is_point], georeference.pixel_shape)
    on_scene = georeference.extent.holds(corners.mean(axis=1))
    if not on_scene.any():
        raise SkytallyError(f"Everything in {path} lies outside the scene.")
    frame = frame[on_scene]
    if class_name:
        classes = [class_name] * len(frame)
    else:
        classes = [
            name.strip() or "unlabelled"
            for name in field_texts(frame, _class_field(frame, path, class_field))
        ]
    scores = _numbers(frame, "score")
    return Boxes(
        path.name,
        shapes[on_scene],
        corners[on_scene],
        is_point[on_scene],
        tolerance[frame.index],
        bool(crs) and any(georeference.operation(to).accuracy_m != 0 for to in (crs, LONLAT) if to),
        classes,
        np.where((scores >= 0) & (scores <= 1), scores.round(4), np.nan),
        [status.strip().lower() for status in field_texts(frame, "status")],
        field_texts(frame, "model"),
        field_texts(frame, "note") if "note" in fields else None,
        _numbers(frame, "id"),
        baseline.decode(field_texts(frame, baseline.FIELD)),
        skipped + int((~on_scene).sum()),
    )


def _rounding_error(shapes: np.ndarray, crs: str | None, georeference: Georeference) -> Floats:
    """In pixels, from the decimals of each shape's coordinates. Up to a metre's is allowed for."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    is_lonlat = crs is not None and parse_crs(crs).is_geographic
    steps = np.zeros(len(shapes))
    for decimals in (7, 6, 5) if is_lonlat else (2, 1, 0):
        is_finer = (np.abs(points - points.round(decimals)) > 1e-4 / 10**decimals).any(axis=1)
        steps[np.bincount(owners, is_finer, len(shapes)) == 0] = 10.0**-decimals
    ends = georeference.to_map(georeference.centre + np.array([[0, 0], [1, 0], [0, 1]]), crs)
    with np.errstate(invalid="ignore", divide="ignore"):
        pixel = np.hypot(*(ends[1:] - ends[0]).T).min()
        return np.nan_to_num(steps * np.sqrt(0.5) / pixel)


def field_names(frame: "GeoDataFrame") -> dict[str, Any]:
    """By lower-case name, since shapefile tools change the case."""
    return {
        str(name).strip().lower(): name for name in frame.columns if name != frame.geometry.name
    }


def _class_field(frame: "GeoDataFrame", path: Path, wanted: str | None) -> str:
    fields = field_names(frame)
    likely = [wanted.lower()] if wanted else ["class"] if "class" in fields else _CLASS_FIELDS
    present = [name for name in likely if name in fields]
    if len(present) != 1:
        raise ClassFieldUnclear(path, list(map(str, fields.values())))
    return present[0]


def field_texts(frame: "GeoDataFrame", field: str) -> list[str]:
    if field not in field_names(frame):
        return [""] * len(frame)
    return frame[field_names(frame)[field]].convert_dtypes().astype("string").fillna("").tolist()


def _numbers(frame: "GeoDataFrame", field: str) -> Floats:
    import pandas

    return np.asarray(pandas.to_numeric(field_texts(frame, field), errors="coerce"), dtype=float)
