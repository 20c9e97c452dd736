"""How bright a scene's ground is, so that cloud and fill are judged alike at any gain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skytally.raster.cells import Cells, Plane

SMOOTH = 0.02  # detail, as a share of the brightness above the scene's darkest ground
WHITISH = 200  # in an 8-bit scene
_FEWEST_TEXTURED = 0.03


@dataclass(frozen=True)
class Levels:
    dark: Plane  # the darkest ground in each band, and so the haze
    ground: float  # the median grey of textured ground, which leaves out cloud
    is_8_bit: bool

    @property
    def black(self) -> float:
        return float(self.dark.mean())

    @property
    def bright(self) -> float:
        """The least grey of cloud."""
        relative = max(self.black + 1.6 * (self.ground - self.black), 1.3 * self.ground)
        return min(relative, WHITISH) if self.is_8_bit else relative


def fit_levels(probes: Sequence[Cells], is_8_bit: bool) -> Levels:
    colour = np.hstack([p.colour[:, p.valid] for p in probes])
    detail = np.hstack([p.detail[p.valid] for p in probes])
    natural = ~np.hstack([p.constant[p.valid] for p in probes])
    if not colour.size:
        return Levels(np.zeros(len(colour), np.float32), np.inf, is_8_bit)
    if natural.mean() > 0.25:  # fill is neither dark ground nor bright ground
        colour, detail = colour[:, natural], detail[natural]
    dark, grey = np.percentile(colour, 1, axis=1).astype(np.float32), colour.mean(axis=0)
    if is_8_bit and dark.mean() > WHITISH:  # nothing but cloud or snow
        dark[:] = 0
    textured = detail > SMOOTH * (grey - dark.mean())
    ground = np.median(grey[textured]) if textured.mean() > _FEWEST_TEXTURED else grey.min()
    return Levels(dark, float(ground), is_8_bit)
