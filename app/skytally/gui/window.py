"""The main window: it wires the parts together, and swaps them when another project opens."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QObject, QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QMessageBox, QVBoxLayout, QWidget

from skytally._util.folders import SAMPLE, user_folder
from skytally.gui.dialogs.improve import ImproveDialog
from skytally.gui.dialogs.questions import ask_for_file
from skytally.gui.dialogs.queue import QueueDialog
from skytally.gui.docks import Docks, PanelId
from skytally.gui.menus import Menus
from skytally.gui.opening import Opener
from skytally.gui.theme import use_dark_theme
from skytally.gui.welcome import DraftBar, Welcome
from skytally.gui.widgets import confirm, describe, message_box
from skytally.gui.workspace import Workspace
from skytally.project.drafts import discard_draft, is_draft
from skytally.project.project import Project
from skytally.project.store import SUFFIX
from skytally.raster import dataset
from skytally.raster.scene import Scene
from skytally.vector import vector_files

RECENT_COUNT = 10


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.settings = QSettings(
            str(user_folder("settings.ini")), QSettings.Format.IniFormat, self
        )
        self.workspace: Workspace | None = None
        self.queue: QueueDialog | None = None
        self.improver: ImproveDialog | None = None
        self._detect_on: Path | None = None
        self.opener = Opener(self, self.settings)
        self.welcome = Welcome()
        self.draft_bar = DraftBar()
        self.setCentralWidget(middle := QWidget())
        self._middle = QVBoxLayout(middle)
        self._middle.setContentsMargins(0, 0, 0, 0)
        self._middle.setSpacing(0)
        self._middle.addWidget(self.draft_bar)
        self._middle.addWidget(self.welcome, 1)
        self.docks = Docks(self)
        self.menus = Menus(self)
        self._build_menus()
        self.statusBar()

        self.opener.opened.connect(self._opened)
        self.opener.failed.connect(self.complain)
        self.welcome.open_requested.connect(self.open_path)
        self.draft_bar.open_requested.connect(self.open_path)
        self.welcome.open_button.clicked.connect(self._ask_to_open)
        self.welcome.sample_button.clicked.connect(lambda: self.open_path(SAMPLE, detect=True))
        room = self.screen().availableSize() - QSize(20, 50)
        self.resize(QSize(1440, 920).boundedTo(room))
        self.restoreGeometry(self._saved("geometry"))
        self._show_workspace()
        self.draft_bar.refresh()

    def open_path(self, path: Path, detect: bool = False) -> None:
        session = self.workspace.session if self.workspace else None
        if session and path.absolute() == session.project.path:
            return
        if session and path.absolute() == session.scene.path and is_draft(session.project.path):
            self._show_status(f"{path.name} is already open. Close it first to start afresh.")
            return
        if self.opener.worker.busy:
            self._show_status("Another file is still opening.")
            return
        if self._put_off(partial(self.open_path, path, detect)):
            return
        self._detect_on = path.absolute() if detect else None
        self.statusBar().showMessage(f"Opening {path.name}…")
        self.opener.open(path.absolute())

    def complain(self, error: BaseException) -> None:
        self.statusBar().clearMessage()
        self._warn(describe(error))

    def _warn(self, text: str) -> None:
        if not any(
            box.text() == text and box.isVisible() for box in self.findChildren(QMessageBox)
        ):
            message_box(self, QMessageBox.Icon.Warning, text).open()

    def _put_off(self, action: Callable[[], object]) -> bool:
        """While a file is being written, wait for it, and go on only if it went well."""
        if not (self.workspace and self.workspace.session.file_worker.busy):
            return False
        self.statusBar().showMessage("Finishing the file first…")
        self.workspace.session.file_worker.submit(
            lambda: None, lambda _: QApplication.activeModalWidget() or action()
        )
        return True

    def close_project(self) -> None:
        if self._put_off(self.close_project):
            return
        self._put_away()
        self._show_workspace()
        self.draft_bar.refresh()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._put_off(self.close):
            event.ignore()
            return
        if (
            self.improver
            and self.improver.running
            and not confirm(
                self, "A model is still being trained. Quit, and lose that training?", "Quit"
            )
        ):
            event.ignore()
            return
        self.settings.setValue("geometry", self.saveGeometry())
        self.opener.worker.close()
        for dialog in (self.queue, self.improver):
            if dialog:
                dialog.shut_down()
        self._put_away()
        self.settings.sync()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        # Sidecars often come along, so take the first that is a scene or a project.
        path = next((p for p in paths if p.suffix.lower() in (*dataset.SUFFIXES, SUFFIX)), paths[0])
        if self.workspace and path.suffix.lower() in vector_files.SUFFIXES:
            self.workspace.imports.read_boxes(path)
        else:
            self.open_path(path)

    def showEvent(self, _: QShowEvent) -> None:
        self.windowHandle().installEventFilter(self)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        """A shortcut knows only that H went down; the boxes return when it comes up."""
        released = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyRelease
        if released and self.workspace and event.key() == Qt.Key.Key_H and not event.isAutoRepeat():  # type: ignore[attr-defined]
            self.workspace.canvas.hide_overlay(False)
        return False

    def _build_menus(self) -> None:
        add = self.menus.add
        add("&File", "file.open", "Open…", "Ctrl+O", self._ask_to_open)
        self.menus.menu("&File/Open recent").aboutToShow.connect(self._list_recent)
        add("&File", "file.resume", "Resume unsaved work", "Ctrl+Shift+O", self._offer_drafts)
        add("&File", "file.queue", "Detect on a folder…", "Ctrl+Shift+F", self._show_queue)
        self.menus.add_commands()
        add(
            "&Detect",
            "model.improve",
            "Improve model from my corrections…",
            "Ctrl+T",
            self._show_improver,
        )
        add("&File", "file.close", "Close", "Ctrl+W", self.close_project)
        add("&File", "file.quit", "Quit", "Ctrl+Q", self.close)
        for number, title in enumerate(self.docks, start=1):
            add(
                "&View",
                f"panel.{title.name.lower()}",
                f"{title} panel",
                f"Ctrl+{number}",
                partial(self._toggle_panel, title),
            )
        self.menus.menu("&View").addSeparator()
        dark = add("&View", "view.dark", "Dark theme", "Ctrl+Shift+D", lambda: None)
        dark.setCheckable(True)
        dark.toggled.connect(use_dark_theme)
        dark.toggled.connect(lambda on: self.settings.setValue("dark", on))
        dark.setChecked(bool(self.settings.value("dark", False, bool)))
        add("&Help", "help.shortcuts", "Shortcuts", "F1", self.menus.show_shortcuts)

    def _toggle_panel(self, title: PanelId) -> None:
        if self.workspace:
            self.docks.toggle(title)

    def _show_queue(self) -> None:
        if self.queue is None:
            self.queue = QueueDialog(self.settings, self)
            self.queue.open_requested.connect(self.open_path)
        self.queue.show()
        self.queue.raise_()

    def _show_improver(self) -> None:
        if self.improver is None:
            self.improver = ImproveDialog(self.settings, self)
            self.improver.saved.connect(self._take_model)
        if self.workspace:
            card = self.workspace.models.model.card
            base = card.teaching.base if card.teaching else card.id
            self.improver.offer(self.workspace.session.project.path, base)
        self.improver.show()
        self.improver.raise_()

    def _take_model(self, model_id: str) -> None:
        if work := self.workspace:
            work.models.reload(work.models.model.card.id if work.runner.running else model_id)

    def _offer_drafts(self) -> None:
        self.draft_bar.refresh()
        if self.draft_bar.isHidden():
            self.statusBar().showMessage("There is no other unsaved work.")
        else:
            self.draft_bar.resume_button.setFocus()

    def _ask_to_open(self) -> None:
        if path := ask_for_file(
            self, self.settings, "Open", "Scenes and projects", (*dataset.SUFFIXES, SUFFIX)
        ):
            self.open_path(path)

    def _saved(self, key: str) -> QByteArray:
        value = self.settings.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def _recent(self) -> list[str]:
        return self.settings.value("recent", [], list)  # type: ignore[return-value]

    def _remember(self, path: Path | None) -> None:
        if path and not is_draft(path) and path != SAMPLE:
            self.settings.setValue(
                "recent", list(dict.fromkeys([str(path), *self._recent()]))[:RECENT_COUNT]
            )
            self.settings.setValue("folder", str(path.parent))

    def _list_recent(self) -> None:
        menu = self.menus.menu("&File/Open recent")
        menu.clear()
        for name in self._recent():
            menu.addAction(name.replace("&", "&&"), partial(self.open_path, Path(name)))

    def _opened(self, project: Project, scene: Scene, path: Path) -> None:
        former = self.workspace.session.project if self.workspace else None
        left_unsaved = former and is_draft(former.path) and former.has_edits
        self._put_away()
        self._remember(path)
        self.workspace = workspace = Workspace(project, scene, self, self.settings)
        workspace.session.failed.connect(self.complain)
        workspace.session.status_posted.connect(self._show_status)
        workspace.session.file_moved.connect(self._warn)
        workspace.panel_requested.connect(self.docks.bring_up)
        workspace.project_moved.connect(self._project_moved)
        self._middle.addWidget(workspace.canvas, 1)
        self.statusBar().addPermanentWidget(workspace.readouts)
        self.docks.fill(workspace.panels, workspace.canvas)
        self._show_workspace()
        self.statusBar().clearMessage()
        if left_unsaved or self.draft_bar.isVisible():
            self.draft_bar.refresh()
        workspace.canvas.setFocus()
        if path == self._detect_on:
            workspace.run()

    def _show_status(self, text: str) -> None:
        self.statusBar().showMessage(text, 20_000)

    def _project_moved(self, path: Path | None) -> None:
        self._remember(path)
        self._set_title()

    def _set_title(self) -> None:
        path = self.workspace.session.project.path if self.workspace else None
        name = path and (f"{path.stem} (unsaved)" if is_draft(path) else path.name)
        self.setWindowTitle(f"{name} – Skytally" if name else "Skytally")

    def _show_workspace(self) -> None:
        is_open = self.workspace is not None
        self.welcome.show_recent(self._recent())
        self.welcome.setVisible(not is_open)
        if is_open:
            self.docks.show(self._saved("docks"))
        else:
            self.docks.hide()
        self.menus.attach(self.workspace)
        self._set_title()

    def _put_away(self) -> None:
        """Close the project. A draft is deleted only if nothing would be lost with it."""
        workspace, self.workspace = self.workspace, None
        if workspace is None:
            return
        self.settings.setValue("docks", self.saveState())
        project, is_sample = workspace.session.project, workspace.session.scene.path == SAMPLE
        self.docks.fill({}, None)
        workspace.close()
        if project.path and not project.has_edits and (is_sample or not project.runs):
            discard_draft(project.path)
