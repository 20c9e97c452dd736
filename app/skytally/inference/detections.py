"""What a model found, as columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from skytally.geo.boxes import Flags, Floats, Indices, to_boxes, to_corners
from skytally.geo.overlap import soft_nms, suppress_duplicates

SMALL_PIXELS, MOST_OCTAVES = 24, 1.5


@dataclass(frozen=True)
class Detections:
    corners: Floats = field(default_factory=lambda: np.empty((0, 4, 2)))
    scores: Floats = field(default_factory=lambda: np.empty(0))
    classes: Indices = field(default_factory=lambda: np.empty(0, np.intp))  # in the card's order

    @classmethod
    def from_rows(cls, rows: Floats) -> Self:
        """Rows of centre x, centre y, length, width, angle, score and class."""
        rows = rows[np.isfinite(rows).all(axis=1) & (rows[:, 2:4] > 0).all(axis=1)].astype(float)
        # Scores are rounded once, here, so that what is shown is what a threshold compares.
        return cls(to_corners(rows[:, :5]), rows[:, 5].round(4), rows[:, 6].astype(np.intp))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = ((part.corners, part.scores, part.classes) for part in parts)
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: Flags | Indices) -> Self:
        return type(self)(self.corners[chosen], self.scores[chosen], self.classes[chosen])

    @property
    def centres(self) -> Floats:
        return (self.corners[:, 0] + self.corners[:, 2]) / 2

    def mapped(self, move: Callable[[Floats], Floats]) -> Self:
        return replace(self, corners=move(self.corners))

    def calibrated(self, logits_per_octave: Floats, min_score: float) -> Self:
        """An object of few pixels scores low however real it is, so its odds are raised."""
        if not logits_per_octave.any():
            return self
        octaves = np.log2(SMALL_PIXELS / to_boxes(self.corners)[:, 2]).clip(0, MOST_OCTAVES)
        raised = self.scores * np.exp(octaves * logits_per_octave[self.classes])
        scores = (raised / (raised + 1 - self.scores)).round(4)
        return replace(self, scores=scores)[scores >= min_score]

    def after_soft_nms(self, min_score: float) -> Self:
        scores = soft_nms(self.corners, self.scores, self.classes, min_score).round(4)
        return replace(self, scores=scores)[scores >= min_score]

    def without_duplicates(self) -> Self:
        return self[suppress_duplicates(self.corners, self.scores, self.classes)]
