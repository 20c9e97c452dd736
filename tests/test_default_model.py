"""The shipped weights, held to a floor on the bundled samples.

`las-vegas.txt` is model-labelled, in DOTA's format: a model looked at each box of a thorough search
with a low threshold, kept the clear cars, and marked the doubtful ones as difficult.
"""

from pathlib import Path

import numpy as np
import pytest
import rasterio

import skytally
from skytally._util.folders import SAMPLE
from skytally.catalog.models import find_model
from skytally.training.labels import LabelledImage
from skytally.training.metrics import Tally
from synthetic import save, search

ROWS = np.loadtxt(Path(__file__).with_name("las-vegas.txt"), usecols=[*range(8), 9])
CARS = LabelledImage(
    SAMPLE, None, ROWS[:, :8].reshape(-1, 4, 2), ["small-vehicle"] * len(ROWS), ROWS[:, 8] > 0
)
WAYS = {
    "as it is": lambda pixels: pixels,
    "hazy": lambda pixels: (pixels // 4 + 150).astype(np.uint8),
    "dark": lambda pixels: pixels // 6,
    "with a gain and an offset": lambda pixels: pixels.astype(np.float32) ** 1.01 * 0.003 - 0.2,
}


@pytest.mark.parametrize("way", WAYS)
def test_the_cars_of_las_vegas_are_found(tmp_path, way):
    model = find_model("general")
    with rasterio.open(SAMPLE) as sample:
        scene = save(tmp_path / "a.tif", WAYS[way](sample.read()), sample.crs, sample.transform)
    found, _ = search(scene, "cpu", model)
    names = np.array(model.card.class_names)[found.classes]
    counted = found.scores >= [model.card.thresholds[name] for name in names]
    tally = Tally(["small-vehicle"])
    tally.add(CARS, found.corners[counted], found.scores[counted], names[counted])
    _, recall, precision = tally.curve("small-vehicle")
    assert recall[-1] >= 0.65
    assert precision[-1] >= 0.75
    assert (names[counted] != "small-vehicle").sum() <= 3


def test_the_ship_in_rotterdam_is_one_box():
    found = skytally.detect(SAMPLE.with_stem("rotterdam"))
    ships = found[(found["class"] == "ship") & (found.length_m > 100)]
    assert ships.length_m.tolist() == [pytest.approx(148, abs=15)]
