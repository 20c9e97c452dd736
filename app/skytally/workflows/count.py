"""Counts by date and zone."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skytally._util.files import check_replaceable
from skytally.analysis.counts import COLUMNS, JobCounts, count_job
from skytally.analysis.zones import LENGTHS_M
from skytally.errors import SkytallyError
from skytally.project.project import Project
from skytally.workflows.inputs import ProjectOrPath, opened_project, zones_of

if TYPE_CHECKING:
    from pandas import DataFrame


def count(
    project: ProjectOrPath,
    zones: str | Path | None = None,
    *,
    lengths: Sequence[float] = LENGTHS_M,
    name_field: str | None = None,
    layer: str | None = None,
    chart: str | Path | None = None,
    overwrite: bool = False,
) -> "DataFrame":
    """Count a project's objects by date, zone, class and length.

    Args:
        project: A `Project`, or the path of one.
        zones: A vector file of polygons. By default the project's own zones are used.
        lengths: The borders of the length bands, in metres.
        name_field: The field of `zones` that names each zone.
        layer: The layer of `zones`, if it has several.
        chart: A .png or .svg file, to draw the counts over time in.
        overwrite: Replace a chart that is already there.

    Returns:
        A DataFrame with the columns zone, class, length_m, count, surveyed_percent, warning,
        shared, count_once and date. A count is `pandas.NA` where nothing was surveyed.
    """
    import pandas

    with opened_project(project) as opened:
        zoning = zones, lengths, name_field, layer
        counts = count_and_chart(opened, *zoning, Path(chart) if chart else None, overwrite)
    numbers = dict.fromkeys(("count", "shared", "count_once"), "Int64")  # which can be missing
    frame = pandas.DataFrame(counts.rows(), columns=COLUMNS)
    return frame.astype(numbers | {"surveyed_percent": float})


def count_and_chart(
    project: Project,
    zones: str | Path | None,
    lengths: Sequence[float],
    name_field: str | None,
    layer: str | None,
    chart: Path | None,
    overwrite: bool,
) -> JobCounts:
    if chart:
        if chart.suffix.lower() not in (".png", ".svg"):
            raise SkytallyError(f"A chart's name must end in .png or .svg, unlike {chart.name}.")
        check_replaceable(chart, overwrite)
    counts = count_job(project, zones_of(project, zones, name_field, layer), lengths)
    if chart:
        from skytally.analysis.trend_chart import write_trend_chart

        write_trend_chart(counts.trend(), chart, project.colours)
    return counts
