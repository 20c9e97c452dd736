"""The parts of the Changes panel: the choice of two dates, and a pair of chips."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QRect, QSize, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from skytally.analysis.change import COLOURS
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.canvas.swipe import Swipe
from skytally.gui.panels.chip_cache import CHIP, ChipCache, paint_frame, paint_verdict
from skytally.gui.panels.id_model import IdModel, Index
from skytally.gui.session import date_text


class DatePair(QWidget):
    """It is hidden where there is one date."""

    dates_chosen = Signal(object, str)  # the first is None while its box is empty

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.boxes = [QComboBox(), QComboBox()]
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for box, name in zip(self.boxes, ("Earlier date", "Later date"), strict=True):
            box.setPlaceholderText(name)
            box.setToolTip(name)
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.activated.connect(self._announce)
            layout.addWidget(box)

    def show_dates(self, dates: Sequence[str], earlier: str | None, later: str) -> None:
        for box, date in zip(self.boxes, (earlier, later), strict=True):
            box.clear()
            for each in dates:
                box.addItem(date_text(each), each)
            box.setCurrentIndex(-1 if date is None else dates.index(date))
        self.setHidden(len(dates) == 1)

    def _announce(self) -> None:
        self.dates_chosen.emit(*(box.currentData() for box in self.boxes))


class PairDelegate(QStyledItemDelegate):
    def __init__(
        self,
        view: QListView,
        model: IdModel,
        swipe: Callable[[], Swipe | None],
        dates: Sequence[Imagery],
    ) -> None:
        super().__init__(view)
        self._model, self._swipe = model, swipe
        self._caches = [ChipCache(view, model.session, imagery) for imagery in dates]

    def sizeHint(self, option: QStyleOptionViewItem, _: Index) -> QSize:
        return QSize(2 * CHIP + 14, CHIP + 8 + option.fontMetrics.height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if (swipe := self._swipe()) is None:
            return
        comparison, row = swipe.comparison, self._model.ids[index.row()]
        corners, change = comparison.corners[row], comparison.found[row]
        painter.save()
        room = paint_frame(painter, option, f"{comparison.names[row]}, {change}")
        sides = (
            (room.left(), comparison.before, comparison.alignment.to_before(corners)),
            (room.right() - CHIP + 1, comparison.after, corners),
        )
        for cache, (left, survey, outline) in zip(self._caches, sides, strict=True):
            place = QRect(left, room.top(), CHIP, CHIP)
            cache.paint(painter, place, survey, outline, COLOURS[change])
        if (verdict := comparison.verdict(row)) is not None:
            paint_verdict(painter, room, "confirmed" if verdict else "no change", verdict)
        painter.restore()
