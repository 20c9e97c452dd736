"""One open project, and what the window adds: the survey on the map, and the selection."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QObject, Signal

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Indices
from skytally.geo.georeference import Georeference
from skytally.gui.background import Worker
from skytally.gui.reviewer import Decision
from skytally.gui.scene_files import SceneFiles
from skytally.project.objects import MAX_SURVEYS, REJECTED, Objects
from skytally.project.project import Project
from skytally.project.survey import Site, Survey

T = TypeVar("T")
_EDITS = {
    Decision.ACCEPT: Project.accept,
    Decision.REJECT: Project.reject,
    Decision.RESTORE: Project.restore,
}


def date_text(date: str) -> str:
    return date or "Undated"


class Session(QObject):
    """The map shows one survey, which is one site on one date. Lists and counts hold that date.

    The session is also the reviewer of last resort, which acts on the selection.
    """

    project_edited = Signal(object)  # the topics of the changes, as in `ChangeEvent`
    survey_changed = Signal(object, bool)  # the survey, and whether it is of the same site
    shown_changed = Signal(object)  # `shown`; it follows both of the above
    selection_changed = Signal(object, object)  # the ids, and the widget that selected them
    file_moved = Signal(str)  # what another program did to the project's file
    failed = Signal(Exception)
    status_posted = Signal(str)
    reveal_requested = Signal(object)  # ids for the map to bring into view
    command_requested = Signal(str)  # the command's id
    closing = Signal()

    is_reviewing = True

    site: Site
    # By id. Only objects of the present date are ever set.
    counted: Flags
    shown: Flags  # in the lists
    on_map: Flags  # those of `shown` that are at the present site

    def __init__(self, project: Project, parent: QObject) -> None:
        super().__init__(parent)
        self.project = project
        self.survey = self._first_survey(project.dates[-1])
        self.selection: Indices = np.empty(0, np.intp)  # the last one carries the handles
        self.hidden_classes: set[str] = set()
        self.shows_rejected = self.shows_density = False
        self.trial_thresholds: dict[str, float] = {}  # while a slider is held
        self._counts: dict[str, int] | None = None
        self._workers: list[Worker] = []
        self.files = SceneFiles(project, self.new_worker())
        self.file_worker = self.new_worker()  # imports and exports, which closing waits for
        self._topics = {"scenes"}  # of the changes that have not been announced
        self._announced_survey, self._announced_scenes = self.survey, set(self.survey.scenes)
        project.history.subscribe(lambda event: self._topics.update(event.topics))
        project.history.on_file_moved = self.file_moved.emit
        self.refresh()

    @property
    def objects(self) -> Objects:
        return self.project.columns

    @property
    def georeference(self) -> Georeference:
        """Of the map's pixels."""
        return self.survey.georeference

    @property
    def is_one_scene(self) -> bool:
        return len(self.project.scenes) == 1

    @property
    def name(self) -> str:
        """To name files after."""
        if self.project.path and not self.is_one_scene:
            return self.project.path.stem
        return Path(next(iter(self.project.scenes.values())).name).stem

    @property
    def selection_on_map(self) -> Indices:
        return self.selection[self.on_map[self.selection]]

    def counts(self) -> dict[str, int]:
        """By class, on the present date."""
        if self._counts is None:
            self._counts = self.project.counts(self.survey.date, self.counted)
        return self._counts

    def show_survey(self, survey: Survey) -> None:
        if survey is not self.survey:
            self.survey = survey
            if not (self.objects.surveys[self.selection] == survey.number).any():
                self.select([])
            self.refresh()

    def show_scene(self, number: int) -> None:
        self.show_survey(next(s for s in self.project.surveys if number in s.scenes))

    def show_date(self, date: str) -> None:
        """At the same site, if that has the date."""
        self.show_survey(self.site.surveys.get(date) or self._first_survey(date))

    def show_site(self, site: Site) -> None:
        self.show_survey(self.survey_at(site))

    def survey_at(self, site: Site) -> Survey:
        """On the present date or, if the site lacks that, on the last before."""
        earlier = [date for date in site.surveys if date <= self.survey.date]
        return site.surveys[max(earlier, default=min(site.surveys))]

    def new_worker(self) -> Worker:
        worker = Worker(self)
        worker.failed.connect(self.failed)
        self._workers.append(worker)
        return worker

    def compute(self, worker: Worker, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """For work that reads the live project, and that the caller repeats after edits.

        An edit meanwhile can spoil its result or make it fail, so then neither is passed on.
        """
        history = self.project.history
        version = history.version
        worker.replace(
            work, lambda result: history.version == version and done(result), self.failure_handler()
        )

    def failure_handler(self) -> Callable[[Exception], None]:
        """For work that reads the live project. It reports an error unless an edit overtook it."""
        history = self.project.history
        version = history.version
        return lambda error: self.failed.emit(error) if history.version == version else None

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
        """Announce what has changed since the last time."""
        topics, self._topics = frozenset(self._topics), set()
        if "scenes" in topics:
            self.survey = self._successor()
            self.files.reload()
        self._update_flags()
        # Nothing out of sight stays selected, so that no key changes it unseen.
        still = self.selection[self.shown[self.selection]]
        lost, self.selection = len(still) < len(self.selection), still
        if "scenes" in topics or self.survey is not self._announced_survey:
            self._announce_survey()
        if topics:
            self.project_edited.emit(topics)
        self.shown_changed.emit(self.shown)
        if lost:
            self.selection_changed.emit(self.selection, self)

    def read_scenes_again(self) -> None:
        self._topics.add("scenes")
        self.refresh()

    def select(self, ids: Iterable[int] | Indices, source: QObject | None = None) -> None:
        self.selection = np.array(ids if isinstance(ids, np.ndarray) else list(ids), np.intp)
        self.selection_changed.emit(self.selection, source)

    def select_all(self) -> None:
        self.select(np.flatnonzero(self.on_map))

    def decide(self, decision: Decision) -> None:
        self.edit_selection(_EDITS[decision])

    def show_rejected(self, shown: bool) -> None:
        self.shows_rejected = shown
        self.refresh()

    def show_status(self, text: str) -> None:
        self.status_posted.emit(text)

    def close(self) -> None:
        self.closing.emit()
        for worker in self._workers:
            worker.close()
        self.files.close()
        self.project.close()

    def _first_survey(self, date: str) -> Survey:
        return self.project.surveys_on(date)[0]

    def _successor(self) -> Survey:
        """The survey that now holds most of the scenes that were on the map."""
        surveys, scenes = self.project.surveys, self._announced_scenes
        return max(surveys, key=lambda survey: (len(scenes & survey.scenes.keys()), survey.date))

    def _announce_survey(self) -> None:
        survey, former_scenes = self.survey, self._announced_scenes
        self.site = next(s for s in self.project.sites if s.surveys.get(survey.date) is survey)
        self._announced_survey, self._announced_scenes = survey, set(survey.scenes)
        same_site = any(former_scenes & each.scenes.keys() for each in self.site.surveys.values())
        self.survey_changed.emit(survey, same_site)

    def _update_flags(self) -> None:
        project, objects, self._counts = self.project, self.objects, None
        self.shown = self.counted = project.counted(self.trial_thresholds)
        if self.shows_rejected:
            self.shown = self.shown | (objects.states == REJECTED)
        if self.hidden_classes:
            visible = np.array([name not in self.hidden_classes for name in project.class_table])
            self.shown = self.shown & visible[objects.classes]
        if len(project.dates) > 1:
            of_date = self.of_date()
            self.shown, self.counted = self.shown & of_date, self.counted & of_date
        self.on_map = self.shown & (objects.surveys == self.survey.number)

    def of_date(self) -> Flags:
        """By id: whether the object is of the present date."""
        surveys = np.zeros(MAX_SURVEYS + 1, bool)
        surveys[[survey.number for survey in self.project.surveys_on(self.survey.date)]] = True
        return surveys.take(self.objects.surveys)
