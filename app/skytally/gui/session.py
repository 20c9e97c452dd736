"""One open project, with what the window adds to it: the selection, and what is shown."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Indices
from skytally.gui.background import Worker
from skytally.gui.reviewer import Decision
from skytally.project.objects import REJECTED, Objects
from skytally.project.project import Project
from skytally.raster.scene import Scene

T = TypeVar("T")
_EDITS = {
    Decision.ACCEPT: Project.accept,
    Decision.REJECT: Project.reject,
    Decision.RESTORE: Project.restore,
}


class Session(QObject):
    """It is also the reviewer of last resort, which acts on the map's selection."""

    project_edited = Signal(int)  # the project's version
    shown_changed = Signal(object)  # by id, whether it is on the map; it follows every edit too
    selection_changed = Signal(object, object)  # the ids, and the widget that selected them
    scene_changed = Signal(object)
    file_moved = Signal(str)  # what another program did to the project's file
    failed = Signal(Exception)
    status_posted = Signal(str)
    reveal_requested = Signal(object)  # ids for the map to bring into view
    command_requested = Signal(str)  # the command's id
    closing = Signal()

    is_reviewing = True

    def __init__(self, project: Project, scene: Scene, parent: QObject) -> None:
        super().__init__(parent)
        self.project, self.scene = project, scene
        self.selection: Indices = np.empty(0, np.intp)  # the last one carries the handles
        self.hidden_classes: set[str] = set()
        self.shows_rejected = self.shows_density = False
        self.trial_thresholds: dict[str, float] = {}  # while a slider is held
        self._workers: list[Worker] = []
        self._other_scenes: list[Scene] = []
        self._announced = -1
        self.file_worker = self.new_worker()  # imports and exports, which closing waits for
        project.ledger.notify = self.file_moved.emit
        self.refresh()

    counted: Flags
    shown: Flags

    @property
    def objects(self) -> Objects:
        return self.project.ledger.objects

    def new_worker(self) -> Worker:
        worker = Worker(self)
        worker.failed.connect(self.failed)
        self._workers.append(worker)
        return worker

    def compute(self, worker: Worker, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """For work that reads the live project, and that the caller repeats after edits.

        An edit meanwhile can spoil its result or make it fail, so then neither is passed on.
        """
        ledger = self.project.ledger
        version = ledger.version
        worker.replace(
            work,
            lambda result: ledger.version == version and done(result),
            lambda error: self.failed.emit(error) if ledger.version == version else None,
        )

    @property
    def busy(self) -> bool:
        return any(worker.busy for worker in self._workers)

    def edit(self, action: Callable[[Project], T]) -> T | None:
        """Change the project and tell the window, or tell the user why not."""
        try:
            return action(self.project)
        except SkytallyError as error:
            self.failed.emit(error)
            return None
        finally:
            self.refresh()

    def edit_selection(self, action: Callable[[Project, Indices], T]) -> T | None:
        if not len(self.selection):
            self.show_status("Select a box first.")
            return None
        return self.edit(lambda project: action(project, self.selection))

    def refresh(self) -> None:
        self.shown = self.counted = self.project.counted(self.trial_thresholds)
        if self.shows_rejected:
            self.shown = self.shown | (self.objects.states == REJECTED)
        if self.hidden_classes:
            visible = np.array(
                [name not in self.hidden_classes for name in self.project.class_table]
            )
            self.shown = self.shown & visible[self.objects.classes]
        # Nothing out of sight stays selected, so that no key changes it unseen.
        still = self.selection[self.shown[self.selection]]
        lost, self.selection = len(still) < len(self.selection), still
        if self._announced != (version := self.project.ledger.version):
            self._announced = version
            self.project_edited.emit(version)
        self.shown_changed.emit(self.shown)
        if lost:
            self.selection_changed.emit(self.selection, self)

    def select(self, ids: Iterable[int] | Indices, source: QObject | None = None) -> None:
        self.selection = np.array(ids if isinstance(ids, np.ndarray) else list(ids), np.intp)
        self.selection_changed.emit(self.selection, source)

    def select_all(self) -> None:
        self.select(np.flatnonzero(self.shown))

    def decide(self, decision: Decision) -> None:
        self.edit_selection(_EDITS[decision])

    def show_rejected(self, shown: bool) -> None:
        self.shows_rejected = shown
        self.refresh()

    def show_status(self, text: str) -> None:
        self.status_posted.emit(text)

    def keep_open(self, scene: Scene) -> None:
        """Until the session closes."""
        self._other_scenes.append(scene)

    def use_scene(self, scene: Scene) -> None:
        self.project.link_scene(scene)
        self.keep_open(self.scene)  # a worker may still be reading it
        self.scene = scene
        self.scene_changed.emit(scene)

    def close(self) -> None:
        self.closing.emit()
        for worker in self._workers:
            worker.close()
        for scene in (self.scene, *self._other_scenes):
            scene.close()
        self.project.close()
