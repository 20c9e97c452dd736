"""Boxes coloured by the outcome of a comparison, in place of the usual ones."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtGui import QColor, QPainter, QPen

from skytally.geo.boxes import Flags, Floats, envelopes
from skytally.gui.canvas.boxes import MOST_FINE_OUTLINES, MOST_OUTLINES, draw_outlines
from skytally.gui.canvas.overlay import Overlay
from skytally.gui.canvas.viewport import Viewport


class Markers(Overlay):
    replaces_boxes = True

    def __init__(self) -> None:
        self.selected: list[int] = []
        self.set_boxes(np.empty((0, 4, 2)), [])

    def set_boxes(self, corners: Floats, groups: Sequence[tuple[Flags, str]]) -> None:
        """Each group has a colour. The first is the agreed one, and is drawn thinly."""
        self._corners, self._bounds, self._groups = corners, envelopes(corners), groups

    def paint_marks(self, painter: QPainter, view: Viewport) -> None:
        low, high = np.reshape(view.bounds, (2, 2))
        in_view = ((self._bounds[:, :2] < high) & (self._bounds[:, 2:] > low)).all(axis=1)

        def outlines(rows: np.ndarray) -> Floats:
            return view.to_screen(self._corners[rows[:: len(rows) // MOST_OUTLINES + 1]])

        for place, (members, colour) in enumerate(self._groups):
            rows = np.flatnonzero(in_view & members)
            few = len(rows) < MOST_FINE_OUTLINES
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, few)
            width = 2.2 if place else 1
            draw_outlines(painter, outlines(rows), QPen(QColor(colour), few * width))
        draw_outlines(
            painter, outlines(np.array(self.selected, np.intp)), QPen(QColor("#ffd21f"), 3)
        )
