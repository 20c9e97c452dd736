"""The open rasters of a project, and which of its scenes cannot be read."""

import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from skytally.errors import SkytallyError
from skytally.gui.background import Worker
from skytally.project.project import Project
from skytally.project.survey import Survey
from skytally.raster.base import Raster

RASTERS_KEPT = 24
Bands = tuple[int, ...] | None


class SceneFiles(QObject):
    problems_changed = Signal(object)  # by scene number, why it cannot be read
    reloaded = Signal()

    def __init__(self, project: Project, worker: Worker) -> None:
        super().__init__(worker)
        self.problems: dict[int, str] = {}
        self.project, self._worker = project, worker
        self._rasters: dict[tuple[int, Bands], Raster] = {}
        self._lock = threading.RLock()

    def open(self, survey: Survey, bands: Bands = None) -> Raster:
        """It opens files, so only for workers. Bands that the survey lacks are passed over."""
        rasters, key = self._rasters, (survey.number, bands)
        with self._lock:
            raster = rasters.pop(key, None) or self._open(survey, bands)
            rasters[key] = raster
            if len(rasters) > RASTERS_KEPT:
                del rasters[next(iter(rasters))]  # not closed, as a worker may be reading it
            return raster

    def reload(self) -> None:
        """After scenes have come, gone or changed."""
        self._rasters = {}
        self.reloaded.emit()
        self._set_problems({})
        self._worker.replace(self.project.missing_scenes, self._add_problems)

    def report(self, survey: Survey, failures: Mapping[str, str]) -> None:
        """From any thread: why these files of the survey could not be read."""
        scenes = survey.scenes
        by_path = {scene.path: number for number, scene in scenes.items()}
        by_name = {scene.name: number for number, scene in scenes.items()}  # if they have moved
        found = {
            number: why
            for path, why in failures.items()
            if (number := by_path.get(path) or by_name.get(Path(path).name))
        }
        self._worker.post(partial(self._add_problems, found))

    def report_all(self, survey: Survey, error: Exception) -> None:
        self._worker.post(partial(self._add_problems, dict.fromkeys(survey.scenes, error)))

    def close(self) -> None:
        for raster in self._rasters.values():
            raster.close()

    def _open(self, survey: Survey, bands: Bands) -> Raster:
        if bands:
            own = self.open(survey)
            suits = bands != own.bands.indexes and max(bands) <= own.band_count
            return own.with_bands(bands) if suits else own
        try:
            return survey.open_scene()
        except SkytallyError as error:
            self.report_all(survey, error)
            raise

    def _add_problems(self, found: Mapping[int, object]) -> None:
        known = {n: str(found[n]) for n in found.keys() & self.project.scenes.keys()}
        self._set_problems(known | self.problems)

    def _set_problems(self, problems: dict[int, str]) -> None:
        if problems != self.problems:
            self.problems = problems
            self.problems_changed.emit(problems)
