"""The review gallery: undecided objects as chips, doubtful first."""

from functools import partial

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QSize
from PySide6.QtGui import QPainter, QShowEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)

from skytally.geo.boxes import Floats, Indices
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.panels.chip_cache import CHIP, ChipCache, chip_list, paint_frame, paint_verdict
from skytally.gui.panels.id_model import ClassChoice, IdModel, Index, SelectionLink
from skytally.gui.reviewer import Decision
from skytally.gui.session import Session
from skytally.gui.widgets import plain_label
from skytally.project.objects import REJECTED, STATUS_NAMES, Status, by_survey
from skytally.project.project import Project
from skytally.project.review_priority import REASONS, ReviewPriority, review_priority

MOST_LISTED = 5000  # a sitting's worth; the next come when these are done


def _side_by_side(project: Project, ids: Indices) -> Floats:
    """Corners at one scale, with the sites laid apart, so that sizes and overlaps compare."""
    corners, left = project.columns.rows["corners"][ids], 0.0
    for _, places in by_survey(project.columns.surveys[ids]):
        size = project.survey_of(int(ids[places[0]])).georeference.pixel_size
        scaled = corners[places] * (1 if size is None else size)
        corners[places] = scaled - scaled.min(axis=(0, 1)) + (left, 0)
        left = corners[places, :, 0].max() + 1
    return corners


class ChipDelegate(QStyledItemDelegate):
    def __init__(self, view: QListView, model: IdModel, imagery: Imagery) -> None:
        super().__init__(view)
        self._model, self._chips = model, ChipCache(view, model.session, imagery)
        self.reasons: Indices = np.empty(0, np.intp)

    def sizeHint(self, option: QStyleOptionViewItem, _: Index) -> QSize:
        return QSize(CHIP + 8, CHIP + 8 + 2 * option.fontMetrics.height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        session, object_id = self._model.session, self._model.ids[index.row()]
        row, state = session.objects.rows[object_id], session.objects.states[object_id]
        name, reason = session.project.class_table[row["class"]], self.reasons[index.row()]
        score = f"{row['score']:.2f}" + (f" {REASONS[reason]}" if reason >= 0 else "")
        painter.save()
        room = paint_frame(painter, option, name, score)
        if state != Status.GONE:  # as it is for a moment, once its scene has been removed
            survey = session.project.survey_of(int(object_id))
            colour = session.project.colours.get(name, "white")
            self._chips.paint(painter, room, survey, row["corners"], colour)
        if state > Status.DETECTED:
            paint_verdict(painter, room, STATUS_NAMES[state], bool(state != REJECTED))
        painter.restore()


class GalleryPanel(QWidget):
    def __init__(self, session: Session, imagery: Imagery) -> None:
        super().__init__()
        self._session, self._worker = session, session.new_worker()
        self.class_box, self.progress = ClassChoice(session, "All classes"), plain_label()
        self.view = chip_list()
        self.model = IdModel(session, self)
        self._link = SelectionLink(self.view, self.model)
        self._delegate = ChipDelegate(self.view, self.model, imagery)
        self.view.setItemDelegate(self._delegate)
        self.setFocusProxy(self.view)
        self._listed_for: object = None

        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.class_box)
        top.addWidget(plain_label("A accepts and X rejects, then moves on.", quiet=True), 1)
        top.addWidget(self.progress)
        layout.addLayout(top)
        layout.addWidget(self.view)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.setSpacing(4)
        session.files.reloaded.connect(self._forget)
        session.shown_changed.connect(self._refresh)
        self.class_box.activated.connect(self._refresh)

    def _forget(self) -> None:
        self._listed_for = None

    def showEvent(self, _: QShowEvent) -> None:
        self._forget()
        self._refresh()

    @property
    def is_reviewing(self) -> bool:
        return self.view.hasFocus()

    def start(self) -> None:
        self.setFocus()
        self._move_on(-1)

    def decide(self, decision: Decision) -> None:
        row = self._link.row_in_hand()
        self._session.decide(decision)
        if row is not None and decision is not Decision.RESTORE:
            self._move_on(row)

    def select_all(self) -> None:
        self._session.select(np.sort(self.model.ids))

    def _move_on(self, row: int) -> None:
        """To the next undecided chip after `row`, and then round from the start."""
        waiting = np.flatnonzero(self._session.objects.states[self.model.ids] == Status.DETECTED)
        if len(waiting):
            following = waiting[np.searchsorted(waiting, row + 1) % len(waiting)]
            flag = QItemSelectionModel.SelectionFlag.ClearAndSelect
            self.view.selectionModel().setCurrentIndex(self.model.index(int(following), 0), flag)
        elif len(self.model.ids) == MOST_LISTED:
            self._listed_for = None
            self._refresh()

    def _refresh(self) -> None:
        """Decisions leave the chips where they are, so that the eye keeps its place."""
        if not self.isVisible():
            return
        session = self._session
        project = self._session.project
        objects = self._session.objects
        waiting = session.shown & (objects.states == Status.DETECTED)
        label = self.class_box.currentData()
        if label is not None:
            waiting &= objects.classes == label
        left = np.count_nonzero(waiting)
        self.progress.setText(f"{left:,} to review" if left else "Nothing left to review")
        self.view.viewport().update()
        basis = (
            label,
            project.thresholds,
            project.runs,
            session.survey.date,
            set(session.hidden_classes),
        )
        if basis != self._listed_for:
            self._listed_for = basis
            ids = np.flatnonzero(waiting)
            limits = project.limits()

            def rank() -> ReviewPriority:
                classes = objects.classes[ids]
                return review_priority(
                    _side_by_side(project, ids),
                    classes,
                    objects.rows["score"][ids],
                    limits[ids],
                )

            self._worker.replace(rank, partial(self._fill, ids))

    def _fill(self, ids: Indices, priority: ReviewPriority) -> None:
        order = priority.order[:MOST_LISTED]
        self._delegate.reasons = priority.reasons[order]
        self.model.set_ids(ids[order])
        self._link.mirror()
        if len(order) and self.view.hasFocus() and not self.view.selectionModel().hasSelection():
            self._move_on(-1)
