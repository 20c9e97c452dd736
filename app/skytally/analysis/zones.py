"""How many, where: counts by zone, class and length."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats, Indices
from skytally.geo.regions import NUDGE, areas_within, union
from skytally.project.coverage import Coverage
from skytally.vector.feature_table import FeatureTable

if TYPE_CHECKING:
    pass

LENGTHS_M = (6.0, 12.0, 25.0, 50.0, 100.0)
OUTSIDE, EVERYWHERE = "(no zone)", "(whole scene)"
TOTAL, NO_COUNT = "(total, each object once)", "–"


def length_bands(lengths: Sequence[float]) -> list[str]:
    """Worded so that no spreadsheet takes one for a date. Each includes its lower end."""
    if not (all(a < b for a, b in pairwise([0, *lengths, np.inf])) and len(lengths)):
        raise SkytallyError("Length bands are rising positive numbers of metres, such as 10,25.")
    middle = (f"{low:g} to {high:g}" for low, high in pairwise(lengths))
    return [f"under {lengths[0]:g}", *middle, f"{lengths[-1]:g} and over", "unknown"]


class Tally(NamedTuple):
    objects: int = 0
    shared: int = 0  # of those, how many another zone holds too
    once: int = 0  # and how many no earlier zone holds


COLUMNS = (
    "zone",
    "class",
    "length_m",
    "count",
    "surveyed_percent",
    "warning",
    "shared",
    "count_once",
)
Row = tuple[str, str, str, int | None, float | None, str, int | None, int | None]


class ClassGroup(NamedTuple):
    """Classes that are surveyed on the same ground."""

    classes: list[int]
    percents: list[float | None]  # of each zone, rounded down so that 100 means all
    shares: Floats


@dataclass(frozen=True)
class ZoneCounts:
    zones: list[str]  # the last stands for all that lies in no zone
    classes: list[str]
    bands: list[str]
    tallies: list[dict[int, dict[int, Tally]]]  # by zone, class and band; none is zero
    groups: list[ClassGroup]  # a class that is surveyed nowhere is in none
    modelled: Collection[str]  # the classes that a run set out to find
    too_coarse_for: Collection[str]
    shared_by_band: list[int]  # the objects that lie in more than one zone

    @property
    def shared(self) -> int:
        return sum(self.shared_by_band)

    def rows(self) -> Iterator[Row]:
        """One for each band that holds something, and one for a class that a zone lacks.

        That one's count is 0 if any of the zone was surveyed for the class, and else empty.
        """
        modelled = {i for i, name in enumerate(self.classes) if name in self.modelled}
        for place, (zone, by_class) in enumerate(zip(self.zones, self.tallies, strict=True)):
            surveyed = {
                n for group in self.groups if group.shares[place] != 0 for n in group.classes
            }
            for number in sorted(modelled | surveyed | by_class.keys()):
                name, group = self.classes[number], self._group_of.get(number)
                percent, warning = group.percents[place] if group else 0.0, ""
                if number not in surveyed:
                    too_coarse = name in self.too_coarse_for
                    warning = (
                        f"{'scene too coarse' if too_coarse else 'not surveyed'} for this class"
                    )
                for band, tally in by_class.get(number, {}).items():
                    yield zone, name, self.bands[band], tally[0], percent, warning, *tally[1:]
                if number not in by_class:
                    none = 0 if number in surveyed else None
                    yield zone, name, "any", none, percent, warning, none, none

    def cell(self, place: int, number: int) -> tuple[int | None, float]:
        """The count of one class in one zone, if it has one, and the percentage surveyed."""
        group = self._group_of.get(number)
        count = _total(self.tallies[place].get(number, {}).values()).objects
        is_known = count or (group and group.shares[place] > 0)
        return count if is_known else None, (group and group.percents[place]) or 0.0

    @property
    def partly_surveyed(self) -> int:
        """How many of the zones proper fall short for some class."""
        return sum(
            min((group.percents[place] or 0 for group in self.groups), default=0) < 100
            for place in range(len(self.zones) - 1)
        )

    def table(
        self, most_classes: int, band: int | None = None, *, found_only: bool = False
    ) -> tuple[list[str], list[list[str]]]:
        """Headings and rows for people to read. A dash stands where nothing was surveyed.

        Where zones overlap, a last row gives the totals, in which an object counts once.
        """
        tallies = [
            {
                number: _total(t for b, t in by_band.items() if band in (None, b))
                for number, by_band in by_class.items()
            }
            for by_class in self.tallies
        ]
        totals = Counter[int]()
        for by_class in tallies:
            totals.update({number: tally.once for number, tally in by_class.items()})
        wanted = totals if found_only else range(len(self.classes))
        shown = sorted(sorted(wanted, key=lambda number: -totals[number])[:most_classes])
        has_others = bool(totals.keys() - shown)

        def numbers(counts: dict[int, int], shared: int, texts: list[str]) -> list[str]:
            others = sum(counts.values()) - sum(counts.get(number, 0) for number in shown)
            return [
                *([f"{shared:,}"] if self.shared else []),
                *texts,
                *([f"{others:,}"] if has_others else []),
            ]

        rows = []
        for place, (zone, by_class) in enumerate(zip(self.zones, tallies, strict=True)):
            percents = [group.percents[place] for group in self.groups] or [0.0]
            best = None if percents[0] is None else max(percent or 0.0 for percent in percents)
            counts = {number: tally.objects for number, tally in by_class.items()}
            whole = _total(by_class.values())
            is_known = whole.objects or any(group.shares[place] != 0 for group in self.groups)
            texts = [self._text(place, number, counts.get(number, 0), best) for number in shown]
            rows.append(
                [
                    zone,
                    "" if best is None else f"{best:g}%",
                    f"{whole.objects:,}" if is_known else NO_COUNT,
                    *numbers(counts, whole.shared, texts),
                ]
            )
        if self.shared:
            shared = self.shared if band is None else self.shared_by_band[band]
            texts = [
                f"{totals[n]:,}" if totals[n] or n in self._group_of else NO_COUNT for n in shown
            ]
            rows.append([TOTAL, "", f"{totals.total():,}", *numbers(totals, shared, texts)])
        headings = ["Zone", "Surveyed", "All", *(["Shared"] if self.shared else [])]
        headings += [self._heading(number) for number in shown]
        return headings + (["Other classes"] if has_others else []), rows

    @cached_property
    def _group_of(self) -> dict[int, ClassGroup]:
        return {number: group for group in self.groups for number in group.classes}

    def _heading(self, number: int) -> str:
        name = self.classes[number]
        if number in self._group_of:
            return name
        return f"{name} ({'too coarse' if name in self.too_coarse_for else 'not searched'})"

    def _text(self, place: int, number: int, count: int, best: float | None) -> str:
        """With the class's own surveyed share, where that is less than the zone's."""
        group = self._group_of.get(number)
        if not count and (group is None or group.shares[place] == 0):
            return NO_COUNT
        if group and group.percents[place] != best:
            return f"{count:,} ({group.percents[place]:g}% surveyed)"
        return f"{count:,}"


def _total(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


class SurveyInZones(NamedTuple):
    """One survey's part in a `ZoneCounts`. The last place stands for all that lies in no zone."""

    tallies: Indices  # rows of zone, class, band, and the three numbers of a `Tally`
    shared_by_band: Indices
    shares: dict[str, Floats]  # by class: how much of each zone it has surveyed
    rest_area: float  # in square pixels
    too_coarse_for: set[str]


