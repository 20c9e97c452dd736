"""Seeing each window in several ways, and fusing the boxes."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from skytally.geo.boxes import Floats, to_boxes, to_corners
from skytally.geo.overlap import match_boxes, one_to_one
from skytally.inference.detections import Detections
from skytally.inference.runtime import Prediction, Runtime
from skytally.raster.stretch import Bytes

MISSED = 0.3  # a view that misses an object counts against it, but cannot veto it
PRIOR_ODDS = 0.25  # each view's odds hold these, and a product must hold them only once


class View(NamedTuple):
    zoom: float
    transposed: bool
    flipped: bool

    def of(self, pixels: Bytes) -> Bytes:
        if self.zoom != 1:
            size = tuple(round(side * self.zoom) for side in pixels.shape[:0:-1])
            method = cv2.INTER_CUBIC if self.zoom > 1 else cv2.INTER_AREA
            pixels = np.stack([cv2.resize(p, size, interpolation=method) for p in pixels])
        pixels = pixels[:, ::-1, ::-1] if self.flipped else pixels
        return pixels.transpose(0, 2, 1) if self.transposed else pixels

    def back(self, corners: Floats, size: Floats) -> Floats:
        corners = corners[..., ::-1] if self.transposed else corners
        corners = corners * size / (size * self.zoom).round()
        return size - corners if self.flipped else corners


def mean_score(scores: Floats) -> Floats:
    """From (objects, views), where a miss is 0."""
    return scores.mean(axis=1)


def joint_score(scores: Floats) -> Floats:
    """Views at unlike scales are separate evidence, so their odds multiply."""
    chances = scores.clip(MISSED, 0.99)
    odds = (chances / (1 - chances)).prod(axis=1) / PRIOR_ODDS ** (scores.shape[1] - 1)
    return np.minimum(odds / (1 + odds), scores.sum(axis=1))


class Fusion(NamedTuple):
    views: tuple[View, ...]
    score: Callable[[Floats], Floats]


THOROUGH = Fusion(
    (View(1, False, False), View(1, True, True), View(1.3, False, True), View(1.3, True, False)),
    mean_score,
)
# The largest objects are longer than a network sees well, even in the coarse pass.
TWO_SCALES = Fusion((View(1, False, False), View(0.6, True, True)), joint_score)


class FusingRuntime(Runtime):
    def __init__(self, plain: Runtime, fusion: Fusion) -> None:
        self._fusion = fusion
        self._plain, self.device, self.workers = plain, plain.device, plain.workers
        self.margin, finest = plain.margin, max(view.zoom for view in fusion.views)
        self.largest_window = int(plain.largest_window / finest)
        self.tile = min(plain.tile, self.largest_window)

    def detect(self, pixels: Bytes, min_score: float) -> Prediction:
        size, views = np.array(pixels.shape[:0:-1], float), []
        for view in self._fusion.views:
            found, saturated = self._plain.detect(view.of(pixels), min_score)
            if saturated:
                return Prediction(Detections(), saturated)
            found = found.without_duplicates()
            views.append(Detections(view.back(found.corners, size), found.scores, found.classes))
        fused = fuse(views, self._fusion.score)
        return Prediction(fused[fused.scores >= min_score])


def fuse(views: list[Detections], score: Callable[[Floats], Floats]) -> Detections:
    """One box for each object, with the views' scores as weights."""
    everything = Detections.joined(views)
    leaders = everything.without_duplicates()
    if not len(leaders):
        return leaders
    table = np.zeros((len(leaders), len(views)))
    votes = np.zeros((len(leaders), everything.classes.max() + 1))
    angles, sums = to_boxes(leaders.corners)[:, 4], np.zeros((len(leaders), 5))
    for column, view in enumerate(views):
        led, own = one_to_one(
            *match_boxes(leaders.corners, leaders.classes, view.corners, view.classes)
        )
        boxes, scores = to_boxes(view.corners[own]), view.scores[own]
        # A nearly square box may come with its sides swapped.
        quarters = ((boxes[:, 4] - angles[led]) / (np.pi / 2)).round()
        boxes[:, 4] -= quarters * np.pi / 2
        boxes[:, 2:4] = np.where(quarters[:, None] % 2, boxes[:, 3:1:-1], boxes[:, 2:4])
        table[led, column] = scores
        sums[led] += boxes * scores[:, None]
        votes[led, view.classes[own]] += scores
    total = votes.sum(axis=1)
    seen = total > 0
    corners = to_corners(sums[seen] / total[seen, None])
    return Detections(corners, score(table[seen]).round(4), votes[seen].argmax(axis=1))
