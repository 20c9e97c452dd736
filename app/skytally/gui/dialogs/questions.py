"""Small questions, and where file dialogs start."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QLabel, QMessageBox, QWidget

from skytally.geo.crs import BallparkShift, allow_ballpark
from skytally.gui.widgets import confirm, describe, message_box
from skytally.project.import_absent import AbsentBoxes


def last_folder(settings: QSettings) -> Path:
    folder = Path(str(settings.value("folder", Path.home())))
    return folder if folder.is_dir() else Path.home()


def ask_for_file(
    parent: QWidget, settings: QSettings, title: str, kind: str, suffixes: Sequence[str]
) -> Path | None:
    start, filters = str(last_folder(settings)), _filters(kind, suffixes)
    name, _ = QFileDialog.getOpenFileName(parent, title, start, filters)
    return next(iter(_chosen(settings, [name])), None)


def ask_for_files(
    parent: QWidget, settings: QSettings, title: str, kind: str, suffixes: Sequence[str]
) -> list[Path]:
    start, filters = str(last_folder(settings)), _filters(kind, suffixes)
    return _chosen(settings, QFileDialog.getOpenFileNames(parent, title, start, filters)[0])


def ask_for_folder(parent: QWidget, settings: QSettings, title: str) -> list[Path]:
    """One folder, or none if the user cancels."""
    name = QFileDialog.getExistingDirectory(parent, title, str(last_folder(settings)))
    return _chosen(settings, [name])


def _filters(kind: str, suffixes: Sequence[str]) -> str:
    return f"{kind} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"


def _chosen(settings: QSettings, names: Sequence[str]) -> list[Path]:
    paths = [Path(name) for name in names if name]
    if paths:
        settings.setValue("folder", str(paths[0].parent))
    return paths


def ask_for_text(
    parent: QWidget,
    title: str,
    question: str,
    *,
    text: str = "",
    choices: Sequence[str] = (),
    free: bool = True,
) -> str | None:
    """None if the user cancels."""
    dialog = QInputDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setLabelText(question)
    if choices:
        dialog.setComboBoxItems(list(choices))
        dialog.setComboBoxEditable(free)
    if text:
        dialog.setTextValue(text)
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setWordWrap(True)
    dialog.resize(420, 0)
    answer = dialog.textValue().strip() if dialog.exec() else None
    dialog.deleteLater()
    return answer


def ask_for_class(parent: QWidget, title: str, classes: Sequence[str]) -> str | None:
    return ask_for_text(parent, title, "Choose a class, or type a new one.", choices=classes)


def ask_about_absent(parent: QWidget, error: AbsentBoxes) -> str | None:
    """One of `import_absent.ANSWERS`, or None if the user cancels."""
    text, answers = error.question, {"Keep them": "keep", f"Reject all {error.count:,}": "reject"}
    if 0 < error.inside < error.count:
        text += f"\n\nThe boxes that came back surround only {error.inside:,} of them."
        answers[f"Reject only {error.inside:,}"] = "inside"
    label = ask_to_choose(parent, text, list(answers))
    return label and answers[label]


def ask_to_choose(parent: QWidget, question: str, labels: Sequence[str]) -> str | None:
    """The label of the button that was pressed, or None for Cancel. The first is the default."""
    box = message_box(parent, QMessageBox.Icon.Question, question)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, False)
    buttons = {box.addButton(label, QMessageBox.ButtonRole.AcceptRole): label for label in labels}
    box.addButton(QMessageBox.StandardButton.Cancel)
    box.setDefaultButton(next(iter(buttons)))
    box.exec()
    box.deleteLater()
    return next((label for button, label in buttons.items() if button is box.clickedButton()), None)


def ask_for_ballpark(parent: QWidget, error: BallparkShift) -> bool:
    """Whether it is now allowed."""
    allow_ballpark(allowed := confirm(parent, describe(error), "Take them for the same"))
    return allowed
