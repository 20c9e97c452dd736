"""Small questions, and where file dialogs start."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QLabel, QWidget


def last_folder(settings: QSettings) -> Path:
    folder = Path(str(settings.value("folder", Path.home())))
    return folder if folder.is_dir() else Path.home()


def ask_for_file(
    parent: QWidget, settings: QSettings, title: str, kind: str, suffixes: Sequence[str]
) -> Path | None:
    patterns = " ".join(f"*{suffix}" for suffix in suffixes)
    filters = f"{kind} ({patterns});;All files (*)"
    name, _ = QFileDialog.getOpenFileName(parent, title, str(last_folder(settings)), filters)
    if name:
        settings.setValue("folder", str(Path(name).parent))
    return Path(name) if name else None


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
