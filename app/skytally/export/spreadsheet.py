"""CSV that a spreadsheet shows as text and a GIS can place."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import shapely

from skytally.export.sheet import Sheet
from skytally.raster.placement import parse_crs

_FORMULA_STARTS = tuple("=+-@")


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)


def write_csv(sheet: Sheet, path: Path, crs: str | None, points: bool) -> None:
    named = crs or sheet.placement.crs
    authority = parse_crs(named).to_authority() if named else None
    label = ":".join(authority) if authority else parse_crs(named).to_wkt() if named else ""
    decimals = 9 if sheet.is_geographic(crs) else 3
    x, y = sheet.centres(crs).round(decimals).T.tolist()
    shapes = shapely.to_wkt(sheet.shapes(crs, points), rounding_precision=decimals)
    columns = [column.tolist() for column in sheet.fields.values()]
    rows = zip(*columns, x, y, [label] * len(sheet), shapes, strict=True)
    write_table(path, [*sheet.fields, "x", "y", "crs", "WKT"], rows)
