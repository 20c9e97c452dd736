"""Which box of one date is which box of the other."""

from dataclasses import dataclass

import numpy as np

from skytally.geo.boxes import Flags, Floats, Indices, areas, to_boxes
from skytally.geo.overlap import ious, near_pairs, one_to_one
from skytally.project.survey import Survey
from skytally.vector.feature_table import Texts

NEARLY = 0.4  # of the threshold: a candidate that scores this much is the object, seen poorly
SLACK_M = 1.3  # what is left of the offset; well under the 2.4 m between parked cars


@dataclass(frozen=True)
class Date:
    """A date's objects and near misses, in the later scene's pixels."""

    ids: Indices
    corners: Floats
    names: Texts
    counted: Flags


def read_date(survey: Survey) -> Date:
    project, objects = survey.project, survey.project.columns
    ids = survey.ids
    ranks, limits = objects.ranks[ids], project.limits()[ids]
    # What reaches its threshold and yet does not count is another model's box on a counted object.
    ids = ids[project.counted()[ids] | ((ranks >= NEARLY * limits) & (ranks < limits))]
    names = np.array(project.class_table, dtype=object)[objects.classes[ids]]
    return Date(ids, objects.rows["corners"][ids], names, project.counted()[ids])


def match(first: Date, second: Date, metres: Floats) -> tuple[Indices, Indices]:
    """Pairs that both count are matched first, and then those where one only nearly does."""
    shapes = first.corners * metres, second.corners * metres
    centres = [corners.mean(axis=1) for corners in shapes]
    widths = to_boxes(shapes[0])[:, 3]
    grown = (
        centres[0][:, None]
        + (shapes[0] - centres[0][:, None]) * (1 + SLACK_M / widths.clip(0.1))[:, None, None]
    )
    left, right = near_pairs(grown, shapes[1])
    sizes = np.stack([areas(shapes[0])[left], areas(shapes[1])[right]])
    iou = ious(shapes[0][left], shapes[1][right])
    apart = np.hypot(*(centres[0][left] - centres[1][right]).T)
    close = (apart < np.maximum(SLACK_M, 0.3 * widths[left])) & (
        sizes.max(axis=0) < 2.5 * sizes.min(axis=0)
    )
    # A van can be small on one date and large on the other, so a close fit needs no common class.
    fits = (iou > 0.5) | ((first.names[left] == second.names[right]) & (close | (iou > 0.3)))
    sure = first.counted[left].astype(int) + second.counted[right]
    order = np.lexsort((apart, -sure))
    order = order[(fits & (sure > 0))[order]]
    return one_to_one(left[order], right[order])
