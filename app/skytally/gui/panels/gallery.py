"""The review gallery: undecided objects as chips, doubtful first."""

from collections import OrderedDict
from functools import partial

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QRect, QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QShowEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)

from skytally.geometry.boxes import Floats, Indices
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.panels.chips import cut_chip
from skytally.gui.panels.listing import ClassChoice, IdModel, Index, SelectionLink
from skytally.gui.session import Session
from skytally.gui.widgets import plain_label, to_image
from skytally.project.doubt import REASONS, Doubts, rank_doubts
from skytally.project.objects import REJECTED, STATUS_NAMES, Status

CHIP = 104
CHIPS_KEPT = 1500
MOST_LISTED = 5000  # a sitting's worth; the next come when these are done
_VERDICT_COLOURS = {True: QColor(190, 60, 0, 225), False: QColor(0, 105, 175, 225)}


class ChipDelegate(QStyledItemDelegate):
    """Chips are cut in a worker as they scroll into view."""

    def __init__(self, view: QListView, model: IdModel, imagery: Imagery) -> None:
        super().__init__(view)
        self._view, self._model, self._imagery = view, model, imagery
        self._worker = model.session.new_worker()
        self._worker.failed.disconnect()  # the map reports a damaged scene, once
        self._chips: OrderedDict[bytes, tuple[QImage, Floats]] = OrderedDict()
        self._missing: dict[bytes, Floats] = {}
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._cut_missing)
        self.reasons: Indices = np.empty(0, np.intp)
        imagery.restyled.connect(self._forget)

    def sizeHint(self, option: QStyleOptionViewItem, _: Index) -> QSize:
        return QSize(CHIP + 8, CHIP + 8 + 2 * self._view.fontMetrics().height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        session, object_id = self._model.session, self._model.ids[index.row()]
        row, state = session.objects.rows[object_id], session.objects.states[object_id]
        name, line = session.project.class_table[row["class"]], option.fontMetrics.height()
        picture = QRect(option.rect.left() + 4, option.rect.top() + 4, CHIP, CHIP)
        chosen = bool(option.state & QStyle.StateFlag.State_Selected)
        painter.save()
        if chosen:
            painter.fillRect(option.rect, option.palette.highlight())
        painter.fillRect(picture, QColor("#26282b"))
        key = row["corners"].tobytes()
        if key in self._chips:
            image, (length, width) = self._chips[key]
            painter.drawImage(picture, image)
            box = QRectF(0, 0, length * CHIP, width * CHIP)
            box.moveCenter(QRectF(picture).center())
            painter.setPen(QPen(QColor(session.project.colours.get(name, "white")), 1))
            painter.drawRect(box)
        else:
            self._missing[key] = row["corners"].copy()
            self._timer.start()
        if state > Status.DETECTED:
            band = picture.adjusted(0, CHIP - line, 0, 0)
            painter.fillRect(band, _VERDICT_COLOURS[bool(state == REJECTED)])
            painter.setPen(QColor("white"))
            painter.drawText(band, Qt.AlignmentFlag.AlignCenter, STATUS_NAMES[state])

        reason = self.reasons[index.row()]
        score = f"{row['score']:.2f}" + (f" {REASONS[reason]}" if reason >= 0 else "")
        painter.setPen(
            (option.palette.highlightedText() if chosen else option.palette.text()).color()
        )
        for place, text in enumerate((name, score)):
            rect = QRect(picture.left(), picture.bottom() + 2 + place * line, CHIP, line)
            painter.drawText(
                rect,
                Qt.AlignmentFlag.AlignCenter,
                option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideRight, CHIP),
            )
        painter.restore()

    def _cut_missing(self) -> None:
        wanted, self._missing = self._missing, {}
        scene, side = self._imagery.scene, round(CHIP * self._view.devicePixelRatioF())

        def cut() -> dict[bytes, tuple[QImage, Floats]]:
            stretch, fresh = (
                self._imagery.stretch(),
                (key for key in wanted if key not in self._chips),
            )
            chips = {key: cut_chip(scene, stretch, wanted[key], side) for key in fresh}
            return {key: (to_image(pixels), size / side) for key, (pixels, size) in chips.items()}

        self._worker.replace(cut, self._keep)

    def _keep(self, chips: dict[bytes, tuple[QImage, Floats]]) -> None:
        self._chips.update(chips)
        while len(self._chips) > CHIPS_KEPT:
            self._chips.popitem(last=False)
        self._view.viewport().update()

    def _forget(self) -> None:
        self._chips.clear()
        self._view.viewport().update()


class GalleryPanel(QWidget):
    def __init__(self, session: Session, imagery: Imagery) -> None:
        super().__init__()
        self._session, self._worker = session, session.new_worker()
        self.class_box, self.progress = ClassChoice(session, "All classes"), plain_label()
        self.view, self.model = (
            QListView(uniformItemSizes=True, flow=QListView.Flow.LeftToRight),
            IdModel(session, self),
        )
        self.view.setWrapping(True)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        self.link = SelectionLink(self.view, self.model)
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
        session.changed.connect(self._refresh)
        self.class_box.activated.connect(self._refresh)

    def showEvent(self, _: QShowEvent) -> None:
        self._listed_for = None
        self._refresh()

    def move_on(self, row: int) -> None:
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
        session, project, objects = self._session, self._session.project, self._session.objects
        waiting, label = (
            session.shown & (objects.states == Status.DETECTED),
            self.class_box.currentData(),
        )
        if label is not None:
            waiting &= objects.classes == label
        left = np.count_nonzero(waiting)
        self.progress.setText(f"{left:,} to review" if left else "Nothing left to review")
        self.view.viewport().update()
        basis = (
            label,
            project.thresholds,
            list(project.ledger.records["run"].values()),
            set(session.hidden_classes),
        )
        if basis != self._listed_for:
            self._listed_for, ids, limits = basis, np.flatnonzero(waiting), project.limits()

            def rank() -> Doubts:
                classes = objects.classes[ids]
                return rank_doubts(
                    objects.rows["corners"][ids],
                    classes,
                    objects.rows["score"][ids],
                    limits[classes],
                )

            self._worker.replace(rank, partial(self._fill, ids))

    def _fill(self, ids: Indices, doubts: Doubts) -> None:
        order = doubts.order[:MOST_LISTED]
        self._delegate.reasons = doubts.reasons[order]
        self.model.set_ids(ids[order])
        self.link.mirror()
        if len(order) and self.view.hasFocus() and not self.view.selectionModel().hasSelection():
            self.move_on(-1)
