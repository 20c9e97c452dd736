"""Reasons why a count may fall short, in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import shapely

from skytally._util.words import listing, plural
from skytally.geo.regions import polygons
from skytally.project.coverage import Coverage
from skytally.project.records import Run

if TYPE_CHECKING:
    from skytally.project.project import Project

_NOTICEABLE = 0.001
_MOST_NOTES = 20


def gather_caveats(by_survey: dict[str, list[str]]) -> list[str]:
    """Each caveat once, after the names of the surveys that it holds for, unless it is of all."""
    names = defaultdict(list)
    for name, notes in by_survey.items():
        for note in notes:
            names[note].append(name)
    notes = [
        note if len(own) == len(by_survey) else f"{listing(own, 4)}: {note}"
        for note, own in names.items()
    ]
    if more := len(notes[_MOST_NOTES:]):
        return [*notes[:_MOST_NOTES], f"And {plural(more, 'more caveat')} of these kinds."]
    return notes


def missing_caveats(project: "Project") -> list[str]:
    """Apart from the other caveats, because it looks for every scene on the disk."""
    scenes, failed = project.scenes, project.unreadable
    names = [scenes[n].name for n in project.missing_scenes() if scenes[n].path not in failed]
    note = f"Missing from the disk: {listing(names)}. What was found there earlier still counts."
    return [note] if names else []


def list_caveats(coverage: Coverage, runs: Sequence[Run], classes: Sequence[str]) -> list[str]:
    latest = {name: run for run in runs for name in run.thresholds}
    notes = [
        run.warning
        for name, run in latest.items()
        if name in coverage.too_coarse_for and run.warning
    ]
    for run in runs:
        if not run.finished and any(run is last for last in latest.values()):
            share = shapely.from_wkt(run.visited).area / shapely.from_wkt(run.area).area
            which = "last run" if run is runs[-1] else f"run of {run.model}"
            notes.append(f"The {which} stopped after {share:.0%} of its area.")
    if runs:
        notes += _hidden(coverage) + _uneven(coverage, classes)
    return list(dict.fromkeys(notes))


def _hidden(coverage: Coverage) -> list[str]:
    searched = coverage.searched
    # Nodata that reaches the edge is the collar that most scenes have, and surprises nobody.
    parts = polygons(coverage.nodata)
    gaps = parts[shapely.within(parts, coverage.footprint.buffer(-1, join_style="mitre"))]
    areas = {
        "is obscured": (coverage.obscured & searched).area,
        "is a gap in the imagery": shapely.area(gaps).sum(),
    }
    return [
        f"{area / searched.area:.1%} of the searched ground {cause}, and was not surveyed."
        for cause, area in areas.items()
        if area > _NOTICEABLE * searched.area > 0
    ]


def _uneven(coverage: Coverage, classes: Sequence[str]) -> list[str]:
    whole, notes = coverage.surveyed().area, []
    for names, ground in coverage.by_class(n for n in classes if n not in coverage.too_coarse_for):
        if whole and not ground:
            notes.append(f"Not searched for: {listing(names)}.")
        elif ground.area < (1 - _NOTICEABLE) * whole:
            share = ground.area / whole
            notes.append(f"Searched for on {share:.1%} of the surveyed ground: {listing(names)}.")
    return notes
