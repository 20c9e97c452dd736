"""Paints what is known of the ground: what was not surveyed, and the area of interest."""

import shapely
from PySide6.QtCore import Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPen

from skytally.geo.regions import polygons, without_slivers
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.session import Session
from skytally.gui.widgets import to_polygon

AREA_COLOUR, OBSCURED_COLOUR = QColor("#ffd21f"), QColor("#e0529c")


def to_path(ground: shapely.Geometry | None) -> QPainterPath:
    path = QPainterPath()
    for ring in shapely.get_rings(polygons(ground)):
        path.addPolygon(to_polygon(shapely.get_coordinates(ring)))
    return path


class Hatching:
    """Over the ground that is surveyed for none of the classes on show."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._source: object = None
        self._unsurveyed, self._obscured = QPainterPath(), QPainterPath()

    def paint(self, painter: QPainter, view: Viewport) -> None:
        project, hidden = self._session.project, self._session.hidden_classes
        coverage = project.coverage
        if (coverage, hidden) != self._source:
            self._source = coverage, hidden.copy()
            shown = [name for name in project.classes if name not in hidden]
            self._unsurveyed = to_path(
                without_slivers(coverage.unsurveyed(*shown) - coverage.obscured)
            )
            self._obscured = to_path(coverage.obscured)
        unsurveyed, obscured = map(view.transform.map, (self._unsurveyed, self._obscured))
        painter.fillPath(unsurveyed, QColor(0, 0, 0, 70))
        painter.fillPath(unsurveyed, QBrush(QColor(255, 255, 255, 90), Qt.BrushStyle.BDiagPattern))
        # In a colour that shows on white cloud and on black fill alike.
        painter.fillPath(obscured, QBrush(OBSCURED_COLOUR, Qt.BrushStyle.FDiagPattern))
        painter.strokePath(obscured, QPen(OBSCURED_COLOUR, 1))


def paint_border(
    painter: QPainter, view: Viewport, ground: QPainterPath, colour: QColor, dashed: bool = False
) -> None:
    on_screen = view.transform.map(ground)
    painter.strokePath(on_screen, QPen(QColor(0, 0, 0, 140), 4))
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    painter.strokePath(on_screen, QPen(colour, 2, style))
