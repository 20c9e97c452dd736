"""Where a scene's pixels are on the ground.

A `Placement` is plain data, so a project can measure and export without its scene. Lengths are
taken on the ellipsoid at the object, so they are true metres whatever the CRS and its units.
"""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyproj
from msgspec import Struct
from rasterio.control import GroundControlPoint
from rasterio.io import DatasetReader
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer

from skytally.errors import SkytallyError
from skytally.geometry.boxes import Floats, axes
from skytally.geometry.tiling import Rect

LONLAT = "OGC:CRS84"
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)
_EQUATOR_RADIUS, _ECCENTRICITY_2 = 6_378_137.0, 6.69437999014e-3


class WrongCrs(SkytallyError):
    """The user can mend this by stating the CRS."""


class Measures(NamedTuple):
    """NaN where the scale, or the direction of north, is unknown."""

    length_m: Floats
    width_m: Floats
    azimuth: Floats


@lru_cache(maxsize=32)
def parse_crs(text: str) -> pyproj.CRS:
    try:
        crs = pyproj.CRS.from_user_input(text).to_2d()
    except pyproj.exceptions.CRSError as error:
        raise SkytallyError(
            f"{text[:60]!r} is not a known CRS. Try the form EPSG:32633."
        ) from error
    if not (crs.is_geographic or crs.is_projected):
        raise SkytallyError(f"{crs.name} is not a CRS for maps.")
    return crs


@lru_cache(maxsize=32)
def _transformer(source: str, target: str) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(parse_crs(source), parse_crs(target), always_xy=True)
    except pyproj.exceptions.ProjError as error:
        names = f"{parse_crs(source).name} to {parse_crs(target).name}"
        raise SkytallyError(f"Coordinates cannot be converted from {names}.") from error


def reproject(points: Floats, source: str, target: str) -> Floats:
    if source == target or not points.size:
        return points
    x, y = _transformer(source, target).transform(points[..., 0], points[..., 1])
    return np.stack([x, y], axis=-1)


def ground_offsets(lonlat: Floats) -> Floats:
    """Metres east and north of the first point of each group, for (N, K, 2) nearby points."""
    degrees = (lonlat - lonlat[:, :1] + 180) % 360 - 180
    latitude = np.radians(lonlat[..., 1].mean(axis=1))
    bulge = 1 - _ECCENTRICITY_2 * np.sin(latitude) ** 2
    radii = np.stack([np.cos(latitude), (1 - _ECCENTRICITY_2) / bulge], axis=1)
    return np.radians(degrees) * (radii * _EQUATOR_RADIUS / np.sqrt(bulge)[:, None])[:, None]


class Placement(Struct, frozen=True, dict=True):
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
            matrix = np.reshape(self.transform, (2, 3))
            points = pixels @ matrix[:, :2].T + matrix[:, 2]
        return reproject(points, self._known_crs(), crs) if crs else points

    def to_pixels(self, points: Floats, crs: str | None = None) -> Floats:
        points = reproject(points, crs, self._known_crs()) if crs else points
        if self.crs and parse_crs(self.crs).is_geographic:
            # A scene across the antimeridian counts longitude on past 180.
            middle = self.to_map(self.centre)[0]
            points = points - np.round((points[..., :1] - middle) / 360) * [360, 0]
        if self.gcps or self.rpcs:
            with self._warper() as warper:
                rows, columns = warper.rowcol(*points.reshape(-1, 2).T, op=np.positive)
            return np.stack([columns, rows], axis=-1).reshape(points.shape)
        matrix = np.reshape(self.transform, (2, 3))
        return (points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T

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
            return ground_offsets(self.to_map(probe, LONLAT))[0, 1:]
        if self.method == "nothing":
            return np.array([[1.0, 0], [0, -1]])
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
            ground = ground_offsets(self.to_map(corners, LONLAT))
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
        return pyproj.Geod(ellps="WGS84").line_length(*self.to_map(ends, LONLAT).T)

    def _known_crs(self) -> str:
        if self.crs is None:
            raise SkytallyError(
                "The scene has no CRS. State one (--scene-crs) to relate it to a map."
            )
        return self.crs

    def _warper(self) -> GCPTransformer | RPCTransformer:
        if self.rpcs:
            return RPCTransformer(RPC(**self.rpcs), RPC_HEIGHT=self.rpcs["height_off"])
        return GCPTransformer([GroundControlPoint(*point) for point in self.gcps or []])


def read_placement(dataset: DatasetReader, crs: str | None, gsd: float | None) -> Placement:
    """`crs` and `gsd` are the user's word, which outranks the file's."""
    if gsd is not None and not 1e-4 <= gsd <= 1e5:
        raise SkytallyError(f"The pixel size must be a positive number of metres, not {gsd}.")
    transform, (gcps, gcp_crs) = tuple(dataset.transform[:6]), dataset.gcps
    parts: dict[str, Any] = {}
    if transform != IDENTITY:
        parts, own_crs = {"transform": transform}, dataset.crs
    elif dataset.rpcs:
        parts, own_crs, crs = {"rpcs": dataset.rpcs.to_dict()}, None, LONLAT
    elif len(gcps) >= 3:
        parts, own_crs = {"gcps": [(p.row, p.col, p.x, p.y) for p in gcps]}, gcp_crs
    elif crs:
        raise SkytallyError(f"{dataset.name} has no coordinates, so a CRS cannot place it.")
    else:
        own_crs = None
    if not crs and own_crs and (own_crs.is_geographic or own_crs.is_projected):
        crs = own_crs.to_wkt(version="WKT2_2019")
    ellipsoid = parse_crs(crs).ellipsoid if crs else None
    if ellipsoid and abs(ellipsoid.semi_major_metre / _EQUATOR_RADIUS - 1) > 0.01:
        raise SkytallyError(f"{dataset.name} is not on Earth: its CRS is {parse_crs(crs).name}.")

    placement = Placement(dataset.width, dataset.height, crs, gsd=gsd, **parts)
    with np.errstate(invalid="ignore"):
        on_globe = not crs or abs(placement.to_map(placement.centre, LONLAT)[1]) <= 90
        if not (on_globe and abs(np.linalg.det(placement.steps)) > 0):
            raise WrongCrs(
                f"The coordinates of {dataset.name} make no sense in its CRS "
                f"({placement.crs_name}). State the right CRS (--scene-crs)."
            )
    return placement
