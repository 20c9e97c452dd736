"""Which boxes deserve the analyst's eye first."""

from typing import NamedTuple

import numpy as np

from skytally.geo.boxes import Floats, Indices, areas
from skytally.geo.overlap import near_pairs, shared_areas

REASONS = ("low", "odd size", "overlaps")
_DOUBTFUL = 0.35


class ReviewPriority(NamedTuple):
    order: Indices  # most doubtful first
    reasons: Indices  # for each box, an index into REASONS, or -1


def review_priority(
    corners: Floats, classes: Indices, scores: Floats, thresholds: Floats
) -> ReviewPriority:
    """`thresholds` has one entry for each box."""
    narrowly = 1 - np.nan_to_num((scores - thresholds) / 0.3, nan=1.0).clip(0)
    signs = np.stack([narrowly, _oddness(corners, classes), _overlap(corners)])
    priority = signs.max(axis=0) + 0.2 * signs.clip(0).sum(axis=0) + 0.01 * narrowly
    reasons = np.where(signs.max(axis=0) > _DOUBTFUL, signs.argmax(axis=0), -1)
    return ReviewPriority(np.argsort(-priority, kind="stable"), reasons)


def _oddness(corners: Floats, classes: Indices) -> Floats:
    """0 within two robust deviations of the class's usual size, and 1 from five."""
    size, oddness = np.log(areas(corners).clip(1e-6)) / 2, np.zeros(len(classes))
    for label in np.unique(classes):
        own = classes == label
        apart = np.abs(size[own] - np.median(size[own]))
        oddness[own] = (apart / max(1.48 * float(np.median(apart)), 0.1) - 2) / 3
    return oddness.clip(0, 1)


def _overlap(corners: Floats) -> Floats:
    own, other = near_pairs(corners, corners)
    own, other = own[own != other], other[own != other]
    worst = np.zeros(len(corners))
    np.maximum.at(
        worst, own, shared_areas(corners[own], corners[other]) / areas(corners)[own].clip(1e-6)
    )
    return ((worst - 0.15) / 0.35).clip(0, 1)
