"""Shapes in a CSV file: a column of WKT, or columns of coordinates."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.crs import parse_crs, read_prj
from skytally.raster.sources import find_sidecar

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# Text that starts with one of these is exported after an apostrophe, for a spreadsheet's sake.
FORMULA_STARTS = tuple("=+-@")
_WKT_COLUMNS = ("wkt", "geometry", "geom", "the_geom")


def read_csv(path: Path) -> "GeoDataFrame":
    """Every field is text. GDAL would trust a .csvt file that a moved column has outdated."""
    import geopandas
    import pandas

    try:
        with path.open(encoding="utf-8-sig") as file:
            separator = max(",;\t", key=file.readline().count)
        with warnings.catch_warnings(action="error", category=pandas.errors.ParserWarning):
            table = pandas.read_csv(
                path, sep=separator, dtype=str, na_filter=False, index_col=False
            )
    except pandas.errors.ParserWarning as error:
        raise SkytallyError(f"A row of {path} has more cells than its header.") from error
    except UnicodeDecodeError as error:
        raise SkytallyError(f"The text in {path} is not UTF-8. Save it as CSV UTF-8.") from error
    table = table[(table != "").any(axis=1)].map(_unquoted)
    columns = {name.strip().lower(): name for name in table.columns}
    if wkt := next((columns[name] for name in _WKT_COLUMNS if name in columns), None):
        with np.errstate(over="ignore"):
            shapes = shapely.from_wkt([text or None for text in table.pop(wkt)], on_invalid="fix")
    elif {"x", "y"} <= columns.keys():
        x, y = (pandas.to_numeric(table[columns[name]].str.replace(",", ".")) for name in "xy")
        shapes = shapely.points(x, y)
    else:
        raise SkytallyError(f"{path} has no column named WKT, nor columns named x and y.")

    stated = set(table[columns["crs"]]) - {""} if "crs" in columns else set()
    # A GIS that reprojects the file writes a new .prj, and leaves the column as it was.
    if prj := find_sidecar(path, ".prj"):
        crs = read_prj(prj)
    elif len(stated) > 1:
        raise SkytallyError(f"The rows of {path} are in several CRSs.")
    elif stated:
        try:
            crs = parse_crs(stated.pop()).to_wkt()
        except SkytallyError as error:
            raise SkytallyError(f"In {path}, {error}") from error
    else:
        crs = None
    return geopandas.GeoDataFrame(table, geometry=shapely.force_2d(shapes), crs=crs)


def _unquoted(text: str) -> str:
    is_quoted = text.startswith("'") and text[1:].lstrip().startswith(FORMULA_STARTS)
    return text[1:] if is_quoted else text
