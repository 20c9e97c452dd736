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
from skytally.project.project import Project
from skytally.project.sweep import sweep_cells

CHECKED_COLOUR, OUTDATED_COLOUR = QColor(0, 200, 140, 130), QColor(255, 200, 0, 110)


def _outdated(project: Project) -> set[int]:
    """The cells that were checked before one of the present classes came."""
    wanted = set(project.classes_to_sweep())
    return {cell for cell, check in project.checks.items() if not wanted.issubset(check.classes)}


class Overview(QWidget):
    point_clicked = Signal(object)  # a scene pixel

    def __init__(self, canvas: Canvas, cells: list[Rect]) -> None:
        super().__init__()
        self._canvas, self._cells = canvas, cells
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
        georeference = self._canvas.session.scene.georeference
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
            project = self._canvas.session.project
            outdated = _outdated(project)
            for cell in project.checked_cells:
                if 0 <= cell < len(self._cells):
                    colour = OUTDATED_COLOUR if cell in outdated else CHECKED_COLOUR
                    painter.fillRect(to_rect(self._cells[cell]), colour)
            painter.setClipRect(to_rect(self._canvas.session.scene.extent))
            painter.setPen(QPen(QColor("white"), 0))
            painter.drawRect(to_rect(self._canvas.view.bounds))
            if self.current is not None:
                pen = QPen(CELL_COLOUR, 2)
                pen.setCosmetic(True)
                painter.setPen(pen)
                painter.drawRect(to_rect(self._cells[self.current]))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.point_clicked.emit(self.view.to_scene(np.array(event.position().toTuple())))


class SweepPanel(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._cells = sweep_cells(self._session.project.scene)
        self._order: list[int] = []
        self._ordered_for: object = None
        self.overview, self.progress = Overview(canvas, self._cells), plain_label(wrap=True)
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

    @property
    def current(self) -> int | None:
        return self.overview.current

    def check(self) -> None:
        """Mark the cell in view, if there is one, and go to the next that needs it."""
        order, cell = self._cells_to_sweep(), self.current
        if cell is not None:
            if not self._canvas.shows_closely(self._cells[cell]):
                self._go(cell)  # nobody vouches for ground that they cannot see
                return
            self._session.edit(lambda project: project.mark_checked([cell]))
        start = order.index(cell) if cell in order else 0
        ahead, project = order[start:] + order[:start], self._session.project
        checked, outdated = project.checked_cells, _outdated(project)
        waiting = [c for c in ahead if c not in checked] or [c for c in ahead if c in outdated]
        self._go(next(iter(waiting), None))
        if self.current is None:
            self._session.show_status("Every cell has been checked.")

    def uncheck(self) -> None:
        if (cell := self.current) is not None:
            self._session.edit(lambda project: project.mark_checked([cell], False))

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
            reach = self._session.project.scene.cell / 2
            self._canvas.show_for_checking((*(middle - reach), *(middle + reach)), 0.96)
        self._refresh()

    def _cells_to_sweep(self) -> list[int]:
        project = self._session.project
        source = project.runs, project.area, project.ledger.records["obscured"].copy()
        if source != self._ordered_for:
            self._ordered_for = source
            self._order = project.cells_to_sweep() or [0]
        return self._order

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        order = self._cells_to_sweep()
        checked = self._session.project.checked_cells
        cell = self.current
        done = len(checked.intersection(order))
        text = f"{done:,} of {len(order):,} cells checked ({100 * done // len(order)}%)"
        if outdated := len(_outdated(self._session.project).intersection(order)):
            text += f". A class was added after {outdated:,} of them, which are shown in amber."
        self.progress.setText(text)
        self.check_button.setText(
            "Start the sweep (C)" if cell is None else "Checked, go to the next (C)"
        )
        self.uncheck_button.setEnabled(cell in checked)
        outline = None if cell is None else shapely.box(*self._cells[cell])
        area = self._session.project.area
        self._canvas.outline_cell(self, outline & area if outline and area else outline)
        self.overview.update()
