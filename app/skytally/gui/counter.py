"""The counts by zone and date, made once for the panels that show them."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from skytally.analysis.counts import JobCounts, count_job
from skytally.gui.background import Debouncer
from skytally.gui.session import Session


class Counter(QObject):
    counted = Signal(object)  # the new `counts`
    outdated = Signal()  # a panel that is in sight answers with `update`

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.counts: JobCounts | None = None
        self.zone_numbers: list[int] = []  # in the order of the counts
        self._session, self._worker = session, session.new_worker()
        self._version = -1
        session.project_edited.connect(Debouncer(self, 150, self.outdated.emit).trigger)

    def update(self) -> None:
        project = self._session.project
        if self._version != project.history.version:
            self._version = project.history.version
            take = partial(self._take, list(project.zones))
            self._session.compute(self._worker, partial(count_job, project), take)

    def _take(self, zone_numbers: list[int], counts: JobCounts) -> None:
        self.counts, self.zone_numbers = counts, zone_numbers
        self.counted.emit(counts)
