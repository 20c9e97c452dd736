"""Detection from start to finish, as Python users ask for it."""

import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from skytally.catalog.models import DEFAULT_MODEL, find_model
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.project.caveats import missing_caveats
from skytally.project.project import Project
from skytally.project.scene_link import find_file
from skytally.project.scenes import Delivery, SceneBatch
from skytally.project.survey import Watcher
from skytally.raster.scene import SceneOptions
from skytally.workflows.search import RunSettings, Searcher, Thresholds

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def detect(
    path: Delivery | Project,
    *,
    model: str | Path = DEFAULT_MODEL,
    threshold: Thresholds = None,
    area: str | Path | None = None,
    layer: str | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    scene_crs: str | None = None,
    date: str | None = None,
    resolution: float | None = None,
    thorough: bool = False,
    device: str = "auto",
    crs: str | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> "GeoDataFrame":
    """Find the objects in one or more scenes, and return those that count.

    Scenes of one date are searched as a mosaic, so an object on a seam is found once. Whatever
    may shorten the count, such as cloud or a scene that cannot be read, is reported as a warning.

    Args:
        path: A raster, a folder of rasters, a list of either, or an open `Project`. The run goes
            into that project as one step to undo. If it has several scenes, only the ground that
            these settings have not yet searched is searched.
        model: An id from `skytally models`, a model's folder, or an ONNX file.
        threshold: The least score that counts: a number, or a dict by class in which "*" stands
            for the rest. By default it is the model's own.
        area: A vector file of the polygons to search.
        layer: The layer of `area`, if it has several.
        gsd: The scenes' pixel size in metres, in place of what their CRS says.
        bands: The numbers of the red, green and blue bands, or of one band for grey.
        scene_crs: The scenes' CRS, if their files have none or a wrong one.
        date: The date of the scenes that state none. If all state one, it replaces theirs.
            A scene that has a date in the project keeps it.
        resolution: The pixel size in metres for the model to work at.
        thorough: Look four ways and fuse the boxes, which is slower.
        device: "auto", "cpu" or "cuda".
        crs: The CRS of the result. By default it is the scenes' own, or WGS 84 if sites differ.
        scheduler: The address of a Dask scheduler to spread the work over.
        progress: Show a progress bar.

    Returns:
        A GeoDataFrame with a rotated box for each object, and the fields of an export.

    Raises:
        SkytallyError: For bad input. The message names the cause.
    """
    options = SceneOptions(
        gsd, scene_crs and str(scene_crs), None if bands is None else tuple(bands)
    )
    region, watch = Path(area) if area else None, with_progress_bar if progress else iter
    settings = threshold, resolution, thorough, device, region, layer, scheduler
    remarks: list[str] = []
    with Searcher(RunSettings(find_model(model), *settings)) as searcher:
        if not isinstance(path, Project):
            project = Project.create(path, date=date, options=options)
            searcher.run(project, watch)
        elif options != SceneOptions() or date is not None:
            project = path
            files = [find_file(scene, path.path) or scene.path for scene in path.scenes.values()]
            batch = path.read_scenes(files, date=date, options=options)
            add_and_search(searcher, path, batch, watch)
            remarks = batch.remarks
        else:
            searcher.run(project := path, watch)
    guesses = (scene.profile.bands.remark for scene in project.scenes.values() if scene.profile)
    messages = [*project.unreadable.values(), searcher.advice, *guesses, *project.caveats()]
    messages += remarks + missing_caveats(project)
    for message in dict.fromkeys(filter(None, messages)):
        warnings.warn(message, stacklevel=2)
    return project.objects(crs=crs and str(crs))


def add_and_search(
    searcher: Searcher, project: Project, batch: SceneBatch, watch: Watcher
) -> list[SkytallyError]:
    """A survey is searched again in full if a scene of it has changed, or has new options."""
    before = project.scenes
    project.add_scenes(batch)
    changed = {
        project.scenes[number].survey
        for number, scene in batch.known.items()
        if (scene.fingerprint, scene.options)
        != (before[number].fingerprint, before[number].options)
    }
    tasks = [task for task in searcher.plan(project) if task.survey.number not in changed]
    if surveys := [survey for survey in project.surveys if survey.number in changed]:
        tasks += searcher.plan(project, surveys, again=True)
    return searcher.run(project, watch, tasks)


def with_progress_bar(pipeline: Pipeline) -> Iterable[TileResult]:
    from tqdm import tqdm

    return tqdm(pipeline, desc=pipeline.scene.name, unit="tile", leave=False)
