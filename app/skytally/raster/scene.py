"""A raster file, read a window at a time through one path, from any thread."""

from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
from msgspec import Struct
from rasterio.enums import ColorInterp, Resampling
from rasterio.io import DatasetReader

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags
from skytally.geo.tiling import Rect, enclosing
from skytally.raster.bands import choose_bands
from skytally.raster.damage import ZeroedBlocks
from skytally.raster.dataset import Handles, window_of
from skytally.raster.georeferencing import read_georeference
from skytally.raster.jpeg_tiles import JpegTiles
from skytally.raster.obscured import Obscured
from skytally.raster.stretch import RUN, Bytes, Stretch, Values, fit_stretch
from skytally.raster.validity import find_validity

Bounds = tuple[float, float, float, float]

WIDEST_VEHICLE_M = 3.5
# Beyond this much shrinking, interpolation would skip pixels, so GDAL averages them.
_INTERPOLATE_BELOW = 1.6
# Linear interpolation after this is as sharp as cubic, in a fifth of the time.
_SHARPEN = np.array([-0.15, 1.3, -0.15], np.float32)


class SceneOptions(Struct, frozen=True):
    """What the user says about a scene, over what its file says."""

    gsd: float | None = None
    crs: str | None = None
    bands: tuple[int, ...] | None = None

    def updated(self, newer: "SceneOptions") -> "SceneOptions":
        gsd = self.gsd if newer.gsd is None else newer.gsd
        return SceneOptions(gsd, newer.crs or self.crs, newer.bands or self.bands)


class Patch(NamedTuple):
    values: Values  # (bands, H, W), zero where invalid
    valid: Flags | None  # None when every pixel is valid


