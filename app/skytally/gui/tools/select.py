"""Click to select; drag the selection or its handles to correct it; drag elsewhere to pan."""

import numpy as np
import shapely
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from skytally.geo.boxes import Floats, areas, to_boxes
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.tools.handles import Handle, dragged, handle_places
from skytally.gui.tools.lasso import LassoTool
from skytally.gui.tools.tool import Modifiers, Tool

CLICK_REACH = 5
HANDLE_RADIUS = 4
_TITLES = {Handle.BODY: "Move", Handle.TURN: "Rotate"}
_CURSORS = {
    Handle.BODY: Qt.CursorShape.SizeAllCursor,
    Handle.TURN: Qt.CursorShape.PointingHandCursor,
}


class SelectTool(Tool):
    cursor = Qt.CursorShape.ArrowCursor
    hint = "Click a box, then drag it or its handles. Shift-click adds; Shift-drag is a lasso."

    def __init__(self, canvas: Canvas) -> None:
        super().__init__(canvas)
        self._lasso = LassoTool(canvas)
        self._start: Floats | None = None
        self._handle: Handle | None = None
        self._adds = self._dragging = False

    def press(self, point: Floats, modifiers: Modifiers) -> None:
        self._start, self._dragging = point, False
        self._adds = bool(modifiers & (Modifiers.ShiftModifier | Modifiers.ControlModifier))
        self._handle = None if self._adds else self._handle_at(point)

    def move(self, point: Floats) -> bool:
        if self._start is None:
            handle = self._handle_at(point)
            self.canvas.viewport().setCursor(
                _CURSORS.get(handle, Qt.CursorShape.CrossCursor) if handle else self.cursor
            )
            return False
        if not self._dragging and self.is_drag(self._start, point):
            self._dragging = True
            if self._adds:
                self._lasso.press(self._start, Modifiers.ShiftModifier)
            elif self._handle is None:
                self.canvas.start_pan(self._start)
                self._start = None
        if self._dragging and self._handle and len(self.session.selection_on_map):
            self.canvas.moving = self.session.survey.corners_of(self._dragged_to(point))
        self._lasso.move(point)
        return self._dragging

    def release(self, point: Floats) -> None:
        if self._start is None:
            return
        if not self._dragging:
            self._click(point)
        elif self._handle and len(self.session.selection_on_map):
            boxes, title = self._dragged_to(point), _TITLES.get(self._handle, "Resize")
            ids = self.session.selection_on_map
            self.session.edit(lambda project: project.set_boxes(ids, boxes, title))
        else:
            self._lasso.release(point)
        self.canvas.abandon_gesture()

    def abandon(self) -> bool:
        start, self._start, self._handle = self._start, None, None
        self._lasso.abandon()
        return start is not None

    def paint(self, painter: QPainter, view: Viewport) -> None:
        self._lasso.paint(painter, view)
        handles = self._handles()
        if not handles:
            return
        painter.setPen(QPen(QColor("white"), 1.2))
        painter.drawLine(QLineF(*handles[Handle.FRONT], *handles[Handle.TURN]))
        painter.setPen(QPen(QColor("black"), 1))
        painter.setBrush(QColor("white"))
        painter.drawEllipse(
            QPointF(*handles.pop(Handle.TURN)), HANDLE_RADIUS + 1, HANDLE_RADIUS + 1
        )
        for x, y in handles.values():
            painter.drawRect(
                QRectF(x - HANDLE_RADIUS, y - HANDLE_RADIUS, 2 * HANDLE_RADIUS, 2 * HANDLE_RADIUS)
            )

    def _click(self, point: Floats) -> None:
        selection, hit = self.session.selection, self._hits(point)[:1]
        if not self._adds:
            if len(hit) or self._handle is None:
                self.session.select(hit)
        elif np.isin(hit, selection).any():
            self.session.select(selection[selection != hit[0]])
        else:
            self.session.select(np.concatenate([selection, hit]))

    def _hits(self, point: Floats) -> np.ndarray:
        """Nearest first and then smallest, so that a car on a ship's deck can be picked."""
        objects, reach = self.session.objects, CLICK_REACH / self.canvas.view.zoom
        ids = objects.ids_within((*(point - reach), *(point + reach)), self.session.on_map)
        corners = objects.rows["corners"][ids]
        distance = shapely.distance(shapely.polygons(corners), shapely.Point(point))
        order = np.lexsort((areas(corners), distance))
        return ids[order[distance[order] <= reach]]

    def _handles(self) -> dict[Handle, Floats]:
        """On the screen. A box too small to grab by its middle has none."""
        if not len(self.session.selection_on_map):
            return {}
        view, shape = self.canvas.view, self.session.georeference.pixel_shape
        moving = self.canvas.moving
        lead = (
            self.session.project.boxes(self.session.selection_on_map[-1:])
            if moving is None
            else to_boxes(moving[-1:] * shape)
        )
        if lead[0, 2] * view.zoom < 6 * HANDLE_RADIUS:
            return {}
        return {
            handle: view.to_screen(place / shape)
            for handle, place in handle_places(lead[0], view.zoom).items()
        }

    def _handle_at(self, point: Floats) -> Handle | None:
        if not len(self.session.selection_on_map):
            return None
        cursor, handles = self.canvas.view.to_screen(point), self._handles()
        if handles:
            handles[Handle.BODY] = (handles[Handle.LEFT] + handles[Handle.RIGHT]) / 2
            nearest = min(handles, key=lambda handle: np.hypot(*(handles[handle] - cursor)))
            if np.hypot(*(handles[nearest] - cursor)) <= HANDLE_RADIUS + 4:
                return nearest
        return Handle.BODY if np.isin(self._hits(point), self.session.selection).any() else None

    def _dragged_to(self, point: Floats) -> Floats:
        assert self._handle is not None and self._start is not None
        project = self.session.project
        shape = self.session.georeference.pixel_shape
        return dragged(
            project.boxes(self.session.selection_on_map),
            self._handle,
            self._start * shape,
            point * shape,
        )
