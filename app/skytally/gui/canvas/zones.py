"""Zones on the map, with their names where there is room."""

import numpy as np
import shapely
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from skytally.gui.canvas.coverage import paint_border, to_path
from skytally.gui.canvas.decorations import paint_tag
from skytally.gui.canvas.overlay import Overlay
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.session import Session
from skytally.project.records import Zone

ZONE_COLOUR = QColor("#9dffb0")
MOST_LABELLED = 60


class ZoneOverlay(Overlay):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._source: dict[int, Zone] = {}
        self._paths: dict[int, QPainterPath] = {}

    def paint_marks(self, painter: QPainter, view: Viewport) -> None:
        zones = self._session.survey.zones
        if not zones:
            return
        if zones is not self._source:
            self._source = zones
            self._paths = {}
            self._names = [zone.name for zone in zones.values()]
            self._shapes = shapely.from_wkt([zone.outline for zone in zones.values()])
            self._tree = shapely.STRtree(self._shapes)
        in_view = self._tree.query(shapely.box(*view.bounds)).tolist()
        for index in in_view:
            if index not in self._paths:
                self._paths[index] = to_path(self._shapes[index])
        if len(in_view) > MOST_LABELLED:
            painter.save()
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            painter.setTransform(view.transform)
            for index in in_view:
                painter.strokePath(self._paths[index], QPen(ZONE_COLOUR, 0))
            painter.restore()
            return
        for index in in_view:
            paint_border(painter, view, self._paths[index], ZONE_COLOUR)
            outline = view.to_screen(shapely.get_coordinates(self._shapes[index]))
            if np.ptp(outline[:, 0]) > 40:
                paint_tag(painter, outline[outline.sum(axis=1).argmin()] + 3, self._names[index])
