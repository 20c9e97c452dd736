"""The scale bar and the north arrow."""

import math

import numpy as np
from PySide6.QtCore import QLineF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from skytally.geo.boxes import Floats
from skytally.geo.georeference import Georeference
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.widgets import to_polygon

PLATE, INK = QColor(20, 20, 20, 175), QColor("white")
LONGEST_BAR = 150


def scale_bar(view: Viewport, georeference: Georeference) -> tuple[float, str]:
    """A round distance: its length on the screen, and its label."""
    size = georeference.pixel_size
    per_pixel = (1.0 if size is None else float(size[0])) / view.zoom
    power = 10.0 ** math.floor(math.log10(LONGEST_BAR * per_pixel))
    distance = max(
        digit * power for digit in (1, 2, 5) if digit * power <= LONGEST_BAR * per_pixel * 1.001
    )
    label = f"{distance:g} m" if distance < 1000 else f"{distance / 1000:g} km"
    return distance / per_pixel, f"{distance:g} px" if size is None else label


def north_angle(view: Viewport, georeference: Georeference) -> float:
    """Degrees clockwise from the top of the screen."""
    right, down = np.array([0.0, 1.0]) @ np.linalg.inv(georeference.steps) * view.scale
    return math.degrees(math.atan2(right, -down))


def paint_tag(
    painter: QPainter, corner: Floats, text: str, leftwards: bool = False, widest: int = 220
) -> None:
    """A short label that reads on any imagery."""
    metrics = painter.fontMetrics()
    text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, widest)
    width = metrics.horizontalAdvance(text) + 10
    plate = QRectF(corner[0] - width * leftwards, corner[1], width, metrics.height() + 4)
    painter.fillRect(plate, PLATE)
    painter.setPen(INK)
    painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)


def paint_decorations(painter: QPainter, view: Viewport, georeference: Georeference) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    length, label = scale_bar(view, georeference)
    plate = QRectF(10, view.size[1] - 44, length + 20, 34)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(PLATE)
    painter.drawRoundedRect(plate, 4, 4)
    painter.setPen(QPen(INK, 2))
    left, right, base = 20, 20 + length, plate.bottom() - 7
    ticks = [QLineF(x, base, x, base - 5) for x in (left, right)]
    painter.drawLines([QLineF(left, base, right, base), *ticks])
    painter.drawText(plate.adjusted(0, 2, 0, -12), Qt.AlignmentFlag.AlignCenter, label)
    if not georeference.crs:
        return

    painter.save()
    painter.translate(view.size[0] - 34, 34)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.drawEllipse(QRectF(-24, -24, 48, 48))
    painter.rotate(north_angle(view, georeference))
    painter.setBrush(INK)
    painter.drawPolygon(to_polygon(np.array([[0, -4], [7, 18], [0, 13], [-7, 18]])))
    painter.setPen(INK)
    painter.drawText(QRectF(-10, -22, 20, 18), Qt.AlignmentFlag.AlignCenter, "N")
    painter.restore()
