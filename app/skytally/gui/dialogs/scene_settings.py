"""What the user can say about a scene: its pixel size, its CRS and its bands."""

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from skytally._util.words import plural
from skytally.errors import SkytallyError
from skytally.gui.dialogs.waiting import wait_for
from skytally.gui.widgets import Notice, plain_label
from skytally.raster.scene import Scene, SceneOptions


class BandPicker(QWidget):
    bands_changed = Signal(tuple)

    def __init__(self) -> None:
        super().__init__()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.boxes = [QSpinBox(prefix=f"{colour} ", minimum=1) for colour in "RGB"]
        self.setEnabled(False)
        for box in self.boxes:
            layout.addWidget(box)
            box.valueChanged.connect(lambda: self.bands_changed.emit(self.chosen()))

    def show_bands(self, bands: tuple[int, ...], band_count: int) -> None:
        self.setEnabled(band_count > 1)
        with QSignalBlocker(self):
            for box, band in zip(self.boxes, bands * 3, strict=False):
                box.setMaximum(band_count)
                box.setValue(band)

    def chosen(self) -> tuple[int, ...]:
        bands = tuple(box.value() for box in self.boxes)
        return bands[:1] if len(set(bands)) == 1 else bands


class SceneSettings(QDialog):
    """When it is accepted, `options` holds the new settings."""

    options: SceneOptions

    def __init__(self, scene: Scene, others: int, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Scene settings")
        self._scene, georeference, options = scene, scene.georeference, scene.options
        self.gsd = QDoubleSpinBox(decimals=3, maximum=1000, singleStep=0.05, suffix=" m")
        self.gsd.setSpecialValueText("From the CRS" if georeference.crs else "Unknown")
        self.gsd.setValue(options.gsd or 0)
        self.crs = QLineEdit(
            options.crs or "",
            placeholderText=georeference.crs_name if georeference.crs else "For example EPSG:32633",
        )
        self.crs.setEnabled(georeference.method != "nothing" and not georeference.rpcs)
        self.bands, self.notice = BandPicker(), Notice()
        self.bands.show_bands(scene.bands.indexes, scene.band_count)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

        size = (
            f"{georeference.width:,} × {georeference.height:,} pixels, {scene.band_count} band(s)"
        )
        form = QFormLayout(self)
        form.addRow(plain_label(f"{scene.path.name}\n{size}, placed by {georeference.method}."))
        if others:
            also = f"What you change here also goes for {plural(others, 'other scene')}."
            form.addRow(plain_label(also, quiet=True))
        form.addRow("Pixel size", self.gsd)
        form.addRow(
            "",
            plain_label("A car is about 4.5 m long: if it spans 15 pixels, enter 0.3.", quiet=True),
        )
        form.addRow("CRS", self.crs)
        form.addRow("Bands for the model", self.bands)
        form.addRow(self.notice)
        form.addRow(buttons)

    def accept(self) -> None:
        bands = self.bands.chosen()
        stated = (
            bands != self._scene.bands.indexes
            or self._scene.bands.guessed
            or self._scene.options.bands
        )
        self.options = SceneOptions(
            self.gsd.value() or None, self.crs.text().strip() or None, bands if stated else None
        )
        try:
            wait_for(self, "Opening…", lambda: Scene(self._scene.path, self.options).close())
        except SkytallyError as error:
            self.notice.show_lines(str(error))
            return
        super().accept()
