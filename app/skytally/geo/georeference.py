"""Where a scene's pixels are on the ground.

A `Georeference` is plain data, so a project can measure and export without its scene. Lengths are
taken on the ellipsoid at the object, so they are true metres whatever the CRS and its units.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyproj
from msgspec import Struct
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats, axes
from skytally.geo.crs import LONLAT as LONLAT
from skytally.geo.crs import (
    MissingGrids,
    Operation,
    check_ballpark,
    download_grid,
    missing_grids,
    operation_at,
    reproject,
)
from skytally.geo.crs import parse_crs as parse_crs
from skytally.geo.tiling import Rect

IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
EQUATOR_RADIUS, _ECCENTRICITY_2 = 6_378_137.0, 6.69437999014e-3


class WrongCrs(SkytallyError):
    """The user can mend this by stating the CRS."""


class Measures(NamedTuple):
    """NaN where the scale, or the direction of north, is unknown."""

    length_m: Floats
    width_m: Floats
    azimuth: Floats


def ground_offsets(lonlat: Floats) -> Floats:
    """Metres east and north of the first point of each group, for (N, K, 2) nearby points."""
    degrees = (lonlat - lonlat[:, :1] + 180) % 360 - 180
    latitude = np.radians(lonlat[..., 1].mean(axis=1))
    bulge = 1 - _ECCENTRICITY_2 * np.sin(latitude) ** 2
    radii = np.stack([np.cos(latitude), (1 - _ECCENTRICITY_2) / bulge], axis=1)
    return np.radians(degrees) * (radii * EQUATOR_RADIUS / np.sqrt(bulge)[:, None])[:, None]


class Georeference(Struct, frozen=True, dict=True):
    width: int
    height: int
    crs: str | None = None
    transform: tuple[float, float, float, float, float, float] = IDENTITY
    gcps: list[tuple[float, float, float, float]] | None = None  # row, column, x, y
    rpcs: dict[str, Any] | None = None
    gsd: float | None = None  # stated by the user, and then trusted over the CRS

    @property
    def method(self) -> str:
        if self.rpcs:
            return "RPCs at the scene's mean height"
        if self.gcps:
            return f"{len(self.gcps)} ground control points"
        return "a geotransform" if self.transform != IDENTITY else "nothing"

    @property
    def crs_name(self) -> str:
        return parse_crs(self.crs).name if self.crs else "No CRS"

    def to_map(self, pixels: Floats, crs: str | None = None) -> Floats:
        """Coordinates in `crs`, or else in the scene's own, for pixels of shape (..., 2)."""
        if self.gcps or self.rpcs:
            columns, rows = pixels.reshape(-1, 2).T
            with self._warper() as warper:
                x, y = warper.xy(rows, columns, offset="ul") if pixels.size else ([], [])
            points = np.stack([x, y], axis=-1).reshape(pixels.shape)
        else:
            points = pixels @ self._matrix[:, :2].T + self._matrix[:, 2]
        if not crs:
            return points
        return reproject(points, self._known_crs(), crs, self._takes_ballpark(crs))

    def to_lonlat(self, pixels: Floats) -> Floats:
        """For measuring and for display, where even a ballpark datum shift does no harm."""
        return reproject(self.to_map(pixels), self._known_crs(), LONLAT, ballpark=True)

    def to_pixels(self, points: Floats, crs: str | None = None) -> Floats:
        if crs:
            points = reproject(points, crs, self._known_crs(), self._takes_ballpark(crs))
        if self.crs and parse_crs(self.crs).is_geographic:
            # A scene across the antimeridian counts longitude on past 180.
            middle = self._map_centre[0]
            points = points - np.round((points[..., :1] - middle) / 360) * [360, 0]
        if self.gcps or self.rpcs:
            with self._warper() as warper:
                rows, columns = warper.rowcol(*points.reshape(-1, 2).T, op=np.positive)
            return np.stack([columns, rows], axis=-1).reshape(points.shape)
        return (points - self._matrix[:, 2]) @ np.linalg.inv(self._matrix[:, :2]).T

    def operation(self, crs: str) -> Operation:
        """How coordinates become `crs` at the scene's centre."""
        return operation_at(self._known_crs(), crs, *self._map_centre)

    def missing_grids(self, crs: str = LONLAT) -> MissingGrids | None:
        """The datum grids, not installed, that would make coordinates in `crs` more accurate."""
        lonlat = self.to_lonlat(self.centre)
        return missing_grids(self._known_crs(), crs, lonlat, self.operation(crs))

    def fetch_grids(self, crs: str = LONLAT) -> None:
        """Download and install the datum grids that this scene needs for `crs`, if any."""
        if missing := self.missing_grids(crs):
            for name, url in missing.urls.items():
                download_grid(name, url)

    @property
    def extent(self) -> Rect:
        return Rect(0, 0, self.width, self.height)

    @property
    def centre(self) -> Floats:
        return np.array([self.width / 2, self.height / 2])

    @cached_property
    def steps(self) -> Floats:
        """Rows are one pixel right and one pixel down, as (east, north) at the scene's centre.

        They are metres if there is a CRS, and otherwise tell only the pixel's shape.
        """
        probe = self.centre + np.array([[[0.0, 0], [1, 0], [0, 1]]])
        if self.crs:
            return ground_offsets(self.to_lonlat(probe))[0, 1:]
        points = self.to_map(probe)[0]
        return points[1:] - points[0]

    @property
    def pixel_shape(self) -> Floats:
        """Multiplying pixel coordinates by this makes them square and unmirrored."""
        across, down = np.hypot(*self.steps.T)
        mirrored = np.linalg.det(self.steps) > 0
        return np.array([1.0, (-1 if mirrored else 1) * (1.0 if self.gsd else down / across)])

    @property
    def pixel_size(self) -> Floats | None:
        """Metres across and down."""
        if self.gsd:
            return np.array([self.gsd, self.gsd])
        return np.hypot(*self.steps.T) if self.crs else None

    def measure(self, corners: Floats, *, exact: bool = True) -> Measures:
        """Without `exact`, the scale at the scene's centre serves everywhere: fit for sorting."""
        if self.crs and exact:
            ground = ground_offsets(self.to_lonlat(corners))
        else:
            ground = corners @ self.steps
        sides = np.stack(axes(ground))
        lengths = np.hypot(sides[..., 0], sides[..., 1])
        east, north = np.where((lengths[0] >= lengths[1])[:, None], sides[0], sides[1]).T
        azimuth = np.degrees(np.arctan2(east, north)) % 180
        if self.gsd:
            lengths = np.linalg.norm(np.stack(axes(corners)), axis=2) * self.gsd
        elif not self.crs:
            lengths *= np.nan
        return Measures(lengths.max(0), lengths.min(0), azimuth if self.crs else azimuth * np.nan)

    def distance(self, ends: Floats) -> float | None:
        """Ground metres between two pixels."""
        if self.gsd or not self.crs:
            return self.gsd and float(np.hypot(*(ends[1] - ends[0]))) * self.gsd
        return pyproj.Geod(ellps="WGS84").line_length(*self.to_lonlat(ends).T)

    @cached_property
    def _matrix(self) -> Floats:
        """A GIS hangs a picture with no coordinates down from the origin: y is minus the row."""
        transform = (1.0, 0, 0, 0, -1, 0) if self.transform == IDENTITY else self.transform
        return np.reshape(transform, (2, 3))

    @cached_property
    def _map_centre(self) -> list[float]:
        return self.to_map(self.centre).tolist()

    def _takes_ballpark(self, crs: str) -> bool:
        """Raises if it would, and that was not allowed."""
        if is_ballpark := self.operation(crs).is_ballpark:
            check_ballpark(self._known_crs(), crs)
        return is_ballpark

    def _known_crs(self) -> str:
        if self.crs is None:
            raise SkytallyError(
                "The scene has no CRS. State one to relate it to a map.", "scene_crs"
            )
        return self.crs

    def _warper(self) -> GCPTransformer | RPCTransformer:
        if self.rpcs:
            return RPCTransformer(RPC(**self.rpcs), RPC_HEIGHT=self.rpcs["height_off"])
        return GCPTransformer([GroundControlPoint(*point) for point in self.gcps or []])
