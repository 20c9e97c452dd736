"""From scenes to files: one scene, or a queue of them."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import shapely

from skytally._util.files import check_not_input, check_writable
from skytally.detection.pipeline import area_to_search
from skytally.detection.scale import choose_scale
from skytally.errors import AlreadyExists, SkytallyError
from skytally.project.project import Project, Watcher
from skytally.project.scene_link import SceneChanged, fingerprint
from skytally.project.store import SUFFIX
from skytally.raster.dataset import SUFFIXES
from skytally.raster.scene import Scene, SceneOptions
from skytally.vector.formats import Export, find_format
from skytally.vector.vectors import read_area
from skytally.workflows.detect import Search, spell_out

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


@dataclass(frozen=True)
class Outcome:
    counts: dict[str, int]
    how: str
    finished: bool
    remarks: list[str]


@dataclass(frozen=True)
class BatchDetector:
    search: Search
    options: SceneOptions = field(default_factory=SceneOptions)
    format: str | None = None
    crs: str | None = None
    points: bool = False
    overwrite: bool = False
    relink: bool = False
    fetch_grids: bool = False

    def is_finished(self, path: Path, target: Path) -> bool:
        """Whether `target` holds this same scene, searched to the end with these same settings.

        A project that does not can be searched again. An export that does not is an error.
        """
        if not target.exists():
            return False
        is_project = target.suffix.lower() == SUFFIX
        return (self._project_is_finished if is_project else self._export_is_finished)(path, target)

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

    def _export(self, target: Path) -> Export:
        chosen = find_format(self.format or target.suffix)
        return Export(target, chosen, self.crs, self.points, self.overwrite, self.fetch_grids)

    def _area(self, scene: Scene) -> shapely.Geometry | None:
        search = self.search
        return read_area(search.area, scene.georeference, search.layer) if search.area else None

    def _settings_sha256(self, scene: Scene, export: Export) -> str:
        """Of all that shapes an export's objects, which the device and the cluster do not."""
        search, area = self.search, self._area(scene)
        settings = (
            (fingerprint(scene.path), scene.georeference, scene.bands.indexes),
            (search.model.sha256, search.model.card.id, search.model.card.thresholds),
            (spell_out(search.threshold, search.model.card.class_names), area and area.wkt),
            (search.resolution, search.thorough, export.format.name, export.crs, export.points),
        )
        return hashlib.sha256(msgspec.json.encode(settings, order="sorted")).hexdigest()

    def _export_is_finished(self, path: Path, target: Path) -> bool:
        export = self._export(target)
        made = export.provenance()
        with Scene(path, self.options) as scene:
            if made.get("settings_sha256") == self._settings_sha256(scene, export):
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
        search, card = self.search, self.search.model.card
        with Project.open(target) as project:
            if not project.runs or fingerprint(path) != project.scene.fingerprint:
                return False
            with Scene(path, project.scene.options.updated(self.options)) as scene:
                last, area = project.runs[-1], self._area(scene) or project.area
                scale = choose_scale(scene, card, search.resolution, search.thorough)
                thresholds = spell_out(search.threshold, card.class_names)
                return (
                    last.finished
                    and (scene.georeference, scene.bands.indexes)
                    == (project.georeference, last.bands)
                    and (last.model, last.sha256) == (card.id, search.model.sha256)
                    and (last.resolution, last.thorough) == (scale.resolution, scale.thorough)
                    and last.area == area_to_search(scene, area).wkt
                    and thresholds.items() <= project.thresholds.items()
                )

    def _into_export(self, path: Path, target: Path, watch: Watcher) -> tuple[Project, list[str]]:
        export, area = self._export(target), self.search.area
        if area and not export.format.keeps_layer(target, self.search.layer):
            check_not_input(target, [area])
        with Scene(path, self.options) as scene:
            export.check(scene.georeference)
            settings = {"settings_sha256": self._settings_sha256(scene, export)}
            project = Project.create(scene)
            self.search.run(project, scene, watch)
        if not project.runs[-1].finished:
            return project, []
        features = project.feature_table()
        return project, export.write(replace(features, provenance=features.provenance | settings))

    def _scene_of(self, project: Project, path: Path, options: SceneOptions) -> Scene:
        try:
            return Scene(path, options) if self.relink else project.open_scene(path, options)
        except SceneChanged as error:
            raise SkytallyError(
                f"{error} If it shows the same, take it anyway.", "relink"
            ) from error

    def _into_project(self, path: Path, target: Path, watch: Watcher) -> tuple[Project, list[str]]:
        if self.crs or self.points or self.fetch_grids:
            raise SkytallyError(
                "These options shape an export, not a project. Use skytally export.",
                "crs",
                "points",
                "fetch_grids",
            )
        check_writable(target)
        if target.exists():
            with Project.open(target, lock=True) as project:
                options = project.scene.options.updated(self.options)
                with self._scene_of(project, path, options) as scene:
                    self.search.run(project, scene, watch)
            return project, []
        with Scene(path, self.options) as scene:
            project = Project.create(scene, target, lock=True)
            try:
                self.search.run(project, scene, watch)
            finally:
                project.close()
                if not project.runs:  # it failed before there was anything to resume
                    target.unlink()
        return project, []
