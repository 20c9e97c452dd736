"""Everything on screen for one open project, and the commands that act on it."""

from functools import partial
from typing import TypeVar

import numpy as np
import shapely
from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from skytally.errors import SkytallyError
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.inspector import Inspector
from skytally.gui.dialogs.questions import ask_for_text
from skytally.gui.dialogs.scene_settings import SceneSettings
from skytally.gui.dialogs.waiting import wait_for
from skytally.gui.file_commands import FileCommands
from skytally.gui.panels.audit import AuditPanel
from skytally.gui.panels.changes import ChangePanel
from skytally.gui.panels.class_panel import ClassPanel
from skytally.gui.panels.display import DisplayPanel
from skytally.gui.panels.gallery import GalleryPanel
from skytally.gui.panels.listing import ClassChoice
from skytally.gui.panels.model_panel import ModelPanel
from skytally.gui.panels.second_opinion import SecondOpinionPanel
from skytally.gui.panels.sweep import SweepPanel
from skytally.gui.panels.table import TablePanel
from skytally.gui.panels.zones import ZonePanel
from skytally.gui.runner import Runner
from skytally.gui.session import Session
from skytally.gui.status_bar import Readouts
from skytally.gui.tools.area import AreaTool, ObscuredTool, PolygonTool
from skytally.gui.tools.draw import DrawTool
from skytally.gui.tools.lasso import LassoTool
from skytally.gui.tools.ruler import RulerTool
from skytally.gui.tools.select import SelectTool
from skytally.gui.tools.swipe import SwipeTool
from skytally.gui.tools.tool import Tool
from skytally.project.project import Project
from skytally.raster.scene import Scene

Panel = TypeVar("Panel")
NUDGE_PIXELS, PAN_PIXELS = 2, 80  # on the screen
LARGE_STEP = 30_000  # objects; writing more would stall the window


