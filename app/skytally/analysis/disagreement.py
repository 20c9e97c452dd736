"""Where another model's result differs from a project's, on the same scene."""

from dataclasses import dataclass

import numpy as np
import shapely

from skytally.geo.boxes import Floats, Indices
from skytally.geo.overlap import match_boxes, one_to_one
from skytally.geo.regions import holds
from skytally.project.objects import REJECTED
from skytally.project.survey import Survey
from skytally.vector.feature_table import Texts

BOTH, OTHER_CLASS, ONLY_HERE, ONLY_THERE = range(4)


@dataclass(frozen=True)
class Disagreement:
    """A row for each object that either side counts, the differences first."""

    classes: list[str]  # those that both sides look for
    kinds: Indices
    corners: Floats
    names: Texts  # the other model's, where it has a box
    ids: Indices  # in the project, or 0

    @property
    def totals(self) -> list[int]:
        return np.bincount(self.kinds, minlength=4).tolist()


def _side(
    survey: Survey, classes: list[str], grounds: list[shapely.Geometry]
) -> tuple[Indices, Floats, Indices]:
    """`grounds` has one entry for each class."""
    objects = survey.project.columns
    numbers = np.array(
        [classes.index(n) if n in classes else -1 for n in survey.project.class_table]
    )
    ids = np.flatnonzero(survey.counted())
    kept, labels = np.zeros(len(ids), bool), numbers[objects.classes[ids]]
    for number, ground in enumerate(grounds):
        own = labels == number
        kept[own] = holds(ground, objects.x[ids[own]], objects.y[ids[own]])
    return ids[kept], objects.rows["corners"][ids[kept]], labels[kept]


def disagree(survey: Survey, other: Survey) -> Disagreement:
    """Only on ground that both have surveyed for a class, each at its own thresholds."""
    wanted = survey.searched_classes()
    classes = [name for name in other.searched_classes() if name in wanted]
    grounds = [survey.surveyed(name) & other.surveyed(name) for name in classes]
    ids, here, here_classes = _side(survey, classes, grounds)
    _, there, there_classes = _side(other, classes, grounds)
    objects = survey.project.columns
    # The analyst has already said that these are nothing.
    rejected = objects.rows["corners"][survey.holds & (objects.states == REJECTED)]
    dismissed = match_boxes(there, there_classes, rejected, np.full(len(rejected), -1))[0]
    there, there_classes = np.delete(there, dismissed, 0), np.delete(there_classes, dismissed)
    left, right = one_to_one(*match_boxes(here, here_classes, there, there_classes))

    kinds, there_ids = np.full(len(there), ONLY_THERE), np.zeros(len(there), np.intp)
    kinds[right] = np.where(here_classes[left] == there_classes[right], BOTH, OTHER_CLASS)
    there_ids[right] = ids[left]
    alone = np.setdiff1d(np.arange(len(here)), left)
    kinds = np.concatenate([kinds, np.full(len(alone), ONLY_HERE)])
    names = np.array(classes, dtype=object)[np.concatenate([there_classes, here_classes[alone]])]
    order = np.argsort(-kinds, kind="stable")
    return Disagreement(
        classes,
        kinds[order],
        np.concatenate([there, here[alone]])[order],
        names[order],
        np.concatenate([there_ids, ids[alone]])[order],
    )
