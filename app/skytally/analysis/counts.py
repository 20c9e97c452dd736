"""A job's counts by date, zone, class and length. No total adds up different dates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from skytally.analysis import zones as zone_tables
from skytally.analysis.seen_ground import SeenGround
from skytally.analysis.zones import LENGTHS_M, Row, SurveyInZones, ZoneCounts, combine, tally_survey
from skytally.geo.frames import PixelMap
from skytally.geo.regions import union
from skytally.project.classes import Overrides
from skytally.project.project import Project
from skytally.project.records import MapZone
from skytally.project.survey import Site, Survey
from skytally.project.zones import zone_shapes

COLUMNS = (*zone_tables.COLUMNS, "date")
# The rims of two dates' scenes never quite agree, and a fall this small is no news.
_WHOLE_PERCENT = 99.0


@dataclass(frozen=True)
class TrendPoint:
    zone: str
    class_name: str
    date: str
    count: int | None  # None where none of the zone was surveyed, and it holds no such object
    surveyed_percent: float
    is_partial: bool  # then the count is a lower bound, and says nothing of a fall
    # Partial counts of one zone and class can be compared if they have the same date here.
    same_ground_as: str | None = None


def trend_lines(points: Sequence[TrendPoint]) -> list[list[TrendPoint]]:
    """The dated counts of one zone and class, in groups that a line may join.

    The first holds those of the whole zone. Each other holds those of one same part of it.
    """
    lines: dict[str | None, list[TrendPoint]] = defaultdict(list, {None: []})
    for point in points:
        if point.date and point.count is not None:
            lines[point.same_ground_as].append(point)
    return list(lines.values())


@dataclass(frozen=True)
class JobCounts:
    by_date: dict[str, ZoneCounts]
    seen: SeenGround

    def rows(self) -> Iterator[tuple[*Row, str | None]]:
        """In the order of `COLUMNS`."""
        for date, counts in self.by_date.items():
            for row in counts.rows():
                yield *row, date or None

    def trend(self) -> list[TrendPoint]:
        """By zone, class and date, for the classes that have an object on some date.

        What lies in no zone is left out, unless there are no zones.
        """
        tables = list(self.by_date.values())
        found = sorted({n for table in tables for by_class in table.tallies for n in by_class})
        found = found or list(range(len(tables[0].classes)))  # nothing anywhere is a trend too
        points = []
        for place, zone in enumerate(tables[0].zones[:-1] or tables[0].zones):
            for number in found:
                firsts: dict[str, float] = {}  # by date: the percentage of each different part
                for date, table in self.by_date.items():
                    count, percent = table.cell(place, number)
                    is_partial = percent < _WHOLE_PERCENT
                    name, first = table.classes[number], None
                    if is_partial and count is not None:
                        near = (d for d, p in firsts.items() if percent and abs(p - percent) <= 1)
                        same = (d for d in near if self.seen.is_same(place, name, d, date))
                        first = next(same, date)
                        firsts.setdefault(first, percent)
                    points.append(TrendPoint(zone, name, date, count, percent, is_partial, first))
        return points


def count_job(
    project: Project,
    zones: Sequence[MapZone] | None = None,
    lengths: Sequence[float] = LENGTHS_M,
    overrides: Overrides = None,
) -> JobCounts:
    """In these zones, or else in the project's own.

    The rest of the job is all the ground that any date shows, so a date that lacks some of it is
    only partly surveyed.
    """
    zones = list(project.zones.values()) if zones is None else zones
    tables = dict(zip(project.surveys, project.feature_tables(overrides=overrides), strict=True))
    parts: dict[str, list[tuple[SurveyInZones, float]]] = {date: [] for date in project.dates}
    whole, seen = 0.0, SeenGround()
    for place, site in enumerate(project.sites):
        weight = None
        for date, survey in site.surveys.items():
            shapes = zone_shapes(zones, survey.georeference, survey.number)
            ground = _ground_of(site, survey)
            part = tally_survey(tables[survey], shapes, survey.coverage, lengths, ground)
            seen.add(place, survey, shapes)
            if weight is None:
                size = survey.georeference.pixel_size
                weight = part.rest_area * (1.0 if size is None else float(np.prod(size)))
                whole += weight
            parts[date].append((part, weight))
    names = [zone.name for zone in zones]
    modelled = {name for run in project.runs for name in run.thresholds}
    return JobCounts(
        {
            date: combine(own, whole, names, project.classes, lengths, modelled)
            for date, own in parts.items()
        },
        seen,
    )


def _ground_of(site: Site, survey: Survey) -> shapely.Geometry:
    """What any date shows of the site, in this survey's pixels."""
    shapes = {
        PixelMap(other.georeference, survey.georeference).shape(other.footprint)
        if other.georeference != survey.georeference
        else other.footprint
        for other in site.surveys.values()
    }
    return survey.footprint if len(shapes) == 1 else union(sorted(shapes, key=lambda s: s.bounds))
