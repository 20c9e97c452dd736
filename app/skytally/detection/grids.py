"""A scene as a model sees it: square pixels of one ground size, never mirrored."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict

import cv2
import numpy as np

from skytally.geometry.boxes import Floats
from skytally.geometry.tiling import Rect, cores, enclosing
from skytally.raster.scene import Bounds, Patch, Scene

COARSE_FACTOR = 4
THUMBNAILS_KEPT = 600  # about 100 MB


class Grid(ABC):
    """A grid point p is at `p * scale + shift` in scene pixels."""

    extent: Rect
    scale: Floats
    shift: Floats
    resolution: float

    @abstractmethod
    def read(self, window: Rect) -> Patch:
        """8-bit RGB for a window inside `extent`."""

    def scene_bounds(self, rect: Rect) -> Bounds:
        points = np.reshape(rect, (2, 2)) * self.scale + self.shift
        left, top, right, bottom = np.sort(points, axis=0).round(6).ravel().tolist()
        return left, top, right, bottom


class SceneGrid(Grid):
    def __init__(self, scene: Scene, pixel_size: Floats, resolution: float) -> None:
        size = np.array([scene.extent.width, scene.extent.height])
        zoom = pixel_size / resolution
        # Interpolation blurs, and a few per cent of scale is nothing to a model.
        width, height = size if np.abs(zoom - 1).max() < 0.04 else (size * zoom).round().clip(1)
        self.extent, self.resolution = Rect(0, 0, int(width), int(height)), resolution
        self._scene, self._mirrored = scene, scene.placement.pixel_shape[1] < 0
        self.scale = size / (width, -height if self._mirrored else height)
        self.shift = np.array([0.0, size[1] if self._mirrored else 0.0])

    def read(self, window: Rect) -> Patch:
        pixels, valid = self._scene.read_colour(
            self.scene_bounds(window), window.width, window.height
        )
        if self._mirrored:
            return Patch(pixels[:, ::-1], None if valid is None else valid[::-1])
        return Patch(pixels, valid)


class CoarseGrid(Grid):
    """A fine grid shrunk fourfold, from the tiles already read, so that none is decoded twice."""

    def __init__(self, fine: Grid, core_side: int) -> None:
        self._fine, self._side = fine, core_side
        self.extent = _shrunk(fine.extent)
        self.scale, self.shift = fine.scale * COARSE_FACTOR, fine.shift
        self.resolution = fine.resolution * COARSE_FACTOR
        self._thumbnails: OrderedDict[Rect, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()
        self.frozen = False  # once set, ground that has not been read stays black

    def sources(self, window: Rect) -> list[Rect]:
        """The fine cores under a coarse window."""
        under = enclosing(np.multiply(window, COARSE_FACTOR), step=self._side)
        return cores(under.clipped(self._fine.extent), self._side)

    def has_seen(self, window: Rect) -> bool:
        return any(core in self._thumbnails for core in self.sources(window))

    def keep(self, core: Rect, pixels: np.ndarray) -> np.ndarray:
        size = _shrunk(core).width, _shrunk(core).height
        thumbnail = np.stack([cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in pixels])
        with self._lock:
            self._thumbnails[core] = thumbnail
            if len(self._thumbnails) > THUMBNAILS_KEPT:
                self._thumbnails.popitem(last=False)
        return thumbnail

    def read(self, window: Rect) -> Patch:
        pixels = np.zeros((3, window.height, window.width), np.uint8)
        for core in self.sources(window):
            thumbnail = self._thumbnails.get(core)
            if thumbnail is None:
                if self.frozen:
                    continue
                thumbnail = self.keep(core, self._fine.read(core).values)
            shared = _shrunk(core).clipped(window)
            pixels[:, *shared.slices(window)] = thumbnail[:, *shared.slices(_shrunk(core))]
        return Patch(pixels, pixels.max(axis=0) > 0)


def _shrunk(rect: Rect) -> Rect:
    return enclosing(np.divide(rect, COARSE_FACTOR))
