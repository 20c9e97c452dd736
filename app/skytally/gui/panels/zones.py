"""Counts by zone."""

from functools import partial

import shapely
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QVBoxLayout, QWidget

from skytally.analysis.zones import LENGTHS_M, length_bands
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.counter import Counter
from skytally.gui.dialogs.questions import ask_for_text
from skytally.gui.panels.text_table import TextTable
from skytally.gui.reviewer import Decision
from skytally.gui.session import date_text
from skytally.gui.widgets import command_button, plain_label
from skytally.project.records import Zone

MOST_COLUMNS = 40


class ZonePanel(QWidget):
    def __init__(self, canvas: Canvas, counter: Counter) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._worker = self._session.new_worker()
        self._counter = counter
        self._numbers: list[int] = []
        self.date = plain_label(quiet=True)
        self.table, self.band_box = TextTable(narrowest=95), QComboBox()
        self.band_box.addItems(
            ["Any length", *(f"{band} m" for band in length_bands(LENGTHS_M)[:-1])]
        )

        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.band_box)
        top.addWidget(self.date, 1)
        commands = {
            "Draw": "tool.zone",
            "Load…": "zones.load",
            "Rename…": "zones.rename",
            "Remove": "zones.remove",
            "Save CSV…": "export.counts",
        }
        for label, command_id in commands.items():
            top.addWidget(command_button(self._session, label, command_id))
        layout.addLayout(top)
        layout.addWidget(self.table)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.setSpacing(4)

        counter.outdated.connect(self._count)
        for signal in (counter.counted, self._session.survey_changed, self.band_box.activated):
            signal.connect(self._tabulate)
        self.table.clicked.connect(self._go_to_zone)

    def showEvent(self, _: QShowEvent) -> None:
        self._count()
        self._tabulate()

    @property
    def is_reviewing(self) -> bool:
        return self.table.hasFocus()

    def decide(self, decision: Decision) -> None:
        if decision is Decision.REJECT:
            self.remove()
        elif decision is Decision.RESTORE:
            self._session.decide(decision)

    def select_all(self) -> None:
        self._session.select_all()

    def add(self, outline: shapely.Geometry) -> None:
        project, survey, site = self._session.project, self._session.survey, self._session.site
        is_first_here = len(project.sites) > 1 and not survey.zones
        offered = site.name if is_first_here else f"Zone {len(project.zones) + 1}"
        if name := ask_for_text(self, "New zone", "The zone's name", text=offered):
            self._session.edit(lambda _: survey.add_zones([Zone(name, outline.wkt)]))

    def rename(self) -> None:
        if not (numbers := self._selected()):
            return
        former = self._session.project.zones[numbers[0]].name
        if name := ask_for_text(self, "Rename", "The zone's name", text=former):
            self._session.edit(lambda project: project.rename_zone(numbers[0], name))

    def remove(self) -> None:
        self._session.edit(lambda project: project.remove_zones(self._selected()))

    def _selected(self) -> list[int]:
        zones = self._session.project.zones
        numbers = [
            self._numbers[row] for row in self.table.selected_rows() if row < len(self._numbers)
        ]
        if not numbers:
            self._session.show_status("Select a zone in the Zones panel first.")
        return [number for number in numbers if number in zones]

    def _go_to_zone(self) -> None:
        if len(numbers := self._selected()) == 1:
            self._canvas.show_zone(numbers[0])

    def _count(self) -> None:
        if self.isVisible():
            self._counter.update()

    def _tabulate(self) -> None:
        date, band, job = (
            self._session.survey.date,
            self.band_box.currentIndex(),
            self._counter.counts,
        )
        if self.isVisible() and job and date in job.by_date:
            self.date.setText(date_text(date) if len(job.by_date) > 1 else "")
            self._worker.replace(
                partial(job.by_date[date].table, MOST_COLUMNS, band - 1 if band else None),
                partial(self._show, self._counter.zone_numbers),
            )

    def _show(self, numbers: list[int], table: tuple[list[str], list[list[str]]]) -> None:
        self._numbers = numbers
        self.table.show_texts(*table)
