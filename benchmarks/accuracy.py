"""AP50, and F1 at the default thresholds, on folders of scenes: python accuracy.py FOLDER...

A folder holds NAME.tif beside NAME.geojson, whose polygons have a `class` and may be `difficult`.
Its `set.json` may give the `match`, the `shortest_m` that is labelled, and `classes` to rename.
A scene without labels has its objects counted instead.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean
from typing import get_args

import geopandas
import numpy as np
import rasterio
import shapely
from degrade import WAYS, degraded

import skytally
from skytally.catalog.card import Match
from skytally.catalog.models import find_model
from skytally.training.labels import LabelledImage
from skytally.training.metrics import Tally

MIN_SCORE = 0.05


def in_pixels(objects: geopandas.GeoDataFrame, scene: Path) -> np.ndarray:
    with rasterio.open(scene) as dataset:
        points = shapely.get_coordinates(objects.to_crs(dataset.crs).geometry)
        return np.column_stack(~dataset.transform * points.T).reshape(-1, 5, 2)[:, :4]


def score(folder: Path, options: argparse.Namespace, scratch: Path) -> float:
    """Prints each class's figures, and returns their mean F1."""
    rules = json.loads(next((p.read_text() for p in folder.glob("set.json")), "{}"))
    card, renamed = find_model(options.model).card, rules.get("classes", {})
    names = list(dict.fromkeys(renamed.get(name, name) for name in card.class_names))
    ranked, counted = (
        Tally(names, options.match or rules.get("match", "rotated")) for _ in range(2)
    )
    for path in sorted(folder.glob("*.geojson")):
        scene, labels = path.with_suffix(".tif"), geopandas.read_file(path)
        scene = degraded(scene, options.degrade, scratch) if options.degrade else scene
        labels = labels.reindex(columns=["class", "difficult", "geometry"])
        difficult = labels["difficult"].eq(True).to_numpy()
        truth = LabelledImage(scene, None, in_pixels(labels, scene), [*labels["class"]], difficult)
        found = skytally.detect(
            scene, model=options.model, threshold=MIN_SCORE, thorough=options.thorough
        )
        found = found[found.length_m >= rules.get("shortest_m", 0)]
        above = found[found.score >= found["class"].map(card.thresholds).astype(float)]
        for tally, boxes in ((ranked, found), (counted, above)):
            classes = [renamed.get(name, name) for name in boxes["class"]]
            tally.add(truth, in_pixels(boxes, scene), boxes.score.to_numpy(), classes)

    scores, f1s = ranked.scores(), []
    for name, row in scores.items():
        _, recall, precision = (np.append(0, each)[-1] for each in counted.curve(name))
        f1s.append(2 * precision * recall / (precision + recall or 1))
        print(
            f"  {name:14} AP50 {row.ap50:.3f}  precision {precision:.3f}  recall {recall:.3f}"
            f"  F1 {f1s[-1]:.3f}  (best {row.best_f1:.3f} at {row.best_threshold:.2f})"
        )
    print(f"  mean AP50 {fmean(row.ap50 for row in scores.values()):.3f}, F1 {fmean(f1s):.3f}")
    return fmean(f1s)


def count(folder: Path, options: argparse.Namespace) -> None:
    for scene in sorted(folder.glob("*.tif")):
        found = skytally.detect(scene, model=options.model, thorough=options.thorough)
        print(f"  {scene.stem}: {found['class'].value_counts().to_dict()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--model", default="general")
    parser.add_argument("--match", choices=get_args(Match))
    parser.add_argument("--degrade", choices=WAYS)
    parser.add_argument("--thorough", action="store_true")
    options, means = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.folders:
            print(folder.name)
            if any(folder.glob("*.geojson")):
                means.append(score(folder, options, Path(scratch) / "degraded.tif"))
            else:
                count(folder, options)
    if len(means) > 1:
        print(f"mean F1 of the {len(means)} folders: {fmean(means):.3f}")


if __name__ == "__main__":
    main()
