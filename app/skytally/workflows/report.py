"""The report for a client."""

from contextlib import ExitStack
from pathlib import Path

from skytally._util.files import check_replaceable
from skytally.analysis.change import Comparison
from skytally.analysis.report import Report
from skytally.project.records import Zone
from skytally.project.zones import zone_shapes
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
    """Write one HTML file, with the project's own zones and comparison unless others are given."""
    check_replaceable(Path(path), overwrite)
    with ExitStack() as stack:
        opened = stack.enter_context(opened_project(project))
        comparison = (
            Comparison(stack.enter_context(opened_project(before)).survey, opened.survey)
            if before
            else None
        )
        scene = stack.enter_context(opened.open_scene())
        Report.of(
            opened,
            scene,
            [
                Zone(z.name, s.wkt)
                for own in [zones_of(opened, zones, name_field, layer)]
                for z, s in zip(own, zone_shapes(own, opened.survey.georeference, 1), strict=True)
            ],
        ).write(Path(path), comparison)
