"""Paints any number of boxes: culled in numpy, outlined in one call a class, dots when far out."""

import numpy as np
from pyqtgraph.Qt.internals import PrimitiveArray
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from skytally.geo.boxes import Floats, Indices
from skytally.gui.canvas.density import paint_density
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.session import Session
from skytally.project.objects import REJECTED, Status

MOST_OUTLINES = 12_000
MOST_FINE_OUTLINES = 1200  # Qt strokes a wide, smooth line some twenty times slower
DOT = 2
REJECTED_COLOUR, SELECTED_COLOUR = QColor("#b0b0b0"), QColor("white")
SHADOW = QColor(0, 0, 0, 130)


def draw_outlines(painter: QPainter, corners: Floats, pen: QPen) -> None:
    """`corners` are on the screen."""
    if len(corners):
        lines = PrimitiveArray(QLineF, 4)
        lines.resize(4 * len(corners))
        lines.ndarray()[:] = np.concatenate(
            [corners, np.roll(corners, -1, axis=1)], axis=2
        ).reshape(-1, 4)
        painter.setPen(pen)
        painter.drawLines(*lines.drawargs())


def paint_boxes(painter: QPainter, view: Viewport, session: Session, moving: Floats | None) -> None:
    """`moving` stands in for the corners of the selection during a drag."""
    objects, selection = session.objects, session.selection
    ids = objects.ids_within(view.bounds, session.on_map)
    is_selected = np.zeros(len(objects), bool)
    is_selected[selection] = True
    selected = ids[is_selected[ids]] if len(selection) else selection
    if moving is not None:
        ids = ids[~is_selected[ids]]
    large = objects.reach[ids] > 1.5 / view.zoom
    if np.count_nonzero(large) > MOST_OUTLINES:
        sample = objects.reach[ids[:: len(ids) // MOST_OUTLINES]]
        large = objects.reach[ids] > np.quantile(sample, 1 - MOST_OUTLINES / 4 / len(ids))
    by_name = session.project.colours
    colours = [QColor(by_name.get(name, "#ffffff")) for name in session.project.class_table]
    if session.shows_density and np.count_nonzero(large) < len(ids) / 2:
        paint_density(
            painter, view, objects, ids[session.counted[ids]] if session.shows_rejected else ids
        )
    if not large.all():
        _paint_dots(painter, view, session, ids, selected, colours)
    _paint_outlines(painter, view, session, ids[large], colours)

    corners = (
        objects.rows["corners"][selected[-MOST_OUTLINES:]]
        if moving is None
        else moving[-MOST_OUTLINES:]
    )
    width = 2.5 if len(corners) <= MOST_FINE_OUTLINES else 0
    draw_outlines(painter, view.to_screen(corners), QPen(SELECTED_COLOUR, width))


def _paint_outlines(
    painter: QPainter, view: Viewport, session: Session, ids: Indices, colours: list[QColor]
) -> None:
    objects = session.objects
    corners = view.to_screen(objects.rows["corners"][ids])
    classes = objects.classes[ids]
    states = objects.states[ids]
    fine, rejected = len(ids) <= MOST_FINE_OUTLINES, states == REJECTED
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, fine)
    if len(ids) <= MOST_FINE_OUTLINES // 3:
        draw_outlines(painter, corners[~rejected], QPen(SHADOW, 3.2))
    for number in np.unique(classes):
        own = (classes == number) & ~rejected
        draw_outlines(painter, corners[own], QPen(colours[number], 1.6 if fine else 0))
        if fine:  # a spot marks what the analyst has vouched for
            painter.setPen(QPen(QColor("black"), 1))
            painter.setBrush(colours[number])
            for x, y in corners[own & (states > Status.DETECTED)].mean(axis=1).tolist():
                painter.drawEllipse(QPointF(x, y), 3, 3)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for order in ([0, 1, 2, 3], [0, 2, 1, 3]):  # the second crosses them out
        draw_outlines(painter, corners[rejected][:, order], QPen(REJECTED_COLOUR, 0))


def _paint_dots(
    painter: QPainter,
    view: Viewport,
    session: Session,
    ids: Indices,
    selected: Indices,
    colours: list[QColor],
) -> None:
    objects = session.objects
    width, height = (view.size // DOT + 1).astype(int).tolist()
    (scale_x, scale_y), (shift_x, shift_y) = np.array([view.scale, view.shift], np.float32) / DOT

    def places(chosen: Indices) -> np.ndarray:
        # Centres off the screen land on a border that is not drawn.
        columns = (
            (objects.x.take(chosen) * scale_x + (shift_x + 1)).clip(0, width + 1).astype(np.int32)
        )
        rows = (
            (objects.y.take(chosen) * scale_y + (shift_y + 1)).clip(0, height + 1).astype(np.int32)
        )
        return rows * (width + 2) + columns

    canvas = np.zeros((height + 2) * (width + 2), np.uint32)
    canvas[places(ids)] = np.array([colour.rgba() for colour in colours], np.uint32).take(
        objects.classes.take(ids)
    )
    if session.shows_rejected:
        canvas[places(ids[objects.states[ids] == REJECTED])] = REJECTED_COLOUR.rgba()
    canvas[places(selected)] = SELECTED_COLOUR.rgba()
    image = QImage(canvas.data, width + 2, height + 2, QImage.Format.Format_ARGB32_Premultiplied)
    painter.drawImage(QRectF(0, 0, width * DOT, height * DOT), image, QRectF(1, 1, width, height))
