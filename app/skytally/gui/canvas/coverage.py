"""Paints what is known of the ground: what was not surveyed, and what cannot be read."""

import numpy as np
import shapely
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPen

from skytally.geo.frames import footprint
from skytally.geo.regions import polygons, without_slivers
from skytally.gui.canvas.decorations import paint_tag
from skytally.gui.canvas.overlay import Overlay
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.session import Session
from skytally.gui.widgets import to_polygon

AREA_COLOUR, OBSCURED_COLOUR = QColor("#ffd21f"), QColor("#e0529c")
UNREADABLE_COLOUR = QColor("#ff5c5c")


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
        coverage = self._session.survey.coverage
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


class UnreadableScenes(Overlay):
    """Hatches and names the scenes whose files are missing or damaged."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._outlines: list[tuple[str, QPainterPath]] = []
        session.survey_changed.connect(self._update)
        session.files.problems_changed.connect(self._update)

    def paint_imagery(self, painter: QPainter, view: Viewport) -> None:
        for _, outline in self._outlines:
            on_screen = view.transform.map(outline)
            painter.fillPath(on_screen, QBrush(UNREADABLE_COLOUR, Qt.BrushStyle.DiagCrossPattern))
            painter.strokePath(on_screen, QPen(UNREADABLE_COLOUR, 1))

    def paint_marks(self, painter: QPainter, view: Viewport) -> None:
        for name, outline in self._outlines:
            room = view.transform.map(outline).boundingRect() & QRectF(0, 0, *view.size)
            if room.width() > 90 and room.height() > 50:
                corner, width = (
                    np.array([room.left() + 4, room.center().y()]),
                    int(room.width()) - 18,
                )
                paint_tag(painter, corner - (0, painter.fontMetrics().height() + 4), "Cannot read")
                paint_tag(painter, corner, name, widest=width)

    def _update(self) -> None:
        survey, problems = self._session.survey, self._session.files.problems
        self._outlines = [
            (scene.name, to_path(footprint(scene.georeference, survey.georeference)))
            for number, scene in survey.scenes.items()
            if number in problems
        ]


def paint_border(
    painter: QPainter, view: Viewport, ground: QPainterPath, colour: QColor, dashed: bool = False
) -> None:
    on_screen = view.transform.map(ground)
    painter.strokePath(on_screen, QPen(QColor(0, 0, 0, 140), 4))
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    painter.strokePath(on_screen, QPen(colour, 2, style))
