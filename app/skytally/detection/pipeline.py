"""Takes a model over a scene: a plain iterable of results, tile by tile."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import shapely

from skytally.catalog.models import Model
from skytally.detection.passes import Job, Passes
from skytally.detection.scale import choose_scale
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.inference.devices import load_runtime
from skytally.inference.runtime import Runtime
from skytally.raster.scene import Scene, no_valid_pixels

MIN_SCORE = 0.05


def area_to_search(scene: Scene, area: shapely.Geometry | None) -> shapely.Geometry:
    whole = shapely.box(*scene.extent)
    return whole if area is None or area.covers(whole) else whole.intersection(area)


class Pipeline:
    def __init__(
        self,
        scene: Scene,
        model: Model,
        *,
        device: str | Runtime = "auto",
        resolution: float | None = None,
        thorough: bool = False,
        area: shapely.Geometry | None = None,
        min_score: float = MIN_SCORE,
        start_at: Sequence[float] | None = None,
    ) -> None:
        """`area` and `start_at`, the point to work outwards from, are in scene pixels."""
        self.scene, self.model, self.min_score = scene, model, min_score
        self.stopped = self._skipped_any = self.resumed = False
        self.finished = False  # true once the last result has been given
        self.scale = choose_scale(scene, model.card, resolution, thorough)
        self.area = area_to_search(scene, area)
        if not self.area.area:
            raise SkytallyError("The area lies outside the scene.")
        shapely.prepare(self.area)
        self.runtime = load_runtime(model, device).runtime if isinstance(device, str) else device
        self.device = self.runtime.device
        self.passes = Passes(scene, model.card, self.scale, self.runtime, min_score)
        self.jobs = self.passes.plan(self.area, start_at)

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
            found = result.detections
            yield replace(
                result,
                detections=found[shapely.contains_xy(self.area, *found.centres.T)],
                visited=self._part_in_area(result.visited),
                surveyed=self._part_in_area(result.surveyed),
                obscured=self._part_in_area(result.obscured),
            )
        if not (saw_imagery or self.stopped):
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
        return ground if ground.is_empty or self.area.covers(ground) else ground & self.area
