"""CSV that a spreadsheet shows as text and a GIS can place."""

import csv
import math
from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from pathlib import Path

import shapely

from skytally.geo.crs import esri_wkt, parse_crs
from skytally.vector.csv_files import FORMULA_STARTS
from skytally.vector.feature_table import MapFeatures


def _cell(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if value.lstrip().startswith(FORMULA_STARTS) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Also writes the .csvt file, without which a GIS takes every column for text."""
    seen = {(type(None),) * len(header)}
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark
        writer = csv.writer(file)
        writer.writerow(header)
        for row in rows:
            writer.writerow(map(_cell, row))
            seen.add(tuple(map(type, row)))
    types = (_column_type(set(kinds) - {type(None)}) for kinds in zip(*seen, strict=True))
    path.with_suffix(".csvt").write_text(",".join(types) + "\n")


def _column_type(kinds: set[type]) -> str:
    if not kinds or not all(issubclass(kind, Real) for kind in kinds):
        return "String"
    return "Integer" if all(issubclass(kind, Integral) for kind in kinds) else "Real"


def write_csv(features: MapFeatures, path: Path) -> None:
    named = features.crs
    authority = parse_crs(named).to_authority() if named else None
    label = ":".join(authority) if authority else parse_crs(named).to_wkt() if named else ""
    decimals = 9 if features.is_geographic else 3
    x, y = features.centres().round(decimals).T.tolist()
    shapes = shapely.to_wkt(features.shapes(), rounding_precision=decimals)
    columns = [column.tolist() for column in features.fields.values()]
    rows = zip(*columns, x, y, [label] * len(features), shapes, strict=True)
    write_table(path, [*features.fields, "x", "y", "crs", "WKT"], rows)
    if named:
        path.with_suffix(".prj").write_text(esri_wkt(named), encoding="utf-8")
