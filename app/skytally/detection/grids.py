"""A scene as a model sees it: square pixels of one ground size, never mirrored."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict

import cv2
import numpy as np

from skytally.geometry.boxes import Floats, envelopes
from skytally.geometry.tiling import Rect, cores, enclosing
from skytally.raster.scene import Patch, Scene
from skytally.raster.warp import straightening

COARSE_FACTOR = 4
_NEARLY_STRAIGHT = 0.03  # about two degrees
THUMBNAILS_KEPT = 600  # about 100 MB


class Grid(ABC):
    """A grid point p is at `p @ linear + shift` in scene pixels."""

    extent: Rect
    linear: Floats
    shift: Floats
    resolution: float

    @abstractmethod
    def read(self, window: Rect) -> Patch:
        """8-bit RGB for a window inside `extent`."""

    def to_scene(self, points: Floats) -> Floats:
        return points @ self.linear + self.shift

    def from_scene(self, points: Floats) -> Floats:
        return (points - self.shift) @ np.linalg.inv(self.linear)

    def outline(self, rect: Rect) -> Floats:
        """Its four corners, in scene pixels."""
        return self.to_scene(rect.corners).round(6)


def grid_for(scene: Scene, pixel_size: Floats, resolution: float) -> Grid:
    a, b, _, d, e, _ = scene.placement.transform
    is_turned = abs(b) > _NEARLY_STRAIGHT * abs(e) or abs(d) > _NEARLY_STRAIGHT * abs(a)
    if is_turned and scene.placement.crs and not scene.placement.gsd:
        return NorthUpGrid(scene, resolution)
    return SceneGrid(scene, pixel_size, resolution)


class SceneGrid(Grid):
    """Along the scene's own rows and columns."""

    def __init__(self, scene: Scene, pixel_size: Floats, resolution: float) -> None:
        size = np.array([scene.extent.width, scene.extent.height])
        zoom = pixel_size / resolution
        # Interpolation blurs, and a few per cent of scale is nothing to a model.
        width, height = size if np.abs(zoom - 1).max() < 0.04 else (size * zoom).round().clip(1)
        self.extent, self.resolution = Rect(0, 0, int(width), int(height)), resolution
        self._scene, self._mirrored = scene, scene.placement.pixel_shape[1] < 0
        self.linear = np.diag(size / (width, -height if self._mirrored else height))
        self.shift = np.array([0.0, size[1] if self._mirrored else 0.0])

    def read(self, window: Rect) -> Patch:
        left, top, right, bottom = envelopes(self.outline(window)[None])[0].tolist()
        pixels, valid = self._scene.read_colour(
            (left, top, right, bottom), window.width, window.height
        )
        if self._mirrored:
            return Patch(pixels[:, ::-1], None if valid is None else valid[::-1])
        return Patch(pixels, valid)


class NorthUpGrid(Grid):
    """For a turned or sheared scene. A model's boxes vary a little with an object's direction."""

    def __init__(self, scene: Scene, resolution: float) -> None:
        self._scene, self.resolution = scene, resolution
        to_grid = scene.placement.steps * [1, -1] / resolution
        corners = scene.extent.corners @ to_grid
        self.linear = np.linalg.inv(to_grid).astype(float)
        self.shift = corners.min(axis=0) @ self.linear
        self.extent = enclosing([(0, 0), np.ptp(corners, axis=0)])

    def read(self, window: Rect) -> Patch:
        outline, size = self.outline(window), (window.width, window.height)
        source = enclosing(envelopes(outline[None])).grown(1).clipped(self._scene.extent)
        if source.is_empty:
            return Patch(np.zeros((3, *size[::-1]), np.uint8), np.zeros(size[::-1], bool))
        # Fine scenes are averaged down first, as interpolation would skip pixels.
        step = np.floor(np.linalg.norm(self.linear, axis=0) / 1.3).clip(1)
        shape = np.ceil(np.array([source.width, source.height]) / step).astype(int)
        pixels, valid = self._scene.read_colour(source, *shape.tolist())
        warp = straightening(outline, source, shape, size)
        mask = np.ones_like(pixels[0]) if valid is None else valid.astype(np.uint8)
        inside = np.asarray(cv2.warpAffine(mask, warp, size, flags=cv2.INTER_NEAREST)) > 0
        turned = np.stack([cv2.warpAffine(plane, warp, size) for plane in pixels])
        return Patch(turned, None if inside.all() else inside)


class CoarseGrid(Grid):
    """A fine grid shrunk fourfold, from the tiles already read, so that none is decoded twice."""

    def __init__(self, fine: Grid, core_side: int, margin: int) -> None:
        self._fine, self._side, self._margin = fine, core_side, margin
        self.extent = _shrunk(fine.extent)
        self.linear, self.shift = fine.linear * COARSE_FACTOR, fine.shift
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
                # In its tile's own window: another would round a few pixels otherwise, and the
                # boxes and ids would then depend on which thread or worker read what.
                tile = core.grown(self._margin).clipped(self._fine.extent)
                thumbnail = self.keep(core, self._fine.read(tile).values[:, *core.slices(tile)])
            shared = _shrunk(core).clipped(window)
            pixels[:, *shared.slices(window)] = thumbnail[:, *shared.slices(_shrunk(core))]
        return Patch(pixels, pixels.max(axis=0) > 0)


def _shrunk(rect: Rect) -> Rect:
    return enclosing(np.divide(rect, COARSE_FACTOR))
