"""RFC 7946 GeoJSON. Written directly: this default format would spend longer importing pandas."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely

from skytally.vector.feature_table import (
    UNPLACED,
    MapFeatures,
    crosses_antimeridian,
    cut_at_antimeridian,
)

DECIMALS = 9  # a tenth of a millimetre
_CHUNK = 2000  # features between chances for other threads to run


def write_geojson(table: MapFeatures, path: Path) -> None:
    header: dict[str, Any] = {"type": "FeatureCollection", "skytally": table.provenance}
    points = table.points
    if table.crs is None:
        header["crs"] = {"type": "name", "properties": {"name": UNPLACED}}
    coordinates = (table.centres() if points else table.rings()[:, None]).round(DECIMALS)
    kind, names = "Point" if points else "Polygon", list(table.fields)
    with path.open("wb") as file:
        file.write(msgspec.json.encode(header)[:-1] + b',"features":[\n')
        for start in range(0, len(table), _CHUNK):
            part = coordinates[start : start + _CHUNK]
            shapes = [{"type": kind, "coordinates": each} for each in part.tolist()]
            if table.crs and not points:
                for index in np.flatnonzero(crosses_antimeridian(part[:, 0])):
                    shapes[index] = shapely.geometry.mapping(cut_at_antimeridian(part[index, 0]))
            columns = (column[start : start + _CHUNK].tolist() for column in table.fields.values())
            features = (
                {
                    "type": "Feature",
                    "properties": dict(zip(names, row, strict=True)),
                    "geometry": shape,
                }
                for shape, *row in zip(shapes, *columns, strict=True)
            )
            file.write(b",\n" if start else b"")
            file.write(b",\n".join(map(msgspec.json.encode, features)))
        file.write(b"\n]}\n")


def read_provenance(path: Path) -> Any:
    members = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
    return msgspec.json.decode(members["skytally"])
