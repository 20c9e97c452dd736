"""Another model's result, laid over the project's, and the boxes where they differ."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QRect, QSize
from PySide6.QtGui import QHideEvent, QPainter, QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QPushButton,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)

from skytally.analysis.disagreement import (
    BOTH,
    ONLY_HERE,
    ONLY_THERE,
    OTHER_CLASS,
    Disagreement,
    disagree,
)
from skytally.catalog.models import find_model, list_models
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.gui.background import Debouncer
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.markers import Markers
from skytally.gui.panels.chip_cache import CHIP, ChipCache, chip_list, paint_frame, paint_verdict
from skytally.gui.panels.id_model import IdModel, Index
from skytally.gui.reviewer import Decision
from skytally.gui.widgets import colour_key, plain_label
from skytally.project.objects import STATUS_NAMES, Status
from skytally.project.records import Run
from skytally.project.survey import Survey
from skytally.workflows.search import RunSettings, Searcher

MOST_LISTED = 20_000
KINDS = {
    BOTH: ("in both", "#d8d8d8"),
    OTHER_CLASS: ("class differs", "#ff7fd0"),
    ONLY_HERE: ("only here", "#ff6e3a"),
    ONLY_THERE: ("missing here", "#56b4e9"),
}
_INVITATION = "Run a second model over the same ground. The project is not changed."
_KEYS = "A takes the selected box into the project. X rejects it, or skips one that is missing."


class _Delegate(QStyledItemDelegate):
    def __init__(self, panel: "SecondOpinionPanel", canvas: Canvas) -> None:
        super().__init__(panel.view)
        self._panel, self._session = panel, canvas.session
        self._cache = ChipCache(panel.view, canvas.session, canvas.imagery)

    def sizeHint(self, option: QStyleOptionViewItem, _: Index) -> QSize:
        return QSize(CHIP + 8, CHIP + 8 + 2 * option.fontMetrics.height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if found := self._panel.found:
            row = index.row()
            words, colour = KINDS[found.kinds[row]]
            painter.save()
            room = paint_frame(painter, option, found.names[row], words)
            place = QRect(room.left(), room.top(), CHIP, CHIP)
            self._cache.paint(painter, place, self._session.survey, found.corners[row], colour)
            if self._session.objects.states[found.ids[row]] == Status.ACCEPTED:
                paint_verdict(painter, place, STATUS_NAMES[Status.ACCEPTED], True)
            painter.restore()


class SecondOpinionPanel(QWidget):
    def __init__(self, canvas: Canvas, device: Callable[[], str]) -> None:
        super().__init__()
        self._canvas, self._session, self._device = canvas, canvas.session, device
        self._worker, self._marks = self._session.new_worker(), Markers()
        self._other: Survey | None = None
        self._offered_for: list[Run] | None = None
        self._searching = self._stopping = False
        self.found: Disagreement | None = None
        self._added: set[int] = set()  # rows of `found`, which lags behind quick keys
        self.model_box = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.button = QPushButton("Lay over")
        self.summary = plain_label(_INVITATION)
        self.view, self.model = chip_list(), IdModel(self._session, self)
        self.view.setModel(self.model)
        self.view.setItemDelegate(_Delegate(self, canvas))
        self.view.setToolTip(_KEYS)

        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.model_box)
        top.addWidget(self.button)
        top.addWidget(self.summary, 1)
        self._keys = [colour_key(top, colour) for _, colour in KINDS.values()]
        layout.addLayout(top)
        layout.addWidget(self.view)
        layout.setContentsMargins(4, 4, 4, 0)
        self.summary.setMinimumWidth(1)

        self.timer = Debouncer(self, 200, self._compare)
        self._session.project_edited.connect(self.timer.trigger)
        self._session.closing.connect(self._clear)
        self._session.survey_changed.connect(self._clear)
        self.button.clicked.connect(self.toggle)
        self.view.selectionModel().selectionChanged.connect(self._show_selected)
        self._show(None)

    @property
    def is_in_front(self) -> bool:
        return self.found is not None and self.isVisible()

    @property
    def is_reviewing(self) -> bool:
        return self.is_in_front and not len(self._session.selection)

    def select_all(self) -> None:
        self._session.select_all()

    def toggle(self) -> None:
        """Lay the chosen model over the project, or take it off again."""
        survey = self._session.survey
        if self._searching or self._other:
            self._clear()
            return
        self._offer_models()
        if survey.surveyed().is_empty:
            self._session.show_status("Run a model first, so that there is something to compare.")
            return
        name, device = self.model_box.currentText(), self._device()

        def search() -> Survey:
            searcher = Searcher(RunSettings(find_model(name), device=device))
            return searcher.second_opinion(survey, self._session.files.open(survey), self._watch)

        self._searching, self._stopping = True, False
        self._worker.submit(search, self._searched, self._failed)
        self._show(None)

    def decide(self, decision: Decision) -> None:
        """On the selected difference, and then on to the next."""
        if decision is Decision.RESTORE:
            self._session.decide(decision)
            return
        is_real = decision is Decision.ACCEPT
        rows = [index.row() for index in self.view.selectedIndexes()]
        if not (rows and self.found):
            self._session.show_status("Select a box in the Second opinion panel first.")
            return
        found, row = self.found, rows[0]
        own, kind = int(found.ids[row]), found.kinds[row]
        if kind == ONLY_THERE and is_real and row not in self._added:
            self._added.add(row)
            self._session.edit(
                lambda _: self._session.survey.add(found.corners[row], found.names[row])
            )
        elif kind == OTHER_CLASS and is_real:
            self._session.edit(lambda project: project.set_class(own, found.names[row]))
        elif own:
            self._session.edit(lambda project: (project.accept if is_real else project.reject)(own))
        self._compare()
        self._select(row + 1)

    def showEvent(self, _: QShowEvent) -> None:
        self._offered_for = None
        self._compare()

    def hideEvent(self, _: QHideEvent) -> None:
        self._canvas.set_overlay("second opinion", None)

    def _watch(self, pipeline: Pipeline) -> Iterator[TileResult]:
        for done, result in enumerate(pipeline):
            if self._stopping:
                return
            text = f"Searching with {pipeline.model.card.id}: {done / len(pipeline):.0%}"
            self._worker.post(partial(self.summary.setText, text))
            yield result

    def _searched(self, other: Survey) -> None:
        self._searching, self._other = False, None if self._stopping else other
        self._show(None)
        self._compare()

    def _take(self, found: Disagreement) -> None:
        """The selection stays on its box, wherever that now is in the list."""
        if self._other is None:
            return
        former, rows = self.found, self._marks.selected
        self._show(found)
        if former is None and self.is_in_front:
            self.view.setFocus()
            self._select(0)
            self._session.show_status(_KEYS)
        elif former and rows and not len(self._session.selection):
            same = np.flatnonzero((found.corners == former.corners[rows[0]]).all(axis=(1, 2)))
            self._select(int(same[0]) if len(same) else rows[0])

    def _failed(self, error: Exception) -> None:
        self._searching = False
        self._show(None)
        self._session.failed.emit(error)

    def _clear(self) -> None:
        self._stopping, self._other = True, None
        self._show(None)

    def _compare(self) -> None:
        self.timer.stop()
        if self._other and self.isVisible():
            work = partial(disagree, self._session.survey, self._other)
            self._session.compute(self._worker, work, self._take)
        elif self.isVisible() and not self._searching:
            self._offer_models()

    def _offer_models(self) -> None:
        """Those that look for most of what was found come first."""
        runs = self._session.project.runs[-1:]
        if runs == self._offered_for:
            return
        self._offered_for, own = runs, [run.model for run in runs]
        counts = self._session.counts()
        cards = [model.card for model in list_models()[0]]
        cards.sort(key=lambda c: (c.id in own, -sum(counts.get(n, 0) for n in c.class_names)))
        self.model_box.clear()
        self.model_box.addItems([card.id for card in cards])

    def _show(self, found: Disagreement | None) -> None:
        self.found, in_use = found, bool(self._searching or self._other)
        self._added.clear()
        self.button.setText("Cancel" if self._searching else "Take off" if in_use else "Lay over")
        self.model_box.setEnabled(not in_use)
        for key, kind in zip(self._keys, KINDS, strict=True):
            key.setText(f"{found.totals[kind]:,} {KINDS[kind][0]}" if found else KINDS[kind][0])
        differences = int((found.kinds != BOTH).sum()) if found else 0
        if min(differences, MOST_LISTED) != len(self.model.ids):
            self._marks.selected = []
            self.model.set_ids(np.arange(min(differences, MOST_LISTED)))
        if found:
            groups = [(found.kinds == kind, colour) for kind, (_, colour) in KINDS.items()]
            self._marks.set_boxes(found.corners, groups)
            self.summary.setText(f"Compared: {', '.join(found.classes) or 'no class in common'}")
        else:
            self.summary.setText("Searching…" if self._searching else _INVITATION)
        self._canvas.set_overlay("second opinion", self._marks if self.is_in_front else None)
        self.view.viewport().update()

    def _select(self, row: int) -> None:
        index = self.model.index(min(row, len(self.model.ids) - 1), 0)
        flag = QItemSelectionModel.SelectionFlag.ClearAndSelect
        self.view.selectionModel().setCurrentIndex(index, flag)

    def _show_selected(self) -> None:
        if self.found:
            self._marks.selected = [index.row() for index in self.view.selectedIndexes()]
            self._session.select([])
            self._canvas.reveal_corners(self.found.corners[self._marks.selected])
