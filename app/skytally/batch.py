"""From scenes to files: one scene, or a queue of them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from skytally.api import Search
from skytally.errors import SkytallyError
from skytally.export.formats import Export, find_format
from skytally.files import check_writable
from skytally.project.project import Project, Watcher
from skytally.project.scene_link import SceneChanged
from skytally.project.store import SUFFIX
from skytally.raster.dataset import SUFFIXES
from skytally.raster.scene import Scene, SceneOptions

PROJECT_FORMAT = SUFFIX[1:]


def find_scenes(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the rasters in it."""
    scenes = []
    for path in paths:
        if not path.is_dir():
            scenes.append(path)
        elif found := [
            p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES and p.name[0] != "."
        ]:
            scenes += found
        else:
            raise SkytallyError(f"The folder {path} holds no rasters.")
    return scenes


def name_outputs(scenes: list[Path], folder: Path, format_name: str | None) -> list[Path]:
    suffix = (
        SUFFIX
        if format_name == PROJECT_FORMAT
        else find_format(format_name or "geojson").suffixes[0]
    )
    stems = Counter(scene.stem.casefold() for scene in scenes)
    names = [scene.stem if stems[scene.stem.casefold()] == 1 else scene.name for scene in scenes]
    name, count = Counter(map(str.casefold, names)).most_common(1)[0]
    if count > 1:
        raise SkytallyError(f"{count} scenes are named {name}, and would share one output file.")
    return [folder / f"{name}{suffix}" for name in names]


def is_finished(target: Path) -> bool:
    """An export appears only when it is whole; a project may hold an interrupted run."""
    if target.suffix.lower() != SUFFIX or not target.exists():
        return target.exists()
    with Project.open(target) as project:
        return bool(project.runs) and project.runs[-1].finished


@dataclass(frozen=True)
class Outcome:
    counts: dict[str, int]
    how: str
    finished: bool
    remarks: list[str]


@dataclass(frozen=True)
class Batch:
    search: Search
    options: SceneOptions = field(default_factory=SceneOptions)
    format: str | None = None
    crs: str | None = None
    points: bool = False
    overwrite: bool = False
    relink: bool = False

    def detect(self, path: Path, target: Path, watch: Watcher = iter) -> Outcome:
        if target.exists() and path.exists() and target.samefile(path):
            raise SkytallyError(f"{target} is the scene itself.")
        run = self._into_project if target.suffix.lower() == SUFFIX else self._into_export
        try:
            project, remarks = run(path, target, watch)
        except SkytallyError:
            raise
        except Exception as error:  # whatever is odd about one scene must not stop the queue
            raise SkytallyError(f"{path} failed unexpectedly: {error!r}.") from error
        last = project.runs[-1]
        model = f"{last.model} (thorough)" if last.thorough else last.model
        return Outcome(
            project.counts(),
            f"{model} at {last.resolution:g} m on {last.device}",
            last.finished,
            remarks,
        )

    def _into_export(self, path: Path, target: Path, watch: Watcher) -> tuple[Project, list[str]]:
        export = Export(
            target, find_format(self.format or target.suffix), self.crs, self.points, self.overwrite
        )
        with Scene(path, self.options) as scene:
            export.check(scene.placement)
            project = Project.create(scene)
            self.search.run(project, scene, watch)
        return project, export.write(project.sheet()) if project.runs[-1].finished else []

    def _scene_of(self, project: Project, path: Path, options: SceneOptions) -> Scene:
        try:
            return Scene(path, options) if self.relink else project.open_scene(path, options)
        except SceneChanged as error:
            raise SkytallyError(
                f"{error} If it shows the same, take it anyway (--relink)."
            ) from error

    def _into_project(self, path: Path, target: Path, watch: Watcher) -> tuple[Project, list[str]]:
        if self.crs or self.points:
            raise SkytallyError(
                "--crs and --points shape an export, not a project: use skytally export."
            )
        check_writable(target)
        if target.exists():
            with Project.open(target, claim=True) as project:
                options = project.scene.options.updated(self.options)
                with self._scene_of(project, path, options) as scene:
                    self.search.run(project, scene, watch)
            return project, []
        with Scene(path, self.options) as scene:
            project = Project.create(scene, target, claim=True)
            try:
                self.search.run(project, scene, watch)
            finally:
                project.close()
                if not project.runs:  # it failed before there was anything to resume
                    target.unlink()
        return project, []
