"""A run over the job: tiles are searched in a worker, and committed in batches on this thread."""

import time
from collections import deque
from functools import partial
from queue import SimpleQueue

import shapely
from PySide6.QtCore import QObject, QTimer, Signal

from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.gui.session import Session
from skytally.project.merge import RunRecorder
from skytally.workflows.search import RunSettings, Searcher, SearchTask

BATCH_MS = 150
LONGEST_STALL_S = 0.03


class Runner(QObject):
    running_changed = Signal(bool)
    device_changed = Signal(str)
    progressed = Signal(float, float)  # the share of the whole run that is done, and seconds left

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.running = False
        self._session, self._worker = session, session.new_worker()
        self._searcher: Searcher | None = None
        self._tasks: deque[SearchTask] = deque()  # the first is under way
        self._pipeline: Pipeline | None = None
        self._recorder: RunRecorder | None = None
        self._results: SimpleQueue[TileResult] = SimpleQueue()
        self._error: Exception | None = None  # that ended the run
        self._failures: list[SkytallyError] = []  # of scenes that were passed over
        self._cancelled, self._began = False, 0.0
        self._tiles_done, self._most_tiles = 0, 1
        self._pixels_done = self._pixels = 0.0
        self._timer = QTimer(self, interval=BATCH_MS)
        self._timer.timeout.connect(self._commit)
        session.files.reloaded.connect(self._abandon)

    @property
    def advice(self) -> str | None:
        return self._searcher.advice if self._searcher else None

    def start(self, settings: RunSettings, centre: Floats, area: shapely.Geometry | None) -> None:
        """Searches the job, beginning at `centre` on the map, or else only `area` of the map."""
        if self.running:
            return
        # An accelerator takes seconds to start, so the next run keeps it.
        if self._searcher is None or self._searcher.settings != settings:
            self._searcher = Searcher(settings)
        searcher, project, survey = self._searcher, self._session.project, self._session.survey

        def plan() -> list[SearchTask]:
            searcher.load()  # before the plan, so that a small first run does not settle the device
            if area:
                return searcher.plan(project, surveys=[survey], area=area, again=True)
            return searcher.plan(project) or searcher.plan(project, again=True)

        def begin(tasks: list[SearchTask]) -> None:
            tasks.sort(key=lambda t: (t.survey is not survey, t.survey.date != survey.date))
            self._tasks = deque(tasks)
            self._pixels_done, self._pixels = 0.0, sum(task.pixels for task in tasks)
            self._prepare(centre.tolist() if tasks and self._tasks[0].survey is survey else None)

        self.running, self._cancelled, self._began = True, False, 0.0
        self._recorder, self._error, self._failures = None, None, []
        self._worker.submit(plan, begin, self._end_task)
        self.running_changed.emit(True)

    def require_idle(self, what: str) -> None:
        if self.running:
            raise SkytallyError(f"{what} must wait until the run has ended or been cancelled.")

    def cancel(self) -> None:
        self._cancelled = True
        if self._pipeline:
            self._pipeline.stop()

    def close(self) -> None:
        """Stop, and keep what has been found."""
        self.cancel()
        self._worker.close()
        self._commit(last=True)
        self._timer.stop()
        self._pipeline = None

    def _abandon(self) -> None:
        """What is under way can no longer be recorded."""
        self.cancel()
        self._pipeline = None

    def _prepare(self, start_at: list[float] | None = None) -> None:
        if self._cancelled or not self._tasks or self._searcher is None:
            self._finish()
            return
        task, searcher, files = self._tasks[0], self._searcher, self._session.files
        self._worker.submit(
            lambda: searcher.pipeline(task, files.open(task.survey), start_at=start_at),
            partial(self._search, task),
            self._end_task,
        )

    def _search(self, task: SearchTask, pipeline: Pipeline) -> None:
        if self._cancelled:
            self._finish()
            return
        self._recorder = task.survey.recorder(pipeline, after=self._recorder)
        self._pipeline, self._tiles_done = pipeline, 0
        self._results = results = SimpleQueue[TileResult]()
        self._began = self._began or time.monotonic()

        def search() -> None:
            for result in pipeline:
                results.put(result)

        self._worker.submit(search, self._end_task, self._end_task)
        self._timer.start(BATCH_MS)
        self.device_changed.emit(pipeline.device)

    def _commit(self, last: bool = False) -> None:
        waiting, pipeline = self._results.qsize(), self._pipeline
        batch = [
            self._results.get() for _ in range(waiting if last else min(waiting, self._most_tiles))
        ]
        if not (
            self._recorder
            and pipeline
            and (batch or (last and (self._tiles_done or pipeline.finished)))
        ):
            return
        self._tiles_done += len(batch)
        began, task = time.monotonic(), self._tasks[0]
        try:
            self._recorder.add(batch, finished=last and pipeline.finished)
        except SkytallyError as error:
            self._abandon()
            self._session.failed.emit(error)
        if failures := {path: why for result in batch for path, why in result.failures.items()}:
            self._session.files.report(task.survey, failures)
        self._session.refresh()
        # Crowded tiles take longer to merge, and the window must not stall for them.
        self._most_tiles = max(
            1, int(len(batch) * LONGEST_STALL_S / max(time.monotonic() - began, 1e-3))
        )
        self._timer.start(10 if waiting > len(batch) else BATCH_MS)
        done = self._pixels_done + task.pixels * self._tiles_done / max(1, len(pipeline))
        if done:
            share = min(1.0, done / self._pixels)
            self.progressed.emit(share, (time.monotonic() - self._began) * (1 / share - 1))

    def _end_task(self, error: Exception | None = None) -> None:
        if self._results.qsize() > self._most_tiles:  # let the timer work off the backlog first
            QTimer.singleShot(20, self, lambda: self._end_task(error))
            return
        self._commit(last=True)
        self._timer.stop()
        self._pipeline = None
        if error:
            self._give_up(error)
        self._pixels_done += self._tasks.popleft().pixels if self._tasks else 0
        self._prepare()

    def _give_up(self, error: Exception) -> None:
        if not (self._tasks and self._searcher and isinstance(error, SkytallyError)):
            self.cancel()
            self._error = error
            return
        try:
            self._failures.append(self._searcher.give_up(self._tasks[0], error))
        except SkytallyError as fatal:
            self.cancel()
            self._error = fatal
        self._session.refresh()

    def _finish(self) -> None:
        self._tasks.clear()
        self.running, self._recorder = False, None
        self.running_changed.emit(False)
        if error := self._error or (None if self._began else next(iter(self._failures), None)):
            self._session.failed.emit(error)
        elif self._cancelled:
            self._session.show_status(
                "Cancelled. What was found is kept; hatched ground was not surveyed."
            )
        else:
            short = " Some scenes could not be searched." if self._failures else ""
            self._session.show_status(f"Searched in {time.monotonic() - self._began:.1f} s.{short}")
