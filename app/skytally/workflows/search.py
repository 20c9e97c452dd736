"""Setting up a run, for the window, the command line and Python alike."""

from collections import deque
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import shapely

from skytally.analysis.zone_files import read_area
from skytally.catalog.models import Model, remember_resolution
from skytally.detection.cluster import ClusterFailed, ClusterPipeline, connect
from skytally.detection.pipeline import MIN_SCORE, Pipeline, area_to_search
from skytally.detection.scale import choose_scale
from skytally.detection.tile_result import TileResult
from skytally.detection.tta import THOROUGH
from skytally.errors import SkytallyError
from skytally.geo.regions import union, without_slivers
from skytally.inference.devices import Choice, load_runtime
from skytally.project.classes import check_threshold
from skytally.project.merge import TILES_PER_COMMIT, RunRecorder, describe_run
from skytally.project.project import Project
from skytally.project.records import Run
from skytally.project.scene_link import open_mosaic
from skytally.project.scenes import SceneBatch
from skytally.project.survey import Survey, Watcher
from skytally.project.zones import zone_shapes
from skytally.raster.base import Raster

ALL_CLASSES = "*"
LOWEST_MIN_SCORE = 0.01
MOST_AT_ONCE = 32
SEAM_M = 64  # of searched ground that is searched again beside new ground, for what the edge cut
Thresholds = float | Mapping[str, float] | None


def spell_out(threshold: Thresholds, classes: Sequence[str]) -> dict[str, float]:
    """One value for all classes, or values by class, where `*` stands for the rest."""
    if threshold is None:
        return {}
    given = dict(threshold) if isinstance(threshold, Mapping) else {ALL_CLASSES: threshold}
    if unknown := set(given) - {ALL_CLASSES, *classes}:
        raise SkytallyError(
            f"There is no class {min(unknown)!r}. Choose from: {', '.join(classes)}."
        )
    rest = dict.fromkeys(classes, given.pop(ALL_CLASSES)) if ALL_CLASSES in given else {}
    return {name: check_threshold(value) for name, value in (rest | given).items()}


@dataclass(frozen=True)
class RunSettings:
    """All that the user chooses about a run."""

    model: Model
    threshold: Thresholds = None
    resolution: float | None = None
    thorough: bool = False
    device: str = "auto"
    area: Path | None = None  # polygons to search, in place of the project's area of interest
    layer: str | None = None
    scheduler: str | None = None

    @property
    def thresholds(self) -> dict[str, float]:
        """The user's, by class."""
        return spell_out(self.threshold, self.model.card.class_names)

    @property
    def min_score(self) -> float:
        """Of the candidates that are kept."""
        wanted = self.model.card.thresholds | self.thresholds
        return max(LOWEST_MIN_SCORE, min(MIN_SCORE, *wanted.values()))


class SearchTask(NamedTuple):
    """What one pipeline searches."""

    survey: Survey
    part: int  # of the survey's raster, which has one for each kind of imagery
    area: shapely.Geometry  # in the survey's pixels
    pixels: float  # about how many the model is shown


