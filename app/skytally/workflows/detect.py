"""Detection from start to finish, as the command line and Python users ask for it."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from skytally.catalog.models import DEFAULT_MODEL, Model, find_model, remember_resolution
from skytally.detection.cluster import ClusterPipeline, connect
from skytally.detection.pipeline import MIN_SCORE, Pipeline
from skytally.detection.scale import choose_scale
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.inference.devices import Choice, load_runtime
from skytally.project.editing import check_threshold
from skytally.project.project import Project, Watcher
from skytally.raster.scene import Scene, SceneOptions
from skytally.vector.vectors import read_area

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

ALL_CLASSES = "*"
LOWEST_MIN_SCORE = 0.01
MOST_SCENES_AT_ONCE = 32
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


@dataclass
class Search:
    """A model with its settings, loaded once for any number of scenes."""

    model: Model
    threshold: Thresholds = None
    resolution: float | None = None
    device: str = "auto"
    area: Path | None = None
    layer: str | None = None
    scheduler: str | None = None
    thorough: bool = False
    one_scene: bool = False  # then its size helps to choose the device
    _choice: Choice | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self._thresholds = spell_out(self.threshold, self.model.card.class_names)
        if self.scheduler or not self.one_scene:
            self._choice = load_runtime(self.model, "cpu" if self.scheduler else self.device)
        self._client = connect(self.scheduler) if self.scheduler else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            self._client.close()

    @property
    def advice(self) -> str | None:
        return self._choice.advice if self._choice else None

    @property
    def scenes_at_once(self) -> int:
        """Small scenes fill a cluster only when several are under way."""
        return (
            min(MOST_SCENES_AT_ONCE, 1 + sum(self._client.nthreads().values()))
            if self._client
            else 1
        )

    def run(self, project: Project, scene: Scene, watch: Watcher = iter) -> None:
        scene.require_pixels()
        if self._choice is None:
            scale = choose_scale(scene, self.model.card, self.resolution, self.thorough)
            self._choice = load_runtime(self.model, self.device, scale.pixels_of(scene))
        wanted = self.model.card.thresholds | self._thresholds
        make = partial(ClusterPipeline, self._client, self.device) if self._client else Pipeline
        pipeline = make(
            scene,
            self.model,
            device=self._choice.runtime,
            resolution=self.resolution,
            thorough=self.thorough,
            area=read_area(self.area, scene.georeference, self.layer)
            if self.area
            else project.area,
            min_score=max(LOWEST_MIN_SCORE, min(MIN_SCORE, *wanted.values())),
        )
        project.record(pipeline, watch, self._thresholds)
        if self.resolution and self.model.card.resolution is None:
            remember_resolution(self.model, self.resolution)


def detect(
    path: str | Path | Project,
    *,
    model: str | Path = DEFAULT_MODEL,
    threshold: Thresholds = None,
    area: str | Path | None = None,
    layer: str | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    scene_crs: str | None = None,
    resolution: float | None = None,
    thorough: bool = False,
    device: str = "auto",
    crs: str | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> "GeoDataFrame":
    """Find the objects in a scene, and return those that count.

    Given an open `Project`, it searches that project's scene, and the run is one step to undo.
    docs/python.md explains the arguments.
    """
    options = SceneOptions(
        gsd, scene_crs and str(scene_crs), None if bands is None else tuple(bands)
    )
    region = Path(area) if area else None
    settings = threshold, resolution, device, region, layer, scheduler, thorough
    with (
        (
            path.open_scene(options=path.scene.options.updated(options))
            if isinstance(path, Project)
            else Scene(path, options)
        ) as scene,
        Search(find_model(model), *settings, one_scene=True) as search,
    ):
        project = path if isinstance(path, Project) else Project.create(scene)
        search.run(project, scene, with_progress_bar if progress else iter)
    for message in filter(None, [search.advice, scene.bands.remark, *project.caveats()]):
        warnings.warn(message, stacklevel=2)
    return project.objects(crs=crs and str(crs))


def with_progress_bar(pipeline: Pipeline) -> Iterable[TileResult]:
    from tqdm import tqdm

    return tqdm(pipeline, desc=pipeline.scene.path.name, unit="tile", leave=False)
