"""GeoParquet 1.0. geopandas also tags the geometry as GeoArrow, and QGIS then shows no CRS."""

import json
from pathlib import Path
from typing import Any

import shapely

from skytally.geo.crs import parse_crs
from skytally.vector.feature_table import MapFeatures

_ATTRIBUTES = b"PANDAS_ATTRS"


def write_geoparquet(features: MapFeatures, path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    shapes, named = features.shapes(), features.crs
    columns = {
        name: pyarrow.array(column, "string" if column.dtype == object else None, from_pandas=True)
        for name, column in features.fields.items()
    }
    geometry = {
        "encoding": "WKB",
        "geometry_types": sorted({shape.geom_type for shape in shapes}),
        "crs": parse_crs(named).to_json_dict() if named else None,
    }
    if len(shapes):
        geometry["bbox"] = shapely.total_bounds(shapes).tolist()
    geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    table = pyarrow.table(
        columns | {"geometry": pyarrow.array(shapely.to_wkb(shapes), "binary")},
        metadata={
            b"geo": json.dumps(geo),
            _ATTRIBUTES: json.dumps({"skytally": features.provenance}),
        },
    )
    pyarrow.parquet.write_table(table, path)


def read_provenance(path: Path) -> Any:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_schema(path).metadata or {}
    return json.loads(metadata[_ATTRIBUTES])["skytally"]
