"""The objects to hand over, frozen, so that any thread can write them."""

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

# For a scene with no CRS. Given none at all, a GIS would assume longitude and latitude.
UNPLACED = (
    'ENGCRS["Scene coordinates",EDATUM["Unknown"],CS[Cartesian,2],'
    'AXIS["x",east],AXIS["y",north],LENGTHUNIT["unknown",1]]'
)


@dataclass(frozen=True)
class FeatureTable:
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

    def is_geographic(self, crs: str | None) -> bool:
        crs = crs or self.georeference.crs
        return crs is not None and parse_crs(crs).is_geographic

    def centres(self, crs: str | None) -> Floats:
        return self._mapped(self.corners.mean(axis=1), crs)

    def rings(self, crs: str | None) -> Floats:
        """(N, 5, 2): closed and anticlockwise. Longitudes may pass 180 within a ring."""
        corners = self._mapped(self.corners, crs)
        if self.is_geographic(crs):
            corners[..., 0] -= np.round((corners[..., 0] - corners[:, :1, 0]) / 360) * 360
        first, second = axes(corners)
        clockwise = first[:, 0] * second[:, 1] < first[:, 1] * second[:, 0]
        return np.where(
            clockwise[:, None, None], corners[:, [0, 3, 2, 1, 0]], corners[:, [0, 1, 2, 3, 0]]
        )

    def shapes(self, crs: str | None, points: bool = False) -> NDArray[np.object_]:
        if points:
            return np.asarray(shapely.points(self.centres(crs)))
        rings = self.rings(crs)
        polygons = np.asarray(shapely.polygons(rings))
        if self.is_geographic(crs):
            for index in np.flatnonzero(crosses_antimeridian(rings)):
                polygons[index] = cut_at_antimeridian(rings[index])
        return polygons

    def to_frame(self, crs: str | None = None, points: bool = False) -> "GeoDataFrame":
        import geopandas

        named = crs or self.georeference.crs
        frame = geopandas.GeoDataFrame(
            self.fields, geometry=self.shapes(crs, points), crs=parse_crs(named) if named else None
        )
        frame.attrs["skytally"] = self.provenance
        return frame

    def _mapped(self, pixels: Floats, crs: str | None) -> Floats:
        points = self.georeference.to_map(pixels, crs).copy()
        if not np.isfinite(points).all():
            raise SkytallyError(
                "The scene lies outside the part of the world that this CRS covers."
            )
        if self.is_geographic(crs):
            points[..., 0] -= np.round(points[..., 0] / 360) * 360
        return points


def crosses_antimeridian(rings: Floats) -> NDArray[np.bool_]:
    return np.abs(rings[..., 0]).max(axis=1) > 180


def cut_at_antimeridian(ring: Floats) -> shapely.MultiPolygon:
    world = shapely.box(-180, -90, 180, 90)
    parts = (shapely.Polygon(ring + np.array([turn, 0])) & world for turn in (-360, 0, 360))
    return shapely.orient_polygons(shapely.MultiPolygon([part for part in parts if part.area]))
