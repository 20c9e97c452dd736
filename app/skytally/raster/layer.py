"""Scenes of one kind, read as one raster of their own values."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

import cv2
import numpy as np
import shapely

from skytally.geo import regions
from skytally.geo.boxes import Floats, Indices
from skytally.geo.frames import PixelMap
from skytally.geo.georeference import Georeference
from skytally.geo.tiling import Rect, enclosing
from skytally.raster.base import Bounds, Canvas, Patch, Raster
from skytally.raster.members import Source
from skytally.raster.scene import Scene
from skytally.raster.stretch import Values

_MESH = 32  # pixels between the points that a warp places exactly
_MOST_PROBES = 200  # a side


class Layer(Raster):
    """Where scenes overlap, the first that has a valid pixel gives it."""

    def __init__(self, sources: Sequence[Source], georeference: Georeference) -> None:
        self.sources, self.georeference, self.extent = sources, georeference, georeference.extent
        self.path, self.strict = sources[0].path, sources[0].strict
        self._maps = [PixelMap(source.georeference, georeference) for source in sources]
        self._describe([source.profile for source in sources])

    def close(self) -> None:
        for source in self.sources:
            source.close()

    @cached_property
    def outlines(self) -> list[shapely.Geometry]:
        """Of each scene, in this layer's pixels."""
        return [each.shape(shapely.box(*each.source.extent)) for each in self._maps]

    def unread(self, ground: shapely.Geometry) -> shapely.Geometry:
        touched = self.under(ground.bounds)
        return regions.union([self.outlines[i] for i in touched if self.sources[i].failure])

    def under(self, bounds: Sequence[float]) -> Indices:
        """The scenes whose bounds overlap these."""
        low, high = self._bounds[:, :2], self._bounds[:, 2:]
        return np.flatnonzero(((low < bounds[2:]) & (high > bounds[:2])).all(axis=1))

    def read(self, bounds: Bounds, width: int, height: int) -> Patch:
        # Scenes on our own grid are joined first, so that no seam shows in the interpolation.
        if all(self._maps[index].is_aligned for index in self.under(enclosing(bounds).grown(2))):
            return super().read(bounds, width, height)
        return self.read_direct(bounds, width, height)

    def read_direct(self, bounds: Bounds, width: int, height: int, average: bool = True) -> Patch:
        canvas = Canvas(self.sources[0].profile.planes, width, height, self._dtype)
        origin = np.array(bounds[:2])
        step = (bounds[2:] - origin) / (width, height)
        for index in self.under(bounds):
            # The pixels whose centres lie in the scene's bounds.
            edges = np.ceil((self._bounds[index].reshape(2, 2) - origin) / step - 0.5)
            place = Rect(*edges.astype(int).ravel().tolist()).clipped(canvas.extent)
            if place.is_empty or canvas.is_filled(place):
                continue
            to_scene = self._maps[index]
            wanted = np.reshape(place, (2, 2)) * step + origin
            read = _read_upright if to_scene.is_upright else _read_warped
            patch = self.sources[index].use(partial(read, to_scene, wanted, place, average))
            if patch is not None:
                canvas.fill(place, patch)
        return canvas.patch()

    @cached_property
    def _bounds(self) -> Floats:
        return np.array([each.bounds for each in self._maps])

    @cached_property
    def _dtype(self) -> str:
        """Interpolation overshoots, which only 8-bit values are clipped for."""
        own = self.sources[0].profile.dtype
        return own if own == "uint8" or all(m.is_aligned for m in self._maps) else "float32"

    def _probes(self, per_side: int) -> list[Rect]:
        """As many on the imagery as a scene has, however little of the extent it fills."""
        covered = (self._bounds[:, 2:] - self._bounds[:, :2]).prod(axis=1).sum()
        sparseness = max(1.0, self.extent.width * self.extent.height / covered)
        probes = super()._probes(min(round(per_side * math.sqrt(sparseness)), _MOST_PROBES))
        touching = [probe for probe in probes if len(self.under(probe))]
        return touching or [enclosing(self._bounds[0]).clipped(self.extent)]


def _read_upright(
    to_layer: PixelMap, wanted: Floats, place: Rect, average: bool, scene: Scene
) -> Patch:
    low, high = to_layer.bounds.reshape(2, 2)
    size = np.array(scene.extent[2:])
    left, top, right, bottom = ((wanted - low) * (size / (high - low))).round(6).clip(0, size).flat
    bounds = left, top, right, bottom
    if average and not to_layer.is_aligned:
        return scene.read(bounds, place.width, place.height)
    return scene.read_direct(bounds, place.width, place.height, average)


def _read_warped(
    to_layer: PixelMap, wanted: Floats, place: Rect, average: bool, scene: Scene
) -> Patch | None:
    size = np.array([place.width, place.height])
    # The mesh reaches a cell beyond each edge, so that all of `place` is interpolated.
    cells = -(-size // _MESH) + 2
    mesh = np.stack(np.meshgrid(*((np.arange(count) - 0.5) * _MESH for count in cells)), axis=-1)
    mesh = to_layer.inverse(mesh * (wanted[1] - wanted[0]) / size + wanted[0])
    source = enclosing([mesh.min(axis=(0, 1)), mesh.max(axis=(0, 1))]).clipped(scene.extent)
    if source.is_empty:
        return None
    # The scene is first brought to about the scale wanted, as a warp would skip or blur pixels.
    step = np.linalg.norm([mesh[0, 1] - mesh[0, 0], mesh[1, 0] - mesh[0, 0]], axis=1).min() / _MESH
    step = 1.0 if 0.7 < step < 1.3 else step
    shape = np.ceil(np.array([source.width, source.height]) / step).astype(int)
    columns, rows = shape.tolist()
    values, valid = (
        scene.read(source, columns, rows)
        if average
        else scene.read_direct(source, columns, rows, average=False)
    )

    mesh = (mesh - source[:2]) * shape / (source.width, source.height) - 0.5
    points = cv2.resize(mesh.astype(np.float32), (cells * _MESH).tolist())
    points = points[_MESH : _MESH + place.height, _MESH : _MESH + place.width]

    def warp(plane: Values, method: int, border: int = cv2.BORDER_REPLICATE) -> Values:
        return cv2.remap(plane, points, None, method, borderMode=border)

    mask = np.ones(values.shape[1:], np.uint8) if valid is None else valid.view(np.uint8)
    inside = warp(mask, cv2.INTER_NEAREST, cv2.BORDER_CONSTANT).view(bool)
    planes = values if values.dtype == np.uint8 else values.astype(np.float32)
    return Patch(np.stack([warp(plane, cv2.INTER_CUBIC) for plane in planes]) * inside, inside)
