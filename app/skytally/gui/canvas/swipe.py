"""Two dates on the map: the earlier picture left of a divider, and boxes coloured by change."""

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from skytally.analysis.change import COLOURS, Comparison
from skytally.gui.canvas.decorations import paint_tag
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.canvas.markers import Markers
from skytally.gui.canvas.viewport import Viewport


class Swipe(Markers):
    def __init__(self, earlier: Imagery, comparison: Comparison) -> None:
        super().__init__()
        self.earlier, self.divider = earlier, 0.5  # a share of the map's width
        self.show(comparison)

    def show(self, comparison: Comparison) -> None:
        self.comparison, changes = comparison, comparison.changes
        order = ("unchanged", "unobserved", "gone", "appeared")
        self.set_boxes(comparison.corners, [(changes == name, COLOURS[name]) for name in order])

    def follow(self, view: Viewport, device_ratio: float) -> None:
        left, top, right, bottom = view.bounds
        corners = self.comparison.alignment.to_before(
            np.array([[left, top], [right, top], [left, bottom], [right, bottom]])
        )
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        step = np.linalg.norm(corners[1] - corners[0]) / view.size[0] / device_ratio
        self.earlier.follow((left, top, right, bottom), float(step))

    def paint_imagery(self, painter: QPainter, view: Viewport) -> None:
        x, height = self.divider * view.size[0], view.size[1]
        linear = self.comparison.alignment.linear_near(view.centre)
        painter.save()
        painter.setClipRect(QRectF(0, 0, x, height))
        painter.fillRect(QRectF(0, 0, x, height), QColor("#26282b"))
        painter.setTransform(QTransform(*linear.T.ravel()) * view.transform)
        self.earlier.backdrop.paint(painter)
        self.earlier.detail.paint(painter)
        painter.restore()
        painter.setPen(QPen(QColor("white"), 2))
        painter.drawLine(QLineF(x, 0, x, height))
        before, after = self.comparison.before.date, self.comparison.after.date
        paint_tag(painter, np.array([x - 6, height - 30]), before or "Before", leftwards=True)
        paint_tag(painter, np.array([x + 6, height - 30]), after or "After")
