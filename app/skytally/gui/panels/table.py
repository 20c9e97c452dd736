"""The table of objects."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from skytally.geo.boxes import Flags, Indices
from skytally.gui.background import Debouncer
from skytally.gui.panels.id_model import ClassChoice, IdModel, Index, SelectionLink
from skytally.gui.reviewer import Decision
from skytally.gui.session import Session
from skytally.gui.widgets import plain_label
from skytally.project.objects import REJECTED, STATUS_NAMES
from skytally.project.project import Project

TITLES = (
    "Id",
    "Class",
    "Score",
    "Length (m)",
    "Width (m)",
    "Azimuth (°)",
    "Status",
    "Model",
    "Site",
    "Note",
)
ID, CLASS, SCORE, LENGTH, WIDTH, AZIMUTH, STATUS, MODEL, SITE, NOTE = range(len(TITLES))
_FORMATS = {ID: "{}", SCORE: "{:.2f}", LENGTH: "{:.1f}", WIDTH: "{:.1f}", AZIMUTH: "{:.0f}"}
_EXACT_UP_TO = 20_000


def _column(project: Project, ids: Indices, column: int) -> np.ndarray:
    objects = project.columns
    if column in (LENGTH, WIDTH, AZIMUTH):
        return project.measure(ids, exact=len(ids) <= _EXACT_UP_TO)[column - LENGTH]
    if column == SITE:
        names = {s.number: site.name for site in project.sites for s in site.surveys.values()}
        return np.array([names.get(n) for n in objects.surveys[ids].tolist()], dtype=object)
    if column == CLASS:
        return np.array(project.class_table, dtype=object)[objects.classes[ids]]
    if column == STATUS:
        return STATUS_NAMES[objects.states[ids]]
    if column == MODEL:
        return project.models(ids)
    if column == NOTE:
        return np.array([project.note(i) for i in ids.tolist()], dtype=object)
    return objects.rows["score"][ids] if column == SCORE else ids


def _sorted(project: Project, ids: Indices, column: int, descending: bool) -> Indices:
    keys = _column(project, ids, column)
    if keys.dtype == object:
        places = {
            text: i for i, text in enumerate(sorted(set(keys), key=lambda t: (t or "").casefold()))
        }
        keys = np.fromiter(map(places.__getitem__, keys), np.intp, len(keys))
    return ids[np.argsort(-keys if descending else keys, kind="stable")]


class ObjectModel(IdModel):
    columns = len(TITLES)
    _PAGE = 32

    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(session, parent)
        self._pages: dict[tuple[int, int], list[str]] = {}

    def set_ids(self, ids: Indices) -> None:
        self._pages.clear()
        if not np.array_equal(ids, self.ids):
            super().set_ids(ids)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == _ALIGNMENT:
            return _RIGHT if section in _FORMATS else _LEFT
        return TITLES[section] if orientation == Qt.Orientation.Horizontal and role == 0 else None

    def data(self, index: Index, role: int = 0) -> object:
        if role == 0:  # compared as numbers: Qt asks seven times for each cell
            page, row = divmod(index.row(), self._PAGE)
            if (page, index.column()) not in self._pages:
                self._pages[page, index.column()] = self._texts(page, index.column())
            return self._pages[page, index.column()][row]
        return _RIGHT if role == _ALIGNMENT and index.column() in _FORMATS else None

    def _texts(self, page: int, column: int) -> list[str]:
        ids = self.ids[page * self._PAGE : (page + 1) * self._PAGE]
        values = _column(self.session.project, ids, column).tolist()
        if column in _FORMATS:
            return ["" if np.isnan(value) else _FORMATS[column].format(value) for value in values]
        return [" ".join((value or "").split()) for value in values]


_ALIGNMENT = int(Qt.ItemDataRole.TextAlignmentRole)
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class TablePanel(QWidget):
    search_submitted = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._worker = session, session.new_worker()
        self.class_box, self.status_box = ClassChoice(session, "All classes"), QComboBox()
        self.status_box.addItem("Any status")
        for state, name in list(enumerate(STATUS_NAMES))[1:]:
            self.status_box.addItem(name, state)
        self.search = QLineEdit(
            placeholderText="Find an id, or words in a note", clearButtonEnabled=True
        )
        self.count = plain_label(quiet=True)
        self.view = QTableView(sortingEnabled=True, showGrid=False, wordWrap=False)
        self.model = ObjectModel(session, self)
        self._link = SelectionLink(self.view, self.model)
        self.view.setAlternatingRowColors(True)
        self.view.setStyleSheet("QTableView::item { padding: 0 8px }")
        self.view.sortByColumn(ID, Qt.SortOrder.AscendingOrder)
        rows, header = self.view.verticalHeader(), self.view.horizontalHeader()
        rows.hide()
        rows.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setStyleSheet("QHeaderView::section { padding: 2px 8px }")
        header.setDefaultSectionSize(108)
        header.resizeSection(ID, 80)
        header.resizeSection(CLASS, 130)
        header.resizeSection(SITE, 160)
        header.hideSection(SITE)

        filters, layout = QHBoxLayout(), QVBoxLayout(self)
        for widget in (self.class_box, self.status_box, self.search, self.count):
            filters.addWidget(widget)
        layout.addLayout(filters)
        layout.addWidget(self.view)
        layout.setContentsMargins(4, 4, 4, 0)
        layout.setSpacing(4)

        # The map comes first; the table follows once the changes pause.
        self.timer = Debouncer(self, 120, self._query)
        for signal in (
            session.shown_changed,
            self.class_box.activated,
            self.status_box.activated,
            self.search.textChanged,
            header.sortIndicatorChanged,
        ):
            signal.connect(self._soon)
        self.search.returnPressed.connect(self._select_found)
        self.view.doubleClicked.connect(lambda: session.reveal_requested.emit(session.selection))

    def changeEvent(self, event: QEvent) -> None:
        if (
            event.type() == QEvent.Type.PaletteChange
        ):  # a style sheet keeps the colours it first met
            for widget in (self.view, self.view.horizontalHeader()):
                widget.setStyleSheet(widget.styleSheet())

    def showEvent(self, _: QShowEvent) -> None:
        self._soon()

    @property
    def is_reviewing(self) -> bool:
        return self.view.hasFocus()

    def decide(self, decision: Decision) -> None:
        """On the selection, and then on down the table."""
        row, ids = self._link.row_in_hand(), self.model.ids
        self._session.decide(decision)
        if row is not None and row + 1 < len(ids) and decision is not Decision.RESTORE:
            self._session.select([ids[row + 1]])
            self._session.reveal_requested.emit(self._session.selection)

    def select_all(self) -> None:
        self._session.select(np.sort(self.model.ids))

    def _select_found(self) -> None:
        # Not the table's rows, which lag behind the typing.
        ids = np.flatnonzero(self._listed() & self._session.shown)
        self._session.select(ids)
        self._session.reveal_requested.emit(ids)
        self.search_submitted.emit(self.search.text())

    def _soon(self) -> None:
        if not self.timer.isActive():
            self.timer.start()

    def _listed(self) -> Flags:
        session, objects = self._session, self._session.objects
        state = self.status_box.currentData()
        label = self.class_box.currentData()
        words = self.search.text().strip()
        listed = session.shown.copy() if state != REJECTED else session.of_date()
        if state is not None:
            listed &= objects.states == state
        if label is not None:
            listed &= objects.classes == label
        if words:
            notes = session.project.notes
            matching = [i for i, note in notes.items() if words.casefold() in note.casefold()]
            number = words.removeprefix("#")
            matching += [int(number)] if number.isdecimal() and len(number) < 10 else []
            listed &= np.isin(np.arange(len(listed)), matching)
        return listed

    def _query(self) -> None:
        if not self.isVisible():
            return
        project, header = self._session.project, self.view.horizontalHeader()
        descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        self.view.setColumnHidden(SITE, len(project.sites) == 1)
        ids = np.flatnonzero(self._listed())
        self._worker.replace(
            partial(_sorted, project, ids, header.sortIndicatorSection(), descending),
            self._fill,  # even if an edit came meanwhile, so that the table grows during a run
            self._session.failure_handler(),
        )

    def _fill(self, ids: Indices) -> None:
        place = self.view.verticalScrollBar().value()
        self.model.set_ids(ids)
        self.view.verticalScrollBar().setValue(place)
        self._link.mirror()
        self.view.viewport().update()
        self.count.setText(f"{len(ids):,} listed")
