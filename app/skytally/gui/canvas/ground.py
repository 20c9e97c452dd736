"""Paints what is known of the ground: where nobody has searched, and the area of interest."""

import shapely
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPen

from skytally.gui.canvas.viewport import Viewport
from skytally.gui.widgets import to_polygon

AREA_COLOUR = QColor("#ffd21f")


def to_path(ground: shapely.Geometry | None) -> QPainterPath:
    path = QPainterPath()
    for ring in shapely.get_rings(shapely.get_parts(ground)):
        path.addPolygon(to_polygon(shapely.get_coordinates(ring)))
    return path


def paint_unsearched(painter: QPainter, view: Viewport, ground: QPainterPath) -> None:
    on_screen = view.transform.map(ground)
    painter.fillPath(on_screen, QColor(0, 0, 0, 70))
    painter.fillPath(on_screen, QBrush(QColor(255, 255, 255, 90), Qt.BrushStyle.BDiagPattern))


def paint_border(
    painter: QPainter, view: Viewport, ground: QPainterPath, colour: QColor, dashed: bool = False
) -> None:
    on_screen = view.transform.map(ground)
    painter.strokePath(on_screen, QPen(QColor(0, 0, 0, 140), 4))
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    painter.strokePath(on_screen, QPen(colour, 2, style))
