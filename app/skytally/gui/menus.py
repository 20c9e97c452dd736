"""Builds the menus and the toolbar from the table of commands."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QMainWindow,
    QMenu,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from skytally.errors import SkytallyError
from skytally.gui.commands import MENUS, TOOLBAR, Command
from skytally.gui.workspace import Workspace


class Menus:
    def __init__(self, window: QMainWindow) -> None:
        self._window = window
        self._menus: dict[str, QMenu] = {}
        self._tools = QActionGroup(window)
        self._commands: dict[QAction, Command] = {}
        self._workspace: Workspace | None = None
        self.actions: dict[str, QAction] = {}  # by command id
        self.toolbar = window.addToolBar("Toolbar")
        self.toolbar.setObjectName("Toolbar")
        self.toolbar.setMovable(False)
        self._class_slot = QWidget()
        self._class_layout = QVBoxLayout(self._class_slot)
        self._class_layout.setContentsMargins(2, 0, 2, 0)

    def menu(self, path: str) -> QMenu:
        if path not in self._menus:
            parent, _, title = path.rpartition("/")
            self._menus[path] = (self.menu(parent) if parent else self._window.menuBar()).addMenu(
                title
            )
        return self._menus[path]

    def add(
        self, path: str, command_id: str, text: str, keys: str, act: Callable[[], object]
    ) -> QAction:
        action = self.actions[command_id] = self.menu(path).addAction(text)
        action.setData(text)  # as Shortcuts lists it, whatever the menu says meanwhile
        action.setShortcuts([QKeySequence(key) for key in keys.split()])
        key = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{text.rstrip('…')} ({key})")
        action.triggered.connect(lambda: act())
        return action

    def add_commands(self) -> None:
        for path, commands in MENUS.items():
            for command in commands:
                if command is None:
                    self.menu(path).addSeparator()
                    continue
                action = self.add(
                    path, command.id, command.text, command.keys, partial(self._act, command)
                )
                action.setCheckable(command.tool or command.toggle)
                action.setAutoRepeat(command.repeats)
                if command.tool:
                    self._tools.addAction(action)
                if command.on_map:
                    action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
                self._commands[action] = command
        for name in TOOLBAR:
            self.toolbar.addAction(self.actions[name] if name else self.toolbar.addSeparator())
            if name == "tool.draw":
                self.toolbar.addWidget(self._class_slot)

    def attach(self, workspace: Workspace | None) -> None:
        self._workspace = workspace
        for action, command in self._commands.items():
            action.setEnabled(workspace is not None)
            action.setChecked(command.id == "tool.select")
            if workspace and command.on_map:
                workspace.canvas.addAction(action)
        self.toolbar.setVisible(workspace is not None)
        if workspace:
            self._class_layout.addWidget(workspace.edits.drawing_class)
            workspace.session.command_requested.connect(lambda name: self.actions[name].trigger())
            workspace.session.project_edited.connect(self._follow_project)
            self._follow_project()

    def _act(self, command: Command) -> None:
        if self._workspace:
            try:
                if command.panel:
                    self._workspace.panel_requested.emit(command.panel)
                command.act(self._workspace)
            except SkytallyError as error:
                self._workspace.session.failed.emit(error)

    def _follow_project(self) -> None:
        if not self._workspace:
            return
        project = self._workspace.session.project
        history = project.history
        for verb, step in (("Undo", history.undo_step), ("Redo", history.redo_step)):
            action = self.actions[f"edit.{verb.lower()}"]
            action.setEnabled(step is not None)
            action.setText(f"{verb}: {step.title.replace('&', '&&')}" if step else verb)
            action.setIconText(verb)
        names = project.classes
        for number in range(1, 10):
            action = self.actions[f"class.{number}"]
            action.setVisible(number <= len(names))
            action.setText(names[number - 1].replace("&", "&&") if number <= len(names) else "")

    def show_shortcuts(self) -> None:
        dialog = QDialog(self._window)
        dialog.setWindowTitle("Shortcuts")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        tree = QTreeWidget(columnCount=2)
        tree.setHeaderHidden(True)
        mouse = QTreeWidgetItem(tree, ["Map"])
        for gesture in (
            ["Zoom at the cursor", "Wheel"],
            ["Pan", "Middle button, or Space and drag"],
        ):
            QTreeWidgetItem(mouse, gesture)
        for path, menu in self._menus.items():
            keyed = [(a.data(), a) for a in self.actions.values() if a in menu.actions()]
            group = (
                QTreeWidgetItem(tree, [path.replace("&", "").replace("/", ": ")])
                if keyed
                else mouse
            )
            for text, action in keyed:
                keys = (
                    key.toString(QKeySequence.SequenceFormat.NativeText)
                    for key in action.shortcuts()
                )
                QTreeWidgetItem(group, [text, "  or  ".join(keys)])
        tree.expandAll()
        tree.resizeColumnToContents(0)
        QVBoxLayout(dialog).addWidget(tree)
        dialog.resize(520, 600)
        dialog.show()
