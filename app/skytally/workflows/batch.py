"""From scenes to a file: a project or an export, for a whole job or for each scene."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from skytally._util.files import check_not_input, check_writable
from skytally._util.words import listing
from skytally.errors import AlreadyExists, SkytallyError
from skytally.project.project import Project
from skytally.project.scene_link import SceneMissing, fingerprint
from skytally.project.scenes import SceneBatch, UndatedOverlap
from skytally.project.store import SUFFIX
from skytally.project.survey import Watcher
from skytally.raster.scene import SceneOptions
from skytally.vector.formats import Export, find_format
from skytally.vector.vectors import read_area
from skytally.workflows.detect import add_and_search
from skytally.workflows.search import Searcher

PROJECT_FORMAT = SUFFIX[1:]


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
        same = [str(s) for s, own in zip(scenes, names, strict=True) if own.casefold() == name]
        raise SkytallyError(
            f"{count} scenes are named {name}, and would share one output file: {listing(same, 4)}."
        )
    return [folder / f"{name}{suffix}" for name in names]


@dataclass(frozen=True)
class Outcome:
    project: Project
    failures: list[SkytallyError]  # of single scenes, which did not stop the rest
    remarks: list[str] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        """False if the search was stopped. An export is then not written."""
        return self.project.runs[-1].finished or bool(self.failures)

    @property
    def how(self) -> str:
        last = self.project.runs[-1]
        model = f"{last.model} (thorough)" if last.thorough else last.model
        return f"{model} at {last.resolution:g} m on {last.device}"


@dataclass(frozen=True)
class BatchDetector:
    searcher: Searcher
    options: SceneOptions = field(default_factory=SceneOptions)
    format: str | None = None
    crs: str | None = None
    points: bool = False
    overwrite: bool = False
    relink: bool = False
    fetch_grids: bool = False
    date: str | None = None

    def is_finished(self, path: Path, target: Path) -> bool:
        """Whether `target` holds this same scene, searched to the end with these same settings.

        A project of this scene can be searched again. Any other file in the way is an error.
        """
        if not target.exists():
            return False
        is_project = target.suffix.lower() == SUFFIX
        return (self._project_is_finished if is_project else self._export_is_finished)(path, target)

    def detect(
        self, scenes: list[Path], target: Path, watch: Watcher = iter, *, in_folder: bool = False
    ) -> Outcome:
        """Search these scenes as one job, and write it to `target`.

        `in_folder` says that the target is one scene's own file, and no job for it to join.
        """
        if target.exists() and any(path.exists() and target.samefile(path) for path in scenes):
            raise SkytallyError(f"{target} is the scene itself.")
        run = self._into_project if target.suffix.lower() == SUFFIX else self._into_export
        try:
            if in_folder and self._is_to_replace(scenes[0], target):
                run = self._over_project
            return run(scenes, target, watch)
        except SkytallyError:
            raise
        except Exception as error:  # whatever is odd about one scene must not stop the queue
            raise SkytallyError(f"{scenes[0]} failed unexpectedly: {error!r}.") from error

    def _new_project(self, scenes: list[Path]) -> Project:
        return Project.create(scenes, date=self.date, options=self.options)

    def _export(self, target: Path) -> Export:
        chosen = find_format(self.format or target.suffix)
        return Export(target, chosen, self.crs, self.points, self.overwrite, self.fetch_grids)

    def _settings_sha256(self, project: Project, export: Export) -> str:
        """Of all that shapes an export of one scene, which the device and the cluster do not."""
        run, scene, card = self.searcher.settings, project.scene, self.searcher.settings.model.card
        area = read_area(run.area, scene.georeference, run.layer) if run.area else None
        settings = (
            (scene.fingerprint, scene.georeference, scene.profile and scene.profile.bands.indexes),
            (run.model.sha256, card.id, card.thresholds),
            (run.thresholds, area and area.wkt),
            (run.resolution, run.thorough, export.format.name, export.crs, export.points),
            scene.date,
        )
        return hashlib.sha256(msgspec.json.encode(settings, order="sorted")).hexdigest()

    def _export_is_finished(self, path: Path, target: Path) -> bool:
        export = self._export(target)
        made = export.provenance()
        if made.get("settings_sha256") == self._settings_sha256(self._new_project([path]), export):
            return True
        if "scene_fingerprint" not in made:
            cause = "does not say how it was made"
        elif made["scene_fingerprint"] != fingerprint(path):
            cause = f"was made from another scene than {path}"
        else:
            cause = "was made with other settings"
        raise AlreadyExists(
            f"{target} already exists, and {cause}. Choose another folder, or replace the file.",
            "overwrite",
        )

    def _project_is_finished(self, path: Path, target: Path) -> bool:
        with Project.open(target) as project:
            if not self._holds(project, path):
                raise _of_another_scene(project, path)
            if len(project.scenes) > 1 or fingerprint(path) != project.scene.fingerprint:
                return False
            batch = self._read(project, [path])
            return (
                batch.known == project.scenes
                and not batch.remarks
                and self.searcher.settings.thresholds.items() <= project.thresholds.items()
                and not self.searcher.plan(project, again=False)
            )

    def _holds(self, project: Project, path: Path) -> bool:
        try:
            return not self._read(project, [path]).new
        except (UndatedOverlap, SceneMissing):  # both come of comparing it with another scene
            return False

    def _is_to_replace(self, path: Path, target: Path) -> bool:
        """Whether `target` is another scene's project. Raises if that may not be replaced."""
        if target.suffix.lower() != SUFFIX or not target.exists():
            return False
        with Project.open(target, lock=True) as project:
            if self._holds(project, path):
                return False
            if not (self.overwrite and _is_replaceable(project)):
                raise _of_another_scene(project, path)
        return True

    def _read(self, project: Project, scenes: list[Path]) -> SceneBatch:
        return project.read_scenes(scenes, date=self.date, options=self.options, relink=self.relink)

    def _into_export(self, scenes: list[Path], target: Path, watch: Watcher) -> Outcome:
        export, settings = self._export(target), self.searcher.settings
        if settings.area and not export.format.keeps_layer(target, settings.layer):
            check_not_input(target, [settings.area])
        project = self._new_project(scenes)
        export.check(*(survey.georeference for survey in project.surveys))
        is_single = len(project.scenes) == 1
        made = {"settings_sha256": self._settings_sha256(project, export)} if is_single else {}
        failures = [*map(SkytallyError, project.unreadable.values())]
        failures += self.searcher.run(project, watch)
        if not (outcome := Outcome(project, failures)).finished:
            return outcome
        tables = [replace(t, provenance=t.provenance | made) for t in project.feature_tables()]
        return Outcome(project, failures, export.write(tables))

    def _over_project(self, scenes: list[Path], target: Path, watch: Watcher) -> Outcome:
        """The old project stays until the new one is whole."""
        self._check_project(target)
        with self._new_project(scenes) as project:
            outcome = Outcome(project, self.searcher.run(project, watch))
            if outcome.finished and self._is_to_replace(scenes[0], target):
                project.save_as(target, overwrite=True)
        return outcome

    def _check_project(self, target: Path) -> None:
        if self.crs or self.points or self.fetch_grids:
            raise SkytallyError(
                "These options shape an export, not a project. Use skytally export.",
                "crs",
                "points",
                "fetch_grids",
            )
        check_writable(target)

    def _into_project(self, scenes: list[Path], target: Path, watch: Watcher) -> Outcome:
        self._check_project(target)
        if target.exists():
            with Project.open(target, lock=True) as project:
                batch = self._read(project, scenes)
                failures = add_and_search(self.searcher, project, batch, watch)
            return Outcome(project, [*batch.failures.values(), *failures], batch.remarks)
        project = self._new_project(scenes)
        project.save_as(target, lock=True)
        try:
            failures = [*map(SkytallyError, project.unreadable.values())]
            return Outcome(project, failures + self.searcher.run(project, watch))
        finally:
            project.close()
            if not project.runs:  # it failed before there was anything to resume
                target.unlink()


def _is_replaceable(project: Project) -> bool:
    return len(project.scenes) == 1 and not project.has_edits


def _of_another_scene(project: Project, path: Path) -> AlreadyExists:
    others = listing([scene.path for scene in project.scenes.values()], 2)
    cause = f"{project.path} already exists, and was made from another scene than {path}: {others}."
    if _is_replaceable(project):
        return AlreadyExists(f"{cause} Choose another folder, or replace the file.", "overwrite")
    return AlreadyExists(f"{cause} It holds your work, so choose another folder.")
