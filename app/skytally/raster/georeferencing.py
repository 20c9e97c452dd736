"""Reading a raster's georeference."""

from pathlib import Path
from typing import Any

import numpy as np
from rasterio.io import DatasetReader

from skytally.errors import SkytallyError
from skytally.geo.crs import LONLAT as LONLAT
from skytally.geo.crs import parse_crs, read_prj
from skytally.geo.georeference import EQUATOR_RADIUS, IDENTITY, Georeference, WrongCrs
from skytally.raster.sources import prj_of_world_file


def read_georeference(dataset: DatasetReader, crs: str | None, gsd: float | None) -> Georeference:
    """`crs` and `gsd` are the user's word, which outranks the file's."""
    if gsd is not None and not 1e-4 <= gsd <= 1e5:
        raise SkytallyError(f"The pixel size must be a positive number of metres, not {gsd}.")
    transform, (gcps, gcp_crs) = tuple(dataset.transform[:6]), dataset.gcps
    parts: dict[str, Any] = {}
    if transform != IDENTITY:
        parts, own_crs = {"transform": transform}, dataset.crs
        if not (crs or own_crs) and (prj := prj_of_world_file(Path(dataset.name))):
            try:
                crs = read_prj(prj)  # GDAL passes over it
            except SkytallyError as error:
                raise WrongCrs(f"{error} State the scene's CRS.", "scene_crs") from error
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
    if ellipsoid and abs(ellipsoid.semi_major_metre / EQUATOR_RADIUS - 1) > 0.01:
        raise SkytallyError(f"{dataset.name} is not on Earth: its CRS is {parse_crs(crs).name}.")

    georeference = Georeference(dataset.width, dataset.height, crs, gsd=gsd, **parts)
    with np.errstate(invalid="ignore"):
        on_globe = not crs or abs(georeference.to_lonlat(georeference.centre)[1]) <= 90
        if not (on_globe and abs(np.linalg.det(georeference.steps)) > 0):
            raise WrongCrs(
                f"The coordinates of {dataset.name} make no sense in its CRS "
                f"({georeference.crs_name}). State the right CRS.",
                "scene_crs",
            )
    return georeference
