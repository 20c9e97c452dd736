"""Which pixels are imagery, and which are nodata, transparent, masked, a gap or a collar."""

import xml.etree.ElementTree as ET
from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from skytally.geo.boxes import Flags, Floats
from skytally.raster.stretch import Values

_PROBE = 64
_SMALL = 512  # pixels a side, up to which one read of all is quicker than eight of a few
_ABSURD = 1e30  # the usual float fill, which is often tagged with too few digits to compare
# Imagery hits these values too: a black car, or a white roof. So only patches wider than this many
# cars are fill.
_AMBIGUOUS = {0.0: 1, 255.0: 8}
_USUAL_FILLS = (0, 255, 32767, 65535, -999, -9999, -32767, -32768)


@dataclass(frozen=True)
class Validity:
    alpha: int | None
    has_mask: bool
    fills: frozenset[float]
    sources: Floats | None  # the bounds of a mosaic's tiles

    def valid(
        self, dataset: DatasetReader, window: Window, values: Values, car: float
    ) -> Flags | None:
        """None if every pixel is valid. `car` is the width of the widest car, in these pixels."""
        shape, holes = values.shape[1:], []
        if self.alpha:
            holes.append(dataset.read(self.alpha, window=window, out_shape=shape) == 0)
        if self.has_mask:
            holes.append(dataset.read_masks(1, window=window, out_shape=shape) == 0)
        if self.sources is not None:
            holes.append(_gaps(self.sources, window, shape))
        if values.dtype.kind == "f":
            holes.append(~(np.abs(values) < _ABSURD).all(axis=0))
        for fill in self.fills:
            if fill in _AMBIGUOUS:
                blank = np.asarray((values == fill).all(axis=0))
                holes.append(_without_specks(blank, min(round(car * _AMBIGUOUS[fill]), 199)))
            else:  # the bands of a multispectral scene end at slightly different places
                holes.append((values == fill).any(axis=0))
        missing = np.logical_or.reduce(holes) if holes else None
        return ~missing if missing is not None and missing.any() else None


def _gaps(sources: Floats, window: Window, shape: tuple[int, ...]) -> Flags:
    zoom = np.tile([shape[1] / window.width, shape[0] / window.height], 2)
    bounds = (sources - np.tile([window.col_off, window.row_off], 2)) * zoom
    # Outwards, so that rounding opens no gap between tiles that abut.
    bounds = np.hstack([np.floor(bounds[:, :2] + 0.25), np.ceil(bounds[:, 2:] - 0.25)])
    bounds = bounds.clip(0, np.tile(shape[::-1], 2)).astype(int)
    gaps = np.ones(shape, bool)
    for left, top, right, bottom in bounds[(bounds[:, 2:] > bounds[:, :2]).all(axis=1)]:
        gaps[top:bottom, left:right] = False
    return gaps


def _without_specks(blank: Flags, speck: int) -> Flags:
    if speck < 2 or not blank.any():
        return blank
    kernel = np.ones((speck | 1, speck | 1), np.uint8)
    return np.asarray(cv2.morphologyEx(blank.view(np.uint8), cv2.MORPH_OPEN, kernel)).view(bool)


def find_validity(dataset: DatasetReader, bands: tuple[int, ...], probes: list[Window]) -> Validity:
    flags = dataset.mask_flag_enums[bands[0] - 1]
    has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    alpha, nodata = _true_alpha(dataset, bands, probes), dataset.nodatavals[bands[0] - 1]
    fills = {nodata} if nodata is not None and abs(nodata) < _ABSURD else set()
    if not (has_mask or alpha or dataset.colorinterp[bands[0] - 1] == ColorInterp.palette):
        fills |= _collars(dataset, bands)
    return Validity(alpha, has_mask, frozenset(fills), _mosaic_sources(dataset, bands[0]))


def _mosaic_sources(dataset: DatasetReader, band: int) -> Floats | None:
    """A VRT reads as zeros where it has no source, and need not declare that to be nodata."""
    listed = dataset.tags(band, ns="vrt_sources").values() if dataset.driver == "VRT" else ()
    bounds = []
    for source in listed:
        place = ET.fromstring(source).find("DstRect")
        if place is None:  # it covers the whole
            return None
        x, y, width, height = (float(place.attrib[k]) for k in ("xOff", "yOff", "xSize", "ySize"))
        bounds.append((x, y, x + width, y + height))
    return np.array(bounds) if bounds else None


def _true_alpha(dataset: DatasetReader, bands: tuple[int, ...], probes: list[Window]) -> int | None:
    """GDAL tags any fourth 8-bit band as alpha. A real one is nearly all on or off."""
    if dataset.colorinterp[-1] != ColorInterp.alpha or dataset.count in bands:
        return None
    values = np.concatenate([dataset.read(dataset.count, window=w).ravel() for w in probes])
    between = (values > 0) & (values < max(255, values.max()))
    return dataset.count if between.mean() < 0.2 else None


def _collars(dataset: DatasetReader, bands: tuple[int, ...]) -> set[float]:
    """The usual fill values that cover a corner, or the middle of an edge."""
    width, height = (max(1, min(_PROBE, side // 32)) for side in (dataset.width, dataset.height))
    windows = [
        Window(left, top, width, height)
        for row, top in enumerate(np.linspace(0, dataset.height - height, 3, dtype=int))
        for column, left in enumerate(np.linspace(0, dataset.width - width, 3, dtype=int))
        if (row, column) != (1, 1)
    ]
    if max(dataset.shape) <= _SMALL:
        whole = dataset.read(bands)
        patches = [whole[:, *window.toslices()] for window in windows]
    else:
        patches = [dataset.read(bands, window=window) for window in windows]
    corners = ((float(patch[0, 0, 0]), patch) for patch in patches)
    return {value for value, patch in corners if value in _USUAL_FILLS and (patch == value).all()}
