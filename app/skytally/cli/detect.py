"""`skytally detect`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from skytally.api import Search, with_progress_bar
from skytally.cli.output import say, tally
from skytally.cli.targets import is_folder, plan_export
from skytally.detection.models import find_model
from skytally.detection.pipeline import Pipeline, TileResult
from skytally.errors import SkytallyError
from skytally.export.formats import find_format
from skytally.files import check_writable, make_folder
from skytally.project.project import Project
from skytally.project.store import SUFFIX
from skytally.raster.dataset import SUFFIXES
from skytally.raster.scene import Scene, SceneOptions


def run(arguments: Namespace) -> int:
    scenes = [scene for path in arguments.scenes for scene in _rasters(path)]
    output, to_folder = arguments.output, is_folder(arguments.output)
    if len(scenes) > 1 and not to_folder:
        raise SkytallyError(f"Several scenes need a folder as output, not {output}.")
    targets = _name_outputs(scenes, output, arguments.format) if to_folder else [output]
    search = Search(
        find_model(arguments.model),
        dict(arguments.threshold),
        arguments.resolution,
        arguments.device,
        arguments.area,
        arguments.layer,
    )
    if search.advice:
        say(search.advice)
    if to_folder:
        make_folder(output)

    failed = False
    for scene, target in zip(scenes, targets, strict=True):
        if to_folder and target.exists() and not arguments.overwrite:
            print(f"{scene.name}: skipped, as {target} already exists")
            continue
        try:
            _detect(scene, target, search, arguments)
        except SkytallyError as error:
            say(f"skytally: {error}")
            failed = True
    return int(failed)


def _rasters(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        p
        for p in sorted(path.iterdir())
        if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")
    ]
    if not found:
        raise SkytallyError(f"The folder {path} holds no rasters.")
    return found


def _name_outputs(scenes: list[Path], folder: Path, format_name: str | None) -> list[Path]:
    suffix = (
        SUFFIX if format_name == SUFFIX[1:] else find_format(format_name or "geojson").suffixes[0]
    )
    stem, count = Counter(scene.stem.casefold() for scene in scenes).most_common(1)[0]
    if count > 1:
        raise SkytallyError(f"{count} scenes are named {stem}, and would share one output file.")
    return [folder / f"{scene.stem}{suffix}" for scene in scenes]


def _detect(path: Path, target: Path, search: Search, arguments: Namespace) -> None:
    is_project = target.suffix.lower() == SUFFIX
    if is_project and (arguments.crs or arguments.points):
        raise SkytallyError(
            "--crs and --points shape an export, not a project: use skytally export."
        )
    project = Project.open(target) if is_project and target.exists() else None
    known = project.scene.options if project else SceneOptions()
    options = SceneOptions(
        known.gsd if arguments.gsd is None else arguments.gsd,
        arguments.scene_crs or known.crs,
        arguments.bands or known.bands,
    )
    with project.open_scene(path, options) if project else Scene(path, options) as scene:
        if target.exists() and target.samefile(path):
            raise SkytallyError(f"{target} is the scene itself.")
        export = None if is_project else plan_export(target, arguments)
        if export:
            export.check(scene.placement)
        else:
            check_writable(target)
        with project or Project.create(scene) as project:
            search.run(project, scene, _watch)
            if export:
                for remark in export.write(project.sheet()):
                    say(remark)
            else:
                project.save_as(target)
    last = project.runs[-1]
    how = f"{last.model} at {last.resolution:g} m on {last.device}"
    print(f"{path.name}: {tally(project.counts())} by {how} -> {target}")


def _watch(pipeline: Pipeline) -> Iterable[TileResult]:
    scene = pipeline.scene
    remarks = [pipeline.scale.warning, *scene.remarks]
    for remark in filter(None, remarks):
        say(f"{scene.path.name}: {remark}")
    return with_progress_bar(pipeline) if sys.stderr.isatty() else pipeline
