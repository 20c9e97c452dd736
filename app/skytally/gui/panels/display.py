"""Bands and contrast for the eye. The model never sees these."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFormLayout, QPushButton, QSlider, QVBoxLayout, QWidget

from skytally.gui.canvas.imagery import Imagery, Style
from skytally.gui.dialogs.scene_settings import BandPicker
from skytally.gui.panels.plot import Plot
from skytally.gui.session import Session
from skytally.gui.widgets import plain_label
from skytally.raster.base import Raster

_BAND_COLOURS = ("#d55e00", "#009e73", "#0072b2")
# The axis runs from the model's black point, 0, to its white point, 1, and a little beyond.
_EDGES = np.linspace(-0.125, 1.375, 97)


class DisplayPanel(QWidget):
    def __init__(self, session: Session, imagery: Imagery) -> None:
        super().__init__()
        self._session = session
        self._imagery = imagery
        self._worker = session.new_worker()
        self._worker.failed.disconnect()  # the map reports a damaged scene, once
        self._chosen_bands: tuple[int, ...] | None = None
        self._plot: Plot | None = None
        self.bands = BandPicker()
        self.brightness = QSlider(Qt.Orientation.Horizontal)
        self.brightness.setRange(-100, 100)
        self.levels = pg.LinearRegionItem(
            (0, 1),
            brush=(128, 128, 128, 40),
            pen=pg.mkPen("#888", width=3),
            bounds=(_EDGES[0], _EDGES[-1]),
            swapMode="block",
        )
        self.reset_button = QPushButton("Reset")

        form, self._layout = QFormLayout(), QVBoxLayout(self)
        form.addRow("Bands", self.bands)
        form.addRow("Brightness", self.brightness)
        self._layout.addWidget(
            plain_label(
                "Drag the histogram's edges to set black and white. Results never change.",
                wrap=True,
                quiet=True,
            )
        )
        self._layout.addLayout(form)
        self._layout.addWidget(self.reset_button)
        self._layout.addStretch()

        self.bands.bands_changed.connect(self._choose_bands)
        self.levels.sigRegionChanged.connect(self._restyle)
        self.brightness.valueChanged.connect(self._restyle)
        self.reset_button.clicked.connect(self._reset)
        session.survey_changed.connect(self._load)

    def showEvent(self, _: QShowEvent) -> None:
        if self._plot is None:  # made late, as most users never open this panel
            self._plot = Plot()
            self._plot.setFixedHeight(130)
            self._plot.getPlotItem().showAxes(False)
            self._layout.insertWidget(1, self._plot)
        self._load()

    def _reset(self) -> None:
        self.levels.setRegion((0, 1))
        self.brightness.setValue(0)
        self._choose_bands(None)

    def _choose_bands(self, bands: tuple[int, ...] | None) -> None:
        self._chosen_bands = bands and tuple(bands)
        self._restyle()
        self._load()

    def _load(self) -> None:
        survey, bands = self._session.survey, self._chosen_bands

        def read() -> tuple[Raster, list[np.ndarray]]:
            raster = self._session.files.open(survey, bands)
            planes = zip(raster.samples, raster.stretch.low, raster.stretch.high, strict=True)
            return raster, [
                np.histogram((v - low) / (high - low), _EDGES)[0] for v, low, high in planes
            ]

        if self.isVisible():
            self._worker.replace(read, self._loaded)

    def _loaded(self, result: tuple[Raster, list[np.ndarray]]) -> None:
        raster, histograms = result
        if self._plot is None or self._worker.busy:  # a later choice is on its way
            return
        self.bands.show_bands(raster.bands.indexes, raster.band_count)
        self._plot.clear()
        colours = _BAND_COLOURS if len(histograms) == 3 else ["#888"]
        for counts, colour in zip(histograms, colours, strict=True):
            self._plot.plot(_EDGES, np.sqrt(counts), stepMode="center", pen=pg.mkPen(colour))
        self._plot.addItem(self.levels)

    def _restyle(self) -> None:
        black, white = self.levels.getRegion()
        gamma = 3 ** (-self.brightness.value() / 100)
        self._imagery.restyle(Style(self._chosen_bands, black, max(white, black + 0.01), gamma))
