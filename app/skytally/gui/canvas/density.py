"""Where objects crowd, for views too wide to show boxes."""

import cv2
import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from skytally.geo.boxes import Indices
from skytally.gui.canvas.viewport import Viewport
from skytally.project.objects import Objects

CELL = 8  # screen pixels
MOST_POINTS = 150_000

_LEVELS = np.arange(256, dtype=np.uint8)
_BGRA = np.column_stack(
    [
        cv2.applyColorMap(_LEVELS[:, None], cv2.COLORMAP_PLASMA)[:, 0],
        (3.0 * _LEVELS).clip(0, 190).astype(np.uint8),
    ]
)


def paint_density(painter: QPainter, view: Viewport, objects: Objects, ids: Indices) -> None:
    ids = ids[:: len(ids) // MOST_POINTS + 1]
    # Cells stay fixed to the ground, or the picture would flicker as the map pans.
    corner = view.shift % CELL - CELL
    width, height = (view.size // CELL + 2).astype(int).tolist()
    scale, shift = view.scale / CELL, (view.shift - corner) / CELL
    columns = (objects.x[ids] * scale[0] + shift[0]).clip(0, width - 1).astype(np.intp)
    rows = (objects.y[ids] * scale[1] + shift[1]).clip(0, height - 1).astype(np.intp)
    counts = np.bincount(rows * width + columns, minlength=width * height).reshape(height, width)
    smooth = cv2.GaussianBlur(counts.astype(np.float32), (0, 0), 1.3)
    pixels = _BGRA[(255 * smooth / max(float(smooth.max()), 1.0)).astype(np.uint8)]
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    image = QImage(pixels.data, width, height, QImage.Format.Format_ARGB32)
    painter.drawImage(QRectF(corner[0], corner[1], width * CELL, height * CELL), image)
    painter.restore()
