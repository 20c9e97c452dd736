"""The formats that geopandas writes: shapefile, GeoPackage, FlatGeobuf and GeoParquet."""

import json
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

from skytally.errors import SkytallyError
from skytally.export.sheet import UNPLACED, Sheet

SHAPEFILE_TEXT_BYTES = 254
TEXT_FIELDS = ("class", "status", "model", "note")


def _write(sheet: Sheet, path: Path, crs: str | None, points: bool, **options: Any) -> None:
    import pyogrio

    frame = sheet.to_frame(crs, points)
    if frame.crs is None and options["driver"] != "ESRI Shapefile":
        frame = frame.set_crs(UNPLACED)
    split = not points and (frame.geom_type == "MultiPolygon").any()
    kind = "Point" if points else "MultiPolygon" if split else "Polygon"
    try:
        with warnings.catch_warnings(action="ignore"):  # `limits` words these for the user
            pyogrio.write_dataframe(
                frame, path, geometry_type=kind, promote_to_multi=split, use_arrow=True, **options
            )
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise SkytallyError(f"Cannot write {path.name}: {str(error).splitlines()[0]}.") from error


def write_shapefile(sheet: Sheet, path: Path, crs: str | None, points: bool) -> None:
    _write(sheet, path, crs, points, driver="ESRI Shapefile", encoding="UTF-8")
    path.with_suffix(".shp").replace(path)  # GDAL writes the extension in lower case


def write_zipped_shapefile(sheet: Sheet, path: Path, crs: str | None, points: bool) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write_shapefile(sheet, Path(folder) / f"{path.stem.removesuffix('.shp')}.shp", crs, points)
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for part in sorted(Path(folder).iterdir()):
                archive.write(part, part.name)


def shapefile_limits(sheet: Sheet) -> list[str]:
    messages = []
    for name in TEXT_FIELDS:
        values = sheet.fields[name]
        long = {text for text in set(values) if text and len(text.encode()) > SHAPEFILE_TEXT_BYTES}
        if long:
            count = sum(text in long for text in values)
            messages.append(
                f"The {name} of {count:,} object(s) was cut to {SHAPEFILE_TEXT_BYTES} bytes, "
                "a shapefile's limit. GeoPackage keeps it whole."
            )
    return messages


def _metadata(sheet: Sheet) -> dict[str, str]:
    return {"skytally": json.dumps(sheet.provenance, ensure_ascii=False)}


def write_geopackage(sheet: Sheet, path: Path, crs: str | None, points: bool) -> None:
    options = {"VERSION": "1.2"}  # older GIS programs warn of anything newer
    layer, metadata = "objects", _metadata(sheet)
    _write(
        sheet,
        path,
        crs,
        points,
        driver="GPKG",
        layer=layer,
        layer_metadata=metadata,
        dataset_options=options,
    )


def write_flatgeobuf(sheet: Sheet, path: Path, crs: str | None, points: bool) -> None:
    # Under any other extension GDAL makes a folder.
    draft = path.with_suffix(".fgb")
    _write(sheet, draft, crs, points, driver="FlatGeobuf", layer_metadata=_metadata(sheet))
    draft.replace(path)


def write_geoparquet(sheet: Sheet, path: Path, crs: str | None, points: bool) -> None:
    frame = sheet.to_frame(crs, points).astype(dict.fromkeys(TEXT_FIELDS, "string"))
    frame.to_parquet(path, index=False)
