"""The main window: it wires the parts together, and swaps them when another project opens."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QObject, QSettings, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QMessageBox, QVBoxLayout, QWidget

from skytally._util.folders import SAMPLE, user_folder
from skytally._util.words import plural
from skytally.gui.dialogs.improve import ImproveDialog
from skytally.gui.dialogs.questions import (
    ask_for_files,
    ask_for_folder,
    ask_to_choose,
)
from skytally.gui.dialogs.queue import QueueDialog
from skytally.gui.docks import KEYS, Docks, PanelId
from skytally.gui.menus import Menus
from skytally.gui.opening import Opener
from skytally.gui.recent import recent_paths, remember
from skytally.gui.theme import use_dark_theme
from skytally.gui.welcome import DraftBar, Welcome
from skytally.gui.widgets import confirm, describe, message_box
from skytally.gui.workspace import Workspace
from skytally.project.drafts import discard_draft, is_draft
from skytally.project.project import Project
from skytally.project.store import SUFFIX
from skytally.raster import dataset
from skytally.vector import vector_files


def _files(project: Project) -> list[Path]:
    return [Path(scene.path) for scene in project.scenes.values()]


def _without_sidecars(paths: list[Path]) -> list[Path]:
    """The first project if there is one, else the scenes and folders, else the first file."""
    projects = [path for path in paths if path.suffix.lower() == SUFFIX]
    scenes = [path for path in paths if path.suffix.lower() in dataset.SUFFIXES or path.is_dir()]
    return projects[:1] or scenes or paths[:1]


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
        self._detect_on: list[Path] | None = None
        self._opened_from: list[Path] = []
        self._is_fresh = False
        self._job_panels: dict[PanelId, bool] = {}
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
        self.opener.cancelled.connect(self.statusBar().clearMessage)
        self.welcome.open_requested.connect(self.open_path)
        self.draft_bar.open_requested.connect(self.open_path)
        self.welcome.open_button.clicked.connect(self._ask_to_open)
        self.welcome.folder_button.clicked.connect(self._ask_for_folder)
        self.welcome.sample_button.clicked.connect(lambda: self.open_path(SAMPLE, detect=True))
        room = self.screen().availableSize() - QSize(20, 50)
        self.resize(QSize(1440, 920).boundedTo(room))
        self.restoreGeometry(self._saved("geometry"))
        self._show_workspace()
        self.draft_bar.refresh()

    def open_path(self, path: Path, detect: bool = False) -> None:
        """A project, a scene or a folder of scenes."""
        self.open_paths([path], detect)

    def open_paths(self, paths: Sequence[Path], detect: bool = False) -> None:
        """Several scenes or folders become one job."""
        paths = [path.absolute() for path in paths]
        project = self.workspace.session.project if self.workspace else None
        if not paths or (project and paths == [project.path]):
            return
        name = paths[0].name if len(paths) == 1 else plural(len(paths), "file")
        if project and is_draft(project.path) and paths in (self._opened_from, _files(project)):
            self._show_status(f"{name} is already open. Close it first to start afresh.")
            return
        if self.opener.worker.busy:
            self._show_status("Another file is still opening.")
            return
        if self._put_off(partial(self.open_paths, paths, detect)):
            return
        self._detect_on = paths if detect else None
        self.statusBar().showMessage(f"Opening {name}…")
        self.opener.open(paths)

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
        if paths:
            event.acceptProposedAction()
            # A dialog opened during the drop would hold up the file manager.
            QTimer.singleShot(0, self, partial(self._take_dropped, paths))

    def _take_dropped(self, paths: list[Path]) -> None:
        work, paths = self.workspace, _without_sidecars(paths)
        suffix = paths[0].suffix.lower()
        if work and suffix in vector_files.SUFFIXES:
            work.imports.read_boxes(paths[0])
        elif work and suffix != SUFFIX and not work.session.is_one_scene:
            add, question = "Add to this job", "Add this imagery to the job, or start a new one?"
            answer = ask_to_choose(self, question, [add, "Start a new job"])
            if answer == add:
                work.session.edit(lambda _: work.scene_commands.add(paths))
            elif answer:
                self.open_paths(paths)
        else:
            self.open_paths(paths)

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
        add("&File", "file.open_folder", "Open a folder…", "Ctrl+F", self._ask_for_folder)
        self.menus.menu("&File/Open recent").aboutToShow.connect(self._list_recent)
        add("&File", "file.resume", "Resume unsaved work", "Ctrl+Shift+O", self._offer_drafts)
        add(
            "&File",
            "file.queue",
            "Detect on a folder, scene by scene…",
            "Ctrl+Shift+F",
            self._show_queue,
        )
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
        for title, key in KEYS.items():
            toggle = partial(self._toggle_panel, title)
            add("&View", f"panel.{title.name.lower()}", f"{title} panel", key, toggle)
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

    def _offer_job_panels(self) -> None:
        """Only when the need for one changes, so that a panel that was closed stays closed."""
        needed = self.workspace.job_panels if self.workspace else {}
        for title, is_of_use in needed.items() - self._job_panels.items():
            self.docks.offer(title, is_of_use)
        self._job_panels = needed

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
        kind, suffixes = "Scenes and projects", (*dataset.SUFFIXES, SUFFIX)
        self.open_paths(
            _without_sidecars(ask_for_files(self, self.settings, "Open", kind, suffixes))
        )

    def _ask_for_folder(self) -> None:
        self.open_paths(ask_for_folder(self, self.settings, "Open a folder of scenes"))

    def _saved(self, key: str) -> QByteArray:
        value = self.settings.value(key)
        return value if isinstance(value, QByteArray) else QByteArray()

    def _list_recent(self) -> None:
        menu = self.menus.menu("&File/Open recent")
        menu.clear()
        for name in recent_paths(self.settings):
            menu.addAction(name.replace("&", "&&"), partial(self.open_path, Path(name)))

    def _opened(self, project: Project, paths: list[Path], is_fresh: bool) -> None:
        former = self.workspace.session.project if self.workspace else None
        left_unsaved = former and is_draft(former.path) and former.has_edits
        self._put_away()
        self._opened_from, self._is_fresh = paths, is_fresh
        remember(self.settings, paths[0] if len(paths) == 1 else None)
        self.workspace = workspace = Workspace(project, self, self.settings)
        workspace.session.failed.connect(self.complain)
        workspace.session.status_posted.connect(self._show_status)
        workspace.session.file_moved.connect(self._warn)
        workspace.session.survey_changed.connect(self._offer_job_panels)
        workspace.panel_requested.connect(self.docks.bring_up)
        workspace.project_moved.connect(self._project_moved)
        self._middle.addWidget(workspace.map_area, 1)
        self.statusBar().addPermanentWidget(workspace.readouts)
        self.docks.fill(workspace.panels, workspace.canvas)
        self._show_workspace()
        self.statusBar().clearMessage()
        if left_unsaved or self.draft_bar.isVisible():
            self.draft_bar.refresh()
        workspace.canvas.setFocus()
        if paths == self._detect_on:
            workspace.run()

    def _show_status(self, text: str) -> None:
        self.statusBar().showMessage(text, 20_000)

    def _project_moved(self, path: Path | None) -> None:
        remember(self.settings, path)
        self._set_title()

    def _set_title(self) -> None:
        path = self.workspace.session.project.path if self.workspace else None
        name = path and (f"{path.stem} (unsaved)" if is_draft(path) else path.name)
        self.setWindowTitle(f"{name} – Skytally" if name else "Skytally")

    def _show_workspace(self) -> None:
        is_open = self.workspace is not None
        self.welcome.show_recent(recent_paths(self.settings))
        self.welcome.setVisible(not is_open)
        if is_open:
            self.docks.show(self._saved("docks"))
            self._job_panels = {}
            self._offer_job_panels()
        else:
            self.docks.hide()
        self.menus.attach(self.workspace)
        self._set_title()

    def _put_away(self) -> None:
        """Close the project. A draft is deleted only if nothing would be lost with it."""
        workspace, self.workspace = self.workspace, None
        if workspace is None:
            return
        self.settings.setValue("docks", self.docks.saved_state())
        project = workspace.session.project
        is_sample = _files(project) == [SAMPLE]
        self.docks.fill({}, None)
        workspace.close()
        is_untouched = self._is_fresh and not project.history.steps
        if project.path and not project.has_edits and (is_sample or is_untouched):
            discard_draft(project.path)
