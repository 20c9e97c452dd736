"""Vector files of the user's, brought into a scene's pixel coordinates."""

import glob
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.offline import GDAL_OPTIONS, no_exemptions
from skytally.raster.placement import Placement

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

SUFFIXES = (
    ".geojson",
    ".json",
    ".shp",
    ".zip",
    ".gpkg",
    ".fgb",
    ".kml",
    ".kmz",
    ".parquet",
    ".geoparquet",
)
MAX_FEATURES = 5_000_000
MAX_TEXT_BYTES = 2 * 2**30


@contextmanager
def _offline() -> Iterator[None]:
    import pyogrio

    options = GDAL_OPTIONS | {"OGR_GEOJSON_MAX_OBJ_SIZE": "0"}
    before = {name: pyogrio.get_gdal_config_option(name) for name in options}
    pyogrio.set_gdal_config_options(options)
    try:
        with no_exemptions, warnings.catch_warnings(action="ignore"):
            yield
    finally:
        pyogrio.set_gdal_config_options(before)


@contextmanager
def _plainly_named(path: Path) -> Iterator[Path]:
    """GDAL looks only at the top of a zip file, and pyogrio takes a "!" for an archive."""
    with tempfile.TemporaryDirectory() as folder:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                inner = {
                    Path(name).parent
                    for name in archive.namelist()
                    if name.lower().endswith(".shp") and "__MACOSX" not in name
                }
        else:
            inner = set()
        if "!" in str(path.absolute()):
            for part in path.parent.glob(f"{glob.escape(path.stem)}.*"):
                if part == path or part.suffix.lower() in (".shx", ".dbf", ".prj", ".cpg"):
                    shutil.copyfile(part, Path(folder) / f"layer{part.suffix}")
            path = Path(folder) / f"layer{path.suffix}"
        yield (
            Path(f"/vsizip/{{{path.absolute()}}}") / inner.pop()
            if len(inner) == 1
            else path.absolute()
        )


def _read(path: Path, layer: str | None) -> "GeoDataFrame":
    import geopandas
    import pyogrio

    if path.suffix.lower() not in SUFFIXES:
        raise SkytallyError(f"{path} is not a supported vector file ({', '.join(SUFFIXES)}).")
    if path.stat().st_size > MAX_TEXT_BYTES and path.suffix.lower() in (
        ".geojson",
        ".json",
        ".kml",
    ):
        raise SkytallyError(f"{path} is over 2 GiB, the limit for text formats. Use GeoPackage.")
    if path.suffix.lower().endswith("parquet"):
        import pyarrow.parquet

        _check_count(path, pyarrow.parquet.read_metadata(path).num_rows)
        return geopandas.read_parquet(path.absolute())
    with _offline(), _plainly_named(path) as source:
        layers = [name for name, shape in pyogrio.list_layers(source) if shape]
        if layer not in layers and (layer or len(layers) != 1):
            raise SeveralLayers(path, layers)
        layer = layer or layers[0]
        _check_count(path, pyogrio.read_info(source, layer)["features"])
        frame = pyogrio.read_dataframe(source, layer, force_2d=True)
    if path.suffix.lower() in (".geojson", ".json"):
        # GDAL passes over a malformed feature without a word.
        listed = msgspec.json.decode(
            path.read_text(encoding="utf-8-sig"), type=_Collection
        ).features
        if len(listed) > len(frame):
            raise SkytallyError(
                f"{len(listed) - len(frame)} feature(s) of {path} are not valid GeoJSON."
            )
    return frame


class _Collection(msgspec.Struct):
    features: list[msgspec.Raw] = []


class SeveralLayers(SkytallyError):
    def __init__(self, path: Path, layers: list[str]) -> None:
        names = ", ".join(layers) or "none with shapes"
        super().__init__(f"Name one layer of {path} (--layer). It has: {names}.")
        self.choices = layers


def _check_count(path: Path, count: int) -> None:
    if count > MAX_FEATURES:
        raise SkytallyError(f"{path} has {count:,} features; the limit is {MAX_FEATURES:,}.")


def read_in_pixels(path: Path, placement: Placement, layer: str | None = None) -> "GeoDataFrame":
    try:
        frame = _read(path, layer)
    except OSError as error:
        raise SkytallyError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        RuntimeError,
        ValueError,
        zipfile.BadZipFile,
        msgspec.DecodeError,
        shapely.errors.ShapelyError,
    ) as error:
        cause = " ".join(str(error).split(";")[0].split()).rstrip(".")
        raise SkytallyError(f"{path} is not a readable vector file: {cause}.") from error

    mapped = frame.crs is not None and (frame.crs.is_geographic or frame.crs.is_projected)
    if not mapped and placement.crs:
        raise SkytallyError(f"{path} has no CRS (a shapefile keeps it in its .prj file).")
    if mapped and frame.crs.is_geographic and np.abs(frame.total_bounds[1::2]).max() > 90:
        raise SkytallyError(
            f"{path} claims longitude and latitude, but a latitude in it is over 90. "
            "Save it again with its true CRS."
        )
    crs = frame.crs.to_wkt() if mapped else None
    shapes = frame.geometry.to_numpy()
    far = np.zeros(len(shapes), bool)
    if crs:
        shapes, far = _near_scene(shapes, placement, crs, frame.crs.is_geographic)
        # A long edge that is straight in one CRS is bent in another.
        shapes = shapely.segmentize(shapes, 0.01 if frame.crs.is_geographic else 1000)
    with np.errstate(invalid="ignore"):
        shapes = shapely.transform(shapes, lambda points: _finite(placement.to_pixels(points, crs)))
    shapes[far] = shapely.box(-2e9, -2e9, -1e9, -1e9)
    return frame.set_crs(None, allow_override=True).set_geometry(list(shapes))


def _near_scene(
    shapes: np.ndarray, placement: Placement, crs: str, is_lonlat: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Cuts polygons to the scene's surroundings, beyond which its CRS folds the world over.

    Also tells which of them lie wholly beyond.
    """
    corners = placement.to_map(
        np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * 2 * placement.centre, crs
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
    shapes[reaching] = shapely.make_valid(shapes[reaching], method="structure") & near
    return shapes, reaching & (shapely.area(shapes) == 0)


def _finite(points: np.ndarray) -> np.ndarray:
    """Points that the scene's CRS cannot express are far away, which is all that matters."""
    return np.nan_to_num(points, nan=1e12, posinf=1e12, neginf=-1e12)


def require_shapes(shapes: np.ndarray, path: Path) -> None:
    """Ground that is silently left out would shorten a count."""
    for index in np.flatnonzero(shapely.is_missing(shapes) | shapely.is_empty(shapes)):
        raise SkytallyError(f"Feature {index + 1} of {path} has no readable shape.")


def read_area(path: Path, placement: Placement, layer: str | None = None) -> shapely.Geometry:
    """The union of the file's polygons, holes kept, in scene pixels."""
    shapes = read_in_pixels(path, placement, layer).geometry.to_numpy()
    require_shapes(shapes, path)
    parts = shapely.get_parts(shapely.make_valid(shapes, method="structure"))
    polygons = parts[shapely.area(parts) > 0]
    if not len(polygons):
        raise SkytallyError(f"{path} holds no polygon, so it marks no area.")
    area = shapely.union_all(polygons).intersection(
        shapely.box(0, 0, placement.width, placement.height)
    )
    if not area.area:
        raise SkytallyError(f"The area in {path} lies outside the scene.")
    return area
