"""Two dates: the swipe, the offset between them, and each change as a pair of chips."""

from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QRect, QSize, Qt
from PySide6.QtGui import QHideEvent, QPainter, QShowEvent
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QHBoxLayout,
    QPushButton,
    QSlider,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QVBoxLayout,
    QWidget,
)

from skytally.analysis.change import COLOURS, Comparison, saved_earlier_date
from skytally.errors import SkytallyError
from skytally.gui.background import Debouncer
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.canvas.swipe import Swipe
from skytally.gui.panels.chip_cache import CHIP, ChipCache, chip_list, paint_frame, paint_verdict
from skytally.gui.panels.id_model import IdModel, Index
from skytally.gui.reviewer import Decision
from skytally.gui.widgets import Notice, colour_key, command_button, describe, plain_label
from skytally.project.project import Project
from skytally.raster.scene import Scene

MOST_LISTED = 20_000
_INVITATION = "Compare this project with one of an earlier date."


class PairDelegate(QStyledItemDelegate):
    def __init__(self, panel: "ChangePanel", swipe: Swipe, canvas: Canvas) -> None:
        super().__init__(panel.view)
        self._model, self._swipe = panel.model, swipe
        self._caches = [
            ChipCache(panel.view, canvas.session, each) for each in (swipe.earlier, canvas.imagery)
        ]

    def sizeHint(self, option: QStyleOptionViewItem, _: Index) -> QSize:
        return QSize(2 * CHIP + 14, CHIP + 8 + option.fontMetrics.height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        comparison, row = self._swipe.comparison, self._model.ids[index.row()]
        corners, change = comparison.corners[row], comparison.found[row]
        painter.save()
        room = paint_frame(painter, option, f"{comparison.names[row]}, {change}")
        dates = comparison.alignment.to_before(corners), corners
        for cache, outline, left in zip(
            self._caches, dates, (room.left(), room.right() - CHIP + 1), strict=True
        ):
            cache.paint(painter, QRect(left, room.top(), CHIP, CHIP), outline, COLOURS[change])
        if (verdict := comparison.verdict(row)) is not None:
            paint_verdict(painter, room, "confirmed" if verdict else "no change", verdict)
        painter.restore()


class ChangePanel(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._worker = self._session.new_worker()
        self.swipe: Swipe | None = None
        self._compared_version = -1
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
        choose = command_button(self._session, "Earlier date…", "compare.start")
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
        self._session.project_edited.connect(self.timer.trigger)
        for box in self.offsets:
            box.setKeyboardTracking(False)
            box.valueChanged.connect(self._nudge)
        self.slider.valueChanged.connect(self._slide)
        self.view.selectionModel().selectionChanged.connect(self._show_selected)
        measure.clicked.connect(self._remeasure)
        canvas.view_settled.connect(self._follow)

    def compare_with(self, path: Path, chosen: bool = True) -> None:
        """Without `chosen`, it is only the saved comparison coming back."""
        project = self._session.project

        def work() -> tuple[Comparison, Scene]:
            if project.path and path.resolve() == project.path.resolve():
                raise SkytallyError("That is this project. Choose one of an earlier date.")
            with Project.open(path) as before:
                return Comparison(before, project), before.open_scene()

        self.summary.setText("Measuring the offset between the dates…")
        self._worker.submit(work, partial(self._begin, chosen), partial(self._failed, chosen))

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
        for widget in self._controls:
            widget.setEnabled(False)

    def _begin(self, chosen: bool, result: tuple[Comparison, Scene]) -> None:
        comparison, scene = result
        self._session.keep_open(scene)
        self.swipe = Swipe(Imagery(self._session, scene), comparison)
        self.swipe.earlier.pixels_arrived.connect(self._canvas.redraw)
        self.view.setItemDelegate(PairDelegate(self, self.swipe, self._canvas))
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
                partial(Comparison, self.swipe.comparison.before, self._session.project, offset),
                self._nudged,
            )

    def _nudged(self, comparison: Comparison) -> None:
        if self.swipe and not self._worker.busy:  # or a later nudge is on its way
            self._session.edit(lambda _: comparison.save("Offset"))
            self._show(comparison)

    def _remeasure(self) -> None:
        self._worker.replace(partial(self.comparer(), remeasure=True), self._nudged)

    def _compare_again(self) -> None:
        """Follows the project, which an undo can turn to another date or to none."""
        project = self._session.project
        if not self.isVisible() or project.ledger.version == self._compared_version:
            return
        if self._worker.busy:
            self.timer.start()
            return
        self._compared_version, path = project.ledger.version, saved_earlier_date(project)
        shown = self.swipe.comparison.before.path if self.swipe else None
        if path and shown and path.resolve() == shown.resolve():
            self._session.compute(self._worker, self.comparer(), self._show)
            return
        self._clear()
        if path:
            self.compare_with(path, chosen=False)

    def comparer(self) -> partial[Comparison]:
        """The comparison as things now stand, to be made in any thread."""
        if self.swipe is None:
            raise SkytallyError("Compare this project with an earlier date first.")
        return partial(Comparison, self.swipe.comparison.before, self._session.project)

    def _show(self, comparison: Comparison) -> None:
        if self.swipe is None:
            return
        self.swipe.show(comparison)
        if not np.array_equal(self.model.ids, comparison.doubtful[:MOST_LISTED]):
            self.swipe.selected = []
            self.model.set_ids(comparison.doubtful[:MOST_LISTED])
        for box, metres in zip(self.offsets, comparison.offset, strict=True):
            box.blockSignals(True)
            box.setValue(metres)
            box.blockSignals(False)
        self.summary.setText(
            ", ".join(f"{count:,} {change}" for change, count in comparison.totals().items())
        )
        self.notice.show_lines(*comparison.warnings)
        self.view.viewport().update()
        self._canvas.redraw()

    def _show_selected(self) -> None:
        if self.swipe:
            self.swipe.selected = [
                int(self.model.ids[index.row()]) for index in self.view.selectedIndexes()
            ]
            self._canvas.reveal_corners(self.swipe.comparison.corners[self.swipe.selected])
