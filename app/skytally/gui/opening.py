"""From a path to an open project and its scene, asking the user where something is unclear."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QWidget

from skytally.geo.georeference import WrongCrs
from skytally.gui.background import Worker
from skytally.gui.dialogs.questions import ask_for_file, ask_for_text
from skytally.gui.widgets import confirm, describe
from skytally.project.drafts import new_draft
from skytally.project.project import Project
from skytally.project.scene_link import SceneChanged, SceneMissing, scene_name
from skytally.project.store import SUFFIX
from skytally.raster.dataset import SUFFIXES
from skytally.raster.scene import Scene, SceneOptions


class Opener(QObject):
    opened = Signal(object, object, Path)  # the project, its scene, and the path that was asked for
    failed = Signal(Exception)

    def __init__(self, window: QWidget, settings: QSettings) -> None:
        super().__init__(window)
        self._window, self._settings = window, settings
        self.worker = Worker(self)

    def open(self, path: Path, options: SceneOptions | None = None) -> None:
        if path.suffix.lower() == SUFFIX:
            self.worker.submit(
                partial(Project.open, path, lock=True), self._project_read, self.failed.emit
            )
        else:
            work = partial(_draft_for, path, options)
            self.worker.submit(
                work, lambda pair: self.opened.emit(*pair, path), partial(self._scene_failed, path)
            )

    def _scene_failed(self, path: Path, error: Exception) -> None:
        if not isinstance(error, WrongCrs):
            self.failed.emit(error)
        elif crs := ask_for_text(self._window, "The scene's CRS", describe(error)):
            self.open(path, SceneOptions(crs=crs))

    def _project_read(self, project: Project) -> None:
        self._link(project, project.open_scene)

    def _link(self, project: Project, find_scene: Callable[[], Scene]) -> None:
        def work() -> Scene:
            scene = find_scene()
            project.link_scene(scene)
            return scene

        self.worker.submit(
            work,
            lambda scene: self.opened.emit(project, scene, project.path),
            partial(self._link_failed, project),
        )

    def _link_failed(self, project: Project, error: Exception) -> None:
        window, options = self._window, project.scene.options
        if isinstance(error, SceneMissing):
            title = f"Where is {scene_name(project.scene)}?"
            if confirm(window, describe(error), "Find it…") and (
                path := ask_for_file(window, self._settings, title, "Scenes", SUFFIXES)
            ):
                self._link(project, partial(project.open_scene, path))
                return
        elif isinstance(error, SceneChanged):
            if confirm(
                window, f"{describe(error)} The boxes may no longer fit it.", "Use it anyway"
            ):
                self._link(project, partial(Scene, error.path, options))
                return
        else:
            self.failed.emit(error)
        project.close()


def _draft_for(path: Path, options: SceneOptions | None) -> tuple[Project, Scene]:
    scene = Scene(path, options)
    scene.require_pixels()
    return Project.create(scene, new_draft(path), lock=True), scene
