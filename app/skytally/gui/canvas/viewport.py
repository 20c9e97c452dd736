"""The map between scene pixels and the screen at one moment."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QTransform

from skytally.geo.boxes import Floats
from skytally.raster.base import Bounds


@dataclass(frozen=True)
class Viewport:
    scale: Floats  # screen pixels to a scene pixel; y is negative for a south-up scene
    shift: Floats
    size: Floats

    def to_screen(self, pixels: Floats) -> Floats:
        return pixels * self.scale + self.shift

    def to_scene(self, screen: Floats) -> Floats:
        return (screen - self.shift) / self.scale

    @property
    def zoom(self) -> float:
        return float(self.scale[0])

    @property
    def centre(self) -> Floats:
        return self.to_scene(self.size / 2)

    @property
    def bounds(self) -> Bounds:
        left, top, right, bottom = (
            np.sort(self.to_scene(np.array([[0, 0], self.size])), axis=0).ravel().tolist()
        )
        return left, top, right, bottom

    @property
    def transform(self) -> QTransform:
        return QTransform(self.scale[0], 0, 0, self.scale[1], *self.shift)
