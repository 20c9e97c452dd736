"""What the table and the gallery share: a list of ids, in step with the map's selection."""

import numpy as np
from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QSize,
)
from PySide6.QtWidgets import QAbstractItemView, QComboBox

from skytally.geo.boxes import Indices
from skytally.gui.session import Session
from skytally.gui.widgets import swatch

Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()
MOST_MIRRORED = 2000  # Qt's selection model crawls beyond this


class IdModel(QAbstractTableModel):
    columns = 1

    def __init__(self, session: Session, parent: QObject) -> None:
        super().__init__(parent)
        self.session = session
        self.ids: Indices = np.empty(0, np.intp)

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.ids)

    def columnCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else self.columns

    def data(self, index: Index, role: int = 0) -> object:
        return None

    def set_ids(self, ids: Indices) -> None:
        self.beginResetModel()
        self.ids = ids
        self.endResetModel()


class SelectionLink(QObject):
    def __init__(self, view: QAbstractItemView, model: IdModel) -> None:
        super().__init__(view)
        self._view, self._model, self._session = view, model, model.session
        self._mirroring = False
        view.setModel(model)
        view.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        view.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        view.setTabKeyNavigation(False)
        view.selectionModel().selectionChanged.connect(self._to_map)
        self._session.selection_changed.connect(self._from_map)

    def row_in_hand(self) -> int | None:
        """The last selected row, if the user is working in this view."""
        rows = self._selected_rows() if self._view.hasFocus() else []
        return max((part[-1] for part in rows), default=None)

    def _selected_rows(self) -> list[range]:
        selection = self._view.selectionModel().selection()
        parts = map(selection.at, range(selection.count()))
        return [range(part.top(), part.bottom() + 1) for part in parts]

    def _to_map(self) -> None:
        if self._mirroring:
            return
        parts = [self._model.ids[rows.start : rows.stop] for rows in self._selected_rows()]
        ids = np.unique(np.concatenate([self._model.ids[:0], *parts]))
        self._session.select(ids, self._view)
        if len(ids) == 1:
            self._session.reveal_requested.emit(ids)

    def _from_map(self, _: Indices, source: QObject | None) -> None:
        if source is not self._view and self._view.isVisible():
            self.mirror(scroll=True)

    def mirror(self, scroll: bool = False) -> None:
        model, selection = self._model, QItemSelection()
        chosen = np.zeros(len(self._session.objects), dtype=bool)
        chosen[self._session.selection] = True
        rows = np.flatnonzero(chosen[model.ids]).tolist() if chosen.any() else []
        for row in rows[:MOST_MIRRORED]:
            selection.select(model.index(row, 0), model.index(row, model.columns - 1))
        self._mirroring = True
        flags = QItemSelectionModel.SelectionFlag
        self._view.selectionModel().select(selection, flags.ClearAndSelect)
        if rows:
            self._view.setAutoScroll(scroll)
            self._view.selectionModel().setCurrentIndex(model.index(rows[0], 0), flags.NoUpdate)
            self._view.setAutoScroll(True)
        self._mirroring = False


class ClassChoice(QComboBox):
    """The project's classes, after an optional entry for all. The item data is the class number."""

    def __init__(self, session: Session, everything: str | None = None) -> None:
        super().__init__(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self._session, self._everything = session, everything
        self._listed: dict[str, str] | None = None
        self.setMaximumWidth(220)
        self.setIconSize(QSize(12, 12))  # or it grows taller with its first class
        session.project_edited.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        project = self._session.project
        if project.colours == self._listed:
            return
        self._listed, chosen = project.colours, self.currentText()
        self.blockSignals(True)
        self.clear()
        if self._everything:
            self.addItem(self._everything)
        for name, colour in self._listed.items():
            self.addItem(swatch(colour), name, project.class_table.index(name))
        self.setCurrentIndex(max(0, self.findText(chosen)))
        self.blockSignals(False)
