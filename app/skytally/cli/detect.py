"""`skytally detect`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from skytally._util.files import make_folder
from skytally.catalog.models import find_model
from skytally.cli.output import is_folder, print_counts, say, with_flags
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.project.caveats import missing_caveats
from skytally.project.scenes import find_scenes
from skytally.raster.scene import SceneOptions
from skytally.workflows.batch import BatchDetector, name_outputs
from skytally.workflows.detect import with_progress_bar
from skytally.workflows.search import RunSettings, Searcher


def run(arguments: Namespace) -> int:
    scenes, output = find_scenes(arguments.scenes), arguments.output
    targets = name_outputs(scenes, output, arguments.format) if is_folder(output) else None
    settings = RunSettings(
        find_model(arguments.model),
        dict(arguments.threshold),
        arguments.resolution,
        arguments.thorough,
        arguments.device,
        arguments.area,
        arguments.layer,
        arguments.scheduler,
    )
    with Searcher(settings) as searcher:
        batch = BatchDetector(
            searcher,
            SceneOptions(arguments.gsd, arguments.scene_crs, arguments.bands),
            arguments.format,
            arguments.crs,
            arguments.points,
            arguments.overwrite,
            arguments.relink,
            arguments.fetch_grids,
            arguments.date,
        )
        if targets is None:
            succeeded = _detect(batch, False, scenes, output)
        else:
            if len(scenes) > 1:
                searcher.load()
            make_folder(output)
            succeeded = _detect_each(batch, scenes, targets)
        if searcher.advice:
            say(searcher.advice)
    return int(not succeeded)


def _detect_each(batch: BatchDetector, scenes: list[Path], targets: list[Path]) -> bool:
    detect, jobs = partial(_detect, batch, True), [[scene] for scene in scenes]
    if batch.searcher.at_once == 1 or len(scenes) == 1:
        return all(list(map(detect, jobs, targets)))
    threads = ThreadPoolExecutor(batch.searcher.at_once)
    try:
        return all(list(threads.map(detect, jobs, targets)))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _detect(batch: BatchDetector, in_folder: bool, scenes: list[Path], target: Path) -> bool:
    """One job, into one file. Returns whether all went well."""
    said: set[str] = set()
    try:
        if in_folder and not batch.overwrite and batch.is_finished(scenes[0], target):
            print(f"{scenes[0].name}: skipped, as {target} already holds it")
            return True
        outcome = batch.detect(scenes, target, partial(_watch, said), in_folder=in_folder)
    except SkytallyError as error:
        say(f"skytally: {with_flags(error)}")
        return False
    project, failures = outcome.project, outcome.failures
    name = project.scene.name if len(project.scenes) == 1 else f"{len(project.scenes):,} scenes"
    for caveat in project.caveats():
        if not caveat.endswith(tuple(said)):
            say(f"{name}: {caveat}" if len(project.scenes) == 1 else caveat)
    for remark in outcome.remarks + missing_caveats(project):
        say(remark)
    for failure in failures:
        say(f"skytally: {with_flags(failure)}")
    print_counts(project.counts_by_date(), f" by {outcome.how} -> {target}", name)
    return not failures


def _watch(said: set[str], pipeline: Pipeline) -> Iterable[TileResult]:
    remarks = [pipeline.scale.warning, *pipeline.scene.remarks]
    if pipeline.resumed:
        remarks.append(f"Resuming an interrupted run: {len(pipeline):,} tiles are left.")
    for remark in remarks:
        if remark and remark not in said:
            said.add(remark)
            say(f"{pipeline.scene.name}: {remark}")
    return with_progress_bar(pipeline) if sys.stderr.isatty() else pipeline
