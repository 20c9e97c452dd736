"""The report for a client."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from skytally._util.files import check_not_input, check_replaceable
from skytally.analysis.job_change import JobComparison
from skytally.analysis.report import Report
from skytally.project.project import Project
from skytally.project.scene_link import find_file
from skytally.raster.sources import local_sources
from skytally.workflows.inputs import ProjectOrPath, opened_project, zones_of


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
    """Write one HTML file that needs nothing else.

    It gives the counts of the latest date. For a project of several dates it adds a table and a
    chart of each zone over time.

    Args:
        project: A `Project`, or the path of one.
        path: The file to write.
        zones: A vector file of zones. By default, the project's own are used.
        before: An earlier project to compare with. By default, the project's last comparison is
            shown, if it has one.
        name_field: The field that holds the zones' names.
        layer: The layer of `zones`, if it has several.
        overwrite: Whether to replace a file that is already there.
    """
    path = Path(path)
    with ExitStack() as stack:
        opened = stack.enter_context(opened_project(project))
        earlier = stack.enter_context(opened_project(before)) if before else None
        files = [*_files_of(opened), *(_files_of(earlier) if earlier else ())]
        check_not_input(path, [*files, Path(zones)] if zones else files)
        check_replaceable(path, overwrite)
        comparison = JobComparison.of_projects(earlier, opened) if earlier else None
        Report.of(opened, zones_of(opened, zones, name_field, layer)).write(path, comparison)


def _files_of(project: Project) -> Iterator[Path]:
    if project.path:
        yield project.path
    for scene in project.scenes.values():
        if file := find_file(scene, project.path):
            yield from local_sources(file)
