"""A quick way into JPEG-compressed GeoTIFFs, the usual form of aerial imagery.

The libjpeg in rasterio's wheels has no SIMD and would take a quarter of a run. OpenCV's is three
times quicker, so GDAL only says where each tile is.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np
from rasterio.io import DatasetReader

from skytally.geo.tiling import Rect, cores, enclosing
from skytally.raster.damage import block_place
from skytally.raster.dataset import window_of
from skytally.raster.stretch import Bytes

_START, _SCAN, _END = b"\xff\xd8", b"\xff\xda", b"\xff\xd9"
_STRAY_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
_LONGEST_ZEROS = bytes(32)
_LONGEST_WITHOUT_FF = 3000  # about one byte in 256 is 0xFF
_CACHED_PIXELS = 2**25  # the test for cloud reads a row of windows ahead


class JpegTiles:
    def __init__(self, dataset: DatasetReader) -> None:
        self._path, self._side = Path(dataset.name), dataset.block_shapes[0][0]
        self._tables = bytes.fromhex(dataset.get_tag_item("JPEGTABLES", "TIFF", 1) or "")[2:-2]

    @staticmethod
    def suits(dataset: DatasetReader) -> bool:
        rows, columns = dataset.block_shapes[0]
        return (
            dataset.driver == "GTiff"
            and dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION") == "YCbCr JPEG"
            and dataset.dtypes == ("uint8",) * 3
            and rows == columns <= 2048
        )

    def read(self, dataset: DatasetReader, window: Rect) -> Bytes:
        pixels = np.empty((3, window.height, window.width), np.uint8)
        for tile in cores(enclosing(window, step=self._side), self._side):
            place = block_place(dataset, tile.left // self._side, tile.top // self._side)
            planes = _cached_decoder(self._side)(self, *place)
            shared = tile.clipped(window)
            if planes is None:  # missing, or perhaps damaged: GDAL knows what to make of those
                pixels[:, *shared.slices(window)] = dataset.read(window=window_of(shared))
                continue
            for band, plane in zip(pixels, planes, strict=True):
                band[shared.slices(window)] = plane[shared.slices(tile)]
        return pixels

    def _decode(self, offset: int, size: int) -> list[cv2.typing.MatLike] | None:
        with self._path.open("rb") as file:
            file.seek(offset)
            data = file.read(min(size, 8 * self._side**2))
        if not _looks_sound(data):
            return None
        stream = np.frombuffer(_START + self._tables + data[2:], np.uint8)
        tile = cv2.imdecode(stream, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
        return (
            list(cv2.split(tile))
            if tile is not None and tile.shape[:2] == (self._side,) * 2
            else None
        )


@cache
def _cached_decoder(side: int) -> Callable[[JpegTiles, int, int], list[cv2.typing.MatLike] | None]:
    """One cache for all files, so that a mosaic takes no more memory than a scene."""
    return lru_cache(_CACHED_PIXELS // side**2)(JpegTiles._decode)


def _looks_sound(data: bytes) -> bool:
    """OpenCV decodes corrupt data without telling its caller, so it gets none that is in doubt."""
    scan = data.partition(_SCAN)[2][:-2]
    return (
        data.startswith(_START)
        and data.endswith(_END)
        and _LONGEST_ZEROS not in scan
        and not _STRAY_MARKER.search(scan)
        and 0 < max(map(len, scan.split(b"\xff"))) < _LONGEST_WITHOUT_FF
    )
