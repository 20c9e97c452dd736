"""Everything on screen for one open project, wired together."""

import shapely
from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QScrollArea, QVBoxLayout, QWidget

from skytally.geo.crs import allow_ballpark
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.canvas.inspector import Inspector
from skytally.gui.counter import Counter
from skytally.gui.docks import PanelId
from skytally.gui.edits import Edits
from skytally.gui.exports import Exports
from skytally.gui.imports import Imports
from skytally.gui.panels.audit import AuditPanel
from skytally.gui.panels.changes import ChangePanel
from skytally.gui.panels.class_panel import ClassPanel
from skytally.gui.panels.display import DisplayPanel
from skytally.gui.panels.gallery import GalleryPanel
from skytally.gui.panels.model_panel import ModelPanel
from skytally.gui.panels.scenes import ScenePanel
from skytally.gui.panels.second_opinion import SecondOpinionPanel
from skytally.gui.panels.sweep import SweepPanel
from skytally.gui.panels.table import TablePanel
from skytally.gui.panels.trend import TrendPanel
from skytally.gui.panels.zones import ZonePanel
from skytally.gui.reviewer import Reviewer
from skytally.gui.runner import Runner
from skytally.gui.scene_commands import SceneCommands
from skytally.gui.session import Session
from skytally.gui.status_bar import Readouts
from skytally.gui.timeline import Timeline
from skytally.gui.tools.area import AreaTool, ObscuredTool, PolygonTool
from skytally.gui.tools.draw import DrawTool
from skytally.gui.tools.lasso import LassoTool
from skytally.gui.tools.ruler import RulerTool
from skytally.gui.tools.select import SelectTool
from skytally.gui.tools.swipe import SwipeTool
from skytally.gui.tools.tool import Tool
from skytally.project.project import Project


