"""The commands that alter a job's scenes. They read files, so each runs behind a dialog."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import asdict
from PySide6.QtCore import QObject, QSettings
from PySide6.QtWidgets import QWidget

from skytally._util.words import listing, plural
from skytally.errors import SkytallyError
from skytally.geo.crs import BallparkShift
from skytally.gui.dialogs.dates import DATE_FORMS, ask_for_dates
from skytally.gui.dialogs.questions import (
    ask_for_ballpark,
    ask_for_files,
    ask_for_folder,
    ask_for_text,
)
from skytally.gui.dialogs.scene_settings import SceneSettings
from skytally.gui.dialogs.waiting import wait_for
from skytally.gui.runner import Runner
from skytally.gui.session import Session
from skytally.gui.widgets import confirm
from skytally.project.scene_link import find_file, open_scene
from skytally.project.scenes import SceneBatch, UndatedOverlap
from skytally.raster.dataset import SUFFIXES
from skytally.raster.scene import SceneOptions

T = TypeVar("T")
Keys = Sequence[int | str]  # a scene's number, or the path of a file that was left out


class SceneCommands(QObject):
    def __init__(
        self, session: Session, runner: Runner, window: QWidget, settings: QSettings
    ) -> None:
        super().__init__(session)
        self._session, self._project = session, session.project
        self._runner, self._window, self._settings = runner, window, settings

    def add_files(self) -> None:
        self.add(ask_for_files(self._window, self._settings, "Add scenes", "Scenes", SUFFIXES))

    def add_folder(self) -> None:
        self.add(ask_for_folder(self._window, self._settings, "Add a folder of scenes"))

    def add(self, paths: list[Path]) -> None:
        if not paths:
            return
        project, dates = self._project, dict[Path, str]()

        def add() -> list[int]:
            # A scene that the job has already gets its date by being named again.
            return project.add_scenes(project.read_scenes([*paths, *dates], dates=dates))

        while True:
            try:
                added = self._change("Adding scenes", add)
                break
            except UndatedOverlap as error:
                if not (given := ask_for_dates(self._window, error.paths)):
                    return
                dates |= given
            except BallparkShift as error:
                if not ask_for_ballpark(self._window, error):
                    return
        if added:
            self._session.show_scene(added[0])
            self._session.show_status(f"Added {plural(len(added), 'scene')}.")
        else:
            self._session.show_status("The job has those scenes already.")

    def remove(self, keys: Keys) -> None:
        self._runner.require_idle("Removing scenes")
        question = (
            f"Remove {self._names(keys)} from the job? The objects that no other scene shows are "
            "removed too, with your corrections to them. No file is deleted."
        )
        if confirm(self._window, question, "Remove"):
            self._change(
                "Removing scenes",
                partial(self._project.remove_scenes, keys, discard_corrections=True),
            )

    def set_date(self, keys: Keys) -> None:
        self._runner.require_idle("Changing a date")
        dates = {scene.date for number, scene in self._project.scenes.items() if number in keys}
        question = f"The date of {self._names(keys)}, written as {DATE_FORMS}"
        former = dates.pop() if len(dates) == 1 else ""
        if (date := ask_for_text(self._window, "Date", question, text=former)) is not None:
            self._change("Changing the date", partial(self._project.set_date, keys, date))

    def repair(self) -> None:
        """Asks where the missing scenes are, and whether to take those that have changed."""
        project, problems = self._project, list(self._session.files.problems)
        if not problems:
            self._session.show_status("No scene is missing.")
        elif missing := list(
            wait_for(self._window, "Looking for the scenes…", project.missing_scenes)
        ):
            title = f"Which folder holds {self._names(missing)}?"
            if folders := ask_for_folder(self._window, self._settings, title):
                self._find(missing, folders[0])
        elif confirm(
            self._window,
            f"Use {self._names(problems)} as found on the disk now? The boxes may no longer fit.",
            "Use",
        ):
            for number in problems:
                self._change("Reading scenes", partial(project.relink_scene, number))
            self._session.read_scenes_again()

    def edit_settings(self, keys: Keys) -> bool:
        """Whether the user went through with it."""
        self._runner.require_idle("Scene settings")
        project = self._project
        scenes = {number: scene for number, scene in project.scenes.items() if number in keys}
        if not scenes:
            raise SkytallyError("Select a scene that can be read.")
        number, first = next(iter(scenes.items()))
        with wait_for(self._window, "Opening…", partial(open_scene, first, project.path)) as scene:
            dialog = SceneSettings(scene, len(scenes) - 1, self._window)
            accepted = dialog.exec()
        dialog.deleteLater()
        if accepted and len(scenes) == 1:
            self._change(
                "Changing the scene", partial(project.relink_scene, number, options=dialog.options)
            )
        elif accepted:
            former = asdict(first.options)
            changed = SceneOptions(
                **{k: v for k, v in asdict(dialog.options).items() if v != former[k]}
            )
            paths = [find_file(scene, project.path) or scene.path for scene in scenes.values()]
            self._change("Changing the scenes", partial(project.add_scenes, paths, options=changed))
        return bool(accepted)

    def _find(self, missing: list[int], folder: Path) -> None:
        def relink() -> int:
            known = self._project.read_scenes(folder).known  # they are known by their content
            self._project.add_scenes(SceneBatch(known=known))
            return len(known.keys() & missing)

        found = self._change("Looking for the scenes", relink)
        self._session.show_status(f"Found {found:,} of {plural(len(missing), 'missing scene')}.")

    def _names(self, keys: Keys) -> str:
        scenes = self._project.scenes
        return listing([scenes[k].name if isinstance(k, int) else Path(k).name for k in keys], 3)

    def _change(self, what: str, work: Callable[[], T]) -> T:
        self._runner.require_idle(what)
        try:
            return wait_for(self._window, f"{what}…", work)
        finally:
            self._session.refresh()
