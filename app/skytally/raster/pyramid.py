"""Overviews for a large scene that has none, kept in the user's cache, never beside the scene."""

import hashlib
import math
import os
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.errors import RasterioError
from rasterio.windows import Window

from skytally._util.files import make_folder, written_aside
from skytally._util.folders import cache_folder
from skytally.errors import SkytallyError
from skytally.raster.base import Bounds, Patch, Raster
from skytally.raster.scene import Scene
from skytally.raster.sources import local_sources

CACHE_BYTES = 4 * 2**30
LARGEST_FIRST_LEVEL = CACHE_BYTES // 4
NEEDED_FROM = 200_000_000  # pixels
_BLOCK = 256


class Pyramid:
    """Reads as its scene does, and from the cached overviews wherever they are fine enough."""

    def __init__(self, scene: Raster) -> None:
        self.scene = scene
        width, height = scene.extent[2:]
        self._factor = max(
            4, math.ceil(math.sqrt(width * height * scene.bytes_per_pixel / LARGEST_FIRST_LEVEL))
        )
        self._shape = math.ceil(height / self._factor), math.ceil(width / self._factor)
        self._levels: Scene | None = None
        self._is_needed = not scene.has_overviews and width * height >= NEEDED_FROM
        with suppress(OSError, SkytallyError):  # a cache that is missing or damaged is built again
            if self._is_needed:
                os.utime(self._path())
                self._levels = Scene(self._path())

    @property
    def is_missing(self) -> bool:
        return self._is_needed and self._levels is None

    def is_quick(self, step: float) -> bool:
        """Whether a read with `step` scene pixels to each of its own costs only its own size."""
        return self.scene.has_overviews or (self._levels is not None and step >= 0.7 * self._factor)

    def read(self, bounds: Bounds, width: int, height: int) -> Patch:
        if self._levels is None or not self.is_quick((bounds[2] - bounds[0]) / width):
            return self.scene.read(bounds, width, height)
        scale = np.divide(self._levels.extent[2:], self.scene.extent[2:])
        left, top, right, bottom = (np.reshape(bounds, (2, 2)) * scale).round(6).ravel().tolist()
        return self._levels.read((left, top, right, bottom), width, height)

    def build(self) -> Generator[tuple[Bounds, Patch], None, None]:
        """Yields the first level in pieces as it is read. Closing the generator abandons it."""
        rows, columns = self._shape
        width, height = self.scene.extent[2:]
        # Wide pieces suit strips; either way a piece is small enough to stop quickly after.
        tall, wide = (32, columns) if self.scene.in_strips else (_BLOCK, 8 * _BLOCK)
        _make_room(make_folder(cache_folder("pyramids")))
        try:
            with written_aside(self._path()) as draft, ExitStack() as stack:
                out = None
                for top in range(0, rows, tall):
                    for left in range(0, columns, wide):
                        window = Window(left, top, min(wide, columns - left), min(tall, rows - top))
                        right, bottom = left + window.width, top + window.height
                        bounds = (
                            left * width / columns,
                            top * height / rows,
                            right * width / columns,
                            bottom * height / rows,
                        )
                        values, valid = patch = self.scene.read(bounds, window.width, window.height)
                        out = out or stack.enter_context(self._create(draft, values))
                        out.write(values, window=window)
                        out.write_mask(
                            np.ones(values.shape[1:], bool) if valid is None else valid,
                            window=window,
                        )
                        yield bounds, patch
                assert out is not None
                out.build_overviews([4, 16], Resampling.average)
        except RasterioError as error:
            raise SkytallyError(
                f"Cannot write overviews to {cache_folder('pyramids')}: {error}."
            ) from error
        self._levels = Scene(self._path())

    def _create(self, path: Path, like: np.ndarray) -> rasterio.io.DatasetWriter:
        rows, columns = self._shape
        grid = rasterio.Affine.scale(self._factor, -self._factor)
        options = {"tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "yes"}
        return rasterio.open(
            path, "w", "GTiff", columns, rows, len(like), None, grid, like.dtype, **options
        )

    def _path(self) -> Path:
        scene = self.scene
        files = [(f, f.stat()) for path in scene.files for f in local_sources(path.resolve())]
        versions = [(file, status.st_size, status.st_mtime_ns) for file, status in files]
        key = repr((versions, scene.bands.indexes, scene.georeference))
        return cache_folder("pyramids") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.tif"


def _make_room(folder: Path) -> None:
    """Deletes the least recently used pyramids."""
    room = CACHE_BYTES - 1.1 * LARGEST_FIRST_LEVEL
    with suppress(OSError):  # another window may be doing the same
        for path in sorted(folder.glob("*.tif"), key=lambda path: -path.stat().st_mtime):
            room -= path.stat().st_size
            if room < 0:
                path.unlink()
