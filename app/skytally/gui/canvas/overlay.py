"""Something that a panel lays over the map."""

from PySide6.QtGui import QPainter

from skytally.gui.canvas.viewport import Viewport


class Overlay:
    replaces_boxes = False

    def paint_imagery(self, painter: QPainter, view: Viewport) -> None:
        """Stays when the boxes are hidden."""

    def paint_marks(self, painter: QPainter, view: Viewport) -> None:
        """Goes over the boxes."""