class Workspace(QObject):
    renamed = Signal()
    wants_panel = Signal(str)
    wants_command = Signal(str)

    def __init__(
        self, project: Project, scene: Scene, window: QWidget, settings: QSettings
    ) -> None:
        super().__init__(window)
        self._window = window
        self.session = session = Session(project, scene, self)
        self.runner, self.canvas = Runner(session), Canvas(session)
        self.inspector = Inspector(session, self.canvas)
        self.readouts = Readouts(self.canvas, self.runner)
        self.files, self.drawing_class = FileCommands(self, window, settings), ClassChoice(session)
        self.drawing_class.setToolTip("The class of the boxes that you draw")
        self.zones = ZonePanel(self.canvas)
        self.audit = AuditPanel(self.canvas)
        self.changes = ChangePanel(self.canvas)
        self.tools: dict[str, Tool] = {
            "select": SelectTool(self.canvas),
            "lasso": LassoTool(self.canvas),
            "draw": DrawTool(
                self.canvas, lambda: self.drawing_class.currentText() or self.add_class()
            ),
            "area": AreaTool(self.canvas),
            "zone": PolygonTool(
                self.canvas, lambda outline: self.raised("Zones", self.zones).add(outline)
            ),
            "obscured": ObscuredTool(self.canvas),
            "ruler": RulerTool(self.canvas),
            "swipe": SwipeTool(self.canvas, self.changes.put_divider),
        }
        self.canvas.use_tool(self.tools["select"])
        self.models, self.classes = ModelPanel(session, self.runner, settings), ClassPanel(session)
        self.table, self.gallery = TablePanel(session), GalleryPanel(session, self.canvas.imagery)
        self.second_opinion = SecondOpinionPanel(self.canvas, self.models.device_box)
        self.sweep = SweepPanel(self.canvas)
        self.display = DisplayPanel(session, self.canvas.imagery)
        self.panels: dict[str, QWidget] = {
            "Detect": _scrolling(self.models, self.classes),
            "Sweep": self.sweep,
            "Audit": self.audit,
            "Display": self.display,
            "Objects": self.table,
            "Review": self.gallery,
            "Zones": self.zones,
            "Changes": self.changes,
            "Second opinion": self.second_opinion,
        }
        self.models.run_asked.connect(self.run)
        for signal in (self.zones.asked, self.changes.asked, self.audit.asked, self.sweep.asked):
            signal.connect(self.wants_command)
        self.table.done_typing.connect(self.canvas.setFocus)
        session.file_moved.connect(self.renamed)
        self.runner.state_changed.connect(self._offer_commonest_class)
        self._offer_commonest_class()

    def _offer_commonest_class(self) -> None:
        """What the model missed is most likely more of what it found."""
        counts = self.session.project.counts(self.session.counted)
        if counts and self.canvas.tool is not self.tools["draw"]:
            self.drawing_class.setCurrentText(max(counts, key=lambda name: counts[name]))

    def close(self) -> None:
        self.runner.close()
        self.session.close()
        widgets: list[QWidget] = [self.canvas, self.readouts, self.drawing_class]
        for widget in (*widgets, *self.panels.values()):
            widget.hide()
            widget.deleteLater()
        self.deleteLater()

    def run(self, view_only: bool = False) -> None:
        if self.session.scene.georeference.pixel_size is None and not self.edit_scene_settings():
            return
        area, view = self.session.project.area, self.canvas.view
        if view_only:
            area = shapely.box(*view.bounds) & area if area else shapely.box(*view.bounds)
            if not area.intersection(shapely.box(*self.session.scene.extent)).area:
                self.session.said.emit("The view shows none of the ground that is to be searched.")
                return
        self.canvas.setFocus()
        device, thorough = (
            self.models.device_box.currentData(),
            self.models.thorough_box.isChecked(),
        )
        self.runner.start(self.models.model, device, thorough, area, view.centre)

    def edit_scene_settings(self) -> bool:
        if self.runner.running:
            self.session.said.emit("Scene settings cannot change during a run.")
            return False
        dialog = SceneSettings(self.session.scene, self._window)
        accepted = bool(dialog.exec())
        if accepted:
            self.session.edit(lambda _: self.session.use_scene(dialog.scene))
        dialog.deleteLater()
        return accepted

    def use_tool(self, name: str) -> None:
        self.canvas.abandon_gesture()
        self.canvas.use_tool(self.tools[name])
        self.canvas.setFocus()
        self.session.said.emit(self.tools[name].hint)

    def escape(self) -> None:
        if self.table.search.hasFocus():
            self.canvas.setFocus()
        elif not self.canvas.abandon_gesture():
            self.session.select([])

    def select_all(self) -> None:
        """All that the table or the gallery lists, if one has the focus; else all shown."""
        if self.changes.is_in_front:
            self.changes.view.selectAll()
            return
        lists = [panel.model.ids for panel in (self.table, self.gallery) if panel.view.hasFocus()]
        self.session.select(np.sort(lists[0]) if lists else np.flatnonzero(self.session.shown))

    def decide(self, approves: bool) -> None:
        if self.changes.is_in_front:
            self.changes.decide(approves)
            return
        if self.second_opinion.is_in_front and not len(self.session.selection):
            self.second_opinion.decide(approves)
            return
        if self.zones.grid.hasFocus():
            if not approves:
                self.zones.remove()
            return
        verdict = Project.accept if approves else Project.reject
        row, in_table = self.gallery.link.row_in_hand(), self.table.following_id()
        self.session.edit_selection(verdict)
        if row is not None:
            self.gallery.move_on(row)
        elif in_table is not None:
            self.session.select([in_table])
            self.canvas.reveal(self.session.selection)

    def restore(self) -> None:
        if self.changes.is_in_front:
            self.changes.decide(None)
        else:
            self.session.edit_selection(Project.restore)

    def require_idle(self, what: str) -> None:
        if self.runner.running:
            raise SkytallyError(f"{what} must wait until the run has ended or been cancelled.")

    def checking(self, title: str, panel: Panel) -> Panel:
        """Readies the window for a sweep or an audit."""
        self.require_idle(f"The {title.lower()}")
        if self.canvas.tool not in (self.tools["select"], self.tools["draw"]):
            self.wants_command.emit("Select")
        if self.changes.is_in_front or self.second_opinion.is_in_front:
            self.wants_panel.emit("Objects")
        return self.raised(title, panel)

    def step_history(self, backwards: bool) -> None:
        ledger = self.session.project.ledger
        stack = ledger.undo_stack if backwards else ledger.redo_stack
        if not stack:
            return
        self.canvas.abandon_gesture()
        change = stack[-1]
        is_run = any(section == "run" for section, _ in change.records)
        is_large = sum(len(part.ids) for part in (change, *change.later)) > LARGE_STEP
        verb, step = ("Undo", Project.undo) if backwards else ("Redo", Project.redo)
        if is_run or is_large:
            self.require_idle(verb)
        if self.session.edit(
            lambda project: (
                wait_for(self._window, f"{verb}: {change.title}…", partial(step, project))
                if is_large
                else step(project)
            )
        ):
            self.session.said.emit(f"{'Undid' if backwards else 'Redid'}: {change.title}")
            if len(change.ids) and not is_run:
                self.session.select(change.ids[self.session.shown[change.ids]])

    def nudge(self, right: int, down: int) -> None:
        """Move the selection or, if there is none, the view."""
        step = np.array([right, down], float)
        if len(self.session.selection):
            right_px, down_px = step * NUDGE_PIXELS / self.canvas.view.scale
            self.session.edit_selection(lambda project, ids: project.move(ids, right_px, down_px))
        else:
            self.canvas.pan_by(-step * PAN_PIXELS)

    def duplicate(self) -> None:
        if copies := self.session.edit_selection(Project.duplicate):
            self.session.select(copies)

    def ask_for_class(self, title: str) -> str | None:
        return ask_for_text(
            self._window,
            title,
            "Choose a class, or type a new one.",
            choices=self.session.project.classes,
        )

    def change_class(self) -> None:
        name = self.ask_for_class("Change class") if len(self.session.selection) else ""
        if name is not None:
            self.session.edit_selection(lambda project, ids: project.set_class(ids, name))

    def use_class(self, place: int) -> None:
        """For drawing and, with the other tools, for the selection."""
        if place >= self.drawing_class.count():
            return
        self.drawing_class.setCurrentIndex(place)
        if len(self.session.selection) and self.canvas.tool is not self.tools["draw"]:
            self.session.edit_selection(
                lambda project, ids: project.set_class(ids, self.drawing_class.currentText())
            )

    def add_class(self) -> str | None:
        if name := ask_for_text(self._window, "Add a class", "The name of the new class"):
            self.session.edit(lambda project: project.add_class(name))
            self.drawing_class.setCurrentText(name)
        return name

    def edit_note(self) -> None:
        selection, text = self.session.selection, ""
        if len(selection):
            text = self.session.project.note(selection[-1])
            answer = ask_for_text(
                self._window, "Note", f"A note for {len(selection):,} object(s)", text=text
            )
            if answer is None:
                return
            text = answer
        self.session.edit_selection(lambda project, ids: project.set_note(ids, text))

    def show_rejected(self, shown: bool) -> None:
        self.session.shows_rejected = shown
        self.session.refresh()

    def review(self) -> None:
        self.wants_panel.emit("Review")
        self.gallery.setFocus()
        self.gallery.move_on(-1)

    def show_density(self, shown: bool) -> None:
        self.session.shows_density = shown
        self.session.said.emit("Density shows once the map is zoomed out beyond the boxes." * shown)
        self.canvas.redraw()

    def raised(self, title: str, panel: Panel) -> Panel:
        self.wants_panel.emit(title)
        return panel


def _scrolling(*parts: QWidget) -> QScrollArea:
    content, area = QWidget(), QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    layout = QVBoxLayout(content)
    for part in parts:
        layout.addWidget(part)
    layout.addStretch()
    area.setWidget(content)
    area.setMinimumWidth(300)
    return area
