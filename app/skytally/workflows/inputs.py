"""Projects and zones, given as objects or as paths."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skytally.analysis.zone_files import read_zones
from skytally.project.project import Project
from skytally.project.records import MapZone

ProjectOrPath = Project | str | Path


@contextmanager
def opened_project(project: ProjectOrPath) -> Iterator[Project]:
    if isinstance(project, Project):
        yield project
    else:
        with Project.open(project) as opened:
            yield opened


def zones_of(
    project: Project, path: str | Path | None, field: str | None, layer: str | None
) -> list[MapZone]:
    return read_zones(Path(path), project, field, layer) if path else list(project.zones.values())
