"""How many, where: counts by zone, class and length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from skytally.errors import SkytallyError
from skytally.export.sheet import Sheet
from skytally.geometry.boxes import Floats, Indices
from skytally.project.importing import field_names, field_texts
from skytally.project.records import Zone
from skytally.raster.placement import Placement
from skytally.raster.vectors import read_in_pixels, require_shapes

LENGTHS_M = (6.0, 12.0, 25.0, 50.0, 100.0)
OUTSIDE, EVERYWHERE = "(no zone)", "(whole scene)"
COLUMNS = ("zone", "class", "length_m", "count", "surveyed_percent", "warning")
MAX_ZONES = 100_000
_NAME_FIELDS = ("name", "zone", "label", "title")


def read_zones(
    path: Path, placement: Placement, name_field: str | None = None, layer: str | None = None
) -> list[Zone]:
    frame = read_in_pixels(path, placement, layer)
    if len(frame) > MAX_ZONES:
        raise SkytallyError(f"{path} has {len(frame):,} zones; the limit is {MAX_ZONES:,}.")
    require_shapes(frame.geometry.to_numpy(), path)
    shapes = shapely.make_valid(frame.geometry.to_numpy(), method="structure", keep_collapsed=False)
    for index in np.flatnonzero(shapely.area(shapes) == 0):
        raise SkytallyError(f"Feature {index + 1} of {path} is not a polygon, so it is no zone.")
    if not shapely.intersects(shapes, shapely.box(*placement.extent)).any():
        raise SkytallyError(f"No zone in {path} lies on the scene.")

    fields = field_names(frame)
    if name_field and name_field.lower() not in fields:
        raise SkytallyError(f"{path} has no field {name_field!r}. It has: {', '.join(fields)}.")
    texts = [name for name, column in fields.items() if frame[column].dtype.kind == "O"]
    field = name_field or next(
        (name for name in (*_NAME_FIELDS, *texts, "id") if name in fields), ""
    )
    names = (
        name.strip() or f"Zone {i}"
        for i, name in enumerate(field_texts(frame, field.lower()), start=1)
    )
    return [Zone(name, shape.wkt) for name, shape in zip(names, shapes, strict=True)]


def length_bands(lengths: Sequence[float]) -> list[str]:
    """Worded so that no spreadsheet takes one for a date. Each includes its lower end."""
    if not (all(a < b for a, b in pairwise([0, *lengths, np.inf])) and len(lengths)):
        raise SkytallyError("Length bands are rising positive numbers of metres, such as 10,25.")
    middle = (f"{low:g} to {high:g}" for low, high in pairwise(lengths))
    return [f"under {lengths[0]:g}", *middle, f"{lengths[-1]:g} and over", "unknown"]


@dataclass(frozen=True)
class ZoneCounts:
    zones: list[str]  # the last stands for all that lies in no zone
    classes: list[str]
    bands: list[str]
    counts: NDArray[np.intp]  # (zones, classes, bands)
    surveyed: Floats  # the share of each zone
    too_coarse_for: list[str]

    def rows(self) -> list[tuple[str, str, str, int, float | None, str]]:
        """One for each band that holds something, and a zero for a class that a zone lacks."""
        rows = []
        for zone, by_class, share in zip(
            self.zones, self.counts.tolist(), self.percents, strict=True
        ):
            for name, by_band in zip(self.classes, by_class, strict=True):
                warning = "scene too coarse for this class" * (name in self.too_coarse_for)
                held = [pair for pair in zip(self.bands, by_band, strict=True) if pair[1]]
                rows += [
                    (zone, name, band, count, share, warning)
                    for band, count in held or [("any", 0)]
                ]
        return rows

    @cached_property
    def percents(self) -> list[float | None]:
        """Rounded down, so that 100 means all."""
        return [
            None if np.isnan(share) else int(share * 1000 + 0.05) / 10 for share in self.surveyed
        ]


def count_in_zones(
    sheet: Sheet,
    zones: Sequence[Zone],
    surveyed: shapely.Geometry,
    too_coarse_for: list[str],
    lengths: Sequence[float] = LENGTHS_M,
) -> ZoneCounts:
    classes, bands = list(sheet.colours), length_bands(lengths)
    shapes = shapely.from_wkt(np.array([zone.outline for zone in zones], dtype=object))
    zone_of, members = _memberships(shapes, sheet.corners.mean(axis=1))
    length, numbers = sheet.fields["length_m"], {name: i for i, name in enumerate(classes)}
    band_of = np.where(np.isnan(length), len(bands) - 1, np.digitize(length, lengths))
    class_of = np.fromiter(map(numbers.__getitem__, sheet.classes), np.intp, len(sheet))
    counts = np.zeros((len(zones) + 1, len(classes), len(bands)), np.intp)
    np.add.at(counts, (zone_of, class_of[members], band_of[members]), 1)

    scene = shapely.box(*sheet.placement.extent)
    grounds = np.append(shapes, scene - shapely.union_all(shapes))
    with np.errstate(invalid="ignore"):
        shares = shapely.area(shapely.intersection(grounds, surveyed)) / shapely.area(grounds)
    names = [*(zone.name for zone in zones), OUTSIDE if zones else EVERYWHERE]
    return ZoneCounts(names, classes, bands, counts, shares, too_coarse_for)


def _memberships(shapes: np.ndarray, centres: Floats) -> tuple[Indices, Indices]:
    """Pairs of zone and object. Zones that overlap share their objects; zones that touch do not."""
    # A hair's shift, in no direction that a border takes, settles centres that lie on one.
    points = shapely.points(centres + np.array([1.3e-7, 0.7e-7]))
    zones, members = shapely.STRtree(points).query(shapes, predicate="contains")
    outside = np.setdiff1d(np.arange(len(centres)), members)
    return np.append(zones, np.full(len(outside), len(shapes))), np.append(members, outside)