class Scene:
    def __init__(self, path: str | Path, options: SceneOptions | None = None) -> None:
        self.path, self.options = Path(path), options or SceneOptions()
        self._handles = Handles(self.path)
        self.in_strips = self._handles.in_strips
        with self._handles.borrow() as dataset:
            self.extent = Rect(0, 0, dataset.width, dataset.height)
            self.has_overviews = bool(dataset.overviews(1))
            self.bytes_per_pixel: int = 3 * np.dtype(dataset.dtypes[0]).itemsize
            self.band_count: int = dataset.count
            self.georeference = read_georeference(dataset, self.options.crs, self.options.gsd)
            self.bands = choose_bands(dataset, self.options.bands)
            if len({dataset.dtypes[band - 1] for band in self.bands.indexes}) > 1:
                raise SkytallyError(
                    f"Bands {self.bands} of {path} are of different types. Choose others.", "bands"
                )
            self._palette = _read_palette(dataset, self.bands.indexes)
            is_jpeg = self.bands.indexes == (1, 2, 3) and JpegTiles.suits(dataset)
            self._jpeg = JpegTiles(dataset) if is_jpeg else None
            self._zeroed = ZeroedBlocks(dataset)
            probes = [window_of(probe) for probe in self._probes(3)]
            self._validity = find_validity(dataset, self.bands.indexes, probes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._handles.close()

    @property
    def remarks(self) -> list[str]:
        """What was guessed or is unusual, for the user to see."""
        remarks, georeference = list(filter(None, [self.bands.remark])), self.georeference
        if georeference.gcps or georeference.rpcs:
            remarks.append(f"It is placed by {georeference.method}.")
        if georeference.crs is None:
            units = "pixels" if georeference.method == "nothing" else "the file's own coordinates"
            remarks.append(f"It has no CRS, so results are in {units}.")
        return remarks

    @cached_property
    def samples(self) -> Values:
        """(bands, N): valid pixels from all over the scene, for statistics."""
        found: list[Values] = []
        for per_side in (6, 40):  # the second round is for a scene that is nearly all collar
            for probe in self._probes(per_side):
                values, valid = self.read(probe, probe.width, probe.height)
                values = values.reshape(len(values), -1)
                found.append(values if valid is None else values[:, valid.ravel()])
            samples = np.concatenate(found, axis=1)
            if samples.shape[1] >= min(10_000, self.extent.width * self.extent.height // 4):
                break
        kept = np.arange(samples.shape[1]) // RUN % (samples.shape[1] // 200_000 + 1 | 1) == 0
        return samples[:, kept]

    @cached_property
    def stretch(self) -> Stretch:
        return fit_stretch(self.samples)

    @cached_property
    def obscured(self) -> Obscured:
        """Its cloud and fill. The scene must have a pixel size."""
        assert self.georeference.pixel_size is not None
        return Obscured(self.read, self.extent, self.georeference.pixel_size, self._probes(6))

    def read(self, bounds: Bounds, width: int, height: int) -> Patch:
        """The pixels within `bounds` (left, top, right, bottom, inside the scene), resampled."""
        left, top, right, bottom = bounds
        step_x, step_y = (right - left) / width, (bottom - top) / height
        on_grid = (step_x, step_y, left % 1, top % 1) == (1, 1, 0, 0)
        if on_grid or max(step_x, step_y) >= _INTERPOLATE_BELOW:
            return self._read(bounds, width, height)

        # GDAL's own interpolation takes twenty times as long.
        source = enclosing(bounds).grown(2).clipped(self.extent)
        values, valid = self._read(source, source.width, source.height)
        shift_x = left - source.left + step_x / 2 - 0.5
        shift_y = top - source.top + step_y / 2 - 0.5
        matrix = np.array([[step_x, 0, shift_x], [0, step_y, shift_y]])

        def warp(plane: Values, method: int) -> Values:
            flags = method | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(plane, matrix, (width, height), None, flags, cv2.BORDER_REPLICATE)

        if values.dtype != np.uint8:
            values = values.astype(np.float32)
        if valid is not None:  # imagery ends at nodata as it does at the edge of the scene
            values = np.stack([_spread(plane, valid) for plane in values])
        sharp = (
            cv2.sepFilter2D(plane, -1, _SHARPEN, _SHARPEN, borderType=cv2.BORDER_REPLICATE)
            for plane in values
        )
        values = np.stack([warp(plane, cv2.INTER_LINEAR) for plane in sharp])
        if valid is not None:
            valid = warp(valid.view(np.uint8), cv2.INTER_NEAREST).view(bool)
            values *= valid
        return Patch(values, valid)

    def read_colour(self, bounds: Bounds, width: int, height: int) -> Patch:
        """As `read`, but as the model sees it: 8-bit RGB, and black where invalid."""
        values, valid = self.read(bounds, width, height)
        colour = self.stretch.apply(values)
        return Patch(colour if valid is None else colour * valid, valid)

    def sketch(self, width: int, height: int) -> Patch:
        """The whole scene from a few of its pixels, which is quick even without overviews."""
        return self._read(self.extent, width, height, average=False)

    def require_pixels(self) -> None:
        """Refuse a scene that is wholly nodata, as far as that can be told quickly."""
        if max(self.extent) <= 8192 and not self.samples.size:
            shape = (min(side, 2048) for side in (self.extent.width, self.extent.height))
            valid = self.read(self.extent, *shape).valid
            if valid is not None and not valid.any():
                raise no_valid_pixels(self.path)

    def _read(self, bounds: Bounds, width: int, height: int, average: bool = True) -> Patch:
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
            valid = self._validity.valid(dataset, window, values, car)
        if self._palette is not None:
            values = self._palette.take(values[0], axis=1, mode="clip")
        return Patch(values if valid is None else np.where(valid, values, 0), valid)

    def _probes(self, per_side: int) -> list[Rect]:
        """Small windows on an even grid."""

        def spans(length: int) -> list[tuple[int, int]]:
            edges = np.linspace(0, length, min(per_side, length) + 1, dtype=int).tolist()
            pairs = pairwise(edges)
            return [(max(a, (a + b) // 2 - 64), min(b, (a + b) // 2 + 64)) for a, b in pairs]

        rows, columns = spans(self.extent.height), spans(self.extent.width)
        return [Rect(left, top, right, bottom) for top, bottom in rows for left, right in columns]


def _spread(plane: Values, valid: Flags) -> Values:
    """With the mean of their valid neighbours in the invalid pixels, which hold zero."""
    sums, counts = (
        cv2.boxFilter(each, cv2.CV_32F, (3, 3)) for each in (plane, valid.view(np.uint8))
    )
    return np.where(valid, plane, sums / counts.clip(1e-6)).astype(plane.dtype)


def no_valid_pixels(path: Path) -> SkytallyError:
    return SkytallyError(f"{path} holds no valid pixels where it was to be searched.")


def _read_palette(dataset: DatasetReader, bands: tuple[int, ...]) -> Bytes | None:
    if dataset.colorinterp[bands[0] - 1] != ColorInterp.palette:
        return None
    return np.array([rgba[:3] for rgba in dataset.colormap(bands[0]).values()], np.uint8).T
