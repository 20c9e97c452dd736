"""Asks where and how to export."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from skytally.errors import AlreadyExists, SkytallyError
from skytally.geo.crs import BallparkShift
from skytally.gui.dialogs.questions import ask_for_ballpark
from skytally.gui.session import Session, date_text
from skytally.gui.widgets import Notice, confirm, plain_label
from skytally.vector.formats import FORMATS, Export, Format

_SUFFIXES = {suffix: entry for entry in FORMATS for suffix in entry.suffixes}


class ExportDialog(QDialog):
    """When it is accepted, `export` is checked and ready to write."""

    export: Export

    def __init__(
        self,
        session: Session,
        settings: QSettings,
        folder: Path,
        parent: QWidget,
        changes: dict[str, int] | None = None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self._settings = settings
        self._project, self._changes = session.project, changes
        self._georeference = session.georeference
        in_each_crs = {s.georeference.crs: s.georeference for s in session.project.surveys}
        self._georeferences = list(in_each_crs.values())
        self.date_box, self._objects = QComboBox(), plain_label(wrap=True)
        self.date_box.addItem("All dates")
        for date in session.project.dates:
            self.date_box.addItem(date_text(date), date)
        self._folder = folder
        self.format_box = QComboBox()
        self.shape_box = QComboBox()
        self.notice = Notice()
        self.format_box.addItems([entry.title for entry in FORMATS])
        self.format_box.setCurrentText(str(settings.value("format", "")))
        self.shape_box.addItems(["Rotated boxes", "Centre points"])
        self.path_edit = QLineEdit(
            str(folder / f"{session.name}{'-changes' if changes else ''}{self._format.suffixes[0]}")
        )
        self.path_edit.setMinimumWidth(380)
        self.crs_edit, self.rejected_box = QLineEdit(), QCheckBox("Include rejected objects")
        self.grids_box = QCheckBox()
        browse = QPushButton("Browse…", autoDefault=False)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.export_button = buttons.addButton("Export", QDialogButtonBox.ButtonRole.AcceptRole)

        place, form = QHBoxLayout(), QFormLayout(self)
        place.addWidget(self.path_edit)
        place.addWidget(browse)
        form.addRow("Objects", self._objects)
        form.addRow("Date", self.date_box)
        form.setRowVisible(self.date_box, len(session.project.dates) > 1 and not changes)
        form.addRow("Format", self.format_box)
        form.addRow("File", place)
        form.addRow("CRS", self.crs_edit)
        form.addRow("", self.grids_box)
        form.addRow("Shapes", self.shape_box)
        form.addRow("", self.rejected_box)
        form.setRowVisible(self.rejected_box, not changes)
        form.addRow(self.notice)
        form.addRow(buttons)
        self._form = form
        self.export_button.setDefault(True)  # only now that it is in the dialog
        self.path_edit.setFocus()

        self.format_box.activated.connect(self._rename_for_format)
        self.format_box.currentIndexChanged.connect(self._offer_crs)
        self.crs_edit.editingFinished.connect(self._offer_grids)
        self.path_edit.textChanged.connect(self._follow_extension)
        browse.clicked.connect(self._browse)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.date_box.currentIndexChanged.connect(self._describe)
        self._describe()
        self._offer_crs()

    @property
    def date(self) -> str | None:
        """None stands for all."""
        return self.date_box.currentData()

    @property
    def _format(self) -> Format:
        return FORMATS[self.format_box.currentIndex()]

    def _describe(self) -> None:
        dates = self._project.dates if self.date is None else [self.date]
        counts = Counter(self._changes)
        for date in [] if self._changes else dates:
            counts.update(self._project.counts(date))
        listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        if listed and len(dates) > 1 and not self._changes:
            listed += f", over {len(dates):,} dates"
        self._objects.setText(listed or "None pass the thresholds.")
        self.notice.show_lines(*self._project.caveats(self.date))

    def _path(self) -> Path:
        """With the chosen format's extension."""
        path = self._folder / Path(self.path_edit.text().strip() or "objects").expanduser()
        suffix = path.suffix.lower()
        if suffix in self._format.suffixes:
            return path
        return (
            path.parent
            / f"{path.stem if suffix in _SUFFIXES else path.name}{self._format.suffixes[0]}"
        )

    def _rename_for_format(self) -> None:
        self.path_edit.setText(str(self._path()))

    def _follow_extension(self, text: str) -> None:
        if entry := _SUFFIXES.get(Path(text.strip()).suffix.lower()):
            self.format_box.setCurrentIndex(FORMATS.index(entry))

    def _offer_crs(self) -> None:
        placed, fixed = bool(self._georeference.crs), self._format.lonlat_only
        self.crs_edit.setEnabled(placed and not fixed)
        if not self.crs_edit.isEnabled():
            self.crs_edit.clear()
        usual = f"The scene's ({self._georeference.crs_name})"
        if len(self._georeferences) > 1:
            usual = "WGS 84, as the sites differ"
        own = f"{usual}, or type a code such as EPSG:3857"
        self.crs_edit.setPlaceholderText(
            "None" if not placed else "WGS 84, as the format requires" if fixed else own
        )
        self._offer_grids()

    def _offer_grids(self) -> None:
        missing = None
        with suppress(SkytallyError):  # `accept` names it
            if crs := self._chosen().target_crs(self._georeference):
                missing = self._georeference.missing_grids(crs)
        if missing:
            self.grids_box.setText(
                f"Download the datum grid, for an accuracy of {missing.accuracy_m:g} m"
            )
            self.grids_box.setToolTip(", ".join(missing.urls))
        else:
            self.grids_box.setChecked(False)
        self._form.setRowVisible(self.grids_box, bool(missing))

    def _chosen(self) -> Export:
        crs, points = self.crs_edit.text().strip() or None, self.shape_box.currentIndex() == 1
        return Export(self._path(), self._format, crs, points)

    def _browse(self) -> None:
        kind = f"{self._format.title} (*{self._format.suffixes[0]})"
        options = QFileDialog.Option.DontConfirmOverwrite
        if name := QFileDialog.getSaveFileName(
            self, "Export", str(self._path()), kind, options=options
        )[0]:
            self.path_edit.setText(name)

    def accept(self) -> None:
        if export := self._checked(self._chosen()):
            # Only now, so that the download happens away from the GUI thread.
            self.export = replace(export, fetch_grids=self.grids_box.isChecked())
            self._settings.setValue("format", self._format.title)
            super().accept()

    def _checked(self, export: Export) -> Export | None:
        try:
            for georeference in self._georeferences:
                export.check(georeference)
        except AlreadyExists:
            files = [*export.files, export.path.with_suffix(".prj")]
            in_the_way = next((path for path in files if path.exists()), export.path)
            if confirm(self, f"{in_the_way.name} already exists. Replace it?", "Replace"):
                return self._checked(replace(export, overwrite=True))
        except BallparkShift as error:
            if ask_for_ballpark(self, error):
                return self._checked(export)
        except SkytallyError as error:
            self.notice.show_lines(str(error))
        else:
            return export
        return None
