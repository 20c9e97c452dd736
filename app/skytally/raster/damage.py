"""Noticing a damaged block that GDAL decodes all the same, and finding where it is."""

import logging
import re
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from rasterio.errors import RasterioIOError
from rasterio.io import DatasetReader

from skytally.geo.tiling import Rect

# libtiff only warns of these, and fills the rest of the block with noise or grey.
_CORRUPT = re.compile(r"JPEGLib:(Corrupt|Premature).*|PackBitsDecode:.*")
_reading = threading.local()
# These decoders often make pixels of a zeroed page without a word. No encoder writes so many
# zeros in a row, except Deflate's, whose checksum settles the matter.
_ZERO_RUNS = {"DEFLATE": 256, "ZSTD": 2048, "WEBP": 2048}
_LONGEST_CHECKED = 2**26  # bytes of one block


def _note_corruption(record: logging.LogRecord) -> bool:
    heard, found = getattr(_reading, "warnings", None), _CORRUPT.search(record.getMessage())
    if heard is not None and found:
        heard.append(found[0])
        return False
    return record.levelno >= logging.getLogger("rasterio").getEffectiveLevel()


# rasterio passes GDAL's warnings on through these loggers alone, in the thread that reads.
for _logger in map(logging.getLogger, ("rasterio._err", "rasterio._env")):
    _logger.setLevel(min(logging.WARNING, _logger.getEffectiveLevel()))
    _logger.addFilter(_note_corruption)


@contextmanager
def strict_decoding() -> Iterator[None]:
    """Turns a decoder's warning of corrupt data, in this thread, into an error."""
    heard: list[str] = []
    outer, _reading.warnings = getattr(_reading, "warnings", None), heard
    try:
        yield
    finally:
        _reading.warnings = outer
    if heard:
        raise RasterioIOError(heard[0])


def block_place(dataset: DatasetReader, column: int, row: int, band: int = 1) -> tuple[int, int]:
    """The offset and size of a TIFF's block in the file, both 0 if it was never written."""
    offset, size = (
        int(dataset.get_tag_item(f"BLOCK_{part}_{column}_{row}", "TIFF", band) or 0)
        for part in ("OFFSET", "SIZE")
    )
    return offset, size


class ZeroedBlocks:
    """Looks once at each compressed block of a TIFF for what a failed disk or download leaves."""

    def __init__(self, dataset: DatasetReader) -> None:
        structure = dataset.tags(ns="IMAGE_STRUCTURE") if dataset.driver == "GTiff" else {}
        self._compression = structure.get("COMPRESSION", "")
        self._planar = structure.get("INTERLEAVE") == "BAND"
        run = _ZERO_RUNS.get(self._compression, 0)
        if "JPEG" in self._compression:  # a blank 8 × 8 block may be coded as four zero bits
            rows, columns = dataset.block_shapes[0]
            planes = 1.5 if "YCbCr" in self._compression else dataset.count
            run = int(max(rows, 16) * columns * planes / 128) + 64
        self._zeros = bytes(run)
        self._sound: set[tuple[int, int, int]] = set()

    def check(self, dataset: DatasetReader, window: Rect, bands: tuple[int, ...]) -> None:
        if not self._zeros:
            return
        height, width = dataset.block_shapes[0]
        columns = range(window.left // width, (window.right - 1) // width + 1)
        rows = range(window.top // height, (window.bottom - 1) // height + 1)
        blocks = set(product(columns, rows, bands if self._planar else [1])) - self._sound
        with Path(dataset.name).open("rb") as file:
            for block in sorted(blocks):
                offset, size = block_place(dataset, *block)
                file.seek(offset)
                if self._is_zeroed(file.read(min(size, _LONGEST_CHECKED))):
                    raise RasterioIOError("part of a compressed block is overwritten with zeros")
        self._sound |= blocks

    def _is_zeroed(self, data: bytes) -> bool:
        if self._zeros not in data:
            return False
        if self._compression != "DEFLATE":
            return True
        inflater = zlib.decompressobj()
        try:
            for start in range(0, len(data), 4096):  # in pieces, which bounds the memory
                inflater.decompress(data[start : start + 4096])
        except zlib.error:
            return True
        return not inflater.eof and len(data) < _LONGEST_CHECKED


def first_bad_block(
    window: Rect, block_shape: tuple[int, int], is_readable: Callable[[Rect], bool]
) -> Rect:
    """Narrows a window that cannot be read by bisection. Its edges are those of blocks."""
    rows, columns = block_shape
    while window.height > rows or window.width > columns:
        if window.height > rows:
            middle = window.top + max(1, window.height // rows // 2) * rows
            first, second = window._replace(bottom=middle), window._replace(top=middle)
        else:
            middle = window.left + max(1, window.width // columns // 2) * columns
            first, second = window._replace(right=middle), window._replace(left=middle)
        window = second if is_readable(first) else first
    return window