def tally_survey(
    features: FeatureTable,
    shapes: np.ndarray,
    coverage: Coverage,
    lengths: Sequence[float],
    ground: shapely.Geometry,
) -> SurveyInZones:
    """`shapes` are the zones in the survey's pixels. What they leave of `ground` is the rest."""
    classes, bands = list(features.colours), length_bands(lengths)
    zone_of, members = _memberships(shapes, features.corners.mean(axis=1))
    length, numbers = features.fields["length_m"], {name: i for i, name in enumerate(classes)}
    band_of = np.where(np.isnan(length), len(bands) - 1, np.digitize(length, lengths))
    class_of = np.fromiter(map(numbers.__getitem__, features.classes), np.intp, len(features))

    is_shared = np.bincount(members, minlength=len(features)) > 1
    first_zone = np.full(len(features), len(shapes))
    np.minimum.at(first_zone, members, zone_of)
    sizes = len(shapes) + 1, max(1, len(classes)), len(bands)
    places = np.ravel_multi_index((zone_of, class_of[members], band_of[members]), sizes)
    held, row_of = np.unique(places, return_inverse=True)
    sums = [
        np.bincount(row_of[chosen], minlength=len(held))
        for chosen in (np.s_[:], is_shared[members], first_zone[members] == zone_of)
    ]
    rest = ground - union([shapely.Polygon(), *shapes[shapely.intersects(shapes, ground)]])
    shares: dict[str, Floats] = {}
    for names, surveyed in coverage.by_class(classes):
        if surveyed:
            shares |= dict.fromkeys(names, _shares(surveyed, shapes, rest))
    return SurveyInZones(
        np.column_stack([*np.unravel_index(held, sizes), *sums]),
        np.bincount(band_of[is_shared], minlength=len(bands)),
        shares,
        rest.area,
        coverage.too_coarse_for,
    )


