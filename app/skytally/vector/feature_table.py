"""The objects to hand over, frozen, so that any thread can write them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely
from numpy.typing import NDArray

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats, axes
from skytally.geo.georeference import Georeference, parse_crs

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Texts = NDArray[np.object_]

WGS84 = "EPSG:4326"

# For a scene with no CRS. Given none at all, a GIS would assume longitude and latitude.
UNPLACED = (
    'ENGCRS["Scene coordinates",EDATUM["Unknown"],CS[Cartesian,2],'
    'AXIS["x",east],AXIS["y",north],LENGTHUNIT["unknown",1]]'
)


@dataclass(frozen=True)
class FeatureTable:
    """The objects of one scene or mosaic, with corners in its pixels."""

    georeference: Georeference
    ids: NDArray[np.intp]
    corners: Floats
    classes: Texts
    scores: Floats
    statuses: Texts
    models: Texts
    notes: Texts
    colours: dict[str, str]
    provenance: dict[str, Any]
    more_fields: dict[str, NDArray[Any]] = field(default_factory=dict)
    coloured_by: str = "class"
    fingerprint: str | None = None  # of its scenes; a comparison has none, and no way back

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def fields(self) -> dict[str, NDArray[Any]]:
        """Every name fits a shapefile's ten characters."""
        length, width, azimuth = self.georeference.measure(self.corners)
        return {
            "id": self.ids,
            "class": self.classes,
            "score": self.scores,
            "length_m": length.round(2),
            "width_m": width.round(2),
            "azimuth": azimuth.round(1) % 180,
            "status": self.statuses,
            "model": self.models,
            "note": self.notes,
        } | self.more_fields

    def to_frame(self, crs: str | None = None) -> "GeoDataFrame":
        return to_frame([self], crs)


def to_frame(tables: Sequence[FeatureTable], crs: str | None = None) -> "GeoDataFrame":
    """In `crs`, else in the CRS that the tables share, else in WGS 84."""
    return MapFeatures(tables, crs or common_crs([t.georeference for t in tables])).to_frame()


def common_crs(georeferences: Sequence[Georeference]) -> str | None:
    """WGS 84 if they differ in CRS. None if their own coordinates will do."""
    named = {georeference.crs for georeference in georeferences}
    if len(named) > 1 and None in named:
        raise SkytallyError(
            "Only some of the scenes have a CRS, so one layer cannot hold all their objects. "
            "State the CRS of the others, or remove them."
        )
    systems = [parse_crs(crs) for crs in named if crs]
    return None if all(crs == systems[0] for crs in systems) else WGS84


@dataclass(frozen=True)
class MapFeatures:
    """Tables of the same fields as one layer in map coordinates, which is what formats write."""

    tables: Sequence[FeatureTable]
    target_crs: str | None  # None for the tables' own
    points: bool = False

    def __len__(self) -> int:
        return sum(map(len, self.tables))

    @property
    def crs(self) -> str | None:
        return self.target_crs or self.tables[0].georeference.crs

    @property
    def is_geographic(self) -> bool:
        return self.crs is not None and parse_crs(self.crs).is_geographic

    @property
    def provenance(self) -> dict[str, Any]:
        return self.tables[0].provenance

    @property
    def coloured_by(self) -> str:
        return self.tables[0].coloured_by

    @property
    def colours(self) -> dict[str, str]:
        return {name: colour for table in self.tables for name, colour in table.colours.items()}

    @cached_property
    def fields(self) -> dict[str, NDArray[Any]]:
        names = self.tables[0].fields
        return {name: np.concatenate([t.fields[name] for t in self.tables]) for name in names}

    def centres(self) -> Floats:
        return self._mapped([table.corners.mean(axis=1) for table in self.tables])

    def rings(self) -> Floats:
        """(N, 5, 2): closed and anticlockwise. Longitudes may pass 180 within a ring."""
        corners = self._mapped([table.corners for table in self.tables])
        if self.is_geographic:
            corners[..., 0] -= np.round((corners[..., 0] - corners[:, :1, 0]) / 360) * 360
        first, second = axes(corners)
        clockwise = first[:, 0] * second[:, 1] < first[:, 1] * second[:, 0]
        return np.where(
            clockwise[:, None, None], corners[:, [0, 3, 2, 1, 0]], corners[:, [0, 1, 2, 3, 0]]
        )

    def shapes(self) -> NDArray[np.object_]:
        if self.points:
            return np.asarray(shapely.points(self.centres()))
        rings = self.rings()
        polygons = np.asarray(shapely.polygons(rings))
        if self.is_geographic:
            for index in np.flatnonzero(crosses_antimeridian(rings)):
                polygons[index] = cut_at_antimeridian(rings[index])
        return polygons

    def to_frame(self) -> "GeoDataFrame":
        import geopandas

        crs = parse_crs(self.crs) if self.crs else None
        frame = geopandas.GeoDataFrame(self.fields, geometry=self.shapes(), crs=crs)
        frame.attrs["skytally"] = self.provenance
        return frame

    def _mapped(self, pixels: Sequence[Floats]) -> Floats:
        pairs = zip(self.tables, pixels, strict=True)
        points = np.concatenate([t.georeference.to_map(own, self.target_crs) for t, own in pairs])
        if not np.isfinite(points).all():
            raise SkytallyError(
                "The scene lies outside the part of the world that this CRS covers."
            )
        if self.is_geographic:
            points[..., 0] -= np.round(points[..., 0] / 360) * 360
        return points


def crosses_antimeridian(rings: Floats) -> NDArray[np.bool_]:
    return np.abs(rings[..., 0]).max(axis=1) > 180


def cut_at_antimeridian(ring: Floats) -> shapely.MultiPolygon:
    world = shapely.box(-180, -90, 180, 90)
    parts = (shapely.Polygon(ring + np.array([turn, 0])) & world for turn in (-360, 0, 360))
    return shapely.orient_polygons(shapely.MultiPolygon([part for part in parts if part.area]))
