"""A job of 2,000 tiles over 10 dates with 1,000,000 objects: python benchmarks/job.py FOLDER.

The project stays in the folder as job.skytally, for benchmarks/window.py.
"""

import argparse
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin

from skytally import Audit, Project
from skytally.analysis.counts import count_job
from skytally.catalog.models import find_model
from skytally.detection.tile_result import TileResult
from skytally.inference.detections import Detections
from skytally.project.records import Zone
from skytally.workflows.search import RunSettings, Searcher

SIDE, PIXEL_M, TILES, DATES = 512, 0.3, 200, 10


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name}: {time.process_time() - start:.2f} s of processor time, peak {peak:.0f} MiB")


def write_tiles(folder: Path, sites: int) -> None:
    blocks = np.random.default_rng(0).integers(40, 200, (3, 16, 16), np.uint8)
    pixels, metres = blocks.repeat(SIDE // 16, 1).repeat(SIDE // 16, 2), SIDE * PIXEL_M
    folder.mkdir(parents=True)
    for tile in range(TILES):
        site, place = divmod(tile, TILES // sites)
        west, north = 3e5 + 2000 * site + metres * (place % 10), 4e6 - metres * (place // 10)
        first, *others = (folder / f"tile{tile + 1}_{2015 + date}.tif" for date in range(DATES))
        grid = "EPSG:32633", from_origin(west, north, PIXEL_M, PIXEL_M)
        options = {"tiled": True, "compress": "deflate"}
        with rasterio.open(first, "w", "GTiff", SIDE, SIDE, 3, *grid, "uint8", **options) as out:
            out.write(pixels)
        for other in others:
            other.write_bytes(first.read_bytes())


def make_project(folder: Path, sites: int) -> None:
    """Boxes on a jittered grid in each tile, all of which pass the default thresholds."""
    write_tiles(folder / "tiles", sites)
    with timed("Add 2,000 tiles"):
        project = Project.create(folder / "tiles")
    rng, searcher = np.random.default_rng(0), Searcher(RunSettings(find_model("general")))
    with timed("Plan the search"):
        tasks = searcher.plan(project)
    lattice = (np.indices((25, 20)).reshape(2, -1).T + 0.5) * SIDE / [25, 20]
    for task in tasks:
        origins = shapely.bounds(list(task.survey.layout.footprints.values()))[:, :2]
        centres = (origins[:, None] + lattice).reshape(-1, 2)
        rows = rng.uniform([-2, -2, 12, 5, 0, 0.6, 0], [2, 2, 15, 7, 3, 1, 6], (len(centres), 7))
        rows[:, :2] += centres
        with task.survey.open_scene() as raster:
            pipeline = searcher.pipeline(task, raster)
            result = TileResult(Detections.from_rows(rows), pipeline.area, pipeline.area)
            task.survey.recorder(pipeline).add([result], True)
    lots = (shapely.box(100 * n, 50, 100 * n + 90, 450) for n in range(5))
    project.surveys[0].add_zones(Zone(f"Lot {n}", lot.wkt) for n, lot in enumerate(lots, start=1))
    project.save_as(folder / "job.skytally")
    project.close()


def measure(path: Path) -> None:
    with timed("Open, with the count and imagery of the latest date"):
        project = Project.open(path)
        project.counts(project.dates[-1])
        project.surveys[-1].open_scene().close()
    print(f"{len(project.scenes):,} scenes, {project.counted().sum():,} objects")
    with timed("Reject one object, and count again"):
        project.reject(1)
        project.counts(project.dates[0])
    project.undo()
    with timed("Count by date, zone and class"):
        count_job(project)
    with timed("Start an audit"):
        Audit(project).start(0)
    project.undo()
    with timed("Move one tile to another date"):
        project.set_date(1, "2014")
    project.undo()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sites", type=int, default=1, help="a divisor of 200")
    arguments = parser.parse_args()
    if (arguments.folder / "job.skytally").exists():
        measure(arguments.folder / "job.skytally")
    else:
        make_project(arguments.folder, arguments.sites)
        # In a process of its own, so that the peak is that of using the project.
        subprocess.run([sys.executable, *sys.argv], check=True)
