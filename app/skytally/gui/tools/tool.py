"""What the map tools share."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen

from skytally.geo.boxes import Floats
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.map_tool import MapTool
from skytally.gui.widgets import to_polygon

Modifiers = Qt.KeyboardModifier
DRAG_PIXELS = 4


class Tool(MapTool):
    cursor = Qt.CursorShape.CrossCursor
    hint = ""

    def __init__(self, canvas: Canvas) -> None:
        self.canvas, self.session = canvas, canvas.session

    def finish(self) -> bool:
        return False

    def is_drag(self, start: Floats, end: Floats) -> bool:
        return bool(np.hypot(*((end - start) * self.canvas.view.scale)) >= DRAG_PIXELS)


def paint_sketch(painter: QPainter, outline: Floats, colour: QColor) -> None:
    """An unfinished shape, given on the screen."""
    painter.setPen(QPen(colour, 1.6))
    painter.setBrush(QColor(colour.red(), colour.green(), colour.blue(), 40))
    painter.drawPolygon(to_polygon(outline))
