"""The .prj file, which a shapefile, a CSV file and a picture of one name all read."""

from contextlib import suppress
from pathlib import Path

from skytally._util.files import check_replaceable
from skytally.errors import SkytallyError
from skytally.geo.crs import is_same_crs, read_prj
from skytally.raster import dataset
from skytally.raster.sources import WORLD_SUFFIXES, find_sidecar


def is_right(export: Path, crs: str | None) -> bool:
    """Whether there is a .prj file beside `export` that states `crs`."""
    if prj := find_sidecar(export, ".prj"):
        with suppress(SkytallyError):
            stated = read_prj(prj)
            return is_same_crs(stated, crs) if stated and crs else stated == crs
    return False


def check(export: Path, crs: str | None, scene_crs: str | None, overwrite: bool) -> None:
    """Refuse to write or remove one if that would misplace another file."""
    if is_right(export, crs):
        return
    prj = find_sidecar(export, ".prj")
    sharers = [find_sidecar(export, *WORLD_SUFFIXES)] if prj or crs != scene_crs else []
    if prj:
        others = (suffix for suffix in (".shp", ".csv") if suffix != export.suffix.lower())
        sharers.append(
            find_sidecar(export, *others, *(() if export.exists() else dataset.SUFFIXES))
        )
    if sharer := next(filter(None, sharers), None):
        raise SkytallyError(
            f"{export.name} would share {export.stem}.prj with {sharer.name}, but not its CRS. "
            "Give the export another name."
        )
    if prj:
        check_replaceable(prj, overwrite)
