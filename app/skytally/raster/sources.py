"""The files that make up a raster. A remote one is refused before GDAL sees it."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path

from skytally.errors import SkytallyError

WORLD_SUFFIXES = (
    *(".wld", ".tfw", ".jgw", ".pgw", ".bpw", ".j2w", ".wpw", ".nfw"),
    *(".tifw", ".tiffw", ".jpgw", ".jpegw", ".pngw", ".bmpw", ".jp2w", ".webpw"),
)
_SOURCE_NAMES = ("sourcefilename", "sourcedataset", "overview_file")
_REMOTE = re.compile(r"://|/vsi(?!zip|tar|gzip|subfile)|\b(pg|mysql|netcdf):", re.IGNORECASE)


def find_sidecar(path: Path, *suffixes: str) -> Path | None:
    """The first file that has the same name as `path` and one of these extensions."""
    names = (path.with_suffix(case) for suffix in suffixes for case in (suffix, suffix.upper()))
    return next((name for name in names if name.is_file()), None)


def prj_of_world_file(raster: Path) -> Path | None:
    return find_sidecar(raster, ".prj") if find_sidecar(raster, *WORLD_SUFFIXES) else None


def local_sources(path: Path) -> list[Path]:
    """The raster, and the files that it draws its pixels from if it is a VRT."""
    waiting, seen, rasters = [path], set(), []
    while waiting:
        raster = waiting.pop()
        for file in (Path(f"{raster}{suffix}") for suffix in ("", ".ovr", ".msk", ".aux.xml")):
            if not file.is_file() or (real := file.resolve()) in seen:
                continue
            seen.add(real)
            if file == raster:
                rasters.append(file)
            for source in _sources(file):
                if _REMOTE.search(source):
                    raise SkytallyError(
                        f"{file} refers to {source}, and only local files are read."
                    )
                waiting += [file.parent / source, Path(source)]
    return rasters


def _sources(file: Path) -> Iterator[str]:
    with file.open("rb") as stream:
        if not re.search(rb"<(VRT|PAM)Dataset", stream.read(1024)):
            return
    try:
        root = ET.fromstring(file.read_text(encoding="utf-8-sig", errors="replace"))
    except ET.ParseError as error:
        if file.suffix == ".xml":
            return  # GDAL passes over a broken one too
        raise SkytallyError(f"{file} is damaged or incomplete: {error}.") from error
    for node in root.iter():
        named = {node.get("key", node.tag): node.text or "", **node.attrib}
        yield from (text for name, text in named.items() if name.lower() in _SOURCE_NAMES)
