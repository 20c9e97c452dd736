"""Rotated average precision (all-point), and the threshold with the best F1."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from skytally.geometry.boxes import Flags, Floats
from skytally.training.labels import LabelledImage

MATCH_IOU = 0.5


@dataclass(frozen=True)
class ClassScore:
    objects: int
    ap50: float
    best_f1: float
    best_threshold: float


class Tally:
    """Collects hits and false alarms, image by image."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self._objects: Counter[str] = Counter()
        self._outcomes: dict[str, list[tuple[float, bool]]] = defaultdict(list)

    def add(
        self, truth: LabelledImage, corners: Floats, scores: Floats, names: Sequence[str]
    ) -> None:
        for name in self._classes:
            labelled = np.array([label == name for label in truth.names], dtype=bool)
            found = np.array([label == name for label in names], dtype=bool)
            difficult = truth.difficult[labelled]
            self._objects[name] += int((~difficult).sum())
            self._outcomes[name] += _judge(
                corners[found], scores[found], truth.corners[labelled], difficult
            )

    def scores(self) -> dict[str, ClassScore]:
        """One entry for each class that has a labelled object."""
        return {
            name: _summarise(self._outcomes[name], count)
            for name, count in self._objects.items()
            if count
        }


def _judge(
    corners: Floats, scores: Floats, labels: Floats, difficult: Flags
) -> list[tuple[float, bool]]:
    """(score, is a hit) for each detection, but for those that lie mostly on difficult objects."""
    found = shapely.polygons(corners)
    outlines = shapely.make_valid(shapely.polygons(labels))
    wanted = outlines[~difficult]
    excused = shapely.area(shapely.intersection(found, shapely.union_all(outlines[difficult])))
    excused = excused >= shapely.area(found) / 2

    boxes, objects = shapely.STRtree(wanted).query(found)
    shared = shapely.area(shapely.intersection(found[boxes], wanted[objects]))
    iou = shared / (shapely.area(found[boxes]) + shapely.area(wanted[objects]) - shared)
    hit, taken = np.zeros(len(found), dtype=bool), np.zeros(len(wanted), dtype=bool)
    for pair in np.lexsort((-iou, -scores[boxes])):
        if iou[pair] >= MATCH_IOU and not hit[boxes[pair]] and not taken[objects[pair]]:
            hit[boxes[pair]] = taken[objects[pair]] = True
    counted = hit | ~excused
    return list(zip(scores[counted].tolist(), hit[counted].tolist(), strict=True))


def _summarise(outcomes: list[tuple[float, bool]], objects: int) -> ClassScore:
    if not any(hit for _, hit in outcomes):
        return ClassScore(objects, 0.0, 0.0, 0.5)
    scores, hits = np.array(sorted(outcomes, key=lambda outcome: -outcome[0])).T
    true, claimed = hits.cumsum(), np.arange(1, len(hits) + 1)
    precision = np.maximum.accumulate((true / claimed)[::-1])[::-1]
    f1 = 2 * true / (claimed + objects)
    ap = float(precision @ hits / objects)
    return ClassScore(objects, ap, float(f1.max()), float(scores[f1.argmax()]))


def mean_ap(scores: dict[str, ClassScore]) -> float:
    return sum(score.ap50 for score in scores.values()) / max(1, len(scores))
