"""The sweep for misses: the scene cell by cell, with an overview of what has been checked."""

import numpy as np
import shapely
from PySide6.QtCore import QSize, Signal
from PySide6.QtGui import QColor, QHideEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QShowEvent
from PySide6.QtWidgets import QGridLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from skytally.geo.tiling import Rect
from skytally.gui.canvas.canvas import CELL_COLOUR, Canvas
from skytally.gui.canvas.viewport import Viewport
from skytally.gui.widgets import command_button, plain_label, to_rect
from skytally.project.survey import Survey
from skytally.project.sweep import sweep_cells

CHECKED_COLOUR, OUTDATED_COLOUR = QColor(0, 200, 140, 130), QColor(255, 200, 0, 110)


def _outdated(survey: Survey) -> set[int]:
    """The cells that were checked before one of the present classes came."""
    wanted = set(survey.classes_to_sweep())
    return {cell for cell, check in survey.checks.items() if not wanted.issubset(check.classes)}


def _waiting(survey: Survey, cells: list[int]) -> list[int]:
    checked, outdated = survey.checked_cells, _outdated(survey)
    return [c for c in cells if c not in checked] or [c for c in cells if c in outdated]


class Overview(QWidget):
    point_clicked = Signal(object)  # a scene pixel

    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.cells: list[Rect] = []
        self.current: int | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        for signal in (canvas.view_changed, canvas.imagery.pixels_arrived):
            signal.connect(self._repaint)

    def _repaint(self) -> None:
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(160, 160)

    @property
    def view(self) -> Viewport:
        georeference = self._canvas.session.georeference
        size = np.array([self.width(), self.height()], float)
        scale = (
            georeference.pixel_shape
            * (size / np.abs(2 * georeference.centre * georeference.pixel_shape)).min()
        )
        return Viewport(scale, size / 2 - georeference.centre * scale, size)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setTransform(self.view.transform)
            self._canvas.imagery.backdrop.paint(painter)
            survey = self._canvas.session.survey
            outdated = _outdated(survey)
            for cell in survey.checked_cells:
                if 0 <= cell < len(self.cells):
                    colour = OUTDATED_COLOUR if cell in outdated else CHECKED_COLOUR
                    painter.fillRect(to_rect(self.cells[cell]), colour)
            painter.setClipRect(to_rect(self._canvas.session.georeference.extent))
            painter.setPen(QPen(QColor("white"), 0))
            painter.drawRect(to_rect(self._canvas.view.bounds))
            if self.current is not None:
                pen = QPen(CELL_COLOUR, 2)
                pen.setCosmetic(True)
                painter.setPen(pen)
                painter.drawRect(to_rect(self.cells[self.current]))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.point_clicked.emit(self.view.to_scene(np.array(event.position().toTuple())))


class SweepPanel(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._order: list[int] = []
        self._ordered_for: object = None
        self.overview, self.progress = Overview(canvas), plain_label(wrap=True)
        self.check_button = command_button(self._session, "", "sweep.check")
        self.uncheck_button = QPushButton("Uncheck")
        previous, following = QPushButton("Previous"), QPushButton("Next")

        buttons, layout = QGridLayout(), QVBoxLayout(self)
        buttons.addWidget(self.check_button, 0, 0, 1, 3)
        for column, button in enumerate((previous, following, self.uncheck_button)):
            buttons.addWidget(button, 1, column)
        layout.addWidget(
            plain_label(
                "Look over each cell, and draw what the model missed.", wrap=True, quiet=True
            )
        )
        layout.addWidget(self.progress)
        layout.addLayout(buttons)
        layout.addWidget(self.overview, 1)

        self.uncheck_button.clicked.connect(self.uncheck)
        previous.clicked.connect(lambda: self.step(-1))
        following.clicked.connect(lambda: self.step(1))
        self.overview.point_clicked.connect(self._pick)
        self._session.project_edited.connect(self._refresh)
        self._session.survey_changed.connect(self._start_afresh)

    @property
    def current(self) -> int | None:
        return self.overview.current

    @property
    def _cells(self) -> list[Rect]:
        self.overview.cells = self.overview.cells or sweep_cells(self._session.survey)
        return self.overview.cells

    def check(self) -> None:
        """Mark the cell in view, if there is one, and go to the next that needs it."""
        order, cell = self._cells_to_sweep(), self.current
        if cell is not None:
            if not self._canvas.shows_closely(self._cells[cell]):
                self._go(cell)  # nobody vouches for ground that they cannot see
                return
            self._session.edit(lambda _: self._session.survey.mark_checked([cell]))
        start = order.index(cell) if cell in order else 0
        self._go(next(iter(_waiting(self._session.survey, order[start:] + order[:start])), None))
        if self.current is None and not self._go_to_unchecked_site():
            self._session.show_status("Every cell has been checked.")

    def uncheck(self) -> None:
        if (cell := self.current) is not None:
            self._session.edit(lambda _: self._session.survey.mark_checked([cell], False))

    def step(self, by: int) -> None:
        order = self._cells_to_sweep()
        self._go(
            order[(order.index(self.current) + by) % len(order)]
            if self.current in order
            else order[0]
        )

    def showEvent(self, _: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, _: QHideEvent) -> None:
        self._canvas.outline_cell(self, None)

    def _start_afresh(self) -> None:
        self.overview.cells, self.overview.current, self._ordered_for = [], None, None
        self._refresh()

    def _go_to_unchecked_site(self) -> bool:
        for survey in self._session.project.surveys_on(self._session.survey.date):
            if waiting := _waiting(survey, survey.cells_to_sweep()):
                self._session.show_survey(survey)
                self._go(waiting[0])
                return True
        return False

    def _pick(self, point: np.ndarray) -> None:
        bounds = np.array(self._cells)
        for cell in np.flatnonzero(
            ((bounds[:, :2] <= point) & (point < bounds[:, 2:])).all(axis=1)
        ):
            self._go(int(cell))

    def _go(self, cell: int | None) -> None:
        self.overview.current = cell
        if cell is not None:
            # Every cell at one zoom, the narrow ones at the edge too, so that sizes stay familiar.
            middle = np.reshape(self._cells[cell], (2, 2)).mean(axis=0)
            reach = self._session.survey.cell / 2
            self._canvas.show_for_checking((*(middle - reach), *(middle + reach)), 0.96)
        self._refresh()

    def _cells_to_sweep(self) -> list[int]:
        survey = self._session.survey
        source = survey.number, survey.runs, survey.area, survey.coverage.obscured
        if source != self._ordered_for:
            self._ordered_for = source
            self._order = survey.cells_to_sweep() or [0]
        return self._order

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        order = self._cells_to_sweep()
        checked = self._session.survey.checked_cells
        cell = self.current
        done = len(checked.intersection(order))
        text = f"{done:,} of {len(order):,} cells checked ({100 * done // len(order)}%)"
        if len(self._session.project.sites) > 1:
            text += f" at {self._session.site.name}"
        if outdated := len(_outdated(self._session.survey).intersection(order)):
            text += f". A class was added after {outdated:,} of them, which are shown in amber."
        self.progress.setText(text)
        self.check_button.setText(
            "Start the sweep (C)" if cell is None else "Checked, go to the next (C)"
        )
        self.uncheck_button.setEnabled(cell in checked)
        cells = self._cells
        outline = None if cell is None else shapely.box(*cells[cell])
        area = self._session.survey.area
        self._canvas.outline_cell(self, outline & area if outline and area else outline)
        self.overview.update()
