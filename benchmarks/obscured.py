"""How much ground is taken for cloud or fill, rightly and wrongly, and what it costs to look.

python benchmarks/obscured.py FOLDER... [--paint FOLDER] [--cost SCENE]

Each FOLDER holds GeoTIFFs, with their labels as NAME.geojson where there are any. --paint puts each
cloud of tests/painted.py, and a hole, on the scenes of a folder that are over 200 m wide.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import geopandas
import numpy as np
import rasterio
import shapely

from skytally.catalog.models import find_model
from skytally.detection.pipeline import Pipeline
from skytally.inference.devices import load_runtime
from skytally.raster.obscured import Obscured
from skytally.raster.scene import Scene

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from painted import CLOUDS, covered, opacity

HOLES = {
    f"{name} hole": ({"size": (88, 66), "square": True}, {"level": level, "noise": 0})
    for name, level in (("black", 0), ("grey", 128), ("white", 255))
}


def obscured(scene: Scene) -> shapely.Geometry:
    return scene.obscured.within(np.array(scene.extent))


def survey(folder: Path) -> None:
    shares, hidden, labelled = {}, 0, 0
    for path in sorted(folder.glob("*.tif")):
        with Scene(path) as scene:
            ground = obscured(scene)
            shares[path.stem] = ground.area / shapely.box(*scene.extent).area
            if path.with_suffix(".geojson").exists():
                labels = geopandas.read_file(path.with_suffix(".geojson"))
                centres = labels.to_crs(scene.georeference.crs).geometry.representative_point()
                points = scene.georeference.to_pixels(shapely.get_coordinates(centres))
                hidden += shapely.contains_xy(ground, *points.T).sum()
                labelled += len(labels)
    named = ", ".join(f"{name} {share:.1%}" for name, share in shares.items() if share)
    print(f"{folder.name}: {len(shares)} scenes, {np.mean([*shares.values()]):.2%} obscured,")
    print(f"  with {hidden} of {labelled} labelled objects. {named}")


def paint(folder: Path, scratch: Path) -> None:
    for kind, (shape, look) in (CLOUDS | HOLES).items():
        found = []
        for path in sorted(folder.glob("*.tif")):
            with rasterio.open(path) as source:
                if min(source.shape) * source.res[0] < 200:
                    continue
                pixels, profile, gsd = source.read(), source.profile, source.res[0]
            alpha = opacity(pixels.shape[1:], gsd, **shape)
            with rasterio.open(scratch, "w", **profile) as copy:
                copy.write(covered(pixels, gsd, alpha, **look))
            with Scene(scratch) as scene:
                rows, columns = np.multiply(np.nonzero(alpha[::8, ::8] > 0.75), 8)
                found.append(shapely.contains_xy(obscured(scene), columns, rows).mean())
        print(f"{kind}: found in {np.sum(np.array(found) > 0.9)} of {len(found)} scenes")


def cost(path: Path) -> None:
    model = find_model("general")
    runtime = load_runtime(model, "cpu").runtime

    def seconds() -> float:
        began = time.process_time()
        with Scene(path) as scene:
            list(Pipeline(scene, model, device=runtime))
        return time.process_time() - began

    pairs = []
    for _ in range(5):
        with mock.patch.object(Obscured, "may_be_in", return_value=False):
            without = seconds()
        pairs.append((without, seconds()))
    print("Processor time without and with: {:.2f} s, {:.2f} s".format(*np.min(pairs, axis=0)))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", type=Path, nargs="*")
parser.add_argument("--paint", type=Path)
parser.add_argument("--cost", type=Path)
arguments = parser.parse_args()
for each in arguments.folders:
    survey(each)
if arguments.paint:
    with tempfile.TemporaryDirectory() as temporary:
        paint(arguments.paint, Path(temporary) / "painted.tif")
if arguments.cost:
    cost(arguments.cost)
