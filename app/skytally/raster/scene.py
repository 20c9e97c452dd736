"""A raster file, read a window at a time through one path, from any thread."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import DatasetReader

from skytally.errors import SkytallyError
from skytally.geo.tiling import Rect, enclosing
from skytally.raster.bands import choose_bands
from skytally.raster.base import Bounds, Patch, Profile, Raster
from skytally.raster.damage import ZeroedBlocks
from skytally.raster.dataset import Handles, window_of
from skytally.raster.dates import read_date
from skytally.raster.georeferencing import read_georeference
from skytally.raster.jpeg_tiles import JpegTiles
from skytally.raster.stretch import Bytes
from skytally.raster.validity import Validity, find_validity

WIDEST_VEHICLE_M = 3.5


class SceneOptions(Struct, frozen=True):
    """What the user says about a scene, over what its file says."""

    gsd: float | None = None
    crs: str | None = None
    bands: tuple[int, ...] | None = None

    def updated(self, newer: "SceneOptions") -> "SceneOptions":
        gsd = self.gsd if newer.gsd is None else newer.gsd
        return SceneOptions(gsd, newer.crs or self.crs, newer.bands or self.bands)


class Scene(Raster):
    def __init__(self, path: str | Path, options: SceneOptions | None = None) -> None:
        self.path, self.options = Path(path), options or SceneOptions()
        self._handles = Handles(self.path)
        with self._handles.borrow() as dataset:
            self.extent = Rect(0, 0, dataset.width, dataset.height)
            self.georeference = read_georeference(dataset, self.options.crs, self.options.gsd)
            self.bands = choose_bands(dataset, self.options.bands)
            if len({dataset.dtypes[band - 1] for band in self.bands.indexes}) > 1:
                raise SkytallyError(
                    f"Bands {self.bands} of {path} are of different types. Choose others.", "bands"
                )
            self._palette = _read_palette(dataset, self.bands.indexes)
            indexes, is_plain = self.bands.indexes, self._palette is None
            self.dtype: str = dataset.dtypes[indexes[0] - 1] if is_plain else "uint8"
            self.planes = len(indexes) if is_plain else 3
            storage = bool(dataset.overviews(1)), self._handles.in_strips
            self._layout = Profile(self.dtype, self.planes, dataset.count, self.bands, *storage)
            self._describe([self._layout])
            is_jpeg = self.bands.indexes == (1, 2, 3) and JpegTiles.suits(dataset)
            self._jpeg = JpegTiles(dataset) if is_jpeg else None
            self._zeroed = ZeroedBlocks(dataset)
        self._validity: Validity | None = None  # it reads pixels, which listing scenes need not

    def close(self) -> None:
        self._handles.close()

    def keep_one_handle(self) -> None:
        """Closes those that were opened for further threads."""
        self._handles.close(keep=1)

    @cached_property
    def profile(self) -> Profile:
        if self.dtype == "uint8" or not (samples := self._sample(3)).size:
            return self._layout
        low, high = np.percentile(samples, [25, 99]).tolist()
        return replace(self._layout, usual_values=(low, high))

    @cached_property
    def date(self) -> str | None:
        """When it was taken, if its metadata or its name says so."""
        with self._handles.borrow() as dataset:
            return read_date(dataset, self.path)

    def with_bands(self, bands: tuple[int, ...]) -> "Scene":
        return Scene(self.path, replace(self.options, bands=bands))

    def opener(self) -> Callable[[], Raster]:
        return partial(Scene, self.path.absolute(), self.options)

    def read_direct(self, bounds: Bounds, width: int, height: int, average: bool = True) -> Patch:
        window, bands = window_of(bounds), self.bands.indexes
        size = self.georeference.pixel_size
        car = (12 if size is None else WIDEST_VEHICLE_M / size.min()) * width / window.width
        method = Resampling.average if average and self._palette is None else Resampling.nearest
        whole = enclosing(bounds)
        with self._handles.borrow(whole) as dataset:
            shape = (len(bands), height, width)
            if self._jpeg and whole == bounds and (whole.width, whole.height) == (width, height):
                values = self._jpeg.read(dataset, whole)
            else:
                values = dataset.read(bands, window=window, out_shape=shape, resampling=method)
            if average and not (self.has_overviews and whole.width > 1.5 * width):
                self._zeroed.check(dataset, whole.clipped(self.extent), bands)
            if self._validity is None:
                probes = [window_of(probe) for probe in self._probes(3)]
                self._validity = find_validity(dataset, bands, probes)
            valid = self._validity.valid(dataset, window, values, car)
        if self._palette is not None:
            values = self._palette.take(values[0], axis=1, mode="clip")
        return Patch(values if valid is None else np.where(valid, values, 0), valid)


def _read_palette(dataset: DatasetReader, bands: tuple[int, ...]) -> Bytes | None:
    if dataset.colorinterp[bands[0] - 1] != ColorInterp.palette:
        return None
    return np.array([rgba[:3] for rgba in dataset.colormap(bands[0]).values()], np.uint8).T
