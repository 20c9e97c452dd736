"""The deliverable: one HTML file that needs nothing else. The template escapes all text.

Counts of different dates are never added up. The report is of the latest date, and one section
follows each zone through all of them.
"""

import datetime
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import shapely

from skytally._util.files import written_aside
from skytally._util.folders import RESOURCES
from skytally._util.words import listing
from skytally.analysis import report_pictures as pictures
from skytally.analysis.audit import HEADINGS, Audit
from skytally.analysis.change import COLOURS, Comparison, saved_earlier_date
from skytally.analysis.counts import JobCounts, TrendPoint, count_job
from skytally.analysis.job_change import JobComparison, overlapping
from skytally.analysis.zones import NO_COUNT
from skytally.errors import SkytallyError
from skytally.geo.regions import union
from skytally.project.caveats import missing_caveats
from skytally.project.coverage import Coverage
from skytally.project.objects import REJECTED
from skytally.project.project import Project
from skytally.project.records import MapZone
from skytally.project.survey import Survey
from skytally.project.zones import zone_shapes
from skytally.vector.feature_table import FeatureTable

CHIPS_PER_CLASS, MOST_CHANGES, MOST_NOTES, MOST_MAPS = 8, 24, 200, 12
MOST_ZONE_COLUMNS, MOST_TREND_ROWS, DATES_ACROSS = 12, 2000, 8


class _Snapshot(NamedTuple):
    survey: Survey
    features: FeatureTable
    coverage: Coverage


