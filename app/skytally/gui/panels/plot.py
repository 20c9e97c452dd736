"""A plot that holds still, in the window's colours."""

import pyqtgraph as pg
from PySide6.QtCore import QEvent


class Plot(pg.PlotWidget):
    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.take_colours()

    def take_colours(self) -> None:
        self.setBackground(self.palette().base().color())
        for side in ("left", "bottom"):
            self.getAxis(side).setPen(self.palette().placeholderText().color())
            self.getAxis(side).setTextPen(self.palette().text().color())

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.isVisible():
            self.take_colours()
        super().changeEvent(event)

    def showEvent(self, event: QEvent) -> None:
        self.take_colours()
        super().showEvent(event)
