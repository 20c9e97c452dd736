"""The queue: a folder of scenes, searched one after another."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QStyle,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from skytally._util.files import make_folder
from skytally._util.words import plural, tally
from skytally.catalog.models import find_model, list_models
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.gui.background import Worker
from skytally.gui.dialogs.questions import last_folder
from skytally.gui.widgets import (
    Notice,
    describe,
    device_choice,
    plain_label,
    plain_tip,
    thorough_choice,
)
from skytally.project.scenes import find_scenes
from skytally.vector.formats import FORMATS
from skytally.workflows.batch import PROJECT_FORMAT, BatchDetector, name_outputs
from skytally.workflows.search import RunSettings, Searcher

_FAILED = "Failed. "


class QueueDialog(QDialog):
    open_requested = Signal(Path)

    def __init__(self, settings: QSettings, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Detect on a folder, scene by scene")
        self._settings = settings
        self.worker = Worker(self)
        self._paths: list[tuple[Path, Path]] = []
        self._stopping, self._failures = False, 0
        self.scenes_edit = QLineEdit()
        self.results_edit = QLineEdit(placeholderText="A folder named results, among the scenes")
        self.model_box = QComboBox()
        self.format_box = QComboBox()
        self.device_box, self.thorough_box = device_choice(), thorough_choice()
        self.notice = Notice()
        self.format_box.addItem("Projects, to review and export later", PROJECT_FORMAT)
        for entry in FORMATS:
            self.format_box.addItem(entry.title, entry.name)
        self.list = QTreeWidget()
        self.list.setRootIsDecorated(False)
        self.list.setHeaderLabels(["Scene", "Result"])
        self.list.setColumnWidth(0, 200)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.start_button = buttons.addButton("Start", QDialogButtonBox.ButtonRole.ActionRole)

        form = QFormLayout(self)
        form.addRow("Scenes in", self._with_browser(self.scenes_edit))
        form.addRow("Results to", self._with_browser(self.results_edit))
        form.addRow("Model", self.model_box)
        form.addRow("Device", self.device_box)
        form.addRow("", self.thorough_box)
        form.addRow("Format", self.format_box)
        form.addRow(self.list)
        form.addRow(
            plain_label(
                "Scenes finished with these settings are skipped. "
                "Double-click a project to open it. The queue goes on if you close this window.",
                wrap=True,
                quiet=True,
            )
        )
        form.addRow(self.notice)
        form.addRow(buttons)
        self.start_button.setDefault(True)
        self.resize(720, 480)
        self.start_button.clicked.connect(self._start_or_stop)
        buttons.rejected.connect(self.reject)  # only hides it: the queue goes on
        self.list.itemDoubleClicked.connect(self._open)

    def showEvent(self, _: QShowEvent) -> None:
        """Models may have been added or taught since it was last open."""
        chosen = self.model_box.currentText() or str(self._settings.value("model", ""))
        self.model_box.clear()
        self.model_box.addItems([model.card.id for model in list_models()[0]])
        self.model_box.setCurrentText(chosen)

    def shut_down(self) -> None:
        self._stopping = True
        self.worker.close()

    def _with_browser(self, edit: QLineEdit) -> QHBoxLayout:
        def browse() -> None:
            start = edit.text() or str(last_folder(self._settings))
            edit.setText(
                QFileDialog.getExistingDirectory(self, "Choose a folder", start) or edit.text()
            )

        row, button = QHBoxLayout(), QPushButton("Browse…", autoDefault=False)
        row.addWidget(edit)
        row.addWidget(button)
        button.clicked.connect(browse)
        return row

    def _start_or_stop(self) -> None:
        self._stopping = self.worker.busy
        if self._stopping:
            return
        folder = Path(self.scenes_edit.text().strip()).expanduser()
        format_name = self.format_box.currentData()
        try:
            if not (self.scenes_edit.text().strip() and folder.is_dir()):
                raise SkytallyError("Choose the folder that holds the scenes.")
            scenes, model = find_scenes([folder]), find_model(self.model_box.currentText())
            results = make_folder(
                folder / Path(self.results_edit.text().strip() or "results").expanduser()
            )
            self._paths = list(zip(scenes, name_outputs(scenes, results, format_name), strict=True))
        except SkytallyError as error:
            self.notice.show_lines(str(error))
            return
        self.notice.show_lines()
        self._failures = 0
        self.list.clear()
        self.list.addTopLevelItems([QTreeWidgetItem([scene.name, "Waiting"]) for scene in scenes])
        self.start_button.setText("Stop")
        device, thorough = self.device_box.currentData(), self.thorough_box.isChecked()
        searcher = Searcher(RunSettings(model, device=device, thorough=thorough))
        work = partial(self._work, BatchDetector(searcher, format=format_name))
        self.worker.submit(work, self._ended, self._ended)

    def _work(self, batch: BatchDetector) -> None:
        batch.searcher.load()
        for row, (scene, target) in enumerate(self._paths):
            if self._stopping:
                return
            try:
                self._report(
                    row,
                    "Already done."
                    if batch.is_finished(scene, target)
                    else self._detect(batch, row, scene, target),
                )
            except SkytallyError as error:
                self._report(row, _FAILED + describe(error).replace(str(scene), "It"))

    def _detect(self, batch: BatchDetector, row: int, scene: Path, target: Path) -> str:
        remarks = []

        def watch(pipeline: Pipeline) -> Iterator[TileResult]:
            remarks.extend([pipeline.scale.warning or "", *pipeline.scene.remarks])
            for done, result in enumerate(pipeline):
                if self._stopping:
                    pipeline.stop()
                self._report(row, f"{done / len(pipeline):.0%}")
                yield result

        outcome = batch.detect([scene], target, watch)
        result = tally(outcome.project.counts()) if outcome.finished else "Stopped"
        return " ".join([f"{result}.", *remarks, *outcome.remarks]).strip()

    def _report(self, row: int, text: str) -> None:
        self.worker.post(partial(self._show, row, text))

    def _show(self, row: int, text: str) -> None:
        if item := self.list.topLevelItem(row):
            item.setText(1, text)
            item.setToolTip(1, plain_tip(text))
            if text.startswith(_FAILED):
                self._failures += 1
                item.setIcon(
                    1, self.style().standardIcon(QStyle.StandardPixmap.SP_MessageBoxWarning)
                )
            self.list.resizeColumnToContents(1)

    def _ended(self, error: Exception | None) -> None:
        self.start_button.setText("Start")
        self.notice.show_lines(
            describe(error) if error else None,
            f"{plural(self._failures, 'scene')} failed." if self._failures else None,
        )

    def _open(self, item: QTreeWidgetItem) -> None:
        target = self._paths[self.list.indexOfTopLevelItem(item)][1]
        if target.suffix == f".{PROJECT_FORMAT}" and target.exists():
            self.open_requested.emit(target)
