"""What the user can say about a scene: its pixel size, its CRS and its bands."""

from PySide6.QtCore import Signal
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

from skytally.errors import SkytallyError
from skytally.gui.widgets import Notice, plain_label
from skytally.raster.scene import Scene, SceneOptions


class BandPicker(QWidget):
    bands_changed = Signal(tuple)

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self.boxes = [
            QSpinBox(prefix=f"{colour} ", minimum=1, maximum=scene.band_count) for colour in "RGB"
        ]
        self.show_bands(scene.bands.indexes)
        self.setEnabled(scene.band_count > 1)
        for box in self.boxes:
            layout.addWidget(box)
            box.valueChanged.connect(lambda: self.bands_changed.emit(self.chosen()))

    def show_bands(self, bands: tuple[int, ...]) -> None:
        for box, band in zip(self.boxes, bands * 3, strict=False):
            box.setValue(band)

    def chosen(self) -> tuple[int, ...]:
        bands = tuple(box.value() for box in self.boxes)
        return bands[:1] if len(set(bands)) == 1 else bands


class SceneSettings(QDialog):
    """When it is accepted, `scene` is the file opened with the new settings."""

    def __init__(self, scene: Scene, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Scene settings")
        self.scene, georeference, options = scene, scene.georeference, scene.options
        self.gsd = QDoubleSpinBox(decimals=3, maximum=1000, singleStep=0.05, suffix=" m")
        self.gsd.setSpecialValueText("From the CRS" if georeference.crs else "Unknown")
        self.gsd.setValue(options.gsd or 0)
        self.crs = QLineEdit(
            options.crs or "",
            placeholderText=georeference.crs_name if georeference.crs else "For example EPSG:32633",
        )
        self.crs.setEnabled(georeference.method != "nothing" and not georeference.rpcs)
        self.bands, self.notice = BandPicker(scene), Notice()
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
            bands != self.scene.bands.indexes
            or self.scene.bands.guessed
            or self.scene.options.bands
        )
        options = SceneOptions(
            self.gsd.value() or None, self.crs.text().strip() or None, bands if stated else None
        )
        try:
            self.scene = Scene(self.scene.path, options)
        except SkytallyError as error:
            self.notice.show_lines(str(error))
            return
        super().accept()
