"""Opening the user's vector files, safely and with clear errors."""

import glob
import json
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shapely

from skytally._util.offline import GDAL_OPTIONS, no_exemptions
from skytally.errors import SkytallyError
from skytally.raster.sources import find_sidecar
from skytally.vector.csv_files import read_csv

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
    ".csv",
)
KML_SUFFIXES = (".kml", ".kmz")
_KML_FIELDS = ("id", "name", "description", "altitudemode", "icon", "snippet")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
MAX_FEATURES = 5_000_000
MAX_TEXT_BYTES = 2 * 2**30


@contextmanager
def _offline() -> Iterator[None]:
    import pyogrio

    options = GDAL_OPTIONS | {"OGR_GEOJSON_MAX_OBJ_SIZE": "0", "OGR_GEOJSON_DATE_AS_STRING": "YES"}
    before = {name: pyogrio.get_gdal_config_option(name) for name in options}
    pyogrio.set_gdal_config_options(options)
    try:
        with no_exemptions, warnings.catch_warnings(action="ignore"):
            yield
    finally:
        pyogrio.set_gdal_config_options(before)


@contextmanager
def under_plain_name(path: Path, suffix: str) -> Iterator[Path]:
    """A temporary copy of the file and its parts, as far as they exist.

    pyogrio takes a "!" in a path for an archive, and GDAL chooses some things by the extension.
    """
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder) / f"objects{suffix}"
        for part in path.parent.glob(f"{glob.escape(path.stem)}*"):
            if part == path:
                shutil.copyfile(part, plain)
            elif part.stem == path.stem and part.suffix.lower() in _SHAPEFILE_PARTS:
                shutil.copyfile(part, plain.with_suffix(part.suffix))
        yield plain


@contextmanager
def opened_offline(path: Path) -> Iterator[str]:
    """The name to give pyogrio, which looks only at a zip's top."""
    with _offline(), ExitStack() as stack:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                inner = {
                    name.rpartition("/")[0]
                    for name in archive.namelist()
                    if name.lower().endswith(".shp") and "__MACOSX" not in name
                }
        else:
            inner = set()
        if "!" in str(path.absolute()):
            path = stack.enter_context(under_plain_name(path, path.suffix))
        # A string, since on Windows a Path would turn the prefix's slashes round.
        name = str(path.absolute())
        yield f"/vsizip/{{{name}}}/{inner.pop()}".rstrip("/") if len(inner) == 1 else name


def _read(path: Path, layer: str | None, fields: bool) -> "GeoDataFrame":
    import geopandas
    import pyogrio

    if path.suffix.lower() not in SUFFIXES:
        raise SkytallyError(f"{path} is not a supported vector file ({', '.join(SUFFIXES)}).")
    if path.stat().st_size > MAX_TEXT_BYTES and path.suffix.lower() in (
        ".geojson",
        ".json",
        ".kml",
        ".csv",
    ):
        raise SkytallyError(f"{path} is over 2 GiB, the limit for text formats. Use GeoPackage.")
    if path.suffix.lower().endswith("parquet"):
        import pyarrow.parquet

        _check_count(path, pyarrow.parquet.read_metadata(path).num_rows)
        return geopandas.read_parquet(path.absolute())
    if path.suffix.lower() == ".csv":
        frame = read_csv(path)
        _check_count(path, len(frame))
        return frame
    if path.suffix.lower() in (".geojson", ".json"):
        return _read_geojson(path, fields)
    with opened_offline(path) as source:
        layers = [name for name, shape in pyogrio.list_layers(source) if shape]
        if path.suffix.lower() in KML_SUFFIXES and layers and layer in (None, *layers):
            return _read_folders(source, [i for i, n in enumerate(layers) if layer in (None, n)])
        if layer not in layers and (layer or len(layers) != 1):
            raise SeveralLayers(path, layers)
        layer = layer or layers[0]
        info = pyogrio.read_info(source, layer)
        _check_count(path, info["features"])
        if info["driver"] == "ESRI Shapefile" and (encoding := _esri_code_page(path, layer)):
            return _read_layer(source, layer, encoding=encoding)
        frame = _read_layer(source, layer, columns=None if fields else [])
        if info["driver"] == "ESRI Shapefile" and not (text := _all_text(frame)).isascii():
            # With no .cpg, Latin-1 is assumed, or comes from a header that writers fill in unasked.
            if _is_misread_utf8(text):
                frame = _read_layer(source, layer, encoding="UTF-8")
            elif info["encoding"] != "UTF-8":  # pyogrio's word for any encoding that GDAL knows
                raise SkytallyError(
                    f"The text in {path} is not UTF-8, and no .cpg file names a known encoding. "
                    "Write only the code page in one, such as 1252, or save the layer as UTF-8."
                )
    return frame


