"""The boxes that are absent from an export that came back: deleted, or only filtered out?"""

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Indices, to_boxes
from skytally.project.import_diff import Diff, current_baselines
from skytally.project.importing import Boxes
from skytally.project.objects import Status
from skytally.project.survey import Survey
from skytally.vector.baseline import checksums

ANSWERS = ("reject", "keep", "inside")
_MOST_DELETED = 0.25  # of an export; with more than this absent, it is likelier a subset
_OUTSIDE_BY_CHANCE = 4  # a few deletions are bound to be the outermost, the longest or the like


class AbsentBoxes(SkytallyError):
    """Only the user knows whether they were deleted."""

    def __init__(self, name: str, count: int, inside: int) -> None:
        self.count, self.inside = count, inside
        self.question = (
            f"{name} lacks {count:,} of the boxes that count here. They may have been deleted, "
            "or the file may be a subset or an older export."
        )
        choices = '"reject" or "keep"'
        if 0 < inside < count:
            choices += f', or "inside" for the {inside:,} among those that came back'
        super().__init__(f"{self.question} Answer {choices}.", "absent")


def deleted_ids(
    survey: Survey, boxes: Boxes, diff: Diff, replaced: Indices, answer: str | None
) -> Indices:
    """The objects to reject. `replaced` are those that a new box of the file stands in for."""
    present = diff.ids[diff.ids > 0]
    # In another project's export, a few ids agree by chance.
    if answer == "keep" or 2 * len(present) <= np.count_nonzero(diff.baselines["id"]):
        return present[:0]
    if diff.baselines["version"][diff.ids > 0].any():
        exported, unknown = _by_checksums(survey, diff)
    else:
        exported, unknown = _by_runs(survey, boxes, diff)
    exported, unknown = (np.setdiff1d(ids, [*present, *replaced]) for ids in (exported, unknown))

    counted = survey.counted()
    shown = exported[counted[exported]]
    unlike, beyond = _outside(survey, present, shown)
    is_subset = (
        unlike.any()
        or beyond.sum() > min(_OUTSIDE_BY_CHANCE, len(shown) / 2)
        or len(shown) > _MOST_DELETED * (len(shown) + len(present))
    )
    inside = shown[~(unlike | beyond)] if is_subset else exported
    if answer is None and (is_subset or len(unknown)):
        raise AbsentBoxes(boxes.name, len(shown) + len(unknown), int(counted[inside].sum()))
    return np.union1d(exported, unknown) if answer == "reject" else inside


def _by_checksums(survey: Survey, diff: Diff) -> tuple[Indices, Indices]:
    """The absent ids that were exported just as they are now, and those of which it is unknown."""
    rows = diff.baselines[diff.baselines["version"] > 0]
    exports, sizes = np.unique(rows["sum_of_all"], return_counts=True)
    rows = rows[rows["sum_of_all"] == exports[sizes.argmax()]]  # layers may have been merged
    rows = rows[np.argsort(rows["id"])]
    # Gap n lies before row n, and the last gap after the last row.
    sum_after = np.append(np.uint32(0), rows["sum_before"] + checksums(rows))
    missing = np.append(rows["sum_before"], rows["sum_of_all"][0]) - sum_after

    objects, counted = survey.project.columns, survey.counted()
    ids = np.setdiff1d(survey.ids, rows["id"])
    gaps = np.searchsorted(rows["id"], ids)
    order = np.lexsort((-objects.ranks[ids], ~counted[ids], gaps))
    order = order[(missing[gaps[order]] != 0) & (ids[order] <= rows["last_id"][0])]
    ids, gaps = ids[order], gaps[order]

    # Thresholds may have moved since, so a gap is explained by its best few, or else by any one.
    each = checksums(current_baselines(survey, ids))
    running = each.cumsum(dtype=np.uint32)
    running -= (running - each)[np.searchsorted(gaps, gaps)]
    ends, complete = np.full(len(missing), -1), np.flatnonzero(running == missing[gaps])
    ends[gaps[complete]] = complete
    exported = (np.arange(len(ids)) <= ends[gaps]) | (each == missing[gaps])
    return ids[exported], ids[counted[ids] & ~np.isin(gaps, gaps[exported])]


def _by_runs(survey: Survey, boxes: Boxes, diff: Diff) -> tuple[Indices, Indices]:
    """As `_by_checksums`, without baselines: a run's better boxes went with its worse ones."""
    objects, ids = survey.project.columns, np.flatnonzero(survey.counted())
    rows = objects.rows[diff.ids]
    rows = rows[(rows["score"] == boxes.scores) & (rows["status"] == Status.DETECTED)]
    lowest = np.full(len(survey.project.class_table), np.inf)
    np.minimum.at(lowest, rows["class"], rows["score"])
    exported = (objects.states[ids] == Status.DETECTED) & np.isin(
        objects.rows["run"][ids], rows["run"]
    )
    exported &= objects.rows["score"][ids] >= lowest[objects.classes[ids]]
    return ids[exported], ids[~exported]


def _outside(survey: Survey, present: Indices, absent: Indices) -> tuple[Flags, Flags]:
    """Those unlike all present in class, status or model, and those beyond their ranges."""
    objects = survey.project.columns
    unlike = np.zeros(len(absent), bool)
    for column in (objects.classes, objects.states):
        unlike |= ~np.isin(column[absent], column[present])
    models = set(survey.project.models(present))
    unlike |= np.array([model not in models for model in survey.project.models(absent)], bool)

    kept, lost = (
        np.column_stack([to_boxes(rows["corners"])[:, :4], rows["score"]])
        for rows in (objects.rows[present], objects.rows[absent])
    )
    low, high = np.fmin.reduce(kept[:, 2:]) - 1e-6, np.fmax.reduce(kept[:, 2:]) + 1e-6
    beyond = ((lost[:, 2:] < low) | (lost[:, 2:] > high)).any(axis=1)
    hull = shapely.multipoints(kept[:, :2]).convex_hull.buffer(0.5)
    return unlike, beyond | ~shapely.intersects_xy(hull, lost[:, :2])
