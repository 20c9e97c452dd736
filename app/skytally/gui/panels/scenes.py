"""The job's sites, each with its scenes and their dates."""

from pathlib import PureWindowsPath

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QGridLayout,
    QHeaderView,
    QStyle,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from skytally._util.words import listing, plural
from skytally.geo.frames import footprint
from skytally.gui.canvas.canvas import Canvas
from skytally.gui.session import date_text
from skytally.gui.widgets import Notice, command_button, plain_label, plain_tip
from skytally.project.survey import Site

MOST_UNFOLDED = 20  # scenes; with more, the list starts with its sites alone
_KEY = Qt.ItemDataRole.UserRole


class ScenePanel(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas, self._session = canvas, canvas.session
        self._sites: list[Site] | None = None  # as listed
        self._rows: dict[int, QTreeWidgetItem] = {}  # by scene number
        self._marked: set[int] = set()
        self._left_out: dict[str, str] = {}
        self.summary, self.notice = plain_label(wrap=True, quiet=True), Notice()
        self.tree = QTreeWidget()
        self.tree.setUniformRowHeights(True)
        self.tree.setIndentation(14)
        self.tree.setHeaderHidden(True)
        self.tree.setColumnCount(2)
        self.tree.setAccessibleName("Sites and scenes")
        self.tree.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.tree.header().setStretchLastSection(False)
        self.tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.tree.header().resizeSection(1, self.fontMetrics().horizontalAdvance("0000-00-00") + 10)
        self.repair_button = command_button(self._session, "Repair…", "scenes.repair")

        buttons, layout = QGridLayout(), QVBoxLayout(self)
        commands = {
            "Add scenes…": "scenes.add",
            "Add a folder…": "scenes.add_folder",
            "Set the date…": "scenes.date",
            "Remove…": "scenes.remove",
        }
        for place, (label, command_id) in enumerate(commands.items()):
            buttons.addWidget(command_button(self._session, label, command_id), *divmod(place, 2))
        for widget in (self.summary, self.tree, self.notice, self.repair_button):
            layout.addWidget(widget)
        layout.addLayout(buttons)
        layout.setContentsMargins(4, 0, 0, 2)
        layout.setSpacing(4)

        self.tree.itemClicked.connect(self._go)
        self.tree.itemActivated.connect(self._go)
        self._session.files.reloaded.connect(self._forget)
        self._session.survey_changed.connect(self._refresh)
        self._session.project_edited.connect(self._follow_edit)
        self._session.files.problems_changed.connect(self._refresh)

    def selected(self) -> list[int | str]:
        """Scenes by number, and files that were left out by path. By default, the map's scenes."""
        rows = self.tree.selectedItems() if self.isVisible() else []
        of_sites = [row.child(place) for row in rows for place in range(row.childCount())]
        numbers = [row.data(0, _KEY) for row in (*rows, *of_sites) if row and row.parent()]
        return list(dict.fromkeys(numbers or self._session.survey.scenes))

    def step(self, by: int) -> None:
        """To another site."""
        sites = self._session.project.sites
        self._session.show_site(sites[(sites.index(self._session.site) + by) % len(sites)])
        self._session.show_status(self._session.site.name)

    def showEvent(self, _: QShowEvent) -> None:
        self._refresh()

    def _forget(self) -> None:
        self._sites = None

    def _follow_edit(self, topics: frozenset[str]) -> None:
        if "coverage" in topics:  # which the list of unreadable files is a part of
            self._refresh()

    def _go(self, row: QTreeWidgetItem) -> None:
        place, sites = self.tree.indexOfTopLevelItem(row.parent() or row), self._sites or []
        if len(self.tree.selectedItems()) > 1 or place >= len(sites):
            return
        if row.parent() is None:
            self._session.show_site(sites[place])
            self._canvas.fit_scene()
            return
        scene = self._session.project.scenes[row.data(0, _KEY)]
        self._session.show_scene(row.data(0, _KEY))
        self._canvas.fit(footprint(scene.georeference, self._session.georeference).bounds)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        project = self._session.project
        own = {scene.path for scene in project.scenes.values()}
        left_out = {path: why for path, why in project.unreadable.items() if path not in own}
        if self._sites is None or left_out != self._left_out:
            self._left_out = left_out
            self._fill()
        for place, site in enumerate(self._sites or []):
            if row := self.tree.topLevelItem(place):
                font = self.font()
                font.setBold(site == self._session.site)
                row.setFont(0, font)
        # What is selected is what Remove acts on, so it must not stay behind at another site.
        here = self.tree.topLevelItem((self._sites or []).index(self._session.site))
        if here and here not in [row.parent() or row for row in self.tree.selectedItems()]:
            self.tree.clearSelection()
            self.tree.scrollToItem(here)
        self._mark_problems()

    def _fill(self) -> None:
        project = self._session.project
        self._sites, self._rows, self._marked = project.sites, {}, set()
        self.tree.clear()
        scene_count = len(project.scenes)
        for site in self._sites:
            scenes = sorted(
                (date, scene.name, number, scene.path)
                for date, survey in site.surveys.items()
                for number, scene in survey.scenes.items()
            )
            top = QTreeWidgetItem(self.tree, [site.name, plural(len(scenes), "scene")])
            top.setToolTip(0, plain_tip(site.name))
            for date, name, number, path in scenes:
                row = self._rows[number] = QTreeWidgetItem(top, [name, date_text(date)])
                row.setData(0, _KEY, number)
                row.setToolTip(0, plain_tip(path))
            top.setExpanded(len(self._sites) == 1 or scene_count <= MOST_UNFOLDED)
        if self._left_out:
            top = QTreeWidgetItem(self.tree, ["Left out", plural(len(self._left_out), "file")])
            for path, why in self._left_out.items():
                row = QTreeWidgetItem(top, [PureWindowsPath(path).name])
                row.setData(0, _KEY, path)
                self._mark(row, why)
            top.setExpanded(True)
        sizes = {
            "scene": project.scenes,
            "site": self._sites,
            "date": list(filter(None, project.dates)),
        }
        self.summary.setText(", ".join(plural(len(v), noun) for noun, v in sizes.items() if v))

    def _mark_problems(self) -> None:
        problems = self._session.files.problems
        for number in problems.keys() - self._marked:
            self._mark(self._rows[number], problems[number])
        self._marked = set(problems)
        names = listing([self._rows[number].text(0) for number in problems], 3)
        self.notice.show_lines(names and f"Cannot read {names}.")
        self.repair_button.setVisible(bool(problems))

    def _mark(self, row: QTreeWidgetItem, why: str) -> None:
        row.setToolTip(0, plain_tip(why))
        for each in filter(None, (row, row.parent())):
            each.setIcon(0, self.style().standardIcon(QStyle.StandardPixmap.SP_MessageBoxWarning))