def _read_geojson(path: Path, fields: bool) -> "GeoDataFrame":
    """It has one layer, so GDAL need not read the file through to list its layers."""
    text = path.read_text(encoding="utf-8-sig")
    listed = json.loads(text, object_hook=_feature_count, strict=False)
    if not isinstance(listed, int):
        raise ValueError("it is not a GeoJSON object")
    _check_count(path, listed)
    with opened_offline(path) as source:
        frame = _read_layer(source, 0, columns=None if fields else [])
    if listed > len(frame):  # GDAL passes over a malformed feature without a word
        raise SkytallyError(f"{listed - len(frame)} feature(s) of {path} are not valid GeoJSON.")
    return frame


def _read_layer(source: str, layer: str | int, **options: Any) -> "GeoDataFrame":
    import pyogrio

    return pyogrio.read_dataframe(source, layer, force_2d=True, on_invalid="fix", **options)


def _read_folders(source: str, layers: list[int]) -> "GeoDataFrame":
    """GDAL makes a layer of each folder, which in Google Earth is only a way to keep tidy."""
    import pandas

    frame = pandas.concat([_read_layer(source, layer) for layer in layers], ignore_index=True)
    # Every placemark has these, so an empty one must not hide the field that holds the names.
    unused = [
        name
        for name in frame.columns
        if name.lower() in _KML_FIELDS and (frame[name].isna() | (frame[name] == "")).all()
    ]
    frame = frame.drop(columns=unused)
    # GDAL calls a field `id` so, to keep the name for the placemark's own.
    return frame.rename(columns={"id2": "id"}) if "id" in unused else frame


def _esri_code_page(path: Path, layer: str) -> str | None:
    """From a .cpg file that says `ANSI 1252` or `OEM 866`, which GDAL does not understand."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [
                n for n in archive.namelist() if Path(n).name.lower() == f"{layer.lower()}.cpg"
            ]
            declared = archive.open(names[0]).read(64) if names else b""
    else:
        declared = cpg.read_bytes() if (cpg := find_sidecar(path, ".cpg")) else b""
    page = re.match(rb"(?i)(?:ANSI|OEM) *(\d+)", declared)
    return f"CP{int(page[1])}" if page else None


def _all_text(frame: "GeoDataFrame") -> str:
    values = frame.select_dtypes(["object", "string"]).to_numpy().ravel()
    return " ".join(text for text in {*frame.columns, *values} if isinstance(text, str))


def _is_misread_utf8(text: str) -> bool:
    try:
        text.encode("latin-1").decode("utf-8")
    except UnicodeError:
        return False
    return True


def _feature_count(member: dict[str, object]) -> int:
    """Stands in for each JSON object as it is parsed, so that none is kept."""
    features = member.get("features")
    return len(features) if isinstance(features, list) else 0


class SeveralLayers(SkytallyError):
    def __init__(self, path: Path, layers: list[str]) -> None:
        names = ", ".join(layers) or "none with shapes"
        super().__init__(f"Name one layer of {path}. It has: {names}.", "layer")
        self.choices = layers


def _check_count(path: Path, count: int) -> None:
    if count > MAX_FEATURES:
        raise SkytallyError(f"{path} has {count:,} features; the limit is {MAX_FEATURES:,}.")


def read_vectors(path: Path, layer: str | None, fields: bool) -> "GeoDataFrame":
    try:
        frame = _read(path, layer, fields)
    except OSError as error:
        raise SkytallyError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        RuntimeError,
        ValueError,
        zipfile.BadZipFile,
        shapely.errors.ShapelyError,
    ) as error:
        cause = " ".join(str(error).split(";")[0].split()).rstrip(".")
        raise SkytallyError(f"{path} is not a readable vector file: {cause}.") from error
    points, owners = shapely.get_coordinates(frame.geometry.to_numpy(), return_index=True)
    for index in owners[~(abs(points) < 1e12).all(axis=1)]:
        raise SkytallyError(f"Feature {index + 1} of {path} has an impossible coordinate.")
    return frame