@dataclass(frozen=True)
class Report:
    """`of` takes the counts as they stand, so that another thread can then write them."""

    project: Project
    zones: Sequence[MapZone]
    counts: JobCounts
    latest: list[_Snapshot]  # of the sites that have the latest date
    maps: list[_Snapshot]  # of each site's own latest date
    facts: dict[str, Any]

    @classmethod
    def of(cls, project: Project, zones: Sequence[MapZone] | None = None) -> "Report":
        """With these zones, or else the project's own."""
        zones = list(project.zones.values()) if zones is None else zones
        date, objects = project.dates[-1], project.columns
        surveys = project.surveys_on(date)
        tables = zip(surveys, project.feature_tables(date=date), strict=True)
        latest = {survey: _Snapshot(survey, table, survey.coverage) for survey, table in tables}
        newest = [list(site.surveys.values())[-1] for site in project.sites[:MOST_MAPS]]
        maps = [latest.get(s) or _Snapshot(s, s.feature_table(), s.coverage) for s in newest]
        is_latest = np.isin(objects.surveys, [survey.number for survey in surveys])
        audits = [Audit(project, each) for each in project.dates]
        facts = {
            "date": date,
            "dates": project.dates,
            "name": _name(project),
            "site_count": len(project.sites),
            "scene_count": len(project.scenes),
            "sites_by_date": Counter(survey.date for survey in project.surveys),
            "thresholds": project.thresholds_in_use(),
            "totals": project.counts_by_date(),
            "made": project.provenance(),
            "surveyed_m2": latest[surveys[0]].features.provenance["surveyed_m2"],
            "audits": [
                {"date": a.date, "plan": a.plan, "estimates": estimates, "remarks": a.remarks()}
                for a in audits
                if (estimates := a.estimates())
            ],
            "rejected": int((is_latest & (objects.states == REJECTED)).sum()),
            "swept": sum(len(survey.checked_cells) for survey in surveys),
            "cells": sum(len(survey.cells_to_sweep()) for survey in surveys),
        }
        return cls(project, zones, count_job(project, zones), list(latest.values()), maps, facts)

    def write(self, path: Path, comparison: JobComparison | None = None) -> None:
        """Without `comparison`, the project's last one is shown, if it can still be made."""
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        environment.filters["number"] = "{:,}".format
        template = environment.from_string((RESOURCES / "report.html").read_text(encoding="utf-8"))
        tables = [snapshot.features for snapshot in self.latest]
        fields = {
            name: np.concatenate([table.fields[name] for table in tables])
            for name in ("id", "class", "score", "status", "note", "length_m")
        }
        zones, noted = self.counts.by_date[self.facts["date"]], np.flatnonzero(fields["note"])
        with pictures.Imagery(strict=self.facts["scene_count"] == 1) as imagery:
            maps = [self._map(snapshot, imagery) for snapshot in self.maps]
            classes = [self._class(name, fields, imagery) for name in tables[0].colours]
            unread, change, left_out = imagery.unread, None, None
            try:
                change = self._change(comparison, imagery)
            except SkytallyError:
                left_out = (
                    "The earlier date's project or scene could not be read, so it is not shown."
                )
        page = template.render(
            self.facts,
            today=datetime.date.today().isoformat(),
            georeference=tables[0].georeference,
            maps=list(filter(None, maps)),
            unread=listing(unread),
            missing=missing_caveats(self.project),
            total=len(fields["id"]),
            reviewed=int((fields["status"] != "detected").sum()),
            classes=classes,
            zone_table=zones.table(MOST_ZONE_COLUMNS, found_only=True) if self.zones else None,
            shared=zones.shared,
            trend=self._trend() if len(self.facts["dates"]) > 1 else None,
            audit_headings=HEADINGS,
            notes=[[fields[n][row] for n in ("id", "class", "note")] for row in noted[:MOST_NOTES]],
            note_count=len(noted),
            change=change,
            left_out=left_out,
            change_colours=COLOURS,
            chip=pictures.CHIP,
        )
        with written_aside(path) as draft:
            draft.write_text(page, encoding="utf-8")

    def _map(self, snapshot: _Snapshot, imagery: pictures.Imagery) -> dict[str, Any] | None:
        survey, features, coverage = snapshot
        grid, size = features.georeference, features.georeference.pixel_size
        shapes = zone_shapes(self.zones, grid, survey.number)
        near = np.flatnonzero(shapely.intersects(shapes, shapely.box(*grid.extent))).tolist()
        zones = [(self.zones[index].name, shapes[index].wkt) for index in near]
        unsurveyed = union([coverage.unsurveyed(), coverage.obscured])
        picture = imagery.overview(survey, features, zones, unsurveyed)
        return picture and picture | {
            "label": survey.label,
            "metres": None if size is None else round(grid.width * size[0]),
            "is_darkened": bool(unsurveyed.area),
        }

    def _class(
        self, name: str, fields: dict[str, np.ndarray], imagery: pictures.Imagery
    ) -> dict[str, Any]:
        """Chips are spread evenly from the best score to the worst, so that they do not flatter."""
        rows = np.flatnonzero(fields["class"] == name)
        ranked = rows[np.argsort(-fields["score"][rows], kind="stable")]
        spread = np.linspace(0, len(rows) - 1, min(len(rows), CHIPS_PER_CLASS)).round().astype(int)
        starts = np.cumsum([0, *(len(snapshot.features) for snapshot in self.latest)])
        chips = []
        for row in ranked[spread]:
            place = np.searchsorted(starts, row, side="right") - 1
            survey, features, _ = self.latest[place]
            if chip := imagery.chip(survey, features.corners[row - starts[place]]):
                chips.append(chip | {key: fields[key][row] for key in ("id", "score", "status")})
        surveyed = whole = 0.0
        for _, features, coverage in self.latest:
            size = features.georeference.pixel_size
            weight = 1.0 if size is None else float(size.prod())
            surveyed += weight * coverage.surveyed(name).area
            whole += weight * coverage.footprint.area
        return {
            "name": name,
            "colour": self.latest[0].features.colours[name],
            "thresholds": [f"{value:.2f}" for value in self.facts["thresholds"].get(name, [])],
            "count": self.facts["totals"][self.facts["date"]].get(name),
            "percent": int(1000 * surveyed / whole + 0.05) / 10,
            "too_coarse": all(name in each.coverage.too_coarse_for for each in self.latest),
            "reviewed": int((fields["status"][rows] != "detected").sum()),
            "histogram": pictures.histogram(fields["length_m"][rows]) if len(rows) else None,
            "chips": chips,
        }

    def _trend(self) -> dict[str, Any]:
        points, dates = self.counts.trend(), self.facts["dates"]
        # The points of one zone and class come together, one for each date.
        series = [points[start : start + len(dates)] for start in range(0, len(points), len(dates))]
        rows = [
            (own[0].zone, own[0].class_name, list(map(_cell, own)))
            for own in series
            if any(point.count for point in own) or len(series) <= MOST_TREND_ROWS
        ]
        return {
            "chart": pictures.trend(points, self.latest[0].features.colours) if points else None,
            "rows": rows[:MOST_TREND_ROWS],
            "row_count": len(rows),
            "across": DATES_ACROSS,
        }

    def _change(
        self, comparison: JobComparison | None, imagery: pictures.Imagery
    ) -> dict[str, Any] | None:
        with ExitStack() as projects:
            pairs = comparison.pairs if comparison else self._saved_comparisons(projects)
            if not pairs:
                return None
            sources: Sequence[JobComparison | Comparison] = [comparison] if comparison else pairs
            counts: dict[str, Counter[str]] = defaultdict(Counter)
            for name, own in (item for source in sources for item in source.counts().items()):
                counts[name].update(own)
            changed = [
                (pair, row, change)
                for pair in pairs
                for row, change in zip(pair.doubtful, pair.changes[pair.doubtful], strict=True)
                if change != "unchanged"
            ]
            examples = []
            for pair, row, change in changed[:: len(changed) // MOST_CHANGES + 1]:
                corners = pair.corners[row]
                before = imagery.chip(pair.before, pair.alignment.to_before(corners))
                if before and (after := imagery.chip(pair.after, corners)):
                    chips = [before, after]
                    examples.append({"change": change, "name": pair.names[row], "chips": chips})
        earlier = (pair.before.date or pair.before.layout.first.name for pair in pairs)
        is_everywhere = comparison or len(pairs) == len(self.latest)
        return {
            "since": listing(list(dict.fromkeys(earlier))),
            "sites": None if is_everywhere else listing([pair.after.name for pair in pairs]),
            "warnings": list(dict.fromkeys(w for source in sources for w in source.warnings)),
            "counts": counts,
            "offset": np.median([pair.offset for pair in pairs], axis=0),
            "examples": examples,
        }

    def _saved_comparisons(self, projects: ExitStack) -> list[Comparison]:
        pairs = []
        for survey, _, _ in self.latest:
            earlier = saved_earlier_date(survey)
            if isinstance(earlier, Path):
                other = projects.enter_context(Project.open(earlier)).surveys
                earlier = other[0] if len(other) == 1 else overlapping(survey, other)
            if earlier:
                pairs.append(Comparison(earlier, survey))
        return pairs


def _name(project: Project) -> str:
    if len(project.scenes) == 1:
        return project.survey.layout.first.name
    return listing([site.name for site in project.sites], most=3)


def _cell(point: TrendPoint) -> tuple[str, bool]:
    """The text, and whether it stands for less than the whole zone."""
    if point.count is None:
        return NO_COUNT, True
    if point.is_partial:
        return f"{point.count:,} ({point.surveyed_percent:g}% seen)", True
    return f"{point.count:,}", False
