"""The docks that hold the panels."""

from enum import StrEnum

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtWidgets import QDockWidget, QHBoxLayout, QMainWindow, QTabWidget, QWidget


class PanelId(StrEnum):
    """The value is the dock's title. The order gives the keys Ctrl+1, Ctrl+2 and so on."""

    DETECT = "Detect"
    SWEEP = "Sweep"
    AUDIT = "Audit"
    DISPLAY = "Display"
    OBJECTS = "Objects"
    REVIEW = "Review"
    ZONES = "Zones"
    CHANGES = "Changes"
    SECOND_OPINION = "Second opinion"


_SIDE, _BELOW = Qt.DockWidgetArea.RightDockWidgetArea, Qt.DockWidgetArea.BottomDockWidgetArea
_AT_THE_SIDE = {PanelId.DETECT, PanelId.SWEEP, PanelId.AUDIT, PanelId.DISPLAY}
AREAS = {panel: _SIDE if panel in _AT_THE_SIDE else _BELOW for panel in PanelId}


def _blank(parent: QWidget) -> QWidget:
    widget = QWidget(parent)
    QHBoxLayout(widget).setContentsMargins(0, 0, 0, 0)  # or its size hint is negative
    return widget


class Docks(dict[PanelId, QDockWidget]):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__({title: QDockWidget(title, window) for title in AREAS})
        self._window = window
        window.setCorner(Qt.Corner.BottomRightCorner, _SIDE)
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        window.setDockOptions(window.dockOptions() | QMainWindow.DockOption.GroupedDragging)
        self._timer = QTimer(window, singleShot=True, interval=0)
        self._timer.timeout.connect(self._drop_repeated_titles)
        self._timer.timeout.connect(self._hide_covered_panels)
        self._panels: dict[PanelId, QWidget] = {}
        self._map: QWidget | None = None
        first: dict[Qt.DockWidgetArea, QDockWidget] = {}
        for title, dock in self.items():
            dock.setObjectName(title)
            window.addDockWidget(AREAS[title], dock)
            if first.setdefault(AREAS[title], dock) is not dock:
                window.tabifyDockWidget(first[AREAS[title]], dock)
            for signal in (dock.dockLocationChanged, dock.topLevelChanged, dock.visibilityChanged):
                signal.connect(lambda _: self._timer.start())

    def fill(self, panels: dict[PanelId, QWidget], map_widget: QWidget | None) -> None:
        # A panel keeps its room while hidden, so old and new together would widen the window.
        for title, panel in self._panels.items():
            if layout := self[title].widget().layout():
                layout.removeWidget(panel)
        self._panels, self._map = panels, map_widget
        for title, panel in panels.items():
            holder, policy = self[title].widget() or _blank(self[title]), panel.sizePolicy()
            policy.setRetainSizeWhenHidden(True)
            panel.setSizePolicy(policy)
            if layout := holder.layout():
                layout.addWidget(panel)
            panel.hide()
            self[title].setWidget(holder)
        self._timer.start()

    def hide(self) -> None:
        for dock in self.values():
            dock.hide()

    def show(self, saved_state: QByteArray) -> None:
        for dock in self.values():
            dock.show()
        if not self._window.restoreState(saved_state):
            self[PanelId.OBJECTS].raise_()
            self._window.resizeDocks([self[PanelId.DETECT]], [330], Qt.Orientation.Horizontal)
            self._window.resizeDocks([self[PanelId.OBJECTS]], [225], Qt.Orientation.Vertical)
        self[PanelId.DETECT].raise_()

    def bring_up(self, title: PanelId) -> None:
        self[title].show()
        self[title].raise_()
        if layout := self._window.layout():
            layout.activate()
        self._hide_covered_panels()

    def toggle(self, title: PanelId) -> None:
        if self[title].visibleRegion().isEmpty():
            self.bring_up(title)
        else:
            self[title].hide()

    def _hide_covered_panels(self) -> None:
        """Qt only moves a dock behind a tab off the screen, but its panel must know to rest."""
        focus = self._window.focusWidget()
        for title, panel in self._panels.items():
            in_front = not self[title].isHidden() and (
                self[title].isFloating() or self[title].geometry().right() >= 0
            )
            if not in_front and self._map and focus and panel.isAncestorOf(focus):
                self._map.setFocus()
            panel.setVisible(in_front)

    def _drop_repeated_titles(self) -> None:
        """A tab already names its dock, and can be dragged in place of the title bar."""
        for dock in self.values():
            tabbed = any(other.isVisible() for other in self._window.tabifiedDockWidgets(dock))
            if tabbed and not dock.titleBarWidget():
                dock.setTitleBarWidget(_blank(dock))
            elif not tabbed and (blank := dock.titleBarWidget()):
                dock.setTitleBarWidget(None)  # type: ignore[arg-type]
                blank.deleteLater()
