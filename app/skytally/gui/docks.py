"""The docks that hold the panels."""

from enum import StrEnum

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtWidgets import QDockWidget, QHBoxLayout, QMainWindow, QTabWidget, QWidget


class PanelId(StrEnum):
    """The value is the dock's title."""

    DETECT = "Detect"
    SWEEP = "Sweep"
    AUDIT = "Audit"
    DISPLAY = "Display"
    OBJECTS = "Objects"
    REVIEW = "Review"
    ZONES = "Zones"
    TREND = "Trend"
    CHANGES = "Changes"
    SECOND_OPINION = "Second opinion"
    SCENES = "Scenes"


_SIDE, _BELOW = Qt.DockWidgetArea.RightDockWidgetArea, Qt.DockWidgetArea.BottomDockWidgetArea
_AT_THE_SIDE = {PanelId.DETECT, PanelId.SWEEP, PanelId.AUDIT, PanelId.DISPLAY}
AREAS = {panel: _SIDE if panel in _AT_THE_SIDE else _BELOW for panel in PanelId}
AREAS[PanelId.SCENES] = Qt.DockWidgetArea.LeftDockWidgetArea
KEYS = {panel: f"Ctrl+{key}" for panel, key in zip(PanelId, "1234567G890", strict=True)}
_STATE_VERSION = 2  # a saved layout that lacks some of the docks is not used


def _blank(parent: QWidget) -> QWidget:
    widget = QWidget(parent)
    QHBoxLayout(widget).setContentsMargins(0, 0, 0, 0)  # or its size hint is negative
    return widget


def _is_in_front(dock: QDockWidget) -> bool:
    return not dock.isHidden() and (dock.isFloating() or dock.geometry().right() >= 0)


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
        if not self._window.restoreState(saved_state, _STATE_VERSION):
            self[PanelId.OBJECTS].raise_()
            self._window.resizeDocks([self[PanelId.DETECT]], [330], Qt.Orientation.Horizontal)
            self._window.resizeDocks([self[PanelId.OBJECTS]], [225], Qt.Orientation.Vertical)
            self._window.resizeDocks([self[PanelId.SCENES]], [260], Qt.Orientation.Horizontal)
        self[PanelId.DETECT].raise_()

    def saved_state(self) -> QByteArray:
        return self._window.saveState(_STATE_VERSION)

    def offer(self, title: PanelId, is_of_use: bool) -> None:
        """Gives a panel its place, or takes it away, and leaves the others as they are."""
        covering = [d for d in self._window.tabifiedDockWidgets(self[title]) if _is_in_front(d)]
        if is_of_use == self[title].isHidden():
            self[title].setVisible(is_of_use)
            for dock in covering:
                dock.raise_()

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
            in_front = _is_in_front(self[title])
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
