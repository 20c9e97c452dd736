"""The table of zone by date by class, beside its chart."""

from collections import defaultdict
from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QSplitter, QVBoxLayout, QWidget

from skytally.analysis.counts import JobCounts, TrendPoint
from skytally.analysis.zones import NO_COUNT
from skytally.gui.counter import Counter
from skytally.gui.panels.id_model import ClassChoice
from skytally.gui.panels.text_table import TextTable
from skytally.gui.panels.trend_chart import COLOURS, TrendChart
from skytally.gui.session import Session, date_text
from skytally.gui.widgets import command_button, plain_label

Series = list[list[TrendPoint]]  # each is one zone and class, by date


def _text(point: TrendPoint) -> str:
    if point.count is None:
        return NO_COUNT
    if point.is_partial:
        return f"≥ {point.count:,} ({int(point.surveyed_percent)}% seen)"
    return f"{point.count:,}"


def _tabulate(counts: JobCounts, class_name: str | None) -> tuple[Series, list[list[str]]]:
    """Of one class or, without, of each class that a zone holds on some date."""
    grouped = defaultdict(list)
    for point in counts.trend():
        if class_name in (None, point.class_name):
            grouped[point.zone, point.class_name].append(point)
    series = [points for points in grouped.values() if class_name or any(p.count for p in points)]
    return series, [[s[0].zone, s[0].class_name, *map(_text, s)] for s in series]


class TrendPanel(QWidget):
    def __init__(self, session: Session, counter: Counter) -> None:
        super().__init__()
        self._session, self._counter, self._worker = session, counter, session.new_worker()
        self._series: Series = []
        self._class_is_chosen = False
        self.class_box, self.note = ClassChoice(session, "All classes"), plain_label(quiet=True)
        self.note.setMinimumWidth(1)
        self.table, self._splitter = TextTable(narrowest=56, text_columns=2), QSplitter()
        self.chart: TrendChart | None = None
        self._splitter.addWidget(self.table)

        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.class_box)
        top.addWidget(self.note, 1)
        top.addWidget(command_button(session, "Draw a zone", "tool.zone"))
        top.addWidget(command_button(session, "Save CSV…", "export.counts"))
        layout.addLayout(top)
        layout.addWidget(self._splitter, 1)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.setSpacing(4)

        counter.outdated.connect(self._count)
        counter.counted.connect(self._refresh)
        session.survey_changed.connect(self._draw)
        self.class_box.activated.connect(self._choose_class)
        self.table.selectionModel().selectionChanged.connect(self._draw)

    def showEvent(self, _: QShowEvent) -> None:
        if self.chart is None:  # made late, as most projects have one date
            self.chart = TrendChart()
            self.chart.date_clicked.connect(self._show_date)
            self._splitter.addWidget(self.chart)
            self._splitter.setSizes([4500, 5500])
        self._count()
        self._refresh()

    def _count(self) -> None:
        if self.isVisible():
            self._counter.update()

    def _show_date(self, date: str) -> None:
        if date in self._session.project.dates:  # the chart lags behind an edit
            self._session.show_date(date)

    def _choose_class(self) -> None:
        self._class_is_chosen = True
        self._refresh()

    def _refresh(self) -> None:
        if not (self.isVisible() and (counts := self._counter.counts)):
            return
        if not self._class_is_chosen and (totals := self._session.counts()):
            self.class_box.setCurrentText(max(totals, key=lambda name: totals[name]))
        name = self.class_box.currentText() if self.class_box.currentIndex() else None
        self._worker.replace(partial(_tabulate, counts, name), partial(self._show, counts))

    def _show(self, counts: JobCounts, result: tuple[Series, list[list[str]]]) -> None:
        self._series, rows = result
        self.table.show_texts(["Zone", "Class", *map(date_text, counts.by_date)], rows)
        self.table.setColumnHidden(1, self.class_box.currentIndex() > 0)
        self._draw()

    def _draw(self) -> None:
        if self.chart is None or not self.isVisible():
            return
        selected = [
            self._series[row] for row in self.table.selected_rows() if row < len(self._series)
        ]
        wanted = selected or self._series
        drawn, notes = wanted[: len(COLOURS)], []
        one_class = len({points[0].class_name for points in drawn}) == 1
        self.chart.show_series(
            [(p[0].zone if one_class else f"{p[0].zone}: {p[0].class_name}", p) for p in drawn]
        )
        self.chart.mark_date(self._session.survey.date)
        if not self._series:
            has_run = bool(self._session.project.runs)
            notes.append(
                "Nothing of that class was found." if has_run else "Press Run to count each date."
            )
        if any(p.is_partial and p.count is not None for points in drawn for p in points):
            notes.append("△ Only partly seen, so at least this many.")
        if len(wanted) > len(drawn):
            notes.append(f"The first {len(drawn)} rows are drawn. Select others to see them.")
        self.note.setText(" ".join(notes))
