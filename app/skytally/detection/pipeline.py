"""Takes a model over a scene: a plain iterable of results, tile by tile."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from skytally.detection.detections import Detections
from skytally.detection.devices import Choice, load_runtime
from skytally.detection.grids import CoarseGrid, SceneGrid
from skytally.detection.models import Model
from skytally.detection.runtime import Runtime
from skytally.detection.scale import choose_scale
from skytally.detection.tile_search import TileSearch
from skytally.errors import SkytallyError
from skytally.geometry.masks import outline
from skytally.geometry.tiling import Rect, cores, enclosing
from skytally.raster.scene import Scene, no_valid_pixels

FLOOR = 0.05
# The fine pass sees anything shorter than this many coarse pixels better.
SHORTEST_COARSE_PIXELS = 55
MAX_TILES = 2_000_000


@dataclass(frozen=True)
class TileResult:
    """All in scene pixels. Detections near a seam may come again with the next tile."""

    detections: Detections
    visited: shapely.Geometry  # the ground that this tile answers for
    surveyed: shapely.Geometry  # the part of it that is imagery


class _Job(NamedTuple):
    search: TileSearch
    core: Rect


class Pipeline:
    def __init__(
        self,
        scene: Scene,
        model: Model,
        *,
        device: str | Runtime = "auto",
        resolution: float | None = None,
        area: shapely.Geometry | None = None,
        floor: float = FLOOR,
        start_at: Sequence[float] | None = None,
    ) -> None:
        """`area` and `start_at`, the point to work outwards from, are in scene pixels."""
        self.scene, self.model, self.floor = scene, model, floor
        self.stopped = self.skipped_any = False
        self.scale = choose_scale(scene, model.card, resolution)
        whole = shapely.box(*scene.extent)
        self.area = whole if area is None else whole.intersection(area)
        if not self.area.area:
            raise SkytallyError("The area lies outside the scene.")
        shapely.prepare(self.area)
        choice = load_runtime(model, device) if isinstance(device, str) else Choice(device)
        self.runtime, self.advice = choice
        grid = SceneGrid(scene, self.scale.pixel_size, self.scale.resolution)
        self._fine = TileSearch(grid, self.runtime, model.card, floor)
        if grid.extent.width * grid.extent.height > MAX_TILES * self._fine.core_side**2:
            raise SkytallyError(
                f"{scene.path} would need over {MAX_TILES:,} tiles at this resolution."
            )
        self._coarse = CoarseGrid(grid, self._fine.core_side) if self.scale.coarse_pass else None
        self._jobs = self._with_coarse_pass(self._plan(self._fine, start_at))

    def __len__(self) -> int:
        return len(self._jobs)

    def stop(self) -> None:
        """From any thread: start no new ground, but finish the coarse pass over what was read."""
        self.stopped = True
        if self._coarse:
            self._coarse.frozen = True

    def __iter__(self) -> Generator[TileResult, None, None]:
        _ = self.scene.stretch  # measured once, before the workers race to do it
        saw_imagery = False
        pending: deque[Future[TileResult]] = deque()
        jobs = deque(self._jobs)
        executor = ThreadPoolExecutor(self.runtime.workers, "skytally-tile")
        try:
            while jobs or pending:
                if self.stopped:
                    jobs = deque(filter(self._is_owed, jobs))
                while jobs and len(pending) < 3 * self.runtime.workers:
                    pending.append(executor.submit(self._run, jobs.popleft()))
                if not pending:
                    break
                result = self._within_area(pending.popleft().result())
                saw_imagery |= not result.surveyed.is_empty
                yield result
        finally:
            executor.shutdown(cancel_futures=True)
        if not (saw_imagery or self.stopped):
            raise no_valid_pixels(self.scene.path)

    def _plan(self, search: TileSearch, start_at: Sequence[float] | None) -> list[_Job]:
        grid, side = search.grid, search.core_side
        spanned = np.sort((np.reshape(self.area.bounds, (2, 2)) - grid.shift) / grid.scale, axis=0)
        tiles = cores(enclosing(spanned.ravel(), step=side).clipped(grid.extent), side)
        bounds = np.array([grid.scene_bounds(core) for core in tiles])
        order = np.flatnonzero(shapely.intersects(self.area, shapely.box(*bounds.T)))
        if start_at is not None:
            offsets = np.abs(np.clip(start_at, bounds[order, :2], bounds[order, 2:]) - start_at)
            order = order[np.argsort(np.hypot(*offsets.T), kind="stable")]
            if self.scene.in_strips:  # going round in rings would decode each strip again and again
                rows = bounds[order, 1]
                order = order[np.lexsort((rows, np.abs(rows - rows[0])))]
        return [_Job(search, tiles[index]) for index in order]

    def _with_coarse_pass(self, jobs: list[_Job]) -> list[_Job]:
        """Each coarse tile goes just after the last fine tile that it is made from."""
        if self._coarse is None:
            return jobs
        shortest = SHORTEST_COARSE_PIXELS * self._coarse.resolution
        search = TileSearch(self._coarse, self.runtime, self.model.card, self.floor, shortest)
        turns = {job.core: turn for turn, job in enumerate(jobs)}
        ranked = [(float(turn), job) for turn, job in enumerate(jobs)]
        for job in self._plan(search, None):
            sources = self._coarse.sources(search.window(job.core))
            ranked.append((max(turns.get(core, 0) for core in sources) + self.runtime.workers, job))
        return [job for _, job in sorted(ranked, key=lambda pair: pair[0])]

    def _is_owed(self, job: _Job) -> bool:
        coarse = self._coarse
        return coarse is not None and job.search.grid is coarse and coarse.has_seen(job.core)

    def _run(self, job: _Job) -> TileResult:
        visited = surveyed = shapely.Polygon()
        if self.stopped and not self._is_owed(job):
            self.skipped_any = True
            return TileResult(Detections(), visited, surveyed)
        search, core = job
        grid, window = search.grid, search.window(core)
        patch = grid.read(window)
        if search is self._fine:
            if self._coarse:
                self._coarse.keep(core, patch.values[:, *core.slices(window)])
            visited = surveyed = shapely.box(*grid.scene_bounds(core))
            if patch.valid is not None:
                shape = outline(patch.valid[core.slices(window)])
                surveyed = shapely.transform(
                    shape, lambda p: (p + core[:2]) * grid.scale + grid.shift
                )
        return TileResult(
            search.search(core, patch).moved(grid.scale, grid.shift), visited, surveyed
        )

    def _within_area(self, result: TileResult) -> TileResult:
        """Not for the workers: a prepared geometry is not thread-safe."""
        found = result.detections[shapely.contains_xy(self.area, *result.detections.centres.T)]
        if shapely.covers(self.area, result.visited):
            return TileResult(found, result.visited, result.surveyed)
        return TileResult(found, result.visited & self.area, result.surveyed & self.area)
