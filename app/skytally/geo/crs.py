"""Coordinate reference systems, and converting between them as exactly as this machine can."""

import os
import sys
import threading
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs
import pyproj
from pyproj.transformer import AreaOfInterest, TransformerGroup

from skytally._util.files import make_folder, written_aside
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats

LONLAT = "OGC:CRS84"

_ballpark_allowed = False


class BallparkShift(SkytallyError):
    """PROJ knows no way between two datums, and could only take them for the same."""


class Operation(NamedTuple):
    """How PROJ converts between two CRSs at one place."""

    name: str
    accuracy_m: float | None
    is_ballpark: bool


class MissingGrids(NamedTuple):
    urls: dict[str, str]  # by file name
    accuracy_m: float  # with them


def allow_ballpark(allowed: bool = True) -> None:
    """From now on, convert between datums even where no shift between them is known.

    Positions may then be hundreds of metres off.
    """
    global _ballpark_allowed
    _ballpark_allowed = allowed


def is_ballpark_allowed() -> bool:
    return _ballpark_allowed


@lru_cache(maxsize=32)
def parse_crs(text: str) -> pyproj.CRS:
    try:
        crs = pyproj.CRS.from_user_input(text).to_2d()
    except pyproj.exceptions.CRSError as error:
        raise SkytallyError(
            f"{text[:60]!r} is not a known CRS. Try the form EPSG:32633."
        ) from error
    if not (crs.is_geographic or crs.is_projected):
        raise SkytallyError(f"{crs.name} is not a CRS for maps.")
    return crs


def read_prj(path: Path) -> str | None:
    """The CRS in a .prj file, as WKT. None if it is a local one, which no map relates to."""
    try:
        crs = pyproj.CRS.from_user_input(path.read_text("utf-8-sig", "replace").strip())
    except pyproj.exceptions.CRSError as error:
        raise SkytallyError(f"{path} holds no CRS that can be read.") from error
    return crs.to_wkt() if crs.is_geographic or crs.is_projected else None


def esri_wkt(crs: str) -> str:
    """As a .prj file holds it, where that dialect can express it."""
    with suppress(pyproj.exceptions.CRSError):
        return parse_crs(crs).to_wkt("WKT1_ESRI")
    return parse_crs(crs).to_wkt()


def is_same_crs(first: str, second: str) -> bool:
    """Whether a .prj file of one would serve for the other."""
    return parse_crs(esri_wkt(first)).equals(esri_wkt(second), ignore_axis_order=True)


def _find_grids() -> None:
    """pyproj's wheel looks only in its own folder and the user's, and not where a GIS does."""
    qgis = platformdirs.user_data_path("QGIS", False, roaming=True)
    folders = [
        *pyproj.datadir.get_data_dir().split(os.pathsep),
        *os.environ.get("PROJ_DATA", os.environ.get("PROJ_LIB", "")).split(os.pathsep),
        *(f"{prefix}/share/proj" for prefix in (sys.prefix, "/usr", "/usr/local", "/opt/homebrew")),
        *map(str, qgis.glob("QGIS*/profiles/*/proj")),
    ]
    present = dict.fromkeys(folder for folder in folders if folder and Path(folder).is_dir())
    # This also makes the calling thread forget which grids it found missing.
    pyproj.datadir.set_data_dir(os.pathsep.join(present))


@lru_cache(maxsize=128)
def _transformer(source: str, target: str, ballpark: bool, thread: int) -> pyproj.Transformer:
    """Each thread has a PROJ context of its own, which must be told of the grids."""
    _find_grids()
    try:
        return pyproj.Transformer.from_crs(
            parse_crs(source), parse_crs(target), always_xy=True, allow_ballpark=ballpark
        )
    except pyproj.exceptions.ProjError as error:
        names = f"{parse_crs(source).name} to {parse_crs(target).name}"
        raise SkytallyError(f"Coordinates cannot be converted from {names}.") from error


def reproject(points: Floats, source: str, target: str, ballpark: bool) -> Floats:
    if source == target or not points.size:
        return points
    transformer = _transformer(source, target, ballpark, threading.get_ident())
    return np.stack(transformer.transform(points[..., 0], points[..., 1]), axis=-1)


@lru_cache(maxsize=128)
def operation_at(source: str, target: str, x: float, y: float) -> Operation:
    used = _transformer(source, target, True, threading.get_ident())
    used.transform(x, y)
    with suppress(pyproj.exceptions.ProjError):  # none is noted where there is nothing to do
        used = used.get_last_used_operation()
    accuracy = used.accuracy if used.accuracy >= 0 else None
    return Operation(used.description, accuracy, "ballpark" in used.description.lower())


@lru_cache(maxsize=32)
def _is_one_datum(source: str, target: str) -> bool:
    """In all but name: `+ellps=WGS84`, or a custom CRS that GDAL named as it read its .prj file."""
    first, second = (parse_crs(esri_wkt(crs)) for crs in (source, target))
    if first.ellipsoid != second.ellipsoid:
        return False
    is_unnamed = any("unknown" in crs.datum.name.lower() for crs in (first, second) if crs.datum)
    is_renamed = is_unnamed and first.coordinate_operation == second.coordinate_operation
    return is_renamed or first == second or first.ellipsoid == parse_crs(LONLAT).ellipsoid


def check_ballpark(source: str, target: str) -> None:
    if not (_ballpark_allowed or _is_one_datum(source, target)):
        raise BallparkShift(
            f"No datum shift is known between the scene's CRS ({parse_crs(source).name}) and "
            f"{parse_crs(target).name}, so positions could be hundreds of metres off. "
            "Keep to the scene's CRS, or take the datums for the same.",
            "ballpark",
        )


def missing_grids(source: str, target: str, lonlat: Floats, used: Operation) -> MissingGrids | None:
    """The open grids that a more accurate conversion than `used` needs at this place."""
    if used.accuracy_m == 0:
        return None
    _find_grids()
    with warnings.catch_warnings(action="ignore"):
        group = TransformerGroup(
            parse_crs(source), parse_crs(target), area_of_interest=AreaOfInterest(*lonlat, *lonlat)
        )
    for better in sorted(group.unavailable_operations, key=lambda operation: operation.accuracy):
        grids = [grid for grid in better.grids if not grid.available]
        is_open = grids and all(grid.open_license and grid.url.endswith(".tif") for grid in grids)
        if is_open and 0 <= better.accuracy < (used.accuracy_m or np.inf):
            return MissingGrids({grid.short_name: grid.url for grid in grids}, better.accuracy)
    return None


def download_grid(name: str, url: str) -> None:
    """Into PROJ's folder for the user, where a GIS finds it too."""
    from http.client import HTTPException
    from urllib.request import urlopen

    folder = pyproj.datadir.get_user_data_dir()  # type: ignore[attr-defined]
    with written_aside(make_folder(Path(folder)) / name) as draft:
        try:
            with urlopen(url, timeout=30) as reply:
                grid = reply.read()
        except (OSError, HTTPException, ValueError) as error:
            raise SkytallyError(f"Cannot fetch {url}: {error}.") from error
        # A hotel's login page, kept as a grid, would break every program that uses PROJ.
        if not grid.startswith((b"II*\0", b"MM\0*")):
            raise SkytallyError(f"What came from {url} is not a grid.")
        draft.write_bytes(grid)
    _transformer.cache_clear()
    operation_at.cache_clear()
