"""What a scene and a mosaic have in common: a grid of pixels, read a window at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np
import shapely
from msgspec import Struct

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags
from skytally.geo.frames import PixelMap
from skytally.geo.georeference import Georeference
from skytally.geo.tiling import Rect, enclosing
from skytally.raster.bands import Bands
from skytally.raster.obscured import Obscured
from skytally.raster.stretch import RUN, Stretch, Values, fit_stretch

Bounds = tuple[float, float, float, float]

# Beyond this much shrinking, interpolation would skip pixels, so GDAL averages them.
_INTERPOLATE_BELOW = 1.6
# Linear interpolation after this is as sharp as cubic, in a fifth of the time.
_SHARPEN = np.array([-0.15, 1.3, -0.15], np.float32)


class Patch(NamedTuple):
    values: Values  # (bands, H, W), zero where invalid
    valid: Flags | None  # None when every pixel is valid


class Profile(Struct, frozen=True):
    """How a scene's pixels are stored."""

    dtype: str  # as read, so uint8 for a palette
    planes: int  # as read: 3 for colour, or 1
    band_count: int
    bands: Bands
    has_overviews: bool = False
    in_strips: bool = False
    usual_values: tuple[float, float] = (0.0, 0.0)  # measured for types wider than 8 bits


class Canvas:
    """A patch in the making. What is laid on it first stays on top."""

    def __init__(self, planes: int, width: int, height: int, dtype: str) -> None:
        self.extent = Rect(0, 0, width, height)
        self._values = np.zeros((planes, height, width), dtype)
        self._valid = np.zeros((height, width), bool)

    def is_filled(self, place: Rect) -> bool:
        return bool(self._valid[place.slices(self.extent)].all())

    def fill(self, place: Rect, patch: Patch) -> None:
        rows, columns = place.slices(self.extent)
        taken = self._valid[rows, columns]
        new = ~taken if patch.valid is None else patch.valid & ~taken
        where = True if new.all() else new  # a mask makes the copy many times slower
        np.copyto(self._values[:, rows, columns], patch.values, "unsafe", where)
        taken |= new

    def patch(self) -> Patch:
        return Patch(self._values, None if self._valid.all() else self._valid)


class Raster(ABC):
    """Any thread may read it."""

    path: Path  # of its first scene
    georeference: Georeference
    extent: Rect
    bands: Bands
    band_count: int
    bytes_per_pixel: int
    has_overviews: bool
    in_strips: bool
    strict = True  # whether a file that cannot be read, or holds no pixels, is an error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def read_direct(self, bounds: Bounds, width: int, height: int, average: bool = True) -> Patch:
        """As `read`, at full size or shrunk. Without `average`, pixels are skipped."""

    def with_bands(self, bands: tuple[int, ...]) -> "Raster":
        """The same imagery in other bands, to be closed by itself."""
        raise NotImplementedError

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def files(self) -> list[Path]:
        return [self.path]

    @property
    def failures(self) -> dict[str, str]:
        """By path, why a scene could not be read."""
        return {}

    @property
    def remarks(self) -> list[str]:
        """What was guessed or is unusual, for the user to see."""
        return [*filter(None, [self.bands.remark]), *georeference_remarks(self.georeference)]

    def parts(self) -> list["Raster"]:
        """The rasters for a model to search, each of one kind of imagery."""
        return [self]

    @cached_property
    def to_frame(self) -> PixelMap:
        """From its own pixels to those of the mosaic that it is a part of, if any."""
        return PixelMap(self.georeference, self.georeference)

    @cached_property
    def footprint(self) -> shapely.Geometry:
        """The ground that it answers for, in the pixels that `to_frame` gives."""
        return shapely.box(*self.extent)

    def unread(self, ground: shapely.Geometry) -> shapely.Geometry:
        """The outlines of the scenes near `ground` that have failed."""
        return shapely.Polygon()

    def opener(self) -> Callable[[], "Raster"]:
        """A call that opens it again, and can be sent to another process."""
        raise NotImplementedError

    @cached_property
    def samples(self) -> Values:
        """(bands, N): valid pixels from all over the scene, for statistics."""
        samples = self._sample(6)
        if samples.shape[1] < min(10_000, self.extent.width * self.extent.height // 4):
            samples = np.hstack([samples, self._sample(40)])  # it is nearly all collar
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
            return self.read_direct(bounds, width, height)

        # GDAL's own interpolation takes twenty times as long.
        source = enclosing(bounds).grown(2).clipped(self.extent)
        values, valid = self.read_direct(source, source.width, source.height)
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
        return self.read_direct(self.extent, width, height, average=False)

    def require_pixels(self) -> None:
        """Refuse a scene that is wholly nodata, as far as that can be told quickly."""
        if self.strict and max(self.extent) <= 8192 and not self.samples.size:
            shape = (min(side, 2048) for side in (self.extent.width, self.extent.height))
            valid = self.read(self.extent, *shape).valid
            if valid is not None and not valid.any():
                raise no_valid_pixels(self.path)

    def _describe(self, profiles: Sequence[Profile]) -> None:
        first = profiles[0]
        self.bands, self.band_count = first.bands, first.band_count
        self.bytes_per_pixel = 3 * np.dtype(first.dtype).itemsize
        self.has_overviews = all(profile.has_overviews for profile in profiles)
        self.in_strips = all(profile.in_strips for profile in profiles)

    def _sample(self, per_side: int) -> Values:
        found = []
        for probe in self._probes(per_side):
            values, valid = self.read(probe, probe.width, probe.height)
            values = values.reshape(len(values), -1)
            found.append(values if valid is None else values[:, valid.ravel()])
        return np.hstack(found)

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


def georeference_remarks(georeference: Georeference) -> list[str]:
    remarks = []
    if georeference.gcps or georeference.rpcs:
        remarks.append(f"It is placed by {georeference.method}.")
    if georeference.crs is None:
        units = "pixels" if georeference.method == "nothing" else "the file's own coordinates"
        remarks.append(f"It has no CRS, so results are in {units}.")
    return remarks
