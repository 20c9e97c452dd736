"""Select the boxes whose centres lie within a loop."""

import numpy as np
import shapely
from PySide6.QtGui import QColor, QPainter

from skytally.geo.boxes import Floats
from skytally.geo.polygons import valid_polygons
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.tools.tool import Modifiers, Tool, paint_sketch


class LassoTool(Tool):
    hint = "Drag a loop round the boxes to select. Shift adds to the selection."

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._points: list[Floats] = []
        self._adds = False

    def press(self, point: Floats, modifiers: Modifiers) -> None:
        self._points, self._adds = [point], bool(modifiers & Modifiers.ShiftModifier)

    def move(self, point: Floats) -> bool:
        if self._points:
            self._points.append(point)
        return bool(self._points)

    def release(self, point: Floats) -> None:
        points, self._points = [*self._points, point], []
        if len(points) < 4:
            return
        loop, objects = valid_polygons(shapely.Polygon(points)), self.session.objects
        ids = objects.ids_within(loop.bounds, self.session.on_map)
        ids = ids[shapely.contains_xy(loop, objects.x[ids], objects.y[ids])]
        self.session.select(np.union1d(self.session.selection, ids) if self._adds else ids)

    def abandon(self) -> bool:
        points, self._points = self._points, []
        return bool(points)

    def paint(self, painter: QPainter, view: Viewport) -> None:
        if self._points:
            paint_sketch(painter, view.to_screen(np.array(self._points)), QColor("white"))
