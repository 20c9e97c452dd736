"""Work off the GUI thread, with the outcome delivered on it."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

T = TypeVar("T")


class _Gate:
    """What workers and timers want of the GUI thread passes here, in order."""

    def __init__(self) -> None:
        self._holds, self._calls = 0, deque[Callable[[], object]]()

    def call(self, call: Callable[[], object]) -> None:
        self._calls.append(call)
        self._drain()

    @contextmanager
    def held(self) -> Iterator[None]:
        """While another thread changes the project, nothing here may read or change it."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            QTimer.singleShot(0, self._drain)

    def _drain(self) -> None:
        while self._calls and not self._holds:
            self._calls.popleft()()


callbacks = _Gate()


class Worker(QObject):
    """One thread, which takes jobs in order."""

    failed = Signal(Exception)
    _arrived = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "skytally-worker")
        self._jobs: list[Future[Any]] = []
        self._closed = False
        self._arrived.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._jobs)

    def submit(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        if self._closed:
            return
        job = self._thread.submit(work)
        self._jobs.append(job)
        job.add_done_callback(lambda _: self.post(partial(self._deliver, job, done, failed)))

    def replace(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object] | None = None,
    ) -> None:
        """As `submit`, dropping the jobs that have not begun."""
        for job in list(self._jobs):
            job.cancel()
        self.submit(work, done, failed)

    def post(self, call: Callable[[], object]) -> None:
        """From the job's thread: have the GUI thread make this call."""
        self._arrived.emit(call)

    def close(self) -> None:
        """Wait for the job in hand. Nothing is delivered afterwards."""
        self._closed = True
        self._thread.shutdown(cancel_futures=True)

    def _call(self, call: Callable[[], object]) -> None:
        callbacks.call(lambda: self._closed or call())

    def _deliver(
        self,
        job: Future[T],
        done: Callable[[T], object],
        failed: Callable[[Exception], object] | None,
    ) -> None:
        self._jobs.remove(job)
        if job.cancelled():
            return
        if isinstance(error := job.exception(), Exception):
            (failed or self.failed.emit)(error)
        else:
            done(job.result())


class Debouncer(QTimer):
    """Makes one call, once a burst of events has paused."""

    def __init__(self, parent: QObject, milliseconds: int, call: Callable[[], object]) -> None:
        super().__init__(parent, singleShot=True, interval=milliseconds)
        self.timeout.connect(lambda: callbacks.call(call))

    def trigger(self) -> None:
        self.start()
