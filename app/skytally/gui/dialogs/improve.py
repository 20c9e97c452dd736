"""Improve a model from corrections. `skytally improve` does the work, in a process of its own."""

import json
import sys
from pathlib import Path
from typing import Any

from PySide6.QtCore import QProcess, QSettings, Qt, Signal
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QPushButton,
    QSpinBox,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from skytally.catalog.models import free_id, list_models
from skytally.errors import SkytallyError
from skytally.gui.dialogs.questions import ask_for_file
from skytally.gui.widgets import Notice, plain_label
from skytally.project.store import SUFFIX
from skytally.training.needs import USUAL_MINUTES, require_torch

STEPS, PATIENCE_MS = 1000, 5000
_HOW = (
    "The model learns from cells marked as checked, and from the boxes that you accepted, rejected "
    "or drew. About a fifth of the checked ground is held out, to test it on."
)


class ImproveDialog(QDialog):
    saved = Signal(str)  # the new model's id

    def __init__(self, settings: QSettings, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Improve model from my corrections")
        self._settings, self._cancelled = settings, False
        self._offered: Path | None = None
        self.process = QProcess(self)
        self.projects, self.model_box, self.name_edit = QListWidget(), QComboBox(), QLineEdit()
        self.minutes = QSpinBox(minimum=1, maximum=120, value=USUAL_MINUTES, suffix=" min")
        self.progress, self.notice = QProgressBar(maximum=STEPS), Notice()
        self.outcome, self.results = plain_label(wrap=True), QTreeWidget()
        self.results.setRootIsDecorated(False)
        self.results.setHeaderLabels(["Class", "Held out", "AP50 before", "AP50 after", "Outcome"])
        models = [m for m in list_models()[0] if m.weights and not m.card.teaching]
        self.model_box.addItems([model.card.id for model in models])
        self.projects.setMaximumHeight(80)
        self._add_button = QPushButton("Add a project…", autoDefault=False)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.start_button = buttons.addButton("Start", QDialogButtonBox.ButtonRole.ActionRole)

        form = QFormLayout(self)
        form.addRow(plain_label(_HOW, wrap=True, quiet=True))
        form.addRow("Projects", self.projects)
        form.addRow("", self._add_button)
        form.addRow("Start from", self.model_box)
        form.addRow("New name", self.name_edit)
        form.addRow("Train for about", self.minutes)
        for widget in (self.progress, self.results, self.outcome, self.notice, buttons):
            form.addRow(widget)
        self.start_button.setDefault(True)
        self.progress.hide()
        self.results.hide()
        self.resize(600, 0)

        self.model_box.currentTextChanged.connect(self._suggest_name)
        self._add_button.clicked.connect(self._ask_for_project)
        self.start_button.clicked.connect(self._start_or_cancel)
        buttons.rejected.connect(self.reject)  # only hides it: training goes on
        self.process.readyReadStandardOutput.connect(self._read)
        self.process.finished.connect(self._ended)
        self.process.errorOccurred.connect(self._did_not_start)
        self._suggest_name()

    @property
    def running(self) -> bool:
        return self.process.state() != QProcess.ProcessState.NotRunning

    def offer(self, project: Path | None, model: str | None) -> None:
        """Starts the list with the project that is open."""
        if not self.running and project != self._offered:
            self._offered = project
            self.projects.clear()
            self.model_box.setCurrentText(model or "")
            if project:
                self._add(project)

    def shut_down(self) -> None:
        self._cancelled = True
        self.process.closeWriteChannel()
        if self.running and not self.process.waitForFinished(PATIENCE_MS):
            self.process.kill()
            self.process.waitForFinished()

    def _suggest_name(self) -> None:
        self.name_edit.setPlaceholderText(free_id(f"{self.model_box.currentText()}-improved"))

    def _add(self, path: Path) -> None:
        item = QListWidgetItem(path.stem, self.projects)
        item.setData(Qt.ItemDataRole.UserRole, str(path))
        item.setCheckState(Qt.CheckState.Checked)

    def _ask_for_project(self) -> None:
        if path := ask_for_file(self, self._settings, "Add a project", "Projects", [SUFFIX]):
            self._add(path)

    def _start_or_cancel(self) -> None:
        self._cancelled = self.running
        if self.running:
            self.process.closeWriteChannel()
            self.outcome.setText("Stopping…")
            return
        items = map(self.projects.item, range(self.projects.count()))
        ticked = (item for item in items if item.checkState() == Qt.CheckState.Checked)
        paths = [item.data(Qt.ItemDataRole.UserRole) for item in ticked]
        try:
            require_torch()
            if not paths:
                raise SkytallyError("Add a project that you have corrected.")
        except SkytallyError as error:
            self.notice.show_lines(str(error))
            return
        options = [
            f"--model={self.model_box.currentText()}",
            f"--name={self.name_edit.text().strip()}",
            f"--minutes={self.minutes.value()}",
        ]
        self.results.clear()
        self.results.hide()
        self.notice.show_lines()
        self.outcome.setText("Gathering the corrections…")
        self.progress.setValue(0)
        command = ["-P", "-X", "utf8", "-m", "skytally", "improve", "--piped"]
        self._set_running(True)
        self.process.start(sys.executable, [*command, *options, *paths])

    def _did_not_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._ended(-1)

    def _set_running(self, running: bool) -> None:
        self.progress.setVisible(running)
        self._suggest_name()
        self.start_button.setText("Cancel" if running else "Start")
        for widget in (
            self.projects,
            self._add_button,
            self.model_box,
            self.name_edit,
            self.minutes,
        ):
            widget.setEnabled(not running)

    def _read(self) -> None:
        while self.process.canReadLine():
            message = json.loads(bytes(self.process.readLine().data()))
            if "done" not in message:
                self._show_result(message)
            elif not self._cancelled:
                self.process.write(b"\n")
                self.progress.setValue(round(STEPS * message["done"]))
                stage = "Training" if message["done"] < 1 else "Testing"
                self.outcome.setText(f"{stage}… It goes on if you close this window.")

    def _show_result(self, result: dict[str, Any]) -> None:
        for row in result["classes"]:
            scores = ("–" if (ap := row[k]) is None else f"{ap:.2f}" for k in ("before", "after"))
            outcome = "Taught" if row["taught"] else "Left as it was"
            QTreeWidgetItem(self.results, [row["name"], f"{row['objects']:,}", *scores, outcome])
        self.results.resizeColumnToContents(0)
        self.results.setColumnWidth(0, max(120, self.results.columnWidth(0)))
        self.results.show()
        self.notice.show_lines(*result["remarks"])
        if result["model_id"]:
            self.outcome.setText(f"Saved as {result['model_id']}. It is now in the model choice.")
            self.saved.emit(result["model_id"])
        else:
            self.outcome.setText("Nothing got better, so no model was saved. Check more ground.")
        self.show()

    def _ended(self, code: int) -> None:
        self._set_running(False)
        errors = bytes(self.process.readAllStandardError().data()).decode(errors="replace")
        if self.results.topLevelItemCount():
            return
        self.outcome.setText("Cancelled. Nothing was saved." if self._cancelled else "")
        if not self._cancelled:
            lines = errors.strip().splitlines() or [f"Training stopped with code {code}."]
            self.notice.show_lines(lines[-1].removeprefix("skytally: "))
            self.show()
