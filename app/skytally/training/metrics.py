"""Average precision at several overlaps and sizes, and the threshold with the best F1."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely

from skytally.catalog.card import Match
from skytally.geo.boxes import Flags, Floats
from skytally.training.labels import ANY_CLASS, LabelledImage

OVERLAPS = np.linspace(0.5, 0.95, 10)
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, math.inf)}  # COCO's, px²
SHORTEST_SIDE = 8  # px. Nobody places a smaller label more exactly
_RECALLS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class ClassScore:
    objects: int
    ap50: float
    best_f1: float
    best_threshold: float
    ap75: float
    ap50_95: float
    by_size: dict[str, float]  # AP50:95, for the sizes that have an object


class _Verdicts(NamedTuple):
    """For each detection. `hit` and `counted` have a column for each of OVERLAPS."""

    scores: Floats
    hit: Flags
    counted: Flags
    objects: int


class Curve(NamedTuple):
    """From the best score down."""

    scores: Floats
    recall: Floats
    precision: Floats

    def area(self, sampled: bool) -> float:
        """Under the curve's upper envelope: all of it, or COCO's mean over 101 recalls."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        if sampled:
            return float(np.append(envelope, 0)[np.searchsorted(self.recall, _RECALLS)].mean())
        return float(envelope @ np.diff(self.recall, prepend=0))


class Tally:
    """Collects hits and false alarms, image by image."""

    def __init__(self, classes: Sequence[str], match: Match = "rotated") -> None:
        self._classes, self.match = classes, match
        self.too_coarse = 0  # pictures that could not be searched
        self.other_names: set[str] = set()  # labelled, and not among the classes
        self._verdicts: dict[tuple[str, str], list[_Verdicts]] = defaultdict(list)

    def add(
        self, truth: LabelledImage, corners: Floats, scores: Floats, names: Sequence[str]
    ) -> None:
        self.other_names |= set(truth.names) - {*self._classes, ANY_CLASS}
        for name in set(self._classes) & {*truth.names, *names}:
            labelled = np.array([label in (name, ANY_CLASS) for label in truth.names], dtype=bool)
            own = np.array([label == name for label in names], dtype=bool)
            image = _Image(
                corners[own],
                scores[own],
                truth.corners[labelled],
                truth.difficult[labelled],
                self.match,
            )
            for size, limits in ({"all": (0, math.inf)} | SIZES).items():
                self._verdicts[name, size].append(image.judge(*limits))

    def curve(self, name: str, overlap: int = 0, size: str = "all") -> Curve:
        """`overlap` is an index into OVERLAPS."""
        parts = self._verdicts[name, size]
        counted = np.concatenate([part.counted[:, overlap] for part in parts])
        scores = np.concatenate([part.scores for part in parts])[counted]
        order = np.argsort(-scores, kind="stable")
        true = np.concatenate([part.hit[:, overlap] for part in parts])[counted][order].cumsum()
        claimed = np.arange(1, len(true) + 1)
        return Curve(scores[order], true / self._objects(name, size), true / claimed)

    def scores(self, sampled: bool = False) -> dict[str, ClassScore]:
        """One entry for each class that has a labelled object."""
        return {name: self._score(name, sampled) for name in self._classes if self._objects(name)}

    def _objects(self, name: str, size: str = "all") -> int:
        return sum(part.objects for part in self._verdicts[name, size])

    def _score(self, name: str, sampled: bool) -> ClassScore:
        def areas(size: str) -> list[float]:
            return [self.curve(name, at, size).area(sampled) for at in range(len(OVERLAPS))]

        (scores, recall, precision), aps = self.curve(name), areas("all")
        f1 = 2 * recall * precision / (recall + precision).clip(1e-12)
        best = (float(f1.max()), float(scores[f1.argmax()])) if f1.any() else (0.0, 0.5)
        by_size = {size: float(np.mean(areas(size))) for size in SIZES if self._objects(name, size)}
        return ClassScore(self._objects(name), aps[0], *best, aps[5], float(np.mean(aps)), by_size)


class _Image:
    """One class's detections and labels in one image."""

    def __init__(
        self, corners: Floats, scores: Floats, labels: Floats, difficult: Flags, match: Match
    ) -> None:
        found, outlines = shapely.polygons(corners), shapely.make_valid(shapely.polygons(labels))
        ignored = shapely.union_all(outlines[difficult])
        self._excused = (
            shapely.area(shapely.intersection(found, ignored)) >= shapely.area(found) / 2
        )
        wanted = outlines[~difficult]
        if match == "upright":
            found, wanted = shapely.envelope(found), shapely.envelope(wanted)
        boxes, objects = shapely.STRtree(wanted).query(found)
        fit = _FITS[match](found[boxes], wanted[objects])
        close = fit >= OVERLAPS[0]
        self._boxes, self._objects, self._fit = boxes[close], objects[close], fit[close]
        self._scores, self._areas = scores, (shapely.area(found), shapely.area(wanted))

    def judge(self, smallest: float, largest: float) -> _Verdicts:
        """As COCO does: labels of another size are matched last, and then count neither way."""
        box_fits, label_fits = ((smallest <= area) & (area < largest) for area in self._areas)
        boxes, objects, fit = self._boxes, self._objects, self._fit
        hit, matched = np.zeros((2, len(box_fits), len(OVERLAPS)), dtype=bool)
        taken = np.zeros((len(label_fits), len(OVERLAPS)), dtype=bool)
        for pair in np.lexsort((-fit, ~label_fits[objects], boxes, -self._scores[boxes])):
            box, label = boxes[pair], objects[pair]
            free = (fit[pair] >= OVERLAPS) & ~matched[box] & ~taken[label]
            matched[box] |= free
            taken[label] |= free
            hit[box] |= free & label_fits[label]
        counted = hit | (~matched & (box_fits & ~self._excused)[:, None])
        return _Verdicts(self._scores, hit, counted, int(label_fits.sum()))


def _iou(found: np.ndarray, labels: np.ndarray) -> Floats:
    shared = shapely.area(shapely.intersection(found, labels))
    return shared / (shapely.area(found) + shapely.area(labels) - shared)


def _closeness(found: np.ndarray, labels: np.ndarray) -> Floats:
    """0.5 where the centres are 0.3 label sides apart; 0 where the areas differ threefold."""
    apart = shapely.distance(shapely.centroid(found), shapely.centroid(labels))
    ratio = shapely.area(found) / shapely.area(labels)
    return (1 - apart / (0.6 * np.sqrt(shapely.area(labels)))) * (ratio < 3) * (ratio > 1 / 3)


def _nearness(found: np.ndarray, labels: np.ndarray) -> Floats:
    """0.5 where the centres are 0.4 of the label's longer side apart, whatever the box's size."""
    apart = shapely.distance(shapely.centroid(found), shapely.centroid(labels))
    sides = np.diff(shapely.bounds(labels).reshape(-1, 2, 2), axis=1).max(axis=(1, 2))
    return 1 - apart / (0.8 * sides.clip(SHORTEST_SIDE))


_FITS = {"rotated": _iou, "upright": _iou, "centre": _closeness, "point": _nearness}


def mean_ap(scores: dict[str, ClassScore]) -> float:
    return sum(score.ap50 for score in scores.values()) / max(1, len(scores))
