"""The export formats, and the one safe way to write any of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from skytally._util.files import check_replaceable, written_aside
from skytally.errors import Remark, SkytallyError
from skytally.geo.crs import LONLAT, parse_crs
from skytally.geo.georeference import Georeference
from skytally.raster import dataset
from skytally.raster.sources import WORLD_SUFFIXES, find_sidecar
from skytally.vector import baseline, geojson, geoparquet, kml, layers, prj, qgis_style
from skytally.vector.feature_table import FeatureTable, MapFeatures, common_crs
from skytally.vector.spreadsheet import write_csv

# A scene, its sidecars, a project or a model. No export takes such a name, whatever its format.
_INPUT_SUFFIXES = (
    *dataset.SUFFIXES,
    *WORLD_SUFFIXES,
    *(".prj", ".ovr", ".msk", ".dbf", ".shx", ".skytally", ".onnx"),
)


def _do_nothing(*_: Path) -> None:
    pass


def _no_limits(_: MapFeatures) -> list[str]:
    return []


def _keeps_no_layer(target: Path, layer: str | None) -> bool:
    return False


@dataclass(frozen=True)
class Format:
    """The hooks are named functions, since a large export is pickled for another process."""

    name: str
    title: str
    suffixes: tuple[str, ...]
    write: Callable[[MapFeatures, Path], None]
    read_provenance: Callable[[Path], Any] = qgis_style.read_provenance
    lonlat_only: bool = False
    needs_crs: bool = False
    needs_suffix: bool = False
    styled: bool = True
    has_prj: bool = False
    parts: tuple[str, ...] = ()  # the extensions of its other files
    stale_parts: tuple[str, ...] = ()  # left from an older file, these would spoil the new one
    check: Callable[[Path], None] = _do_nothing
    prepare: Callable[[Path, Path], None] = _do_nothing
    limits: Callable[[MapFeatures], list[str]] = _no_limits
    # Whether this layer of the target, or its only one, outlives an export.
    keeps_layer: Callable[[Path, str | None], bool] = _keeps_no_layer


FORMATS = (
    Format(
        "geojson",
        "GeoJSON",
        (".geojson", ".json"),
        geojson.write_geojson,
        geojson.read_provenance,
        lonlat_only=True,
    ),
    Format(
        "shapefile",
        "Shapefile",
        (".shp",),
        layers.write_shapefile,
        needs_suffix=True,
        has_prj=True,
        parts=(".shx", ".dbf", ".cpg"),
        stale_parts=(".qix", ".sbn", ".sbx", ".qpj"),
        limits=layers.shapefile_limits,
    ),
    Format(
        "zip",
        "Zipped shapefile",
        (".zip",),
        layers.write_zipped_shapefile,
        limits=layers.shapefile_limits,
    ),
    Format(
        "geopackage",
        "GeoPackage",
        (".gpkg",),
        layers.write_geopackage,
        layers.read_provenance,
        check=layers.check_not_in_use,
        prepare=layers.copy_other_layers,
        keeps_layer=layers.keeps_layer,
    ),
    Format("flatgeobuf", "FlatGeobuf", (".fgb",), layers.write_flatgeobuf, layers.read_provenance),
    Format(
        "geoparquet",
        "GeoParquet",
        (".parquet", ".geoparquet"),
        geoparquet.write_geoparquet,
        geoparquet.read_provenance,
    ),
    Format(
        "kml",
        "KML",
        (".kml",),
        kml.write_kml,
        kml.read_provenance,
        lonlat_only=True,
        needs_crs=True,
        styled=False,
    ),
    Format("csv", "CSV", (".csv",), write_csv, has_prj=True),
)


def find_format(name: str) -> Format:
    """By name or by extension."""
    wanted = name.lower().removeprefix(".")
    for entry in FORMATS:
        if wanted == entry.name or f".{wanted}" in entry.suffixes:
            return entry
    known = ", ".join(entry.suffixes[0] for entry in FORMATS)
    raise SkytallyError(f"There is no export format {name!r}. Choose from: {known}.")


@dataclass(frozen=True)
class Export:
    """Where and how to write. `crs` is None for the scene's own."""

    path: Path
    format: Format
    crs: str | None = None
    points: bool = False
    overwrite: bool = False
    fetch_grids: bool = False

    @property
    def files(self) -> list[Path]:
        return [self.path, *map(self.path.with_suffix, self.format.parts)]

    def target_crs(self, *georeferences: Georeference) -> str | None:
        """None for the scenes' own."""
        common = common_crs(georeferences)
        if not self.format.lonlat_only:
            return self.crs or common
        if self.crs and not parse_crs(self.crs).equals(LONLAT, ignore_axis_order=True):
            raise SkytallyError(
                f"{self.format.title} is always in WGS 84. "
                "For another CRS use GeoPackage or shapefile."
            )
        return LONLAT if self.crs or georeferences[0].crs or self.format.needs_crs else None

    def check(self, *georeferences: Georeference) -> str | None:
        """Raise whatever can be foreseen. Returns the CRS to write in."""
        self._check_name()
        crs, own = self.target_crs(*georeferences), georeferences[0].crs
        for georeference in georeferences:
            if self.fetch_grids and crs:
                georeference.fetch_grids(crs)
            if not np.isfinite(georeference.to_map(georeference.centre, crs)).all():
                raise SkytallyError(
                    f"The scene lies outside the part of the world that {crs} covers."
                )
        self.format.check(self.path)
        if self.format.has_prj:
            prj.check(self.path, crs or own, own, self.overwrite)
        for path in self.files:
            check_replaceable(path, self.overwrite)
        return crs

    def write(self, tables: FeatureTable | Sequence[FeatureTable]) -> list[str]:
        """Writes the tables as one layer. Returns what the user should know about the file."""
        tables = [tables] if isinstance(tables, FeatureTable) else tables
        georeferences = [table.georeference for table in tables]
        crs, style = self.check(*georeferences), self.path.with_suffix(".qml")
        features = MapFeatures([_for_file(table, crs) for table in tables], crs, self.points)
        datums = (remark for each in georeferences for remark in _datum_remarks(each, crs))
        remarks = [*self.format.limits(features), *dict.fromkeys(datums)]
        keeps_prj = prj.is_right(self.path, features.crs)
        with written_aside(self.path) as draft:
            self.format.prepare(self.path, draft)
            self.format.write(features, draft)
            if keeps_prj:
                draft.with_suffix(".prj").unlink(missing_ok=True)
            if self.format.styled and qgis_style.is_edited(style):
                remarks.append(
                    f"Your own style {style.name} was kept, and may not suit this export. "
                    "For a new one, move it away and export again."
                )
            elif self.format.styled:
                qgis_style.write_style(features, draft.with_suffix(".qml"))
        has_stale_prj = self.format.has_prj and not (keeps_prj or features.crs)
        for suffix in (*self.format.stale_parts, *([".prj"] if has_stale_prj else [])):
            if stale := find_sidecar(self.path, suffix):
                stale.unlink()
        return remarks

    def provenance(self) -> dict[str, Any]:
        """How the file that is already there was made, if it still says so."""
        with suppress(OSError, SkytallyError, LookupError, RuntimeError, SyntaxError, ValueError):
            if isinstance(record := self.format.read_provenance(self.path), dict):
                return record
        return {}

    def _check_name(self) -> None:
        suffix, own = self.path.suffix.lower(), self.format.suffixes
        if self.format.needs_suffix and suffix not in own:
            raise SkytallyError(
                f"A {self.format.title.lower()}'s name must end in {own[0]}, "
                f"unlike {self.path.name}."
            )
        taken = {*_INPUT_SUFFIXES, *(each for entry in FORMATS for each in entry.suffixes)}
        if suffix in taken - set(own):
            raise SkytallyError(f"{self.path.name} is not a name for {self.format.title}.")


def _for_file(features: FeatureTable, crs: str | None) -> FeatureTable:
    """With what only a file needs: how it was reprojected, and a way back for edits."""
    provenance, fields = dict(features.provenance), dict(features.more_fields)
    if crs:
        operation = features.georeference.operation(crs)
        provenance["reprojection"] = {"name": operation.name, "accuracy_m": operation.accuracy_m}
    if fingerprint := features.fingerprint:
        fields[baseline.FIELD] = baseline.encode(features, fingerprint)
    return replace(features, provenance=provenance, more_fields=fields)


def _datum_remarks(georeference: Georeference, crs: str | None) -> list[str]:
    if crs is None:
        return []
    operation = georeference.operation(crs)
    if missing := georeference.missing_grids(crs):
        now = (
            f"good to {operation.accuracy_m:g} m" if operation.accuracy_m else "of unknown accuracy"
        )
        return [
            Remark(
                f"The datum shift is {now}. For {missing.accuracy_m:g} m, export again and "
                f"download the grid {', '.join(missing.urls)}.",
                "fetch_grids",
            )
        ]
    return []
