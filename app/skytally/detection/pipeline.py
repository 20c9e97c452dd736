"""Takes a model over a scene: a plain iterable of results, tile by tile."""

import copy
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import shapely

from skytally.catalog.models import Model
from skytally.detection.passes import Job, Passes
from skytally.detection.scale import choose_scale
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.inference.devices import load_runtime
from skytally.inference.runtime import Runtime
from skytally.raster.base import Raster, no_valid_pixels

MIN_SCORE = 0.05
# Two parts of a mosaic never place a centre quite alike, so both take the strip along their seam.
_SEAM_SLACK = 3


def area_to_search(scene: Raster, area: shapely.Geometry | None) -> shapely.Geometry:
    whole = copy.copy(scene.footprint)  # a pipeline prepares it, for its own thread alone
    return whole if area is None or area.covers(whole) else whole.intersection(area)


class Pipeline:
    def __init__(
        self,
        scene: Raster,
        model: Model,
        *,
        device: str | Runtime = "auto",
        resolution: float | None = None,
        thorough: bool = False,
        area: shapely.Geometry | None = None,
        min_score: float = MIN_SCORE,
        start_at: Sequence[float] | None = None,
    ) -> None:
        """`scene` is a scene, or one of a mosaic's `parts()`.

        `area`, the results and `start_at`, the point to work outwards from, are in the pixels of
        the scene or of the whole mosaic.
        """
        if scene.parts() != [scene]:
            raise TypeError("A mosaic is searched part by part.")
        self.scene, self.model, self.min_score = scene, model, min_score
        self.stopped = self._skipped_any = self.resumed = False
        self.finished = False  # true once the last result has been given
        self.scale = choose_scale(scene, model.card, resolution, thorough)
        self.area = area_to_search(scene, area)
        if not self.area.area:
            raise SkytallyError("The area lies outside the scene.")
        reach = scene.footprint.buffer(_SEAM_SLACK, join_style="mitre")
        self._reach = reach if area is None or area.covers(scene.footprint) else reach & area
        shapely.prepare([self.area, self._reach])
        self.runtime = load_runtime(model, device).runtime if isinstance(device, str) else device
        self.device = self.runtime.device
        self.passes = Passes(scene, model.card, self.scale, self.runtime, min_score)
        to_own = scene.to_frame.inverse
        start = None if start_at is None else to_own(np.array(start_at, float)).tolist()
        self.jobs = self.passes.plan(to_own.shape(self.area), start)

    def __len__(self) -> int:
        return len(self.jobs)

    def resume(self, visited: shapely.Geometry, visited_coarsely: shapely.Geometry) -> None:
        """Leave out the tiles that an interrupted run with these settings has done."""
        done = {
            False: visited.buffer(1, join_style="mitre"),
            True: visited_coarsely.buffer(1, join_style="mitre"),
        }
        shapely.prepare(list(done.values()))
        self.resumed = True
        self.jobs = [
            job
            for job in self.jobs
            if not done[job.is_coarse].covers(self._part_in_area(self.passes.ground(job)))
        ]

    def stop(self) -> None:
        """From any thread: start no new ground, but finish the coarse pass over what was read."""
        self.stopped = True
        self.passes.freeze()

    def __iter__(self) -> Iterator[TileResult]:
        saw_imagery, given = self.resumed, 0
        for result in self._results():
            saw_imagery |= not (result.surveyed.is_empty and result.obscured.is_empty)
            given += 1
            # Here and not in the workers, as a prepared geometry is not thread-safe.
            found = result.detections.mapped(self.scene.to_frame)
            yield replace(
                result,
                detections=found[shapely.contains_xy(self._reach, *found.centres.T)],
                visited=self._part_in_area(result.visited),
                surveyed=self._part_in_area(result.surveyed),
                obscured=self._part_in_area(result.obscured),
                visited_coarsely=self.scene.to_frame.shape(result.visited_coarsely),
            )
        if self.scene.strict and not (saw_imagery or self.stopped):
            raise no_valid_pixels(self.scene.path)
        self.finished = given == len(self) and not self._skipped_any

    def _results(self) -> Iterator[TileResult]:
        _ = self.scene.stretch  # measured once, before the workers race to do it
        pending: deque[Future[TileResult]] = deque()
        executor = ThreadPoolExecutor(self.runtime.workers, "skytally-tile")
        try:
            for job in self.jobs:
                if not self.stopped or self.passes.is_begun(job):
                    pending.append(executor.submit(self._run, job))
                if len(pending) > 3 * self.runtime.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            executor.shutdown(cancel_futures=True)

    def _run(self, job: Job) -> TileResult:
        if self.stopped and not self.passes.is_begun(job):
            self._skipped_any = True
            return TileResult()
        return self.passes.run(job)

    def _part_in_area(self, ground: shapely.Geometry) -> shapely.Geometry:
        """`ground` is in the pixels that were searched, and the result in those of the area."""
        ground = self.scene.to_frame.shape(ground)
        return ground if ground.is_empty or self.area.covers(ground) else ground & self.area
