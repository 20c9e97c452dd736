"""What every tool answers to. Points are in scene pixels."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPen

from skytally.geo.boxes import Floats
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.widgets import to_polygon

if TYPE_CHECKING:
    from skytally.gui.canvas.canvas import Canvas

Modifiers = Qt.KeyboardModifier
DRAG_PIXELS = 4


class Tool:
    cursor = Qt.CursorShape.CrossCursor
    hint = ""

    def __init__(self, canvas: "Canvas") -> None:
        self.canvas, self.session = canvas, canvas.session

    def press(self, point: Floats, modifiers: Modifiers) -> None:
        raise NotImplementedError

    def move(self, point: Floats) -> bool:
        """Whether the map needs painting again."""
        raise NotImplementedError

    def release(self, point: Floats) -> None:
        raise NotImplementedError

    def abandon(self) -> bool:
        """Drop the gesture in hand. Whether there was one."""
        raise NotImplementedError

    def paint(self, painter: QPainter, view: Viewport) -> None:
        raise NotImplementedError

    def finish(self) -> bool:
        """Enter, a double click or a right click. Whether it meant anything."""
        return False

    def is_drag(self, start: Floats, end: Floats) -> bool:
        return bool(np.hypot(*((end - start) * self.canvas.view.scale)) >= DRAG_PIXELS)


def paint_sketch(painter: QPainter, outline: Floats, colour: QColor) -> None:
    """An unfinished shape, given on the screen."""
    painter.setPen(QPen(colour, 1.6))
    painter.setBrush(QColor(colour.red(), colour.green(), colour.blue(), 40))
    painter.drawPolygon(to_polygon(outline))
