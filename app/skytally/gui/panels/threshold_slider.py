"""A slider drawn over the histogram of the scores that it cuts."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider

from skytally.geo.boxes import Floats

BINS = 50
_INSET = 6


class ThresholdSlider(QAbstractSlider):
    """Its value is in hundredths."""

    def __init__(self) -> None:
        super().__init__(orientation=Qt.Orientation.Horizontal, maximum=100, pageStep=5)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.colour, self.histogram = QColor(), np.zeros(BINS)

    def show_scores(self, histogram: Floats) -> None:
        self.histogram = histogram
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(160, 22)

    def minimumSizeHint(self) -> QSize:
        return QSize(80, 22)

    def x_of(self, share: float) -> float:
        return _INSET + share * (self.width() - 2 * _INSET)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            ink, base = self.palette().windowText().color(), self.height() - 4
            faint = QColor(ink.red(), ink.green(), ink.blue(), 60)
            # On a log scale, since false alarms far outnumber objects.
            heights = np.log1p(self.histogram) / max(np.log1p(self.histogram.max()), 1) * (base - 2)
            bar = self.x_of(1 / BINS) - _INSET
            for index, height in enumerate(heights.tolist()):
                passes = (index + 0.5) / BINS >= self.value() / 100
                rect = QRectF(self.x_of(index / BINS), base - height, bar, height)
                painter.fillRect(rect, self.colour.darker(112) if passes else faint)
            painter.fillRect(QRectF(_INSET, base, self.x_of(1) - _INSET, 1), faint)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            knob = self.palette().highlight().color() if self.hasFocus() else ink
            x = self.x_of(self.value() / 100)
            painter.setPen(QPen(knob, 1.5))
            painter.setBrush(knob)
            painter.drawLine(QPointF(x, 1), QPointF(x, base))
            painter.drawEllipse(QPointF(x, base - 1), 3.5, 3.5)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.setSliderDown(True)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.isSliderDown():
            share = (event.position().x() - _INSET) / (self.x_of(1) - _INSET)
            self.setSliderPosition(round(100 * share))

    def mouseReleaseEvent(self, _: QMouseEvent) -> None:
        self.setSliderDown(False)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the panel must not change a count
