"""`skytally detect`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from skytally._util.files import make_folder
from skytally._util.words import tally
from skytally.catalog.models import find_model
from skytally.cli.output import is_folder, say, with_flags
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.raster.scene import SceneOptions
from skytally.workflows.batch import BatchDetector, find_scenes, name_outputs
from skytally.workflows.detect import Search, with_progress_bar


def run(arguments: Namespace) -> int:
    scenes, output = find_scenes(arguments.scenes), arguments.output
    to_folder = is_folder(output)
    if len(scenes) > 1 and not to_folder:
        raise SkytallyError(f"Several scenes need a folder as output, not {output}.")
    targets = name_outputs(scenes, output, arguments.format) if to_folder else [output]
    with Search(
        find_model(arguments.model),
        dict(arguments.threshold),
        arguments.resolution,
        arguments.device,
        arguments.area,
        arguments.layer,
        arguments.scheduler,
        arguments.thorough,
        one_scene=len(scenes) == 1,
    ) as search:
        if search.advice:
            say(search.advice)
        if to_folder:
            make_folder(output)
        options = SceneOptions(arguments.gsd, arguments.scene_crs, arguments.bands)
        batch = BatchDetector(
            search,
            options,
            arguments.format,
            arguments.crs,
            arguments.points,
            arguments.overwrite,
            arguments.relink,
            arguments.fetch_grids,
        )
        detect = partial(_detect, batch, to_folder and not arguments.overwrite)
        if search.scenes_at_once == 1 or len(scenes) == 1:
            return int(not all(list(map(detect, scenes, targets))))
        threads = ThreadPoolExecutor(search.scenes_at_once)
        try:
            return int(not all(list(threads.map(detect, scenes, targets))))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)


def _detect(batch: BatchDetector, skip_finished: bool, scene: Path, target: Path) -> bool:
    """Whether all went well. One bad scene does not stop the others."""
    try:
        if skip_finished and batch.is_finished(scene, target):
            print(f"{scene.name}: skipped, as {target} already holds it")
            return True
        outcome = batch.detect(scene, target, _watch)
    except SkytallyError as error:
        say(f"skytally: {with_flags(error)}")
        return False
    # The device for a single scene is chosen only once that is open.
    if batch.search.one_scene and batch.search.advice:
        say(batch.search.advice)
    for remark in outcome.remarks:
        say(remark)
    print(f"{scene.name}: {tally(outcome.counts)} by {outcome.how} -> {target}")
    return True


def _watch(pipeline: Pipeline) -> Iterable[TileResult]:
    resuming = f"Resuming an interrupted run: {len(pipeline):,} tiles are left." * pipeline.resumed
    for remark in filter(None, [pipeline.scale.warning, *pipeline.scene.remarks, resuming]):
        say(f"{pipeline.scene.path.name}: {remark}")
    return with_progress_bar(pipeline) if sys.stderr.isatty() else pipeline
