"""A detection run: tiles are searched in a worker thread, and committed in batches on this one."""

import time
from queue import SimpleQueue

import shapely
from PySide6.QtCore import QObject, QTimer, Signal

from skytally.catalog.models import Model
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.gui.session import Session
from skytally.inference.devices import Choice, load_runtime
from skytally.project.merge import RunRecorder

BATCH_MS = 150
LONGEST_STALL_S = 0.03


class Runner(QObject):
    running_changed = Signal(bool)
    progressed = Signal(int, int, float)  # tiles done, tiles in all, seconds left

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.running = False
        self.device: str | None = None
        self.advice: str | None = None
        self._session, self._worker = session, session.new_worker()
        self._loaded: tuple[object, Choice] | None = None
        self._pipeline: Pipeline | None = None
        self._recorder: RunRecorder | None = None
        self._results: SimpleQueue[TileResult] = SimpleQueue()
        self._cancelled, self._done, self._began = False, 0, 0.0
        self._most_tiles = 1
        self._timer = QTimer(self, interval=BATCH_MS)
        self._timer.timeout.connect(self._commit)

    def start(
        self,
        model: Model,
        device: str,
        thorough: bool,
        area: shapely.Geometry | None,
        centre: Floats,
    ) -> None:
        if self.running:
            return
        scene = self._session.scene

        def prepare() -> Pipeline:
            scene.require_pixels()
            # An accelerator takes seconds to start, so the next run keeps it.
            wanted = model.sha256, model.card, device
            if self._loaded is None or self._loaded[0] != wanted:
                self._loaded = wanted, load_runtime(model, device)
            runtime, self.advice = self._loaded[1]
            return Pipeline(
                scene, model, device=runtime, thorough=thorough, area=area, start_at=centre.tolist()
            )

        self.running, self._cancelled, self._done = True, False, 0
        self._results = SimpleQueue()
        self._worker.submit(prepare, self._search, self._end)
        self.running_changed.emit(self.running)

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
        self._recorder = None

    def _search(self, pipeline: Pipeline) -> None:
        if self._cancelled:
            self._end()
            return
        self._pipeline, self._began = pipeline, time.monotonic()
        self._recorder = RunRecorder(self._session.project.ledger, pipeline)
        self.device = pipeline.device

        def search() -> None:
            for result in pipeline:
                self._results.put(result)

        self._worker.submit(search, self._end, self._end)
        self._timer.start(BATCH_MS)
        self.running_changed.emit(self.running)

    def _commit(self, last: bool = False) -> None:
        waiting = self._results.qsize()
        batch = [
            self._results.get() for _ in range(waiting if last else min(waiting, self._most_tiles))
        ]
        if not (
            self._recorder
            and self._pipeline
            and (batch or (last and (self._done or self._pipeline.finished)))
        ):
            return
        self._done += len(batch)
        total, began = len(self._pipeline), time.monotonic()
        try:
            self._recorder.add(batch, finished=last and self._pipeline.finished)
        except SkytallyError as error:
            self._recorder = None
            self.cancel()
            self._session.failed.emit(error)
        self._session.refresh()
        # Crowded tiles take longer to merge, and the window must not stall for them.
        self._most_tiles = max(
            1, int(len(batch) * LONGEST_STALL_S / max(time.monotonic() - began, 1e-3))
        )
        self._timer.start(10 if waiting > len(batch) else BATCH_MS)
        pace = (time.monotonic() - self._began) / max(1, self._done)
        self.progressed.emit(self._done, total, pace * (total - self._done))

    def _end(self, error: Exception | None = None) -> None:
        if self._results.qsize() > self._most_tiles:  # let the timer work off the backlog first
            QTimer.singleShot(20, self, lambda: self._end(error))
            return
        self._commit(last=True)
        self._timer.stop()
        self._pipeline = self._recorder = None
        self.running = False
        self.running_changed.emit(self.running)
        if error:
            self._session.failed.emit(error)
        elif self._cancelled:
            self._session.show_status(
                "Cancelled. What was found is kept; hatched ground was not surveyed."
            )
        else:
            self._session.show_status(f"Searched in {time.monotonic() - self._began:.1f} s.")
