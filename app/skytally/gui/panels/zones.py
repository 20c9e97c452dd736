"""Counts by zone."""

from functools import partial

import shapely
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QVBoxLayout, QWidget

from skytally.analysis.zones import LENGTHS_M, ZoneCounts, count_in_zones, length_bands
from skytally.gui.background import Debouncer
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.dialogs.questions import ask_for_text
from skytally.gui.panels.text_table import TextTable
from skytally.gui.reviewer import Decision
from skytally.gui.widgets import command_button
from skytally.project.records import Zone

MOST_COLUMNS = 40


class ZonePanel(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._worker = self._session.new_worker()
        self._numbers: list[int] = []
        self.table, self.band_box = TextTable(narrowest=95), QComboBox()
        self.band_box.addItems(
            ["Any length", *(f"{band} m" for band in length_bands(LENGTHS_M)[:-1])]
        )

        top, layout = QHBoxLayout(), QVBoxLayout(self)
        top.addWidget(self.band_box)
        top.addStretch()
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

        self.timer = Debouncer(self, 150, self._count)
        self._session.project_edited.connect(self.timer.trigger)
        self.band_box.activated.connect(self._count)
        self.table.clicked.connect(self._go_to_zone)

    def showEvent(self, _: QShowEvent) -> None:
        self._count()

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

    def counter(self) -> partial[ZoneCounts]:
        """The count as things now stand, to be made in any thread."""
        project = self._session.project
        zones = list(project.zones.values())
        return partial(count_in_zones, project.feature_table(), zones, project.coverage)

    def add(self, outline: shapely.Geometry) -> None:
        offered = f"Zone {len(self._session.project.zones) + 1}"
        if name := ask_for_text(self, "New zone", "The zone's name", text=offered):
            self._session.edit(lambda project: project.add_zones([Zone(name, outline.wkt)]))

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
            self._canvas.fit(
                shapely.from_wkt(self._session.project.zones[numbers[0]].outline).bounds, 0.85
            )

    def _count(self) -> None:
        if self.isVisible():
            count, band = self.counter(), self.band_box.currentIndex()
            self._worker.replace(
                lambda: count().table(MOST_COLUMNS, band - 1 if band else None),
                partial(self._counted, list(self._session.project.zones)),
            )

    def _counted(self, numbers: list[int], table: tuple[list[str], list[list[str]]]) -> None:
        self._numbers = numbers
        self.table.show_texts(*table)
