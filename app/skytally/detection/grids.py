"""A scene as a model sees it: square pixels of one ground size, never mirrored."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict

import cv2
import numpy as np
from numpy.typing import ArrayLike

from skytally.geo.boxes import Floats, envelopes
from skytally.geo.tiling import STRIDE, Rect, cores, enclosing, padded_to
from skytally.raster.base import Patch, Raster
from skytally.raster.warp import straightening

COARSE_FACTOR = 4
_NEARLY_STRAIGHT = 0.03  # about two degrees
THUMBNAIL_BYTES = 100e6


class Grid(ABC):
    """A grid point p is at `p @ linear + shift` in scene pixels."""

    extent: Rect
    linear: Floats
    shift: Floats
    resolution: float

    @abstractmethod
    def read(self, window: Rect) -> Patch:
        """8-bit RGB for a window inside `extent`."""

    @property
    def imagery(self) -> Rect:
        """The pixels whose centres lie in the scene."""
        return self.extent

    def to_scene(self, points: Floats) -> Floats:
        return points @ self.linear + self.shift

    def from_scene(self, points: Floats) -> Floats:
        return (points - self.shift) @ np.linalg.inv(self.linear)

    def tiles(self, rect: ArrayLike, side: int) -> list[Rect]:
        """The cores that these bounds touch. Their seams lie on multiples of `side`."""
        touched = enclosing(rect).clipped(self.extent)
        whole = [] if touched.is_empty else cores(enclosing(touched, step=side), side)
        return [core.clipped(self.extent) for core in whole]

    def outline(self, rect: Rect) -> Floats:
        """Its four corners, in scene pixels."""
        return self.to_scene(rect.corners).round(6)


def grid_for(scene: Raster, pixel_size: Floats, resolution: float) -> Grid:
    a, b, _, d, e, _ = scene.georeference.transform
    is_turned = abs(b) > _NEARLY_STRAIGHT * abs(e) or abs(d) > _NEARLY_STRAIGHT * abs(a)
    if is_turned and scene.georeference.crs and not scene.georeference.gsd:
        return NorthUpGrid(scene, resolution)
    return SceneGrid(scene, pixel_size, resolution)


class SceneGrid(Grid):
    """Along the scene's own rows and columns.

    A network's boxes vary a little with where its strides fall. The grid is therefore fixed to the
    map and not to the scene's corner, so that a tile gives the same alone as in a mosaic.
    """

    def __init__(self, scene: Raster, pixel_size: Floats, resolution: float) -> None:
        size = np.array([scene.extent.width, scene.extent.height])
        # In steps of 2%, as the ground size of a pixel differs a little from tile to tile.
        zoom = 2 ** ((32 * np.log2(pixel_size / resolution)).round() / 32)
        # Interpolation blurs, and a few per cent of scale is nothing to a model.
        zoom = np.ones(2) if np.abs(zoom - 1).max() < 0.04 else zoom
        self._scene, self._mirrored = scene, scene.georeference.pixel_shape[1] < 0
        corner = (self._corner_on_map() * zoom) % STRIDE
        bounds = np.array([corner, corner + size * zoom]).round(6)
        self.extent, self.resolution = enclosing(bounds), resolution
        self._inner = Rect(*map(int, np.ceil(bounds[0])), *map(int, np.floor(bounds[1])))
        self._nearest = Rect(*map(int, np.ceil(bounds - 0.5).ravel()))
        step = [1, -1 if self._mirrored else 1] / zoom
        self.linear = np.diag(step)
        self.shift = np.array([0.0, size[1] if self._mirrored else 0.0]) - corner * step

    @property
    def imagery(self) -> Rect:
        return self._nearest

    def _corner_on_map(self) -> Floats:
        """The grid's first corner, in whole scene pixels from the origin of the map."""
        a, b, c, d, e, f = self._scene.georeference.transform
        if b or d:
            return np.zeros(2)
        top = -f / e - self._scene.extent.height if self._mirrored else f / e
        return np.floor(np.array([c / a, top]) + 0.3)  # corners lie on whole or on half pixels

    def read(self, window: Rect) -> Patch:
        # The outermost pixels overhang the scene, and repeat their neighbours.
        inner = window.clipped(self._inner)
        inner = window if inner.is_empty else inner
        bounds = envelopes(self.outline(inner)[None])[0].clip(0, self._scene.extent[2:] * 2)
        left, top, right, bottom = bounds.tolist()
        pixels, valid = self._scene.read_colour(
            (left, top, right, bottom), inner.width, inner.height
        )
        if self._mirrored:
            pixels, valid = pixels[:, ::-1], None if valid is None else valid[::-1]
        if inner == window:
            return Patch(pixels, valid)
        return Patch(
            padded_to(pixels, inner, window, "edge"),
            None if valid is None else padded_to(valid, inner, window, "edge"),
        )


class NorthUpGrid(Grid):
    """For a turned or sheared scene. A model's boxes vary a little with an object's direction."""

    def __init__(self, scene: Raster, resolution: float) -> None:
        self._scene, self.resolution = scene, resolution
        to_grid = scene.georeference.steps * [1, -1] / resolution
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
    """A fine grid, shrunk from the tiles already read, so that none is decoded twice."""

    def __init__(self, fine: Grid, core_side: int, margin: int, factor: int) -> None:
        self._fine, self._side, self._margin, self.factor = fine, core_side, margin, factor
        self.extent = self._shrunk(fine.extent)
        self.linear, self.shift = fine.linear * factor, fine.shift
        self.resolution = fine.resolution * factor
        self._most_kept = THUMBNAIL_BYTES / 3 / (core_side / factor) ** 2
        self._thumbnails: OrderedDict[Rect, np.ndarray] = OrderedDict()
        self._lock = threading.Lock()
        self.frozen = False  # once set, ground that has not been read stays black

    def sources(self, window: Rect) -> list[Rect]:
        """The fine cores under a coarse window."""
        return self._fine.tiles(np.multiply(window, self.factor), self._side)

    def has_seen(self, window: Rect) -> bool:
        return any(core in self._thumbnails for core in self.sources(window))

    def keep(self, core: Rect, pixels: np.ndarray) -> np.ndarray:
        size = self._shrunk(core).width, self._shrunk(core).height
        pixels = padded_to(pixels, core, enclosing(core, step=self.factor), "edge")
        thumbnail = np.stack([cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in pixels])
        with self._lock:
            self._thumbnails[core] = thumbnail
            if len(self._thumbnails) > self._most_kept:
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
            shared = self._shrunk(core).clipped(window)
            pixels[:, *shared.slices(window)] = thumbnail[:, *shared.slices(self._shrunk(core))]
        return Patch(pixels, pixels.max(axis=0) > 0)

    def _shrunk(self, rect: Rect) -> Rect:
        return enclosing(np.divide(rect, self.factor))
