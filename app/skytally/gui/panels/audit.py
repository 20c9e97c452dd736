"""The audit: correct cells drawn at random, and read the estimate."""

from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QPushButton, QVBoxLayout, QWidget

from skytally.analysis.audit import ADVISED_CELLS, FEWEST_CELLS, STALE, Audit, Estimate
from skytally.geo.tiling import Rect
from skytally.gui.background import Debouncer
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.panels.text_table import TextTable
from skytally.gui.widgets import command_button, confirm, plain_label
from skytally.project.survey import Survey

_INTRODUCTION = (
    "Correct cells that are drawn at random, and get the true count with a 95% interval."
)
_INSTRUCTION = "Reject false boxes and draw missed objects whose centres lie in the dashed outline."


class AuditPanel(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._audit = Audit(self._session.project, self._session.survey.date)
        self._estimates: dict[str, Estimate] = {}
        self._shown_cell: tuple[Survey, Rect] | None = None
        self.advice, self.progress = plain_label(wrap=True, quiet=True), plain_label(wrap=True)
        self.next_button = command_button(self._session, "", "audit.next")
        self.restart_button = command_button(self._session, "Draw new cells…", "audit.restart")
        self.use_button = QPushButton("Use the suggested thresholds")
        self.counts, self.quality = TextTable(), TextTable()
        self.remarks = plain_label(wrap=True, quiet=True)
        layout = QVBoxLayout(self)
        for widget in (
            self.advice,
            self.next_button,
            self.progress,
            self.counts,
            self.quality,
            self.remarks,
            self.use_button,
            self.restart_button,
        ):
            layout.addWidget(widget, isinstance(widget, TextTable) * 100)
        layout.addStretch(1)

        self.timer = Debouncer(self, 100, self._refresh)
        self._session.project_edited.connect(self.timer.trigger)
        self._session.survey_changed.connect(self._follow_date)
        self.use_button.clicked.connect(self._use_suggestions)

    def advance(self) -> None:
        """Start; or show the next cell; or, once it has been shown, vouch for it and go on."""
        cell = self._next_cell
        if self._audit.is_stale:
            self._session.show_status(STALE)
            return
        if self._audit.plan is None:
            self._session.edit(lambda _: self._audit.start())
        elif cell and cell == self._shown_cell and self._canvas.shows_closely(cell[1]):
            self._session.edit(lambda _: self._audit.finish_cell())
        if cell := self._next_cell:
            self._session.show_survey(cell[0])
            # The whole cell sets the zoom, however little of it is audited.
            self._canvas.show_for_checking(self._audit.cells[self._audit.done], 0.7)
        self._shown_cell = cell
        self._refresh()

    def restart(self) -> None:
        if not self._audit.done or confirm(
            self, "Drop this audit's estimate? Your corrections stay.", "Draw new cells"
        ):
            self._session.edit(lambda _: self._audit.start())
            self._shown_cell = None
            self.advance()

    def showEvent(self, _: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, _: QHideEvent) -> None:
        self._shown_cell = None
        self._canvas.outline_cell(self, None)

    @property
    def _next_cell(self) -> tuple[Survey, Rect] | None:
        survey, cell = self._audit.next_survey, self._audit.next_cell
        return (survey, cell) if survey and cell else None

    def _follow_date(self, survey: Survey) -> None:
        """Each date has its own audit, over all its sites."""
        self._audit, self._shown_cell = Audit(self._session.project, survey.date), None
        self._canvas.outline_cell(self, None)
        self.timer.trigger()

    def _suggestions(self) -> dict[str, float]:
        return {
            n: e.suggested_threshold for n, e in self._estimates.items() if e.suggested_threshold
        }

    def _use_suggestions(self) -> None:
        self._session.edit(lambda project: project.set_thresholds(self._suggestions()))

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        plan, cell = self._audit.plan, self._next_cell
        at_work = cell is not None and cell == self._shown_cell
        self._estimates = self._audit.estimates()
        advice, label = _INTRODUCTION, "Go to the next cell" if plan else "Start the audit"
        if at_work:
            advice, label = _INSTRUCTION, "The cell is right, go to the next"
        is_stale = self._audit.is_stale
        self.advice.setText(STALE if is_stale else advice)
        self.remarks.setText(" ".join(self._audit.remarks()))
        self.next_button.setText(f"{label} (J)")
        self.next_button.setEnabled(plan is None or (cell is not None and not is_stale))
        soon = "" if self._estimates else f" Estimates show from {FEWEST_CELLS}."
        advised = min(ADVISED_CELLS, len(plan.cells)) if plan else 0
        self.progress.setText(
            f"{plan.done} of {sum(plan.sizes):,} cells done; {advised} are advised.{soon}"
            if plan
            else ""
        )
        texts = {name: estimate.texts() for name, estimate in self._estimates.items()}
        self.counts.show_texts(
            ["Class", "Estimate", "95% interval"], [[n, *t[1:3]] for n, t in texts.items()]
        )
        self.quality.show_texts(
            ["Class", "Precision", "Recall", "Best at"], [[n, *t[3:]] for n, t in texts.items()]
        )
        for widget, shown in (
            (self.counts, texts),
            (self.quality, texts),
            (self.remarks, self.remarks.text()),
            (self.use_button, self._suggestions()),
            (self.restart_button, plan),
        ):
            widget.setVisible(bool(shown))
        is_here = cell and cell[0] is self._session.survey and not is_stale
        self._canvas.outline_cell(self, self._audit.next_outline if is_here else None)
