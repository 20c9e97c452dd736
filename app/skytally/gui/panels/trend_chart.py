"""Counts over time. Lines join only the dates on which the same ground was seen."""

import datetime
import html
from collections.abc import Sequence

import pyqtgraph as pg
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent

from skytally.analysis.counts import TrendPoint, trend_lines
from skytally.gui.panels.plot import Plot

# Okabe and Ito's colours and one of Paul Tol's, those that show on white and on black.
COLOURS = ("#3a93d0", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#8a7fe0", "#999933", "#888888")


def _day(date: str) -> int:
    """A year or a month stands at its start."""
    return datetime.date.fromisoformat(f"{date}-01-01"[:10]).toordinal()


def _xy(points: Sequence[TrendPoint]) -> tuple[list[int], list[int]]:
    return [_day(point.date) for point in points], [point.count or 0 for point in points]


class TrendChart(Plot):
    date_clicked = Signal(str)

    def __init__(self) -> None:
        self._legend = pg.LegendItem(verSpacing=-4)
        super().__init__()
        self.setAccessibleName("Trend chart")
        self.showGrid(y=True, alpha=0.2)
        self.getAxis("left").setStyle(maxTickLevel=0)
        self.lines: dict[str, pg.PlotDataItem] = {}
        self.lower_bounds: dict[str, pg.PlotDataItem] = {}
        self._dates: list[str] = []
        self._marker = pg.InfiniteLine(pen=pg.mkPen("#888", style=Qt.PenStyle.DashLine))
        layout = self.getPlotItem().layout
        layout.setContentsMargins(6, 8, 0, 2)
        layout.addItem(self._legend, 2, 3)
        layout.setAlignment(self._legend, Qt.AlignmentFlag.AlignTop)

    def show_series(self, series: Sequence[tuple[str, Sequence[TrendPoint]]]) -> None:
        """Each has a name, and its points by date."""
        self.clear()
        self._legend.clear()
        self.lines, self.lower_bounds = {}, {}
        for (name, points), colour in zip(series, COLOURS, strict=False):
            pen = pg.mkPen(colour, width=2)
            dot = {"symbol": "o", "symbolSize": 7, "symbolPen": None, "symbolBrush": colour}
            triangle = {"symbol": "t1", "symbolSize": 11, "symbolPen": pen, "symbolBrush": None}
            whole, *parts = trend_lines(points)
            dashes = pg.mkPen(colour, width=2, style=Qt.PenStyle.DashLine)
            for part in parts:
                self.plot(*_xy(part), pen=dashes, antialias=True)
            self.lines[name] = self.plot(*_xy(whole), pen=pen, antialias=True, **dot)
            self.lower_bounds[name] = self.plot(
                *_xy([p for part in parts for p in part]), pen=None, antialias=True, **triangle
            )
            label = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 170)
            sample = pg.ScatterPlotItem(symbol="s", size=10, pen=None, brush=colour)
            self._legend.addItem(sample, html.escape(label))
        self._legend.setMaximumHeight(20 * len(series) + 8)
        self.addItem(self._marker, ignoreBounds=True)
        self._scale_to([point for _, points in series for point in points if point.date])
        self.take_colours()

    def mark_date(self, date: str) -> None:
        self._marker.setVisible(date in self._dates)
        self._marker.setPos(_day(date) if date else 0)

    def take_colours(self) -> None:
        super().take_colours()
        for _, label in self._legend.items:
            label.setText(label.text, color=self.palette().text().color())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._dates:
            day = self.getViewBox().mapSceneToView(self.mapToScene(event.position().toPoint())).x()
            self.date_clicked.emit(min(self._dates, key=lambda date: abs(_day(date) - day)))

    def _scale_to(self, points: Sequence[TrendPoint]) -> None:
        self._dates = sorted({point.date for point in points})
        days = [_day(date) for date in self._dates]
        # As minor ticks, whose labels are left out where they would collide.
        self.getAxis("bottom").setTicks([[], list(zip(days, self._dates, strict=True))])
        self.setYRange(0, max([5, *(point.count or 0 for point in points)]), padding=0.08)
        if days:
            self.setXRange(days[0], days[-1], padding=0.1)
