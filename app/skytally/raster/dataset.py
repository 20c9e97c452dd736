"""Opening rasters safely, and lending their handles to one thread at a time."""

import queue
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from skytally._util.offline import RASTER_OPTIONS, no_exemptions
from skytally.errors import SkytallyError
from skytally.geo.tiling import Rect
from skytally.raster.damage import ZeroedBlocks, first_bad_block, strict_decoding
from skytally.raster.sources import local_sources

# For this module alone, and for good: a filter set round each call is not thread-safe.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module=__name__)

DRIVERS = ["GTiff", "JP2OpenJPEG", "NITF", "VRT", "JPEG", "PNG", "WEBP", "BMP", "HFA"]
SUFFIXES = (
    ".tif",
    ".tiff",
    ".jp2",
    ".ntf",
    ".nitf",
    ".vrt",
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".bmp",
    ".img",
)
MAX_SIDE = 1_000_000
MAX_BANDS = 1024
MAX_BLOCK_BYTES = 2**30
CACHE_BYTES = 192 * 2**20
_LARGEST_TRIAL = 2048  # pixels a side, read to see whether a window is sound

_STRICT = {"GDAL_ERROR_ON_LIBJPEG_WARNING": "YES"}  # or half a JPEG reads as grey ground


class Handles:
    """GDAL handles are not thread-safe. The one used last is lent first, as its cache is warm."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._idle: queue.LifoQueue[DatasetReader] = queue.LifoQueue()
        self._cache_bytes = CACHE_BYTES
        self._turns = threading.Semaphore(16)
        try:
            path.open("rb").close()
            local_sources(path)
            str(path.absolute()).encode()
        except OSError as error:
            raise SkytallyError(f"Cannot read {path}: {error.strerror}.") from error
        except UnicodeEncodeError as error:
            raise SkytallyError(
                f"The path {str(path)!a} is not UTF-8, which GDAL needs."
            ) from error
        with self.borrow() as dataset:
            _check_limits(dataset, path)
            self.in_strips: bool = dataset.block_shapes[0][1] == dataset.width
            if self.in_strips:
                # Every tile in a row needs the same strips: decode them once and keep them.
                self._turns = threading.Semaphore(1)
                row_bytes = 1700 * dataset.width * _pixel_bytes(dataset)
                self._cache_bytes = min(max(CACHE_BYTES, row_bytes), 2 * MAX_BLOCK_BYTES)

    @contextmanager
    def borrow(self, reading: Rect | None = None) -> Iterator[DatasetReader]:
        """If the read fails, the error names the damaged block within `reading`."""
        with (
            self._turns,
            no_exemptions,
            rasterio.Env(GDAL_CACHEMAX=self._cache_bytes, **RASTER_OPTIONS, **_STRICT),
        ):
            try:
                dataset = self._idle.get_nowait()
            except queue.Empty:
                dataset = _open(self._path)
            try:
                with strict_decoding():
                    yield dataset
            except RasterioError as error:
                dataset.close()  # its cache may hold the block, and would give it without a warning
                place, cause = _place_of_damage(self._path, reading), _root_cause(error)
                raise SkytallyError(
                    f"{self._path} is damaged or incomplete{place}: {cause}."
                ) from error
            except OSError as error:
                raise SkytallyError(f"Cannot read {self._path}: {error.strerror}.") from error
            finally:
                if not dataset.closed:
                    self._idle.put(dataset)

    def close(self, keep: int = 0) -> None:
        """Closes the idle handles, but for `keep`. Another is opened if one is needed later."""
        with suppress(queue.Empty):
            while self._idle.qsize() > keep:
                self._idle.get_nowait().close()


def _open(path: Path) -> DatasetReader:
    try:
        return DatasetReader(path.absolute(), driver=DRIVERS)
    except RasterioError as error:
        cause = _root_cause(error)
        if "not recognized" in cause:
            raise SkytallyError(f"{path} is not a raster in a supported format.") from error
        raise SkytallyError(f"{path} is damaged or incomplete: {cause}.") from error


def window_of(bounds: Sequence[float]) -> Window:
    left, top, right, bottom = bounds
    return Window(left, top, right - left, bottom - top)


def _place_of_damage(path: Path, reading: Rect | None) -> str:
    def is_readable(part: Rect) -> bool:
        shape = min(part.height, _LARGEST_TRIAL), min(part.width, _LARGEST_TRIAL)
        try:
            with _open(path) as dataset, strict_decoding():
                dataset.read(window=window_of(part), out_shape=shape)
                dataset.read_masks(1, window=window_of(part), out_shape=shape)
                ZeroedBlocks(dataset).check(dataset, part, dataset.indexes)
        except RasterioError:
            return False
        return True

    with _open(path) as dataset:
        rows, columns = shape = dataset.block_shapes[0]
        extent = Rect(0, 0, dataset.width, dataset.height)
        crs, transform = dataset.crs, dataset.transform
    left, top, right, bottom = (reading or extent).clipped(extent)
    blocks = Rect(left - left % columns, top - top % rows, right, bottom)
    block = first_bad_block(blocks, shape, is_readable)
    if is_readable(block):  # the damage is in an overview, or the fault has passed
        return ""
    block = block._replace(right=block.left + columns, bottom=block.top + rows).clipped(extent)
    place = f" in columns {block.left} to {block.right}, rows {block.top} to {block.bottom}"
    x, y = transform * tuple(block.corners.mean(axis=0))
    return f"{place}, near x {x:.8g}, y {y:.8g}" if crs else place


def _root_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return " ".join(str(error).split()).rstrip(".")


def _pixel_bytes(dataset: DatasetReader) -> int:
    return sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes)


def _check_limits(dataset: DatasetReader, path: Path) -> None:
    if not 1 <= dataset.count <= MAX_BANDS:
        raise SkytallyError(f"{path} has {dataset.count} bands; 1 to {MAX_BANDS} are supported.")
    if max(dataset.shape) > MAX_SIDE:
        size = f"{dataset.width:,} × {dataset.height:,} pixels"
        raise SkytallyError(f"{path} is {size}; the limit is {MAX_SIDE:,} a side.")
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise SkytallyError(f"{path} holds complex radar (SAR) data, not an optical image.")
    rows, columns = dataset.block_shapes[0]
    if rows * columns * _pixel_bytes(dataset) > MAX_BLOCK_BYTES:
        raise SkytallyError(
            f"{path} is stored in blocks of over 1 GiB. Save it as a tiled GeoTIFF."
        )
