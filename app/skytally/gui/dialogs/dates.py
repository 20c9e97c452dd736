"""Asks for the dates of scenes that show the same ground differently."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from skytally.errors import SkytallyError
from skytally.gui.widgets import Notice, plain_label
from skytally.raster.dates import parse_date

DATE_FORMS = "2024-05-01, 2024-05 or 2024"
_WHY = (
    "These scenes show the same ground differently, and no date tells them apart. Give each its "
    "date, so that they are counted apart. They are joined into one mosaic only if you give them "
    "the very same day."
)


class DatesDialog(QDialog):
    """What is typed goes to all the selected scenes, and Enter moves on to the next without one."""

    dates: dict[Path, str]

    def __init__(self, paths: Sequence[Path], parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Dates")
        self.list, self.notice = QTreeWidget(), Notice()
        self.edit = QLineEdit(placeholderText=DATE_FORMS)
        self.list.setHeaderLabels(["Scene", "Date"])
        self.list.setRootIsDecorated(False)
        self.list.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that typing can follow a click
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        in_one_folder = len({path.parent for path in paths}) == 1
        self._rows = {
            path: QTreeWidgetItem(
                self.list, [str(Path(*path.parts[-1 if in_one_folder else -2 :]))]
            )
            for path in sorted(paths)
        }
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        form = QFormLayout(self)
        form.addRow(plain_label(_WHY, wrap=True))
        form.addRow(self.list)
        form.addRow("Date of the selected", self.edit)
        form.addRow(self.notice)
        form.addRow(buttons)
        self.resize(500, 380)

        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.edit.textEdited.connect(self._write)
        self.list.currentItemChanged.connect(lambda row: self.edit.setText(row.text(1)))
        self.list.itemClicked.connect(lambda: self.edit.setFocus())
        self.list.setCurrentItem(next(iter(self._rows.values())))
        self.edit.setFocus()

    def accept(self) -> None:
        self.dates = {}
        for path, row in self._rows.items():
            try:
                self.dates[path] = parse_date(row.text(1))
            except SkytallyError as error:
                self.notice.show_lines(row.text(1) and str(error))
                self.list.clearSelection()
                self.list.setCurrentItem(row)
                row.setSelected(True)
                self.edit.setFocus()
                return
        super().accept()

    def _write(self, text: str) -> None:
        for row in self.list.selectedItems():
            row.setText(1, text)


def ask_for_dates(parent: QWidget, paths: Sequence[str | Path]) -> dict[Path, str] | None:
    """None if the user cancels."""
    dialog = DatesDialog([Path(path) for path in paths], parent)
    accepted = dialog.exec()
    dialog.deleteLater()
    return dialog.dates if accepted else None