class Searcher:
    """Plans and runs searches. It loads the model once, for any number of projects."""

    def __init__(self, settings: RunSettings) -> None:
        self.settings, self._min_score = settings, settings.min_score
        self._choice: Choice | None = None
        self._pixels: float | None = None  # of the last plan, which help to choose the device
        self._client = connect(settings.scheduler) if settings.scheduler else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            self._client.close()

    @property
    def advice(self) -> str | None:
        """About the device, once the model is loaded."""
        return self._choice.advice if self._choice else None

    @property
    def at_once(self) -> int:
        """Small scenes fill a cluster only when several are under way."""
        return min(MOST_AT_ONCE, 1 + sum(self._client.nthreads().values())) if self._client else 1

    def load(self) -> Choice:
        """Before any plan, this takes the device that suits a long job."""
        if self._choice is None:
            model, device = self.settings.model, "cpu" if self._client else self.settings.device
            sized = partial(load_runtime, model, device)
            self._choice = sized() if self._pixels is None else sized(self._pixels)
        return self._choice

    def plan(
        self,
        project: Project,
        surveys: Sequence[Survey] | None = None,
        area: shapely.Geometry | None = None,
        again: bool | None = None,
    ) -> list[SearchTask]:
        """The searches to make, in these surveys or else in all.

        Unless `again`, the ground that these settings have searched already is left out. By default
        only a single scene is searched again.
        `area`, in a survey's pixels, stands in for the area of interest.
        """
        settings, tasks = self.settings, []
        from_file = read_area(settings.area, project, settings.layer) if settings.area else None
        again = len(project.scenes) == 1 if again is None else again
        for survey in project.surveys if surveys is None else surveys:
            wanted = survey.area if area is None else area
            if from_file and area is None:
                wanted = union(zone_shapes(from_file, survey.georeference, survey.number))
            with open_mosaic(survey.layout, project.path) as mosaic:
                for index, part in enumerate(mosaic.parts()):
                    ground, pixels = self._ground(survey, part, wanted, again)
                    if ground.area:
                        tasks.append(SearchTask(survey, index, ground, pixels))
        if not tasks and (again or not project.runs):
            raise SkytallyError("The area lies outside the scene.")
        self._pixels = sum(task.pixels for task in tasks)
        return tasks

    def resumes(self, survey: Survey) -> bool:
        """Whether the survey's last run was interrupted, and this one would carry it on."""
        runs, project = survey.runs, survey.project
        if not runs or runs[-1].finished or not (survey.area is None or survey.area):
            return False
        with open_mosaic(survey.layout, project.path) as mosaic:
            for part in mosaic.parts():
                run = self._describe(part)
                ground, _ = self._ground(survey, part, survey.area, len(project.scenes) == 1)
                if run and runs[-1].is_resumed_by(run, ground):
                    return True
        return False

    def pipeline(
        self, task: SearchTask, raster: Raster, start_at: Sequence[float] | None = None
    ) -> Pipeline:
        """`raster` is the task's survey, open. The search works outwards from `start_at`."""
        settings, part = self.settings, raster.parts()[task.part]
        part.require_pixels()
        # A scene that the model cannot search is refused before the slow loading of the model.
        choose_scale(part, settings.model.card, settings.resolution, settings.thorough)
        make = partial(ClusterPipeline, self._client, settings.device) if self._client else Pipeline
        return make(
            part,
            settings.model,
            device=self.load().runtime,
            resolution=settings.resolution,
            thorough=settings.thorough,
            area=task.area,
            min_score=self._min_score,
            start_at=start_at,
        )

    def run(
        self, project: Project, watch: Watcher = iter, tasks: Sequence[SearchTask] | None = None
    ) -> list[SkytallyError]:
        """Make these searches, or else all that `plan` gives, as one step to undo.

        In a job of several scenes, one that cannot be searched stops nothing else. It is listed in
        `project.unreadable`, and its error is returned.
        """
        settings, failures = self.settings, list[SkytallyError]()
        tasks = self.plan(project) if tasks is None else tasks
        recorder: RunRecorder | None = None
        with closing(self._started(tasks)) as started:
            for task, search in started:
                try:
                    pipeline, results = search.result()
                except SkytallyError as error:
                    failures.append(self.give_up(task, error))
                    continue
                with pipeline.scene:
                    recorder = task.survey.recorder(pipeline, settings.thresholds, recorder)
                    fault = recorder.add_all(watch(pipeline) if results is None else results)
                failures += map(SkytallyError, dict.fromkeys(recorder.failures.values()))
                if fault:
                    failures.append(self.give_up(task, fault))
                if pipeline.stopped:
                    break
        if failures and not project.runs:
            raise failures[0]
        if project.runs and not tasks:
            project.set_thresholds(settings.thresholds)
        if settings.resolution and settings.model.card.resolution is None:
            remember_resolution(settings.model, settings.resolution)
        return list({str(failure): failure for failure in failures}.values())

    def second_opinion(self, survey: Survey, raster: Raster, watch: Watcher = iter) -> Survey:
        """What this model finds where `survey` has been surveyed, in a project of its own."""
        card = self.settings.model.card
        if not set(survey.searched_classes()) & set(card.class_names):
            raise SkytallyError(f"{card.id} finds none of the classes that were searched for.")
        other = survey.blank_copy()
        for task in self.plan(other.project, area=survey.surveyed(), again=True):
            other.record(self.pipeline(task, raster), watch)
        return other

    def _describe(self, part: Raster) -> Run | None:
        """None if the model cannot search it, which its pipeline will say."""
        settings = self.settings
        try:
            scale = choose_scale(part, settings.model.card, settings.resolution, settings.thorough)
        except SkytallyError:
            return None
        return describe_run(settings.model, part, scale, self._min_score)

    def _ground(
        self, survey: Survey, part: Raster, area: shapely.Geometry | None, again: bool
    ) -> tuple[shapely.Geometry, float]:
        """What to search of a part, and about how many pixels the model will be shown."""
        ground, run = area_to_search(part, area), self._describe(part)
        if run is None or run.resolution is None:
            return ground, 0.0
        if not again and (done := _searched_like(run, survey)):
            new = without_slivers(ground - done.buffer(0.5, join_style="mitre"))
            ground = union(new.buffer(SEAM_M / min(run.pixel_size), join_style="mitre") & ground)
        views = len(THOROUGH.views) if run.thorough else 1
        return ground, views * (survey.square_metres(ground) or 0) / run.resolution**2

    def _started(
        self, tasks: Sequence[SearchTask]
    ) -> Generator[tuple[SearchTask, Future[tuple[Pipeline, list[TileResult] | None]]], None, None]:
        """In order. On a cluster, the next few small searches are made meanwhile."""

        def start(task: SearchTask) -> tuple[Pipeline, list[TileResult] | None]:
            with ExitStack() as undo:
                pipeline = self.pipeline(task, undo.enter_context(task.survey.open_scene()))
                is_small = len(pipeline) <= TILES_PER_COMMIT
                results = list(pipeline) if ahead > 1 and is_small else None
                undo.pop_all()
            return pipeline, results

        ahead = min(self.at_once, len(tasks))
        if ahead > 1:
            self.load()
        threads, pending = (
            ThreadPoolExecutor(max(1, ahead)),
            deque[tuple[SearchTask, Future[Any]]](),
        )
        try:
            for task in tasks:
                pending.append((task, threads.submit(start, task)))
                if len(pending) >= ahead:
                    yield pending.popleft()
            yield from pending
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def give_up(self, task: SearchTask, error: SkytallyError) -> SkytallyError:
        """List the task's scenes as unreadable. Raises if the job cannot go on without them."""
        survey, project = task.survey, task.survey.project
        if len(project.scenes) == 1 or isinstance(error, ClusterFailed):
            raise error
        self.load()  # raises if the fault is the model's
        with open_mosaic(survey.layout, project.path) as mosaic:
            files = set(mosaic.parts()[task.part].files)
            own = zip(survey.scenes.values(), mosaic.files, strict=True)
            failures = {scene.path: error for scene, file in own if file in files}
        project.add_scenes(SceneBatch(failures=failures))
        return error


def _searched_like(run: Run, survey: Survey) -> shapely.Geometry:
    """The ground whose boxes are still those of a finished run with the same settings."""
    done = shapely.Polygon()
    for earlier in survey.runs:
        if earlier.finished and earlier.is_like(run):
            done |= shapely.from_wkt(earlier.visited)
        elif not earlier.is_like(run) and earlier.thresholds.keys() & run.thresholds.keys():
            done -= shapely.from_wkt(earlier.visited)
    return done
