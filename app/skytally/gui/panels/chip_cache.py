"""Chips for a list, cut in a worker as they scroll into view."""

from collections import OrderedDict
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QObject, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QListView, QStyle, QStyleOptionViewItem

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.gui.canvas.imagery import Imagery
from skytally.gui.session import Session
from skytally.gui.widgets import to_image
from skytally.project.survey import Survey
from skytally.raster.chips import cut_chip

CHIP = 104
CHIPS_KEPT = 1500
Key = tuple[int, bytes]  # a survey's number, and corners in it
_VERDICT_COLOURS = {False: QColor(190, 60, 0, 225), True: QColor(0, 105, 175, 225)}


def chip_list() -> QListView:
    view = QListView(uniformItemSizes=True, flow=QListView.Flow.LeftToRight)
    view.setWrapping(True)
    view.setResizeMode(QListView.ResizeMode.Adjust)
    return view


def paint_frame(painter: QPainter, option: QStyleOptionViewItem, *captions: str) -> QRect:
    """Paints the selection and the captions, and returns the room for pictures."""
    chosen, line = bool(option.state & QStyle.StateFlag.State_Selected), option.fontMetrics.height()
    room = QRect(option.rect.left() + 4, option.rect.top() + 4, option.rect.width() - 8, CHIP)
    if chosen:
        painter.fillRect(option.rect, option.palette.highlight())
    painter.setPen((option.palette.highlightedText() if chosen else option.palette.text()).color())
    for place, text in enumerate(captions):
        fitting = option.fontMetrics.elidedText(text, Qt.TextElideMode.ElideRight, room.width())
        rect = QRect(room.left(), room.bottom() + 2 + place * line, room.width(), line)
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, fitting)
    return room


def paint_verdict(painter: QPainter, room: QRect, text: str, approves: bool) -> None:
    band = room.adjusted(0, CHIP - painter.fontMetrics().height(), 0, 0)
    painter.fillRect(band, _VERDICT_COLOURS[approves])
    painter.setPen(QColor("white"))
    painter.drawText(band, Qt.AlignmentFlag.AlignCenter, text)


class ChipCache(QObject):
    def __init__(self, view: QListView, session: Session, imagery: Imagery) -> None:
        super().__init__(view)
        self._view = view
        self._imagery = imagery
        self._worker = session.new_worker()
        self._chips: OrderedDict[Key, tuple[QImage, Floats]] = OrderedDict()
        self._missing: dict[Key, tuple[Survey, Floats]] = {}
        self._timer = QTimer(self, singleShot=True, interval=0)
        self._timer.timeout.connect(self._cut_missing)
        imagery.style_changed.connect(self._forget)
        imagery.files.reloaded.connect(self._forget)

    def paint(
        self, painter: QPainter, place: QRect, survey: Survey, corners: Floats, colour: str
    ) -> None:
        painter.fillRect(place, QColor("#26282b"))
        key = survey.number, corners.tobytes()
        if key not in self._chips:
            self._missing[key] = survey, corners.copy()
            self._timer.start()
            return
        image, (length, width) = self._chips[key]
        painter.drawImage(place, image)
        box = QRectF(0, 0, length * CHIP, width * CHIP)
        box.moveCenter(QRectF(place).center())
        painter.setPen(QPen(QColor(colour), 1))
        painter.drawRect(box)

    def _cut_missing(self) -> None:
        wanted, self._missing = self._missing, {}
        files, style = self._imagery.files, self._imagery.style
        side = round(CHIP * self._view.devicePixelRatioF())

        def cut() -> dict[Key, tuple[QImage, Floats]]:
            chips = {}
            for key in (key for key in wanted if key not in self._chips):
                survey, corners = wanted[key]
                pixels, size = np.zeros((1, 1, 4), np.uint8), np.zeros(2)
                with suppress(SkytallyError):  # the map reports a damaged scene, once
                    raster = files.open(survey, style.bands)
                    pixels, size = cut_chip(raster, style.stretch(raster), corners, side)
                chips[key] = to_image(pixels), size / side
            return chips

        self._worker.replace(cut, self._keep)

    def _keep(self, chips: dict[Key, tuple[QImage, Floats]]) -> None:
        self._chips.update(chips)
        while len(self._chips) > CHIPS_KEPT:
            self._chips.popitem(last=False)
        self._view.viewport().update()

    def _forget(self) -> None:
        self._chips.clear()
        self._view.viewport().update()