class Workspace(QObject):
    project_moved = Signal(object)  # the path that it now has
    panel_requested = Signal(PanelId)

    def __init__(self, project: Project, window: QWidget, settings: QSettings) -> None:
        super().__init__(window)
        allow_ballpark(False)  # leave to do so was given for another project
        self._window = window
        self.session = session = Session(project, self)
        self.runner, self.canvas = Runner(session), Canvas(session)
        self.inspector = Inspector(session, self.canvas)
        self.map_area = QWidget()
        self.timeline = Timeline(session, self.map_area)
        column = QVBoxLayout(self.map_area)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.canvas, 1)
        column.addWidget(self.timeline)
        self.readouts = Readouts(self.canvas, self.runner)
        self.edits = Edits(self.canvas, self.runner, window)
        self.scene_commands = SceneCommands(session, self.runner, window, settings)
        self.imports = Imports(session, self.runner, window, settings)
        self.exports = Exports(session, self.runner, window, settings)

        self.models, self.classes = ModelPanel(session, self.runner, settings), ClassPanel(session)
        self.table, self.gallery = TablePanel(session), GalleryPanel(session, self.canvas.imagery)
        self.sweep, self.audit = SweepPanel(self.canvas), AuditPanel(self.canvas)
        self.scenes, self.changes = ScenePanel(self.canvas), ChangePanel(self.canvas)
        counter = Counter(session)
        self.zones, self.trend = ZonePanel(self.canvas, counter), TrendPanel(session, counter)
        self.second_opinion = SecondOpinionPanel(
            self.canvas, lambda: self.models.run_settings.device
        )
        self.display = DisplayPanel(session, self.canvas.imagery)
        self.panels: dict[PanelId, QWidget] = {
            PanelId.DETECT: _scrolling(self.models, self.classes),
            PanelId.SWEEP: self.sweep,
            PanelId.AUDIT: self.audit,
            PanelId.DISPLAY: self.display,
            PanelId.OBJECTS: self.table,
            PanelId.REVIEW: self.gallery,
            PanelId.ZONES: self.zones,
            PanelId.CHANGES: self.changes,
            PanelId.SECOND_OPINION: self.second_opinion,
            PanelId.SCENES: self.scenes,
            PanelId.TREND: self.trend,
        }
        self._reviewers: list[Reviewer] = [
            self.changes,
            self.second_opinion,
            self.zones,
            self.gallery,
            self.table,
            session,
        ]
        self.tools: dict[str, Tool] = {
            "select": SelectTool(self.canvas),
            "lasso": LassoTool(self.canvas),
            "draw": DrawTool(self.canvas, self.edits.class_to_draw),
            "area": AreaTool(self.canvas),
            "zone": PolygonTool(self.canvas, self._add_zone),
            "obscured": ObscuredTool(self.canvas),
            "ruler": RulerTool(self.canvas),
            "swipe": SwipeTool(self.canvas, self.changes.put_divider),
        }
        self.canvas.use_tool(self.tools["select"])
        self.edits.offer_commonest_class()

        self.table.search_submitted.connect(lambda: self.canvas.setFocus())
        self.imports.model_added.connect(self.models.reload)
        self.exports.project_saved.connect(self.project_moved)
        session.file_moved.connect(lambda: self.project_moved.emit(project.path))

    @property
    def reviewer(self) -> Reviewer:
        return next(each for each in self._reviewers if each.is_reviewing)

    @property
    def job_panels(self) -> dict[PanelId, bool]:
        """The panels that one scene has no use for, and whether this project has."""
        project = self.session.project
        return {
            PanelId.SCENES: len(project.scenes) > 1 or bool(project.unreadable),
            PanelId.TREND: len(project.dates) > 1,
        }

    def close(self) -> None:
        self.runner.close()
        self.session.close()
        widgets: list[QWidget] = [self.map_area, self.readouts, self.edits.drawing_class]
        for widget in (*widgets, *self.panels.values()):
            widget.hide()
            widget.deleteLater()
        self.deleteLater()

    def run(self, view_only: bool = False) -> None:
        session, view, area = self.session, self.canvas.view, None
        scenes = (session.survey if view_only else session.project).scenes
        unsized = [n for n, scene in scenes.items() if scene.georeference.pixel_size is None]
        if unsized and not self.scene_commands.edit_settings(unsized):
            return
        if view_only:
            area = shapely.box(*view.bounds) & session.survey.footprint
            area = area if session.survey.area is None else area & session.survey.area
            if not area.area:
                session.show_status("The view shows none of the ground that is to be searched.")
                return
        self.canvas.setFocus()
        self.runner.start(self.models.run_settings, view.centre, area)

    def compare(self) -> None:
        """With another date of the job if the site has one, and else with another project."""
        if len(self.session.site.surveys) > 1:
            self.changes.compare_with_neighbour()
        else:
            self.imports.earlier_project(self.changes.compare_with)

    def use_tool(self, name: str) -> None:
        self.canvas.abandon_gesture()
        self.canvas.use_tool(self.tools[name])
        self.canvas.setFocus()
        self.session.show_status(self.tools[name].hint)

    def escape(self) -> None:
        if isinstance(self._window.focusWidget(), QLineEdit):
            self.canvas.setFocus()
        elif not self.canvas.abandon_gesture():
            self.session.select([])

    def prepare_to_check(self, panel: PanelId) -> None:
        """Readies the window for a sweep or an audit."""
        self.runner.require_idle(f"The {panel.lower()}")
        if self.canvas.tool not in (self.tools["select"], self.tools["draw"]):
            self.session.command_requested.emit("tool.select")
        if self.canvas.boxes_replaced:
            self.panel_requested.emit(PanelId.OBJECTS)

    def _add_zone(self, outline: shapely.Geometry) -> None:
        over_time = len(self.session.project.dates) > 1 and not self.zones.isVisible()
        self.panel_requested.emit(PanelId.TREND if over_time else PanelId.ZONES)
        self.zones.add(outline)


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
