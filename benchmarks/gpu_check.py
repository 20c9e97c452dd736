"""The GPU against the CPU, for results and speed: python gpu_check.py [DEVICE [SIDE]].

It makes its own scene, by repeating the sample. It fails if under 95% of the objects agree.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from measure import seconds

from skytally._util.folders import SAMPLE
from skytally.catalog.models import list_models
from skytally.geo.overlap import match_boxes
from skytally.project.project import Project
from skytally.raster.scene import Scene
from skytally.workflows.search import RunSettings, Searcher


def write_scene(path: Path, side: int) -> None:
    with rasterio.open(SAMPLE) as sample:
        pixels = np.pad(sample.read(1), (0, side - sample.width), "symmetric")
    grid = rasterio.Affine(0.3, 0, 5e5, 0, -0.3, 4e6)
    options = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}
    with rasterio.open(
        path, "w", "GTiff", side, side, 3, "EPSG:32633", grid, "uint8", **options
    ) as out:
        out.write(np.stack([pixels] * 3))


def run(search: Searcher, path: Path) -> tuple[Project, float]:
    with Scene(path) as scene:
        project = Project.create(scene)
        out = path.with_suffix(".geojson")
        return project, seconds(lambda: (search.run(project), project.export(out, overwrite=True)))


def main(device: str, side: int, path: Path) -> int:
    write_scene(path, side)
    worst = 1.0
    for model in list_models()[0]:
        boxes = []
        for search in (
            Searcher(RunSettings(model, device=device)),
            Searcher(RunSettings(model, device="cpu")),
        ):
            project, took = run(search, path)
            objects, ids = project.columns, np.flatnonzero(project.counted())
            boxes += [objects.rows["corners"][ids], objects.classes[ids]]
            print(
                f"{model.card.id} on {project.runs[0].device}: "
                f"{len(ids):,} objects, {side**2 / 1e6 / took:.0f} MP/s"
            )
        most = max(len(boxes[0]), len(boxes[2]))
        if most:
            agreement = len(set(match_boxes(*boxes)[0])) / most
            print(f"  {agreement:.1%} agree")
            worst = min(worst, agreement)
    return int(worst < 0.95)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        given = sys.argv[1:] + ["cuda", "16384"][len(sys.argv) - 1 :]
        sys.exit(main(given[0], int(given[1]), Path(folder) / "scene.tif"))
