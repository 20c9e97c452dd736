"""From paths to an open project, asking the user where something is unclear."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QWidget

from skytally.geo.crs import BallparkShift
from skytally.geo.georeference import WrongCrs
from skytally.gui.background import Worker
from skytally.gui.dialogs.dates import ask_for_dates
from skytally.gui.dialogs.questions import ask_for_ballpark, ask_for_file, ask_for_text
from skytally.gui.widgets import confirm, describe
from skytally.project.drafts import new_draft
from skytally.project.project import Project
from skytally.project.scene_link import SceneChanged, SceneMissing, fingerprint
from skytally.project.scenes import UndatedOverlap
from skytally.project.store import SUFFIX
from skytally.raster.dataset import SUFFIXES
from skytally.raster.scene import SceneOptions


class Opener(QObject):
    # The project, the paths that were asked for, and whether they alone would make it again.
    opened = Signal(object, object, bool)
    failed = Signal(Exception)
    cancelled = Signal()

    def __init__(self, window: QWidget, settings: QSettings) -> None:
        super().__init__(window)
        self._window, self._settings = window, settings
        self.worker = Worker(self)

    def open(self, paths: list[Path]) -> None:
        """One project, or scenes and folders to make a new one of."""
        if paths[0].suffix.lower() == SUFFIX:
            self.worker.submit(
                partial(Project.open, paths[0], lock=True), self._check_scene, self.failed.emit
            )
        else:
            self._create(paths, None, {})

    def _create(
        self, paths: list[Path], options: SceneOptions | None, dates: dict[Path, str]
    ) -> None:
        def ask(error: Exception) -> None:
            window = self._window
            if not isinstance(error, WrongCrs | UndatedOverlap | BallparkShift):
                self.failed.emit(error)
            elif isinstance(error, WrongCrs) and (
                crs := ask_for_text(window, "CRS", describe(error))
            ):
                self._create(paths, SceneOptions(crs=crs), dates)
            elif isinstance(error, UndatedOverlap) and (more := ask_for_dates(window, error.paths)):
                self._create(paths, options, dates | more)
            elif isinstance(error, BallparkShift) and ask_for_ballpark(window, error):
                self._create(paths, options, dates)
            else:
                self.cancelled.emit()

        work = partial(_draft_for, paths, options, dates)
        self.worker.submit(work, lambda project: self.opened.emit(project, paths, not dates), ask)

    def _check_scene(self, project: Project, path: Path | None = None, trust: bool = False) -> None:
        """A job opens whatever has become of its scenes, but a single scene must be found."""

        def check() -> None:
            _warm_up(project)
            if len(project.scenes) > 1:
                return
            ((number, record),) = project.scenes.items()
            if path and not trust and fingerprint(path) != record.fingerprint:
                raise SceneChanged(path)
            if path:
                project.relink_scene(number, path)
            else:
                project.survey.open_scene().close()

        self.worker.submit(
            check,
            lambda _: self.opened.emit(project, [project.path], False),
            partial(self._ask_for_scene, project),
        )

    def _ask_for_scene(self, project: Project, error: Exception) -> None:
        window = self._window
        if isinstance(error, SceneMissing):
            title = f"Where is {next(iter(project.scenes.values())).name}?"
            if confirm(window, describe(error), "Find it…") and (
                path := ask_for_file(window, self._settings, title, "Scenes", SUFFIXES)
            ):
                self._check_scene(project, path)
                return
        elif isinstance(error, SceneChanged):
            if confirm(
                window, f"{describe(error)} The boxes may no longer fit it.", "Use it anyway"
            ):
                self._check_scene(project, error.path, trust=True)
                return
        else:
            self.failed.emit(error)
        project.close()
        self.cancelled.emit()


def _warm_up(project: Project) -> None:
    """The first count lays out the sites and their coverage, which would stall the window."""
    project.counts(project.dates[-1])


def _draft_for(paths: list[Path], options: SceneOptions | None, dates: dict[Path, str]) -> Project:
    project = Project.create(paths, options=options, dates=dates)
    if len(project.scenes) == 1:
        with project.survey.open_scene() as scene:
            scene.require_pixels()
    first = paths[0]
    if len(paths) == 1 and not first.is_dir():
        named = first
    else:  # after the folder, with a suffix so that a dot in its name stays
        named = Path(f"{(first if len(paths) == 1 else first.parent).name or 'job'}{SUFFIX}")
    project.save_as(new_draft(named), lock=True)
    _warm_up(project)
    return project
