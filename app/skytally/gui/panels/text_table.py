"""A read-only table of texts."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractTableModel, QObject, Qt
from PySide6.QtWidgets import QAbstractItemView, QTableView

from skytally.gui.panels.id_model import ROOT, Index

_ALIGNMENT = int(Qt.ItemDataRole.TextAlignmentRole)
_SIDES = [
    side | Qt.AlignmentFlag.AlignVCenter
    for side in (Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight)
]


class _Texts(QAbstractTableModel):
    def __init__(self, parent: QObject, text_columns: int) -> None:
        super().__init__(parent)
        self._text_columns = text_columns
        self.headings: Sequence[str] = ()
        self.rows: Sequence[Sequence[str]] = ()

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.headings)

    def headerData(self, section: int, _: Qt.Orientation, role: int = 0) -> object:
        if role == 0 and section < len(self.headings):
            return self.headings[section]
        return _SIDES[section >= self._text_columns] if role == _ALIGNMENT else None

    def data(self, index: Index, role: int = 0) -> object:
        if role == 0:
            return self.rows[index.row()][index.column()]
        return _SIDES[index.column() >= self._text_columns] if role == _ALIGNMENT else None


class TextTable(QTableView):
    def __init__(self, narrowest: int = 40, text_columns: int = 1) -> None:
        """The columns after the first `text_columns` hold numbers."""
        super().__init__(showGrid=False, wordWrap=False)
        self.texts = _Texts(self, text_columns)
        self.setModel(self.texts)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setAlternatingRowColors(True)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setResizeContentsPrecision(30)
        self.horizontalHeader().setMinimumSectionSize(narrowest)

    def show_texts(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        same_shape = (len(headings), len(rows)) == (len(self.texts.headings), len(self.texts.rows))
        if same_shape:  # a reset would drop the selection
            self.texts.headings, self.texts.rows = headings, rows
        else:
            self.texts.beginResetModel()
            self.texts.headings, self.texts.rows = headings, rows
            self.texts.endResetModel()
        self.resizeColumnsToContents()
        self.horizontalHeader().viewport().update()
        self.viewport().update()

    def selected_rows(self) -> list[int]:
        return sorted(index.row() for index in self.selectionModel().selectedRows())
