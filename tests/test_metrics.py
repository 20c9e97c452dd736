import json
from xml.etree import ElementTree

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from skytally.training.labels import ANY_CLASS, LabelledImage
from skytally.training.metrics import Tally
from synthetic import corners_of
from tiny_set import write_tiny_set


def truth(boxes, names, difficult=None):
    corners = np.array([corners_of(box) for box in boxes])
    return LabelledImage(None, None, corners, names, np.array(difficult or [False] * len(boxes)))


def test_average_precision_of_a_worked_example():
    image = truth([(50 * i, 0, 20, 10, 30) for i in range(4)], ["ship"] * 4, [False] * 3 + [True])
    tally = Tally(["ship", "plane"])
    # A hit, the same object again, the difficult one, a hit; the third object is missed.
    tally.add(image, image.corners[[0, 0, 3, 1]], np.array([0.9, 0.8, 0.7, 0.6]), ["ship"] * 4)
    (score,) = tally.scores().values()
    assert (score.objects, score.ap50, score.best_threshold) == pytest.approx((3, 5 / 9, 0.6))


def test_an_ignored_region_excuses_every_class():
    image = truth([(0, 0, 20, 10, 0), (99, 0, 60, 60, 0)], ["car", ANY_CLASS], [False, True])
    found = np.array([corners_of((99, 0, 20, 10, 0)), image.corners[0]])
    tally = Tally(["car"])
    tally.add(image, found, np.array([0.9, 0.5]), ["car"] * 2)
    assert tally.scores()["car"].ap50 == 1


@pytest.mark.parametrize(("match", "ap"), [("rotated", 0), ("upright", 1), ("centre", 1)])
def test_a_crossed_box_fits_by_its_envelope_or_its_centre(match, ap):
    tally = Tally(["ship"], match)
    crossed = corners_of((0, 0, 40, 10, -45))[None]
    tally.add(truth([(0, 0, 40, 10, 45)], ["ship"]), crossed, np.ones(1), ["ship"])
    assert tally.scores()["ship"].ap50 == ap


@pytest.mark.parametrize("seed", range(3))
def test_upright_scores_agree_with_pycocotools(seed):
    rng, tally, names = np.random.default_rng(seed), Tally(["a", "b"], "upright"), ["a", "b"]
    wanted, found = [], []

    def entries(image, boxes, classes):
        return [
            {"image_id": image, "category_id": int(c), "bbox": [x - w / 2, y - h / 2, w, h]}
            | {"area": w * h, "iscrowd": 0}
            for (x, y, w, h, _), c in zip(boxes.tolist(), classes, strict=True)
        ]

    for image in range(12):
        boxes, classes = rng.uniform(0, [300, 300, 1, 1, 0], (14, 5)), rng.integers(2, size=14)
        boxes[:, 2:4] = 14 * 10 ** rng.random((14, 1)) * (1 + boxes[:, 2:4] / 2)
        picks = rng.integers(14, size=25)
        guesses, scores = boxes[picks], rng.random(25)
        guesses[:, :4] += rng.normal(0, 0.1, (25, 4)) * guesses[:, [2, 3, 2, 3]]
        corners = np.array([corners_of(guess) for guess in guesses])
        labelled = truth(boxes, [names[c] for c in classes])
        tally.add(labelled, corners, scores, [names[c] for c in classes[picks]])
        wanted += entries(image, boxes, classes)
        pairs = zip(entries(image, guesses, classes[picks]), scores, strict=True)
        found += [entry | {"score": score} for entry, score in pairs]

    reference = COCO()
    reference.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(12)],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [entry | {"id": i} for i, entry in enumerate(wanted, start=1)],
    }
    reference.createIndex()
    judge = COCOeval(reference, reference.loadRes(found), "bbox")
    for step in (judge.evaluate, judge.accumulate, judge.summarize):
        step()
    ours = [[s.ap50_95, s.ap50, s.ap75, *s.by_size.values()] for s in tally.scores(True).values()]
    assert np.mean(ours, axis=0) == pytest.approx(judge.stats[:6], abs=1e-9)


def test_evaluate_prints_a_table_and_plots_each_class(cli, refused, bright, tmp_path):
    write_tiny_set(tmp_path)
    command = "evaluate", bright, tmp_path / "val", "--plot", tmp_path / "curves.svg"
    code, out, _ = cli(*command)
    assert (code, out.splitlines()[1].split()[:4]) == (0, ["plane", "18", "1.000", "1.000"])
    texts = [node.text for node in ElementTree.parse(tmp_path / "curves.svg").findall(".//{*}text")]
    assert ("plane (18)" in texts, texts.count("AP50 1.000")) == (True, 2)
    assert "already exists" in refused(*command)
    summary = json.loads(cli("evaluate", bright, tmp_path / "val", "--json", "--thorough")[1])
    assert (summary["match"], summary["classes"]["ship"]["ap75"]) == ("rotated", 1)
