"""Draw polygons: the area of interest, zones, and obscured ground."""

from collections.abc import Callable

import numpy as np
import shapely
from PySide6.QtGui import QPainter

from skytally.geo.boxes import Floats
from skytally.geo.polygons import valid_polygons
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.coverage import AREA_COLOUR, OBSCURED_COLOUR
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.tools.tool import Modifiers, Tool, paint_sketch


class PolygonTool(Tool):
    hint = "Drag a rectangle, or click corners and press Enter."
    colour = AREA_COLOUR

    def __init__(self, canvas: Canvas, take: Callable[[shapely.Geometry], None]) -> None:
        super().__init__(canvas)
        self._take = take
        self._corners: list[Floats] = []
        self._cursor = np.zeros(2)
        self._cuts = self._first_press = False

    def press(self, point: Floats, modifiers: Modifiers) -> None:
        self._first_press = not self._corners
        if self._first_press:
            self._cuts = bool(modifiers & Modifiers.ControlModifier)
        self._corners.append(point)
        self._cursor = point

    def move(self, point: Floats) -> bool:
        self._cursor = point
        return bool(self._corners)

    def release(self, point: Floats) -> None:
        if self._first_press and self.is_drag(self._corners[0], point):
            self._cursor = point
            self._corners = list(self._outline())
            self.finish()
        self._first_press = False

    def finish(self) -> bool:
        if len(self._corners) < 3:
            return False
        drawn = valid_polygons(shapely.Polygon(self._corners))
        self.abandon()
        if drawn.area:
            self._take(drawn)
        return True

    def abandon(self) -> bool:
        corners, self._corners, self._first_press = self._corners, [], False
        return bool(corners)

    def paint(self, painter: QPainter, view: Viewport) -> None:
        if self._corners:
            paint_sketch(painter, view.to_screen(self._outline()), self.colour)

    def _outline(self) -> Floats:
        if self._first_press:
            (left, top), (right, bottom) = self._corners[0], self._cursor
            return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        return np.array([*self._corners, self._cursor])


class AreaTool(PolygonTool):
    hint = f"{PolygonTool.hint} Begin with Ctrl held to cut a hole."

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas, self._change_area)

    def _change_area(self, drawn: shapely.Geometry) -> None:
        whole, area = shapely.box(*self.session.georeference.extent), self.session.survey.area
        area = (
            (area or whole) - drawn if self._cuts else ((area | drawn) if area else drawn) & whole
        )
        if area.area:
            self.session.edit(lambda _: self.session.survey.set_area(area))
        else:
            self.session.show_status("That would leave nothing of the scene to search.")


class ObscuredTool(PolygonTool):
    hint = f"Mark ground that cannot be seen. {PolygonTool.hint} Begin with Ctrl held to unmark."
    colour = OBSCURED_COLOUR

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas, self._mark)

    def _mark(self, drawn: shapely.Geometry) -> None:
        survey = self.session.survey
        self.session.edit(lambda _: survey.mark_obscured(drawn, not self._cuts, pixels=True))
