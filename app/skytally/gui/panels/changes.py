"""Two dates: the swipe, the offset between them, and each change as a pair of chips."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QItemSelectionModel, Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QHBoxLayout,
    QPushButton,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from skytally.analysis.change import COLOURS, Comparison, saved_earlier_date, stop_comparing
from skytally.analysis.job_change import JobComparison, overlapping
from skytally.errors import SkytallyError
from skytally.gui.background import Debouncer
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.canvas.swipe import Swipe
from skytally.gui.panels.change_parts import DatePair, PairDelegate
from skytally.gui.panels.chip_cache import chip_list
from skytally.gui.panels.id_model import IdModel
from skytally.gui.reviewer import Decision
from skytally.gui.scene_files import SceneFiles
from skytally.gui.widgets import Notice, colour_key, command_button, describe, plain_label
from skytally.project.project import Project
from skytally.project.survey import Survey

MOST_LISTED = 20_000
_INVITATION = "Choose an earlier date to compare this one with."


def _is_same(shown: Survey, wanted: Survey | Path | None) -> bool:
    if isinstance(wanted, Path) and (path := shown.project.path):
        return wanted.resolve() == path.resolve()
    return shown is wanted


class ChangePanel(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._worker = self._session.new_worker()
        self.swipe: Swipe | None = None
        self._earlier: Imagery | None = None
        self._earlier_date: str | None = None  # of the job; it goes along to other sites
        self._compared_version = -1
        self.dates = DatePair(self)
        self.summary = plain_label(_INVITATION)
        self.notice = Notice()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, 200)
        self.slider.setValue(100)
        self.slider.setToolTip("The divider between the dates")
        self.offsets = [
            QDoubleSpinBox(minimum=-999, maximum=999, singleStep=0.25, suffix=f" m {side}")
            for side in "EN"
        ]
        self.view, self.model = chip_list(), IdModel(self._session, self)
        self.view.setModel(self.model)
        self.view.setSelectionMode(self.view.SelectionMode.ExtendedSelection)
        choose = command_button(self._session, "Another project…", "compare.project")
        export = command_button(self._session, "Export…", "compare.export")
        stop = command_button(self._session, "Stop", "compare.stop")
        measure = QPushButton("Measure")
        self._controls: list[QWidget] = [
            plain_label("Swipe"),
            self.slider,
            plain_label("Offset"),
            *self.offsets,
            measure,
            export,
            stop,
        ]

        top, second, layout = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.dates)
        top.addWidget(choose)
        for widget in self._controls:
            top.addWidget(widget, widget is self.slider)
            widget.setEnabled(False)
        second.addWidget(self.summary, 1)
        for change, colour in COLOURS.items():
            colour_key(second, colour, change)
        self.view.setToolTip(
            "A confirms a change, X says that nothing changed, and U takes either back"
        )
        layout.addLayout(top)
        layout.addLayout(second)
        layout.addWidget(self.notice)
        layout.addWidget(self.view)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.setSpacing(3)

        self.timer = Debouncer(self, 200, self._compare_again)
        self._session.project_edited.connect(self._follow_edit)
        self._session.survey_changed.connect(self._follow_survey)
        for offset in self.offsets:
            offset.setKeyboardTracking(False)
            offset.valueChanged.connect(self._nudge)
        self.dates.dates_chosen.connect(self._take_dates)
        self.slider.valueChanged.connect(self._slide)
        self.view.selectionModel().selectionChanged.connect(self._show_selected)
        measure.clicked.connect(self._remeasure)
        canvas.view_settled.connect(self._follow)
        self._list_dates()

    def compare_with(self, earlier: Survey | Path, chosen: bool = True) -> None:
        """A survey of this job, or another project. Without `chosen`, nothing is saved."""
        project, later = self._session.project, self._session.survey

        def work() -> Comparison:
            if isinstance(earlier, Survey):
                return Comparison(earlier, later)
            if project.path and earlier.resolve() == project.path.resolve():
                raise SkytallyError("That is this project. Choose one of an earlier date.")
            with Project.open(earlier) as before:
                if len(before.dates) > 1:
                    raise SkytallyError(
                        f"{earlier.name} has several dates. Add this project's scenes to it, "
                        "and compare them there."
                    )
                surveys = before.surveys
                same_place = overlapping(later, surveys) if len(surveys) > 1 else surveys[0]
                if same_place is None:
                    raise SkytallyError(f"No scene of {earlier.name} shows this site.")
                return Comparison(same_place, later)

        self.summary.setText("Measuring the offset between the dates…")
        self._worker.submit(work, partial(self._begin, chosen), partial(self._failed, chosen))

    def compare_dates(self, first: str, second: str) -> None:
        earlier, later = sorted([first, second])
        self._session.show_date(later)
        self._earlier_date = earlier
        self.compare_with(self._session.site.surveys[earlier])

    def compare_with_neighbour(self) -> None:
        """The date on the map with the one before it or, if it is the first, with the next."""
        dates = list(self._session.site.surveys)
        place = max(1, dates.index(self._session.survey.date))
        self.compare_dates(dates[place - 1], dates[place])

    def stop(self) -> None:
        self._earlier_date = None
        self._session.edit(lambda _: stop_comparing(self._session.survey))
        self._clear()

    def exporter(self) -> Callable[[], JobComparison]:
        """The comparison of all sites, to be made in any thread."""
        (before, after), project = self._comparer().args, self._session.project
        if before.project is project:
            return partial(JobComparison, project, before.date, after.date)
        return partial(JobComparison.of_projects, before.project, project)

    @property
    def is_reviewing(self) -> bool:
        """Whether the map shows changes, so that the verdict keys mean them."""
        return self.swipe is not None and self.isVisible()

    def put_divider(self, share: float) -> None:
        self.slider.setValue(round(share * self.slider.maximum()))

    def select_all(self) -> None:
        self.view.selectAll()

    def decide(self, decision: Decision) -> None:
        """On the selected pairs, and then on to the next."""
        is_real = None if decision is Decision.RESTORE else decision is Decision.ACCEPT
        places = [index.row() for index in self.view.selectedIndexes()]
        if not places:
            self._session.show_status("Select a pair in the Changes panel first.")
        elif self.swipe:
            comparison = self.swipe.comparison
            self._session.edit(
                lambda _: comparison.review(self.model.ids[places].tolist(), is_real)
            )
            self._show(comparison)
            following = self.model.index(min(max(places) + 1, len(self.model.ids) - 1), 0)
            self.view.selectionModel().setCurrentIndex(
                following, QItemSelectionModel.SelectionFlag.ClearAndSelect
            )

    def showEvent(self, _: QShowEvent) -> None:
        self._compared_version = -1
        self._lay_over_map(self.swipe)
        self._compare_again()

    def hideEvent(self, _: QHideEvent) -> None:
        self._lay_over_map(None)

    def _failed(self, chosen: bool, error: Exception) -> None:
        if self.swipe:
            self._show(self.swipe.comparison)
        else:
            self.summary.setText(_INVITATION)
        if chosen:
            self._session.failed.emit(error)
        else:
            self.notice.show_lines(describe(error))

    def _clear(self) -> None:
        self.swipe = None
        self.model.set_ids(self.model.ids[:0])
        self._lay_over_map(None)
        self.summary.setText(_INVITATION)
        self.notice.show_lines()
        self._list_dates()
        for widget in self._controls:
            widget.setEnabled(False)

    def _list_dates(self) -> None:
        dates, before = (
            list(self._session.site.surveys),
            self.swipe and self.swipe.comparison.before,
        )
        earlier = before.date if before and before.project is self._session.project else None
        self.dates.show_dates(dates, earlier, self._session.survey.date)

    def _take_dates(self, first: str | None, second: str) -> None:
        if first is None:
            self._session.show_date(second)
        elif first == second:
            self._session.show_status("Choose two different dates.")
            self._list_dates()
        else:
            self.compare_dates(first, second)

    def _follow_edit(self, topics: frozenset[str]) -> None:
        if "comparison" in topics:
            saved = saved_earlier_date(self._session.survey)
            self._earlier_date = saved.date if isinstance(saved, Survey) else None
        self.timer.start()

    def _follow_survey(self) -> None:
        self._compared_version = -1
        self._clear()
        self.timer.start()

    def _is_current(self, comparison: Comparison) -> bool:
        return self.swipe is not None and comparison.after is self._session.survey

    def _show_earlier(self, before: Survey) -> Imagery:
        """One reader serves all the dates of a project."""
        session, earlier = self._session, self._earlier
        if earlier and earlier.files.project is before.project:
            earlier.show(before)
            return earlier
        if earlier:
            earlier.close()
        files = session.files
        if before.project is not session.project:
            files = SceneFiles(before.project, self._worker)
            session.closing.connect(files.close)
        self._earlier = earlier = Imagery(session, before, files)
        earlier.pixels_arrived.connect(self._canvas.redraw)
        dates = earlier, self._canvas.imagery
        self.view.setItemDelegate(PairDelegate(self.view, self.model, lambda: self.swipe, dates))
        return earlier

    def _begin(self, chosen: bool, comparison: Comparison) -> None:
        before, surveys = comparison.before, self._session.site.surveys.values()
        is_gone = before.project is self._session.project and before not in surveys
        if is_gone or comparison.after is not self._session.survey:
            return
        if before.project is self._session.project:
            self._earlier_date = before.date
        self.swipe = Swipe(self._show_earlier(before), comparison)
        self._list_dates()
        for widget in self._controls:
            widget.setEnabled(True)
        if chosen:
            self._session.edit(lambda _: comparison.save())
        self._show(comparison)
        self._lay_over_map(self.swipe if self.isVisible() else None)
        self._slide()
        if chosen:
            self.view.setFocus()

    def _lay_over_map(self, swipe: Swipe | None) -> None:
        if swipe:
            self._session.select([])
            self._session.show_status(
                "A confirms the selected change; X says that nothing changed."
            )
        self._canvas.set_overlay("swipe", swipe)
        self._follow()

    def _follow(self) -> None:
        if self.swipe and self.isVisible():
            self.swipe.follow(self._canvas.view, self.devicePixelRatioF())

    def _slide(self) -> None:
        if self.swipe:
            self.swipe.divider = self.slider.value() / self.slider.maximum()
            self._canvas.redraw()

    def _nudge(self) -> None:
        if self.swipe:
            offset = self.offsets[0].value(), self.offsets[1].value()
            self._worker.replace(
                partial(Comparison, self.swipe.comparison.before, self._session.survey, offset),
                self._nudged,
            )

    def _nudged(self, comparison: Comparison) -> None:
        if self._is_current(comparison) and not self._worker.busy:  # or a later nudge is coming
            self._session.edit(lambda _: comparison.save("Offset"))
            self._show(comparison)

    def _remeasure(self) -> None:
        self._worker.replace(partial(self._comparer(), remeasure=True), self._nudged)

    def _compare_again(self) -> None:
        """Follows the project, which an undo can turn to another date or to none."""
        version = self._session.project.history.version
        if not self.isVisible() or version == self._compared_version:
            return
        if self._worker.busy:
            self.timer.start()
            return
        self._compared_version, wanted = version, self._wanted()
        if self.swipe and _is_same(self.swipe.comparison.before, wanted):
            self._session.compute(self._worker, self._comparer(), self._show)
            return
        self._clear()
        if wanted:
            self.compare_with(wanted, chosen=False)

    def _wanted(self) -> Survey | Path | None:
        survey, date = self._session.survey, self._earlier_date
        if date is not None and date < survey.date and date in self._session.site.surveys:
            return self._session.site.surveys[date]
        return saved_earlier_date(survey)

    def _comparer(self) -> partial[Comparison]:
        """The comparison as things now stand, to be made in any thread."""
        if self.swipe is None:
            raise SkytallyError("Compare this date with an earlier one first.")
        return partial(Comparison, self.swipe.comparison.before, self._session.survey)

    def _show(self, comparison: Comparison) -> None:
        if self.swipe is None or not self._is_current(comparison):
            return
        self.swipe.show(comparison)
        if not np.array_equal(self.model.ids, comparison.doubtful[:MOST_LISTED]):
            self.swipe.selected = []
            self.model.set_ids(comparison.doubtful[:MOST_LISTED])
        for box, metres in zip(self.offsets, comparison.offset, strict=True):
            box.blockSignals(True)
            box.setValue(metres)
            box.blockSignals(False)
        totals = ", ".join(f"{count:,} {change}" for change, count in comparison.totals().items())
        has_sites = len(self._session.project.sites) > 1
        self.summary.setText(f"At this site: {totals}" if has_sites else totals)
        self.notice.show_lines(*comparison.warnings)
        self.view.viewport().update()
        self._canvas.redraw()

    def _show_selected(self) -> None:
        if self.swipe:
            self.swipe.selected = [
                int(self.model.ids[index.row()]) for index in self.view.selectedIndexes()
            ]
            self._canvas.reveal_corners(self.swipe.comparison.corners[self.swipe.selected])
