"""`skytally demo`."""

from argparse import Namespace
from itertools import count
from pathlib import Path

from skytally._util.folders import SAMPLE
from skytally._util.words import tally
from skytally.cli.window import has_display, show_window


def run(_: Namespace) -> int:
    return show_window(SAMPLE, detect=True) if has_display() else _write_files()


def _write_files() -> int:
    from skytally.catalog.models import DEFAULT_MODEL, find_model
    from skytally.project.project import Project
    from skytally.raster.scene import Scene
    from skytally.vector.picture import write_picture
    from skytally.workflows.search import RunSettings, Searcher

    stems = (f"skytally-demo-{n}" if n > 1 else "skytally-demo" for n in count(1))
    stem = next(stem for stem in stems if not any(Path().glob(f"{stem}.*")))
    with Scene(SAMPLE) as scene:
        project = Project.create(scene)
        Searcher(RunSettings(find_model(DEFAULT_MODEL))).run(project)
        project.export(f"{stem}.geojson")
        write_picture(scene, project.survey.feature_table(), Path(f"{stem}.png"))
    print(f"There is no display, so the demo wrote {stem}.geojson and {stem}.png.")
    print(f"{SAMPLE.name}: {tally(project.counts())}")
    return 0
