"""Measure a distance on the ground."""

import numpy as np
from PySide6.QtCore import QLineF
from PySide6.QtGui import QColor, QPainter, QPen

from skytally.geo.boxes import Floats
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.decorations import paint_tag
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.tools.tool import Modifiers, Tool


class RulerTool(Tool):
    hint = "Drag to measure the distance on the ground."

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._ends: Floats | None = None
        self._held = False

    @property
    def reading(self) -> str:
        if self._ends is None:
            return ""
        metres = self.session.georeference.distance(self._ends)
        if metres is None:
            return f"{np.linalg.norm(self._ends[1] - self._ends[0]):,.1f} px"
        return f"{metres:,.1f} m" if metres < 10_000 else f"{metres / 1000:,.2f} km"

    def press(self, point: Floats, modifiers: Modifiers) -> None:
        self._ends, self._held = np.array([point, point]), True

    def move(self, point: Floats) -> bool:
        if self._held and self._ends is not None:
            self._ends[1] = point
        return self._held

    def release(self, point: Floats) -> None:
        self.move(point)
        self._held = False

    def abandon(self) -> bool:
        ends, self._ends, self._held = self._ends, None, False
        return ends is not None

    def paint(self, painter: QPainter, view: Viewport) -> None:
        if self._ends is not None:
            ends = view.to_screen(self._ends)
            for pen in (QPen(QColor("black"), 4), QPen(QColor("white"), 2)):
                painter.setPen(pen)
                painter.drawLine(QLineF(*ends.ravel()))
            paint_tag(painter, ends[1] + 10, self.reading)
