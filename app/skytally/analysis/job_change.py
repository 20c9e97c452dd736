"""What changed between two dates of a job, or between two jobs, at every site."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from msgspec import structs

from skytally.analysis.alignment import Alignment
from skytally.analysis.change import COLOURS, Comparison
from skytally.errors import SkytallyError
from skytally.project.caveats import gather_caveats
from skytally.project.layout import find_sites
from skytally.project.project import Project
from skytally.project.survey import Survey
from skytally.vector.feature_table import FeatureTable, to_frame
from skytally.vector.formats import Export, find_format

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

Offset = tuple[float, float]


def overlapping(survey: Survey, others: Sequence[Survey]) -> Survey | None:
    """The one of `others` that shares the most ground with `survey`, if any does."""

    def shared(other: Survey) -> float:
        # Far from its own ground a CRS folds the world over, so ask first if they are neighbours.
        grids = (
            structs.replace(s.layout.first, georeference=s.georeference) for s in (survey, other)
        )
        if len(set(find_sites(dict(enumerate(grids))).values())) > 1:
            return 0.0
        moved = Alignment(other.georeference, survey.georeference).ground_in_after(other.footprint)
        return float((moved & survey.footprint).area)

    areas = [shared(other) for other in others]
    return others[int(np.argmax(areas))] if any(areas) else None


class JobComparison:
    """The objects of two dates, matched one to one at each site.

    Attributes:
        pairs: A `Comparison` for each site that both dates show.
        warnings: Why a difference may not be a change.
    """

    def __init__(
        self, project: Project, before: str, after: str, offset: Offset | None = None
    ) -> None:
        earlier, later = project.surveys_on(before), project.surveys_on(after)
        dates = earlier[0].date, later[0].date
        if dates[0] == dates[1]:
            raise SkytallyError("A comparison needs two different dates.")
        pairs = [
            (site.surveys[dates[0]], site.surveys[dates[1]])
            for site in project.sites
            if site.surveys.keys() >= set(dates)
            and overlapping(site.surveys[dates[1]], [site.surveys[dates[0]]])
        ]
        self._compare(earlier, later, pairs, offset)

    @classmethod
    def of_projects(cls, before: Project, after: Project, offset: Offset | None = None) -> Self:
        """Compare two projects, each of one date."""
        if len(before.dates) > 1 or len(after.dates) > 1:
            raise SkytallyError("A project has several dates. Say which two to compare.", "dates")
        if len(before.surveys) == len(after.surveys) == 1:
            pairs = [(before.survey, after.survey)]
        else:
            free, pairs = list(before.surveys), []
            for survey in after.surveys:
                if earlier := overlapping(survey, free):
                    pairs.append((earlier, survey))
                    free.remove(earlier)
        comparison = cls.__new__(cls)
        comparison._compare(before.surveys, after.surveys, pairs, offset)
        return comparison

    def _compare(
        self,
        earlier: list[Survey],
        later: list[Survey],
        pairs: list[tuple[Survey, Survey]],
        offset: Offset | None,
    ) -> None:
        if not pairs:
            raise SkytallyError("The scenes of the two dates do not overlap.")
        self.pairs = [Comparison(before, after, offset) for before, after in pairs]
        paired = {survey for pair in pairs for survey in pair}
        # Nothing can be said of a site that one date lacks.
        self._alone = [
            (field, survey.feature_table())
            for field, surveys in (("before_id", earlier), ("after_id", later))
            for survey in surveys
            if survey not in paired
        ]
        notes = {pair.after.name: pair.warnings for pair in self.pairs}
        notes |= {
            s.name: ["Only one date shows it."] for s in (*earlier, *later) if s not in paired
        }
        self.warnings = gather_caveats(notes)
        self._dates = {
            "before": earlier[0].project.provenance(earlier[0].date),
            "after": later[0].project.provenance(later[0].date),
        }

    @property
    def offset(self) -> Offset:
        """Metres east and north that the later imagery lies from the earlier.

        Each site has its own, in `pairs`. This is their median.
        """
        east, north = np.median([pair.offset for pair in self.pairs], axis=0).tolist()
        return east, north

    def counts(self) -> dict[str, dict[str, int]]:
        """By class, then by change."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for pair in self.pairs:
            for name, own in pair.counts().items():
                counts[name].update(own)
        for _, table in self._alone:
            for name, count in Counter(table.classes).items():
                counts[name]["unobserved"] += count
        return {name: {key: counts[name][key] for key in COLOURS} for name in sorted(counts)}

    def totals(self) -> dict[str, int]:
        """By change: unchanged, appeared, gone and unobserved."""
        counts = self.counts().values()
        return {change: sum(own[change] for own in counts) for change in COLOURS}

    def feature_tables(self) -> list[FeatureTable]:
        """The changes, frozen for an export: a table for each site."""
        tables = [pair.feature_table() for pair in self.pairs]
        for field, table in self._alone:
            ids = {"before_id": 0 * table.ids, "after_id": 0 * table.ids, field: table.ids}
            fields = {"change": np.full(len(table), "unobserved", object)} | ids | table.more_fields
            tables.append(
                replace(
                    table,
                    colours=COLOURS,
                    more_fields=fields,
                    coloured_by="change",
                    fingerprint=None,
                )
            )
        made = self._dates | {"offset_m": list(self.offset), "warnings": self.warnings}
        starts = np.cumsum([1, *map(len, tables)])
        return [
            replace(table, ids=start + np.arange(len(table)), provenance=made)
            for table, start in zip(tables, starts, strict=False)
        ]

    def objects(self, crs: str | None = None) -> "GeoDataFrame":
        """Every object of either date once, with its `change`, `before_id` and `after_id`."""
        return to_frame(self.feature_tables(), crs)

    def export(
        self, path: str | Path, *, crs: str | None = None, overwrite: bool = False
    ) -> list[str]:
        """Write `objects` as a vector file. Returns what the user should know about it."""
        export = Export(Path(path), find_format(Path(path).suffix), crs, overwrite=overwrite)
        return export.write(self.feature_tables())
