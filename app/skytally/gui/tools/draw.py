"""Draw a box: drag along the object's axis, then click at its side."""

from collections.abc import Callable

import numpy as np
from PySide6.QtGui import QColor, QPainter

from skytally.geo.boxes import Floats
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.tools.tool import Modifiers, Tool, paint_sketch

USUAL_WIDTH = 0.4  # of the length, until the cursor leaves the axis


class DrawTool(Tool):
    hint = "Drag from one end of the object to the other, then click at its side. Esc cancels."

    def __init__(self, canvas: Canvas, class_name: Callable[[], str | None]) -> None:
        super().__init__(canvas)
        self._class_name = class_name
        self._axis: list[Floats] = []
        self._side: Floats | None = None  # set once the axis is

    def press(self, point: Floats, modifiers: Modifiers) -> None:
        if self._side is None:
            self._axis = [point, point]
        else:
            self._side = point

    def move(self, point: Floats) -> bool:
        if self._side is not None:
            self._side = point
        elif self._axis:
            self._axis[1] = point
        return bool(self._axis)

    def release(self, point: Floats) -> None:
        if self._side is not None:
            self.finish()
        elif self._axis and self.is_drag(self._axis[0], point):
            self._axis[1] = self._side = point
        else:
            self.abandon()

    def finish(self) -> bool:
        if self._side is None:
            return False
        corners = self._corners()
        self.abandon()
        if (name := self._class_name()) and (
            added := self.session.edit(lambda _: self.session.survey.add(corners, name))
        ):
            self.session.hidden_classes.discard(name)
            self.session.refresh()
            self.session.select([added])
        return True

    def abandon(self) -> bool:
        axis, self._axis, self._side = self._axis, [], None
        return bool(axis)

    def paint(self, painter: QPainter, view: Viewport) -> None:
        if self._axis:
            outline = np.array(self._axis) if self._side is None else self._corners()
            paint_sketch(painter, view.to_screen(outline), QColor("white"))

    def _corners(self) -> Floats:
        assert self._side is not None
        survey = self.session.survey
        start, end, side = np.array([*self._axis, self._side]) * survey.georeference.pixel_shape
        (dx, dy), length = end - start, np.hypot(*(end - start))
        width = 2 * abs((side - start) @ [-dy, dx]) / length
        if width * self.canvas.view.zoom < 3:
            width = USUAL_WIDTH * length
        return survey.corners_of(
            np.array([[*(start + end) / 2, length, width, np.arctan2(dy, dx)]])
        )[0]
