"""Zones and two dates: python answers.py LARGE_SCENE SCENE...

On LARGE_SCENE, whole commands are timed with 100,000 objects. Each SCENE is then compared with
itself, shifted 4 m and half hidden, so that every change found is false.
"""

import sys
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from crowd import make_project
from measure import process

import skytally
from skytally.catalog.models import find_model
from skytally.raster.scene import Scene
from skytally.workflows.search import RunSettings, Searcher

COMMAND = [sys.executable, "-m", "skytally"]


def time_commands(scene: Path, folder: Path) -> None:
    first = folder / "a.skytally"
    second = folder / "b.skytally"
    zones = folder / "zones.gpkg"
    for path in (first, second):
        make_project(scene, path, 100_000)
    with rasterio.open(scene) as dataset:
        points = shapely.multipoints(
            np.random.default_rng(0).uniform(dataset.bounds[:2], dataset.bounds[2:], (1000, 2))
        )
        cells = shapely.get_parts(shapely.voronoi_polygons(points)) & shapely.box(*dataset.bounds)
        geopandas.GeoSeries(cells, crs=dataset.crs).to_crs("EPSG:4326").to_file(zones)
    for name, arguments in {
        "count in 1,000 zones": ["count", first, "--zones", zones, "-o", folder / "a.csv"],
        "compare": ["compare", first, second, "-o", folder / "a.geojson"],
        "report": ["report", first, "--zones", zones, "-o", folder / "a.html"],
    }.items():
        print(f"{name}: {process([*COMMAND, *arguments])[0]:.2f} s")


def against_itself(path: Path, later: Path, search: Searcher) -> tuple[int, int, float]:
    """False changes, objects seen on both dates, and the error of the offset in metres."""
    with rasterio.open(path) as source:
        # The pixels move, and not just the grid, so that the model sees them afresh.
        right, down = round(3.2 / source.res[0]), round(2.4 / source.res[1])
        pixels = np.zeros((source.count, *source.shape), np.uint8)
        pixels[:, down:, right:] = source.read()[:, :-down, :-right].clip(1)
        pixels[:, :, source.width // 2 :] = 0
        with rasterio.open(
            later,
            "w",
            "GTiff",
            source.width,
            source.height,
            source.count,
            source.crs,
            source.transform,
            "uint8",
            0,
        ) as out:
            out.write(pixels)
    projects = []
    for each in (path, later):
        with Scene(each) as scene:
            projects.append(skytally.Project.create(scene))
            search.run(projects[-1])
    comparison = skytally.compare(*projects)
    totals, truth = (
        comparison.totals(),
        np.array([right, down]) @ projects[1].survey.georeference.steps,
    )
    false = totals["gone"] + totals["appeared"]
    return false, false + totals["unchanged"], float(np.linalg.norm(comparison.offset - truth))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_commands(Path(sys.argv[1]), Path(scratch))
        general = Searcher(RunSettings(find_model("general")))
        results = np.array(
            [against_itself(Path(p), Path(scratch) / "later.tif", general) for p in sys.argv[2:]]
        )
    false, seen = results[:, :2].sum(axis=0)
    print(f"{false:.0f} false changes in {seen:.0f} objects: {false / seen:.1%}")
    print("by scene:", *(f"{a:.0f}/{b:.0f}" for a, b, _ in results))
    print(f"error of the offset: at most {results[:, 2].max():.2f} m")
