"""Drag the divider between two dates."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from skytally.geo.boxes import Floats
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.tools.tool import Modifiers, Tool


class SwipeTool(Tool):
    cursor = Qt.CursorShape.SplitHCursor
    hint = "Drag across the map to move the divider between the dates."

    def __init__(self, canvas: Canvas, put_divider: Callable[[float], None]) -> None:
        super().__init__(canvas)
        self._put_divider, self._held = put_divider, False

    def press(self, point: Floats, modifiers: Modifiers) -> None:
        self._held = True
        self.move(point)

    def move(self, point: Floats) -> bool:
        if self._held:
            view = self.canvas.view
            self._put_divider(float(view.to_screen(point)[0] / view.size[0]))
        return self._held

    def release(self, point: Floats) -> None:
        self._held = False

    def abandon(self) -> bool:
        held, self._held = self._held, False
        return held

    def paint(self, painter: QPainter, view: Viewport) -> None:
        """The divider belongs to the comparison, and shows with any tool."""
