"""The formats that GDAL writes: shapefile, GeoPackage and FlatGeobuf."""

import json
import shutil
import sqlite3
import tempfile
import warnings
import zipfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from skytally.errors import SkytallyError
from skytally.vector.feature_table import UNPLACED, MapFeatures
from skytally.vector.vector_files import opened_offline, under_plain_name

SHAPEFILE_TEXT_BYTES = 254
_LAYER = "objects"
_SUFFIXES = {"ESRI Shapefile": ".shp", "GPKG": ".gpkg", "FlatGeobuf": ".fgb"}
TEXT_FIELDS = ("class", "status", "model", "note")


def _write(features: MapFeatures, path: Path, **options: Any) -> None:
    import pyogrio

    frame = features.to_frame()
    if frame.crs is None and options["driver"] != "ESRI Shapefile":
        frame = frame.set_crs(UNPLACED)
    split = not features.points and (frame.geom_type == "MultiPolygon").any()
    kind = "Point" if features.points else "MultiPolygon" if split else "Polygon"
    try:
        # `shapefile_limits` words GDAL's warnings for the user.
        with (
            warnings.catch_warnings(action="ignore"),
            under_plain_name(path, _SUFFIXES[options["driver"]]) as plain,
        ):
            pyogrio.write_dataframe(
                frame, plain, geometry_type=kind, promote_to_multi=split, use_arrow=True, **options
            )
            for part in plain.parent.iterdir():
                shutil.move(part, path if part == plain else path.with_suffix(part.suffix))
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise SkytallyError(f"Cannot write {path.name}: {str(error).splitlines()[0]}.") from error


def write_shapefile(features: MapFeatures, path: Path) -> None:
    _write(features, path, driver="ESRI Shapefile", encoding="UTF-8")


def write_zipped_shapefile(features: MapFeatures, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        write_shapefile(features, Path(folder) / f"{path.stem.removesuffix('.shp')}.shp")
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for part in sorted(Path(folder).iterdir()):
                archive.write(part, part.name)


def shapefile_limits(features: MapFeatures) -> list[str]:
    messages = []
    for name in TEXT_FIELDS:
        values = features.fields[name]
        long = {text for text in set(values) if text and len(text.encode()) > SHAPEFILE_TEXT_BYTES}
        if long:
            count = sum(text in long for text in values)
            messages.append(
                f"The {name} of {count:,} object(s) was cut to {SHAPEFILE_TEXT_BYTES} bytes, "
                "a shapefile's limit. GeoPackage keeps it whole."
            )
    return messages


def _metadata(features: MapFeatures) -> dict[str, str]:
    return {"skytally": json.dumps(features.provenance, ensure_ascii=False)}


def _layer_names(geopackage: Path) -> set[str]:
    if geopackage.exists():
        with suppress(sqlite3.Error), closing(sqlite3.connect(geopackage)) as db:
            return {name for (name,) in db.execute("SELECT table_name FROM gpkg_contents")}
    return set()


def keeps_layer(geopackage: Path, layer: str | None) -> bool:
    return _LAYER not in ({layer} if layer else _layer_names(geopackage))


def copy_other_layers(geopackage: Path, draft: Path) -> None:
    """So that only our own layer is replaced."""
    if _layer_names(geopackage) - {_LAYER}:
        shutil.copyfile(geopackage, draft)


def check_not_in_use(geopackage: Path) -> None:
    """Another program's write-ahead log holds its edits, and would be replayed over our file."""
    # Reading first clears a log that a crash left behind.
    if _layer_names(geopackage) and Path(f"{geopackage}-wal").exists():
        raise SkytallyError(f"{geopackage} is open in another program. Close it there first.")


def write_geopackage(features: MapFeatures, path: Path) -> None:
    options = {"VERSION": "1.2"}  # older GIS programs warn of anything newer
    _write(
        features,
        path,
        driver="GPKG",
        layer=_LAYER,
        layer_metadata=_metadata(features),
        dataset_options=options,
    )


def write_flatgeobuf(features: MapFeatures, path: Path) -> None:
    _write(features, path, driver="FlatGeobuf", layer_metadata=_metadata(features))


def read_provenance(path: Path) -> Any:
    import pyogrio

    with opened_offline(path) as source:
        layer = _LAYER if _LAYER in _layer_names(path) else 0
        return json.loads((pyogrio.read_info(source, layer)["layer_metadata"] or {})["skytally"])
