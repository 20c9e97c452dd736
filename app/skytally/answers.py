"""Counts, comparisons and reports, as the command line and Python users ask for them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from skytally.analysis.change import Comparison
from skytally.analysis.report import Report
from skytally.analysis.zones import COLUMNS, LENGTHS_M, ZoneCounts, count_in_zones, read_zones
from skytally.files import check_replaceable
from skytally.project.project import Project
from skytally.project.records import Zone

if TYPE_CHECKING:
    from pandas import DataFrame

ProjectOrPath = Project | str | Path


@contextmanager
def _opened(project: ProjectOrPath) -> Iterator[Project]:
    if isinstance(project, Project):
        yield project
    else:
        with Project.open(project) as opened:
            yield opened


def _zones(
    project: Project, path: str | Path | None, field: str | None, layer: str | None
) -> list[Zone]:
    return (
        read_zones(Path(path), project.placement, field, layer)
        if path
        else list(project.zones.values())
    )


def zone_counts(
    project: Project,
    zones: str | Path | None,
    lengths: Sequence[float],
    name_field: str | None,
    layer: str | None,
) -> ZoneCounts:
    outlines = _zones(project, zones, name_field, layer)
    return count_in_zones(project.sheet(), outlines, project.coverage, lengths)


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

    with _opened(project) as opened:
        rows = zone_counts(opened, zones, lengths, name_field, layer).rows()
    numbers = dict.fromkeys(("count", "shared", "count_once"), "Int64")  # which can be missing
    return pandas.DataFrame(rows, columns=COLUMNS).astype(numbers | {"surveyed_percent": float})


def compare(
    before: ProjectOrPath, after: ProjectOrPath, *, offset: tuple[float, float] | None = None
) -> Comparison:
    """Match the objects of two dates. The offset is measured on the imagery unless it is given."""
    first, second = (
        each if isinstance(each, Project) else Project.open(each) for each in (before, after)
    )
    return Comparison(first, second, offset)


def report(
    project: ProjectOrPath,
    path: str | Path,
    *,
    zones: str | Path | None = None,
    before: ProjectOrPath | None = None,
    name_field: str | None = None,
    layer: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write one HTML file, with the project's own zones and comparison unless others are given."""
    check_replaceable(Path(path), overwrite)
    with ExitStack() as stack:
        opened = stack.enter_context(_opened(project))
        comparison = Comparison(stack.enter_context(_opened(before)), opened) if before else None
        scene = stack.enter_context(opened.open_scene())
        Report.of(opened, scene, _zones(opened, zones, name_field, layer)).write(
            Path(path), comparison
        )
