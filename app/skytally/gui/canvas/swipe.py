"""Two dates on the map: the earlier picture left of a divider, and boxes coloured by change."""

import numpy as np
from PySide6.QtCore import QLineF, QRectF
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from skytally.analysis.change import COLOURS, Comparison
from skytally.geometry.boxes import Floats, envelopes
from skytally.gui.canvas.boxes import MOST_FINE_OUTLINES, MOST_OUTLINES, draw_outlines
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.canvas.ornaments import paint_tag
from skytally.gui.canvas.overlay import Overlay
from skytally.gui.canvas.viewport import Viewport


class Swipe(Overlay):
    replaces_boxes = True

    def __init__(self, earlier: Imagery, comparison: Comparison) -> None:
        self.earlier, self.divider = earlier, 0.5  # a share of the map's width
        self.selected: list[int] = []
        self.show(comparison)

    def show(self, comparison: Comparison) -> None:
        self.comparison, changes = comparison, comparison.changes
        self._bounds = envelopes(comparison.corners)
        self._kinds = {name: changes == name for name in COLOURS}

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
        paint_tag(painter, np.array([x - 6, height - 30]), "Before", leftwards=True)
        paint_tag(painter, np.array([x + 6, height - 30]), "After")

    def paint_marks(self, painter: QPainter, view: Viewport) -> None:
        low, high = np.reshape(view.bounds, (2, 2))
        in_view = ((self._bounds[:, :2] < high) & (self._bounds[:, 2:] > low)).all(axis=1)

        def outlines(rows: np.ndarray) -> Floats:
            return view.to_screen(self.comparison.corners[rows[:: len(rows) // MOST_OUTLINES + 1]])

        for name in ("unchanged", "unobserved", "gone", "appeared"):
            rows = np.flatnonzero(in_view & self._kinds[name])
            few = len(rows) < MOST_FINE_OUTLINES
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, few)
            draw_outlines(
                painter,
                outlines(rows),
                QPen(QColor(COLOURS[name]), few * (1 if name == "unchanged" else 2.2)),
            )
        draw_outlines(
            painter, outlines(np.array(self.selected, np.intp)), QPen(QColor("#ffd21f"), 3)
        )
