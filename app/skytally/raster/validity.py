"""Which pixels are imagery, and which are nodata, transparent, masked or a black collar."""

from dataclasses import dataclass

import cv2
import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from skytally.geometry.boxes import Flags
from skytally.raster.stretch import Values

_PROBE = 64


@dataclass(frozen=True)
class Validity:
    alpha: int | None
    has_mask: bool
    nodata: float | None
    has_collar: bool

    def valid(
        self, dataset: DatasetReader, window: Window, values: Values, speck: int
    ) -> Flags | None:
        """None if every pixel is valid. Dark holes narrower than `speck` pixels are imagery."""
        shape, holes = values.shape[1:], []
        if self.alpha:
            holes.append(dataset.read(self.alpha, window=window, out_shape=shape) == 0)
        if self.has_mask:
            holes.append(dataset.read_masks(1, window=window, out_shape=shape) == 0)
        if values.dtype.kind == "f":
            holes.append(~np.isfinite(values).all(axis=0))
        if self.nodata is not None:
            blank = np.asarray((values == self.nodata).all(axis=0))
            # A black or a white car can hit these two values by chance.
            holes.append(_without_specks(blank, speck) if self.nodata in (0, 255) else blank)
        if self.has_collar:
            holes.append(_without_specks(np.asarray(~values.any(axis=0)), speck))
        missing = np.logical_or.reduce(holes) if holes else None
        return ~missing if missing is not None and missing.any() else None


def _without_specks(blank: Flags, speck: int) -> Flags:
    if speck < 2 or not blank.any():
        return blank
    kernel = np.ones((speck | 1, speck | 1), np.uint8)
    return np.asarray(cv2.morphologyEx(blank.view(np.uint8), cv2.MORPH_OPEN, kernel)).view(bool)


def find_validity(dataset: DatasetReader, bands: tuple[int, ...], probes: list[Window]) -> Validity:
    flags = dataset.mask_flag_enums[bands[0] - 1]
    has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
    alpha, nodata = _true_alpha(dataset, bands, probes), dataset.nodatavals[bands[0] - 1]
    is_palette = dataset.colorinterp[bands[0] - 1] == ColorInterp.palette
    declared = has_mask or alpha or nodata == 0
    return Validity(
        alpha, has_mask, nodata, not (declared or is_palette) and _has_collar(dataset, bands)
    )


def _true_alpha(dataset: DatasetReader, bands: tuple[int, ...], probes: list[Window]) -> int | None:
    """GDAL tags any fourth 8-bit band as alpha. A real one is nearly all on or off."""
    if dataset.colorinterp[-1] != ColorInterp.alpha or dataset.count in bands:
        return None
    values = np.concatenate([dataset.read(dataset.count, window=w).ravel() for w in probes])
    between = (values > 0) & (values < max(255, values.max()))
    return dataset.count if between.mean() < 0.2 else None


def _has_collar(dataset: DatasetReader, bands: tuple[int, ...]) -> bool:
    """Whether a corner, or the middle of an edge, is pure black."""
    width, height = (max(1, min(_PROBE, side // 32)) for side in (dataset.width, dataset.height))
    return any(
        not dataset.read(bands, window=Window(left, top, width, height)).any()
        for row, top in enumerate(np.linspace(0, dataset.height - height, 3, dtype=int))
        for column, left in enumerate(np.linspace(0, dataset.width - width, 3, dtype=int))
        if (row, column) != (1, 1)
    )
