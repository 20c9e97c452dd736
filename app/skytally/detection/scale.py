"""Whether a scene is fine enough for a model, and at what resolution to search it."""

from dataclasses import dataclass

import numpy as np

from skytally.catalog.card import Card
from skytally.detection.grids import COARSE_FACTOR
from skytally.detection.tta import THOROUGH
from skytally.errors import SkytallyError, TooCoarse
from skytally.geo.boxes import Floats
from skytally.raster.base import Raster

MAX_ENLARGEMENT = 3.9
LONGEST_SEEN_PIXELS = 400  # in the coarse pass, whose second view is smaller still
COARSEST_GSD = 5.1  # for a class whose card states none


@dataclass(frozen=True)
class Scale:
    pixel_size: Floats
    resolution: float
    coarse_factor: int  # how many times coarser the coarse pass is, or 0 for none
    too_coarse_for: list[str]
    thorough: bool

    def pixels_of(self, scene: Raster) -> float:
        """About how many the model is shown."""
        ground = scene.extent.width * scene.extent.height * float(self.pixel_size.prod())
        return ground / self.resolution**2 * (len(THOROUGH.views) if self.thorough else 1)

    @property
    def warning(self) -> str | None:
        if not self.too_coarse_for:
            return None
        names = ", ".join(self.too_coarse_for)
        size = max(self.pixel_size.max(), self.resolution)
        return f"At {size:.2f} m a pixel, the scene is too coarse to count: {names}."


def coarse_factor(card: Card, resolution: float) -> int:
    """The coarse pass is for the longest objects, so it goes no coarser than they need."""
    if not card.max_enlargement:
        return COARSE_FACTOR
    longest = max((entry.length_m or (0, np.inf))[1] for entry in card.classes)
    return round(float(np.clip(longest / LONGEST_SEEN_PIXELS / resolution, 2, COARSE_FACTOR)))


def choose_scale(
    scene: Raster, card: Card, resolution: float | None = None, thorough: bool = False
) -> Scale:
    if resolution is not None and not 1e-3 <= resolution <= 1e4:
        raise SkytallyError(
            f"The resolution must be a positive number of metres, not {resolution}."
        )
    is_stated, resolution = resolution is not None, resolution or card.resolution
    if resolution is None:
        raise SkytallyError(
            f"The model {card.id} does not say what pixel size it was trained on. "
            "State it once, in metres.",
            "resolution",
        )
    size = scene.georeference.pixel_size
    if size is None:
        message = f"{scene.path} has no CRS. State its pixel size in metres"
        if scene.georeference.method == "nothing":
            raise SkytallyError(f"{message}.", "gsd")
        raise SkytallyError(f"{message}, or its CRS.", "gsd", "scene_crs")

    gsd = float(size.max())
    has_coarse = card.coarse_pass
    if card.max_enlargement and not is_stated:
        limit = max(entry.coarsest_gsd or COARSEST_GSD for entry in card.classes)
        resolution = max(resolution, float(f"{gsd / card.max_enlargement:.2g}"))
    else:
        if has_coarse and gsd > resolution * MAX_ENLARGEMENT:
            resolution, has_coarse = resolution * COARSE_FACTOR, False  # only that pass is left
        limit = resolution * MAX_ENLARGEMENT
    if gsd > limit:
        raise TooCoarse(
            f"{scene.path} is too coarse: its pixels are {gsd:,.1f} m, and the model {card.id} "
            f"needs {limit:.2g} m or finer."
        )
    factor = coarse_factor(card, resolution) if has_coarse else 0
    hidden = [
        entry.name
        for entry in card.classes
        if max(gsd, resolution) > (entry.coarsest_gsd or np.inf)
    ]
    return Scale(size, resolution, factor, hidden, thorough)
