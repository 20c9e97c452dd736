"""Counts over time. Lines join only the dates on which all of a zone was seen."""

import datetime
import html
from collections.abc import Mapping, Sequence
from itertools import cycle

import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QMouseEvent

from skytally.analysis.counts import TrendPoint

# Okabe and Ito's colours and one of Paul Tol's, those that show on white and on black.
COLOURS = ("#3a93d0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a7fe0", "#999933", "#888888")


def _day(date: str) -> int:
    """A year or a month stands at its start."""
    return datetime.date.fromisoformat(f"{date}-01-01"[:10]).toordinal()


class TrendChart(pg.PlotWidget):
    date_clicked = Signal(str)

    def __init__(self) -> None:
        self._series: Mapping[str, Sequence[TrendPoint]] = {}
        self._dates: list[str] = []
        super().__init__(background=None, enableMenu=False)
        self.setAccessibleName("Trend chart")
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.showGrid(y=True, alpha=0.15)
        self.lines: dict[str, pg.PlotDataItem] = {}
        self.lower_bounds: dict[str, pg.PlotDataItem] = {}
        self._marker = pg.InfiniteLine(pen=pg.mkPen("#888", style=Qt.PenStyle.DashLine))
        self._legend = pg.LegendItem(verSpacing=-6)
        self.getPlotItem().layout.addItem(self._legend, 2, 3)
        self.getPlotItem().layout.setAlignment(self._legend, Qt.AlignmentFlag.AlignTop)

    def show_series(self, series: Mapping[str, Sequence[TrendPoint]]) -> None:
        self._series = series
        self._dates = sorted({p.date for points in series.values() for p in points if p.date})
        self._draw()

    def mark_date(self, date: str) -> None:
        self._marker.setVisible(bool(date))
        self._marker.setPos(_day(date) if date else 0)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self._series:
            self._draw()
        super().changeEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._dates:
            day = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint())).x()
            self.date_clicked.emit(min(self._dates, key=lambda date: abs(_day(date) - day)))

    def _draw(self) -> None:
        ink, plot = self.palette().windowText().color(), self.getPlotItem()
        plot.clear()
        self._legend.clear()
        self.lines, self.lower_bounds, highest = {}, {}, 1
        for (name, points), colour in zip(self._series.items(), cycle(COLOURS)):
            known = [
                (_day(p.date), p.count, p.is_partial)
                for p in points
                if p.date and p.count is not None
            ]
            highest = max([highest, *(count for _, count, _ in known)])

            def draw(
                partial: bool, known: list[tuple[int, int, bool]] = known, **style: object
            ) -> pg.PlotDataItem:
                chosen = [point for point in known if point[2] == partial]
                return plot.plot(
                    [p[0] for p in chosen], [p[1] for p in chosen], antialias=True, **style
                )

            pen = pg.mkPen(colour, width=2)
            self.lines[name] = draw(
                False, pen=pen, symbol="o", symbolSize=7, symbolPen=None, symbolBrush=colour
            )
            self.lower_bounds[name] = draw(
                True, pen=None, symbol="t1", symbolSize=11, symbolPen=pen, symbolBrush=None
            )
            label = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 170)
            self._legend.addItem(self.lines[name], html.escape(label))
            self._legend.items[-1][1].setText(html.escape(label), color=ink)
        plot.addItem(self._marker, ignoreBounds=True)
        days = [_day(date) for date in self._dates]
        plot.getAxis("bottom").setTicks([[], list(zip(days, self._dates, strict=True))])
        for side in ("left", "bottom"):
            plot.getAxis(side).setPen(ink)
            plot.getAxis(side).setTextPen(ink)
        plot.setYRange(0, highest, padding=0.08)
        if days:
            plot.setXRange(days[0], days[-1], padding=0.1)
