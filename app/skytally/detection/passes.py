"""The fine and the coarse pass over one scene: which tiles there are, and searching one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from skytally.catalog.card import Card
from skytally.detection.grids import COARSE_FACTOR, CoarseGrid, grid_for
from skytally.detection.scale import Scale
from skytally.detection.survey import survey
from skytally.detection.tile_result import TileResult
from skytally.detection.tile_search import TileSearch
from skytally.detection.tta import THOROUGH, TWO_SCALES, FusingRuntime
from skytally.errors import SkytallyError
from skytally.geo import regions
from skytally.geo.boxes import envelopes
from skytally.geo.tiling import Rect, enclosing
from skytally.inference.runtime import Runtime
from skytally.raster.base import Raster

# The fine pass sees anything shorter than this many coarse pixels better.
SHORTEST_COARSE_PIXELS = 36
# And it leaves anything longer than this many to the coarse pass.
LONGEST_COARSE_PIXELS = 75
MAX_TILES = 2_000_000
_COARSE_LAG = 4  # tiles, so that the fine ones before it have mostly been read


class Job(NamedTuple):
    core: Rect
    is_coarse: bool


class Passes:
    def __init__(
        self, scene: Raster, card: Card, scale: Scale, runtime: Runtime, min_score: float
    ) -> None:
        runtime = FusingRuntime(runtime, THOROUGH) if scale.thorough else runtime
        grid = grid_for(scene, scale.pixel_size, scale.resolution)
        self.coarse_factor = scale.coarse_factor or COARSE_FACTOR
        longest = LONGEST_COARSE_PIXELS * scale.coarse_factor * grid.resolution or np.inf
        self._fine = TileSearch(grid, runtime, card, min_score, longest_m=longest)
        self._scene = scene
        self._logits_per_octave = np.array([entry.logit_per_octave for entry in card.classes])
        self.core_side, self._has_coarse = self._fine.core_side, bool(scale.coarse_factor)
        if grid.extent.width * grid.extent.height > MAX_TILES * self.core_side**2:
            raise SkytallyError(
                f"{scene.path} would need over {MAX_TILES:,} tiles at this resolution."
            )
        self._overview = CoarseGrid(grid, self.core_side, runtime.margin, self.coarse_factor)
        shortest = SHORTEST_COARSE_PIXELS * self._overview.resolution
        self._coarse = TileSearch(
            self._overview, FusingRuntime(runtime, TWO_SCALES), card, min_score, shortest
        )

    def plan(self, area: shapely.Geometry, start_at: Sequence[float] | None) -> list[Job]:
        """Each coarse tile goes just after the last fine tile that it is made from."""
        turns = {core: turn for turn, core in enumerate(self._cores(self._fine, area, start_at))}
        ranked = [(turn, Job(core, False)) for core, turn in turns.items()]
        for core in self._cores(self._coarse, area, None) if self._has_coarse else ():
            last = max(
                turns.get(source, 0) for source in self._overview.sources(self._coarse.window(core))
            )
            ranked.append((last + _COARSE_LAG, Job(core, True)))
        return [job for _, job in sorted(ranked, key=lambda pair: pair[0])]

    def ground(self, job: Job) -> shapely.Geometry:
        return shapely.Polygon(
            (self._coarse if job.is_coarse else self._fine).grid.outline(job.core)
        )

    def freeze(self) -> None:
        """From now on, coarse tiles make do with the ground that has been read."""
        self._overview.frozen = True

    def is_begun(self, job: Job) -> bool:
        return job.is_coarse and self._overview.has_seen(job.core)

    def run(self, job: Job) -> TileResult:
        core, search = job.core, self._coarse if job.is_coarse else self._fine
        grid, window = search.grid, search.window(core)
        patch = grid.read(window)
        if self._has_coarse and not job.is_coarse:
            self._overview.keep(core, patch.values[:, *core.slices(window)])
        found, ground = search.search(core, patch).mapped(grid.to_scene), self.ground(job)
        found = found.calibrated(self._logits_per_octave, search.min_score)
        failures = self._scene.failures
        unread = self._scene.unread(ground) if failures else shapely.Polygon()
        if job.is_coarse:
            if self._overview.frozen:
                return TileResult(found)
            return TileResult(found, visited_coarsely=ground - unread if unread else ground)
        surveyed, obscured = survey(self._scene, grid, core, window, patch)
        if unread:
            ground = regions.union([ground - unread, surveyed, obscured])
        return TileResult(found, ground, surveyed, obscured, failures=failures)

    def _cores(
        self, search: TileSearch, area: shapely.Geometry, start_at: Sequence[float] | None
    ) -> list[Rect]:
        grid, side = search.grid, search.core_side
        spanned = envelopes(grid.from_scene(enclosing(area.bounds).corners)[None])
        tiles = grid.tiles(spanned, side)
        outlines = np.array([grid.outline(core) for core in tiles])
        bounds = envelopes(outlines)
        order = np.flatnonzero(shapely.intersects(area, shapely.polygons(outlines)))
        if start_at is not None:
            offsets = np.abs(np.clip(start_at, bounds[order, :2], bounds[order, 2:]) - start_at)
            order = order[np.argsort(np.hypot(*offsets.T), kind="stable")]
            if self._scene.in_strips:  # going round in rings would decode each strip many times
                rows = bounds[order, 1]
                order = order[np.lexsort((rows, np.abs(rows - rows[0])))]
        return [tiles[index] for index in order]
