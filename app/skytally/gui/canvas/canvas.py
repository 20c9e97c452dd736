"""The map widget. Its view coordinates are the pixels of the survey on show."""

import numpy as np
import pyqtgraph as pg
import shapely
from PySide6.QtCore import QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QWheelEvent,
)

from skytally.geo.boxes import Floats, Indices, envelopes
from skytally.geo.frames import PixelMap
from skytally.gui.canvas.boxes import paint_boxes
from skytally.gui.canvas.coverage import (
    AREA_COLOUR,
    Hatching,
    UnreadableScenes,
    paint_border,
    to_path,
)
from skytally.gui.canvas.decorations import paint_decorations
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.canvas.map_tool import MapTool
from skytally.gui.canvas.overlay import Overlay
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.canvas.zones import ZoneOverlay
from skytally.gui.session import Session
from skytally.project.survey import Survey
from skytally.raster.base import Bounds

CLOSEST_ZOOM = 48.0
ZOOM_PER_NOTCH = 1.3
CELL_COLOUR = QColor("white")


class Canvas(pg.GraphicsView):
    view_changed = Signal(Viewport)
    view_settled = Signal(Viewport)  # it has stayed long enough to be worth reading
    cursor_moved = Signal(object)  # the scene pixel under the cursor

    tool: MapTool

    def __init__(self, session: Session) -> None:
        super().__init__(background="#26282b")
        self.session, self.imagery = session, Imagery(session, session.survey)
        self.overlay_hidden = False
        self.moving: Floats | None = None  # where the selection is being dragged to
        self._cells: dict[object, QPainterPath] = {}
        self._overlays: dict[str, Overlay] = {
            "unreadable": UnreadableScenes(session),
            "zones": ZoneOverlay(session),
        }
        self._box = pg.ViewBox(enableMenu=False, enableMouse=False, defaultPadding=0)
        self._box.disableAutoRange()
        self.setCentralItem(self._box)
        for layer in (self.imagery.backdrop, self.imagery.detail):
            self._box.addItem(layer, ignoreBounds=True)
        self._pan_from: Floats | None = None
        self._space_held, self._fitted = False, True
        self._checking_zoom = 0.0
        self._hatching = Hatching(session)
        self._area_source: object = None
        self._area = QPainterPath()
        self._reader = QTimer(self, singleShot=True, interval=30)
        self._reader.timeout.connect(self._read_view)

        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.setCacheMode(self.CacheModeFlag.CacheNone)
        self.setAcceptDrops(False)  # the window takes them
        self.setAccessibleName("Map")
        self._box.sigResized.connect(self._resized)
        session.shown_changed.connect(self.redraw)
        session.selection_changed.connect(self.redraw)
        session.reveal_requested.connect(self.reveal)
        session.survey_changed.connect(self._show_survey)
        session.files.problems_changed.connect(self.redraw)
        self._georeference = session.georeference
        self._site_bounds = self._measure_site()
        self._centre, self._zoom = session.georeference.centre, 1.0

    @property
    def view(self) -> Viewport:
        size = np.array([self.viewport().width(), self.viewport().height()], float).clip(1)
        scale = self._zoom * self._georeference.pixel_shape
        return Viewport(scale, size / 2 - self._centre * scale, size)

    @property
    def boxes_replaced(self) -> bool:
        """Whether a comparison is drawn in place of the project's boxes."""
        return any(overlay.replaces_boxes for overlay in self._overlays.values())

    def look_at(self, centre: Floats, zoom: float | None = None) -> None:
        """`zoom` is screen pixels to a scene pixel."""
        self._centre = np.clip(centre, self._site_bounds[:2], self._site_bounds[2:])
        self._fitted = False
        self._zoom = self._allowed(zoom or self._zoom)
        view = self.view
        left, top, right, bottom = view.bounds
        self._box.invertY(bool(view.scale[1] > 0))
        self._box.setRange(xRange=(left, right), yRange=(top, bottom), padding=0)
        if not self._reader.isActive():
            self._reader.start()
        self.redraw()
        self.view_changed.emit(view)

    def fit(self, bounds: Bounds, share: float = 0.96) -> None:
        self.look_at(np.reshape(bounds, (2, 2)).mean(axis=0), self._zoom_to_fit(bounds) * share)

    def fit_scene(self) -> None:
        self.fit(self._site_bounds)
        self._fitted = True

    def shows_closely(self, bounds: Bounds) -> bool:
        """Whether someone could vouch for this ground: in sight, large, and with all its boxes."""
        cell = shapely.box(*bounds)
        seen = cell & shapely.box(*self.view.bounds)
        close = self._zoom >= self._checking_zoom * 0.6
        return bool(seen.area and close and not self.session.hidden_classes)

    def show_for_checking(self, bounds: Bounds, share: float) -> None:
        self.session.hidden_classes.clear()
        self.session.refresh()
        self.session.select([])
        self.fit(bounds, share)
        self._checking_zoom = self._zoom
        self.setFocus()

    def zoom_by(self, factor: float, about: Floats | None = None) -> None:
        about, zoom = self._centre if about is None else about, self._allowed(self._zoom * factor)
        self.look_at(about + (self._centre - about) * self._zoom / zoom, zoom)

    def pan_by(self, screen: Floats) -> None:
        self.look_at(self._centre - screen / self.view.scale)

    def reveal(self, ids: Indices, closely: bool = False) -> None:
        """If none of them is at this site, the map goes to that of the last."""
        session = self.session
        if len(ids) and session.survey.number not in session.objects.surveys[ids]:
            session.show_survey(session.project.survey_of(int(ids[-1])))
        here = ids[session.objects.surveys[ids] == session.survey.number]
        self.reveal_corners(session.objects.rows["corners"][here], closely)

    def reveal_corners(self, corners: Floats, closely: bool = False) -> None:
        """Bring boxes to the middle, zooming only if they would be too small or too large."""
        if not len(corners):
            return
        bounds = envelopes(corners)
        low, high = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
        filling = self._zoom_to_fit((low[0], low[1], high[0], high[1]))
        zoom = (
            0.5 * filling if closely else float(np.clip(self._zoom, 0.1 * filling, 0.8 * filling))
        )
        self.look_at((low + high) / 2, zoom)

    def show_zone(self, number: int) -> None:
        session = self.session
        for site in (session.site, *session.project.sites):
            if number in session.survey_at(site).zones:
                session.show_site(site)
                self.fit(shapely.from_wkt(session.survey.zones[number].outline).bounds, 0.85)
                return
        session.show_status("That zone lies on no scene.")

    def use_tool(self, tool: MapTool) -> None:
        self.tool = tool
        self.abandon_gesture()

    def abandon_gesture(self) -> bool:
        """Whether there was one."""
        self.moving, self._pan_from = None, None
        self.viewport().setCursor(self.tool.cursor)
        self.redraw()
        return self.tool.abandon()

    def start_pan(self, point: Floats) -> None:
        self._pan_from = self.view.to_screen(point)
        self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)

    def hide_overlay(self, hidden: bool) -> None:
        self.overlay_hidden = hidden
        self.redraw()

    def show_density(self, shown: bool) -> None:
        self.session.shows_density = shown
        hint = "Density shows once the map is zoomed out beyond the boxes."
        self.session.show_status(hint if shown else "")
        self.redraw()

    def set_overlay(self, name: str, overlay: Overlay | None) -> None:
        self._overlays.pop(name, None)
        self._overlays |= {name: overlay} if overlay else {}
        self.redraw()

    def outline_cell(self, owner: object, outline: shapely.Geometry | None) -> None:
        self._cells[owner] = to_path(outline)
        self.redraw()

    def redraw(self) -> None:
        self.viewport().update()

    def drawForeground(self, painter: QPainter, _: QRectF) -> None:
        painter.save()
        painter.resetTransform()
        view = self.view
        overlays = self._overlays.values()
        for overlay in overlays:
            overlay.paint_imagery(painter, view)
        if not self.overlay_hidden:
            self._update_area()
            self._hatching.paint(painter, view)
            if not self.boxes_replaced:
                paint_boxes(painter, view, self.session, self.moving)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            paint_border(painter, view, self._area, AREA_COLOUR)
            for overlay in overlays:
                overlay.paint_marks(painter, view)
            for cell in self._cells.values():
                paint_border(painter, view, cell, CELL_COLOUR, dashed=True)
            self.tool.paint(painter, view)
        paint_decorations(painter, view, self.session.georeference)
        painter.restore()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120), self._under(event))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        if event.button() == Qt.MouseButton.MiddleButton or (is_left and self._space_held):
            self.start_pan(self._under(event))
        elif is_left:
            self.tool.press(self._under(event), event.modifiers())
        elif event.button() == Qt.MouseButton.RightButton:
            self.tool.finish()
        self.redraw()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton or not self.tool.finish():
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pan_from is not None:
            here = np.array(event.position().toTuple())
            self.pan_by(here - self._pan_from)
            self._pan_from = here
        elif self.tool.move(self._under(event)):
            self.redraw()
        self.cursor_moved.emit(self._under(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._pan_from is not None:
            self._pan_from = None
            self.viewport().setCursor(self.tool.cursor)
        elif event.button() == Qt.MouseButton.LeftButton:
            self.tool.release(self._under(event))
            self.redraw()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self._hold_space(True)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.tool.finish()
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._hold_space(False)

    def focusOutEvent(self, _: QFocusEvent) -> None:
        self._hold_space(False)

    def _hold_space(self, held: bool) -> None:
        self._space_held = held
        self.viewport().setCursor(Qt.CursorShape.OpenHandCursor if held else self.tool.cursor)

    def _under(self, event: QMouseEvent | QWheelEvent) -> Floats:
        return self.view.to_scene(np.array(event.position().toTuple()))

    def _zoom_to_fit(self, bounds: Bounds) -> float:
        sides = np.ptp(np.reshape(bounds, (2, 2)), axis=0) * np.abs(
            self.session.georeference.pixel_shape
        )
        return float((self.view.size / sides.clip(1e-6)).min())

    def _allowed(self, zoom: float) -> float:
        whole = self._zoom_to_fit(self._site_bounds)
        return float(np.clip(zoom, min(whole / 4, 1.0), max(whole, CLOSEST_ZOOM)))

    def _measure_site(self) -> Bounds:
        """All its dates, so that the view can stay still where one covers less than another."""
        surveys = self.session.site.surveys.values()
        bounds = np.array([PixelMap(s.georeference, self._georeference).bounds for s in surveys])
        return (*bounds[:, :2].min(axis=0), *bounds[:, 2:].max(axis=0))

    def _show_survey(self, survey: Survey, same_site: bool) -> None:
        former, self._georeference = self._georeference, survey.georeference
        self._site_bounds = self._measure_site()
        self.abandon_gesture()
        self.imagery.show(survey)
        if same_site and not self._fitted and former.crs and self._georeference.crs:
            centre, beside = PixelMap(former, self._georeference)(self._centre + np.eye(2, k=-1))
            step = np.hypot(*(beside - centre) * self._georeference.pixel_shape)
            if shapely.box(*self._site_bounds).buffer(1).contains(shapely.Point(centre)):
                self.look_at(centre, float(self._zoom / step))
                return
        self.fit_scene()

    def _resized(self) -> None:
        if self._fitted:
            self.fit_scene()
        else:
            self.look_at(self._centre)

    def _read_view(self) -> None:
        view = self.view
        self.imagery.follow(view.bounds, 1 / np.abs(view.scale).max() / self.devicePixelRatioF())
        self.view_settled.emit(view)

    def _update_area(self) -> None:
        if (area := self.session.survey.area) is not self._area_source:
            self._area_source, self._area = area, to_path(area)
