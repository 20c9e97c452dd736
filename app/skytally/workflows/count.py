"""Counts by zone."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skytally.analysis.zones import COLUMNS, LENGTHS_M, ZoneCounts, count_in_zones
from skytally.project.project import Project
from skytally.workflows.inputs import ProjectOrPath, opened_project, zones_of

if TYPE_CHECKING:
    from pandas import DataFrame


def zone_counts(
    project: Project,
    zones: str | Path | None,
    lengths: Sequence[float],
    name_field: str | None,
    layer: str | None,
) -> ZoneCounts:
    outlines = zones_of(project, zones, name_field, layer)
    return count_in_zones(project.feature_table(), outlines, project.coverage, lengths)


def count(
    project: ProjectOrPath,
    zones: str | Path | None = None,
    *,
    lengths: Sequence[float] = LENGTHS_M,
    name_field: str | None = None,
    layer: str | None = None,
) -> "DataFrame":
    """Counts by zone, class and length band, for the zones of a file or else the project's own."""
    import pandas

    with opened_project(project) as opened:
        rows = zone_counts(opened, zones, lengths, name_field, layer).rows()
    numbers = dict.fromkeys(("count", "shared", "count_once"), "Int64")  # which can be missing
    return pandas.DataFrame(rows, columns=COLUMNS).astype(numbers | {"surveyed_percent": float})
