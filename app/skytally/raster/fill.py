"""Holes that were filled with one value, and not declared as nodata."""

import math

import numpy as np

from skytally.geo.boxes import Flags
from skytally.raster.cells import Cells, Region, grown, regions, shrunk
from skytally.raster.levels import WHITISH, Levels

# The least width. Shadow may be pure black and a roof pure white, but seldom over so much.
_BLACK_M, _OTHER_M, _WHITE_M = 8, 16, 28
_LEAST_AREA_M2, _FEWEST_CELLS = 200, 12  # of the part that is constant
_RINGING_PIXELS = 18  # JPEG disturbs a hole this far in from its edge


def find_fill(cells: Cells, levels: Levels, cell_m: float, cell_pixels: int) -> Flags:
    found, constant = np.zeros_like(cells.valid), cells.constant & cells.valid
    fewest, ringing = max(_FEWEST_CELLS, _LEAST_AREA_M2 / cell_m**2), _RINGING_PIXELS / cell_pixels
    for core in regions(constant, shrunk(constant, 1), math.ceil(ringing) + 3):
        if core.mask.sum() >= fewest:
            near = cells.part(*core.window)
            found[core.window] |= _fill_round(core, near, levels, cell_m, math.ceil(ringing))
    return found


def _fill_round(core: Region, cells: Cells, levels: Levels, cell_m: float, ringing: int) -> Flags:
    """Calm water and shadow fade into their surroundings, or have objects in them. Fill has not."""
    colour, nothing = np.median(cells.colour[:, core.mask], axis=1), np.zeros_like(core.mask)
    grey, apart = float(colour.mean()), np.abs(cells.colour - colour[:, None, None]).max(axis=0)
    is_black = colour.max() <= 2 * levels.is_8_bit
    is_white = levels.is_8_bit and colour.min() >= 253
    if levels.is_8_bit and colour.min() >= WHITISH and not is_white:
        return nothing  # compression has flattened a roof; one too wide for that passes for cloud
    least_m = _BLACK_M if is_black else _WHITE_M if grey >= levels.bright else _OTHER_M
    if (2 * core.depth.max() + 1) * cell_m < least_m or np.mean(apart[core.mask] == 0) < 0.9:
        return nothing

    step = max(0.1 * abs(levels.ground - levels.black), 4 * levels.is_8_bit)
    differs = apart > step
    hole = core.spread(~differs, ringing)
    if (differs & core.filled & cells.valid).any():
        return nothing
    rim = grown(hole.filled, 2) & ~grown(hole.filled, 1) & cells.valid
    if is_black or is_white:
        is_fill = not rim.any() or differs[rim].mean() > 0.7
    else:
        is_fill = rim.any() and ((apart > 2 * step) & ~cells.constant)[rim].mean() > 0.5
    return grown(hole.mask, 1) if is_fill else nothing