def combine(
    parts: Sequence[tuple[SurveyInZones, float]],
    whole: float,
    zones: list[str],
    classes: list[str],
    lengths: Sequence[float],
    modelled: Collection[str],
) -> ZoneCounts:
    """The surveys of one date, each with its share of `whole`, the area that lies in no zone."""
    rows = np.concatenate([part.tallies for part, _ in parts])
    tallies: list[dict[int, dict[int, Tally]]] = [{} for _ in range(len(zones) + 1)]
    for zone, number, band, *tally in rows[np.lexsort(rows.T[2::-1])].tolist():
        by_band = tallies[zone].setdefault(number, {})
        by_band[band] = _total([by_band[band], Tally(*tally)]) if band in by_band else Tally(*tally)

    groups: dict[bytes, ClassGroup] = {}
    for number, name in enumerate(classes):
        own = [(part.shares[name], weight) for part, weight in parts if name in part.shares]
        if not own:
            continue
        shares = np.sum([each for each, _ in own], axis=0).clip(max=1)
        rest = sum(each[-1] * weight for each, weight in own if weight)
        shares[-1] = rest / whole if whole else np.nan
        if shares.tobytes() not in groups:
            percents = [None if np.isnan(s) else int(s * 1000 + 0.05) / 10 for s in shares]
            groups[shares.tobytes()] = ClassGroup([], percents, shares)
        groups[shares.tobytes()].classes.append(number)
    surveyed = {name for part, _ in parts for name in part.shares}
    return ZoneCounts(
        [*zones, OUTSIDE if zones else EVERYWHERE],
        classes,
        length_bands(lengths),
        tallies,
        list(groups.values()),
        modelled,
        {name for part, _ in parts for name in part.too_coarse_for} - surveyed,
        np.sum([part.shared_by_band for part, _ in parts], axis=0).tolist(),
    )


def _shares(ground: shapely.Geometry, shapes: np.ndarray, rest: shapely.Geometry) -> Floats:
    areas = np.append(areas_within(ground, shapes), (rest & ground).area)
    whole = np.append(shapely.area(shapes), rest.area)
    # Outlines are rounded, so a zone that only borders on the ground shares a sliver with it.
    edges = np.append(shapely.length(shapes), rest.length)
    with np.errstate(invalid="ignore"):
        return np.where(areas > np.minimum(edges / 100, whole / 2), areas, 0) / whole


def _memberships(shapes: np.ndarray, centres: Floats) -> tuple[Indices, Indices]:
    """Pairs of zone and object. Zones that overlap share their objects; zones that touch do not."""
    points = shapely.points(centres + NUDGE)
    zones, members = shapely.STRtree(points).query(shapes, predicate="contains")
    outside = np.setdiff1d(np.arange(len(centres)), members)
    return np.append(zones, np.full(len(outside), len(shapes))), np.append(members, outside)
