"""What the map asks of the tool in use. Points are in scene pixels."""

from typing import Protocol

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from skytally.geo.boxes import Floats
from skytally.gui.canvas.viewport import Viewport


class MapTool(Protocol):
    cursor: Qt.CursorShape

    def press(self, point: Floats, modifiers: Qt.KeyboardModifier) -> None: ...

    def move(self, point: Floats) -> bool:
        """Whether the map needs painting again."""

    def release(self, point: Floats) -> None: ...

    def finish(self) -> bool:
        """Enter, a double click or a right click. Whether it meant anything."""

    def abandon(self) -> bool:
        """Drop the gesture in hand. Whether there was one."""

    def paint(self, painter: QPainter, view: Viewport) -> None: ...
