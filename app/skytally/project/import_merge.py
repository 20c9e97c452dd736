"""A file's boxes as one change to a project: a three-way merge, for an export that came back."""

from dataclasses import dataclass, field

import numpy as np

from skytally.geo.boxes import Flags, Indices, envelopes
from skytally.geo.overlap import match_boxes, one_to_one
from skytally.project.classes import Classes
from skytally.project.import_absent import deleted_ids
from skytally.project.import_diff import (
    ACCEPTED,
    DETECTED,
    NO_STATUS,
    REJECTED,
    Diff,
    current_baselines,
    diff,
)
from skytally.project.importing import Boxes
from skytally.project.objects import ROW, Objects, Rows, Status
from skytally.project.records import RecordChanges, Run
from skytally.project.state import Change
from skytally.project.survey import Survey
from skytally.vector.baseline import text_checksums
from skytally.vector.vector_files import MAX_FEATURES

# By the status in the file. The last is for none.
_STATUSES = np.array(
    [Status.DETECTED, Status.ACCEPTED, Status.EDITED, Status.ADDED, Status.DETECTED, Status.ADDED]
)


DELETED = "were deleted from the file, and are now rejected"
SKIPPED = "were skipped, being no polygon or off the scene"


@dataclass
class Numbering:
    """Hands out ids, runs and classes, so that the surveys of one import do not clash."""

    classes: Classes
    next_id: int
    next_run: int
    keeps_ids: bool = False  # an empty project takes the file's own
    names: dict[str, None] = field(default_factory=dict)
    records: RecordChanges = field(default_factory=dict)

    def ids(self, count: int) -> Indices:
        self.next_id += count
        return np.arange(self.next_id - count, self.next_id)

    def run(self, model: str) -> int:
        self.records["runs", self.next_run] = Run(model)
        self.next_run += 1
        return self.next_run - 1

    def class_numbers(self, names: list[str]) -> Indices:
        known = len(self.names)
        numbers, records = self.classes.numbers([*self.names, *names])
        self.names |= dict.fromkeys(names)
        self.records |= records
        return numbers[known:]


def merge_boxes(
    survey: Survey, boxes: Boxes, absent: str | None, numbering: Numbering
) -> tuple[Change, Indices, dict[str, int]]:
    """The change, the ids that it adds, and how many boxes had each outcome.

    Raises `AbsentBoxes` if it needs `absent` and has none.
    """
    objects, edits = survey.project.columns, diff(survey, boxes)
    rows = _to_rows(boxes, edits, numbering.class_numbers(edits.classes))
    rows["survey"], ids, is_known = survey.number, edits.ids.copy(), edits.ids > 0

    before = objects.get(ids)
    merged, takes_note = _merge(survey, before, rows, edits)
    rows[is_known] = merged[is_known]
    is_changed = is_known & (_differ(rows, before) | takes_note)

    ids[~is_known], is_new = _place(survey, boxes, edits, rows, numbering)
    replaced = objects.get(ids)
    for name in ("origin", "origin_class"):
        inherits = is_new & (replaced["status"] != Status.GONE)
        rows[name][inherits] = replaced[name][inherits]
    deleted = deleted_ids(survey, boxes, edits, ids, absent)
    rejected = objects.get(deleted)
    deleted, rejected = deleted[rejected["rejected"] == 0], rejected[rejected["rejected"] == 0]
    rejected["rejected"] = True

    runs: dict[str, int] = {}
    for index in np.flatnonzero(is_new):
        model = "" if edits.is_copy[index] else boxes.models[index]
        if model not in runs:
            runs[model] = numbering.run(model)
        rows["run"][index] = runs[model]
        takes_note[index] = bool(edits.notes[index])
    taken = np.flatnonzero(is_new | is_changed)
    records: RecordChanges = {
        ("listed", edits.classes[i]): True for i in np.flatnonzero(is_new | edits.reclassed)
    }
    records |= {("notes", int(ids[i])): edits.notes[i] or None for i in taken[takes_note[taken]]}
    _lower_thresholds(numbering.records, edits.classes, rows, is_new, survey.project.thresholds)
    change = Change(
        f"Import {boxes.name}",
        np.concatenate([ids[taken], deleted]),
        np.concatenate([rows[taken], rejected]),
        records,
    )
    counts = {
        "were changed": is_changed.sum(),
        "of those had been changed here too, and the file's change was taken": _conflicts(
            survey, edits, before, rows, takes_note
        ),
        DELETED: len(deleted),
        "needed no change": (is_known & ~is_changed).sum(),
        "were already decided here, and were left as they are": (~is_known & ~is_new).sum(),
        SKIPPED: boxes.skipped,
        f"were all {np.hypot(*edits.shift):.1f} pixels off, which was taken for a datum shift "
        "and not for an edit": len(ids) if edits.shift.any() else 0,
    }
    return change, ids[is_new], {text: int(n) for text, n in counts.items()}


def _to_rows(boxes: Boxes, edits: Diff, numbers: Indices) -> Rows:
    """As the file has them. What was changed or copied is a decision, whatever its status says."""
    rows = np.zeros(len(numbers), ROW)
    rows["corners"] = rows["origin"] = edits.corners
    rows["origin"][edits.reshaped] = edits.baselines["corners"][edits.reshaped]
    rows["class"] = rows["origin_class"] = numbers
    rows["score"] = np.where(edits.is_copy, np.nan, boxes.scores)
    status = _STATUSES[edits.statuses]
    status[edits.is_copy | ((status == Status.DETECTED) & np.isnan(rows["score"]))] = Status.ADDED
    rows["status"] = np.where(edits.reshaped | edits.reclassed, status.clip(Status.EDITED), status)
    rows["rejected"] = edits.statuses == REJECTED
    return rows


def _merge(survey: Survey, before: Rows, theirs: Rows, edits: Diff) -> tuple[Rows, Flags]:
    """The project's rows with what the file changed, and whether each takes the file's note."""
    rows, base = before.copy(), edits.baselines
    # A decision made in a copy of this project outranks a box that is undecided here.
    is_undecided = (before["status"] <= Status.DETECTED) & (before["rejected"] == 0)
    adopted = is_undecided & (base["status"] != DETECTED)
    for name, changed in {"corners": edits.reshaped, "class": edits.reclassed}.items():
        rows[name][changed | adopted] = theirs[name][changed | adopted]

    restated = (edits.restated | adopted) & (edits.statuses != NO_STATUS)
    rows["rejected"][restated] = theirs["rejected"][restated]
    least = np.where(restated, _STATUSES[edits.statuses].clip(max=Status.EDITED), Status.GONE)
    least[edits.renoted] = least[edits.renoted].clip(Status.DETECTED)
    least[edits.reshaped | edits.reclassed] = Status.EDITED
    withdrawn = restated & (base["status"] == ACCEPTED) & (edits.statuses == DETECTED)
    withdrawn &= (before["status"] == Status.ACCEPTED) & ~np.isnan(before["score"])
    rows["status"] = np.where(withdrawn, least, np.maximum(rows["status"], least))

    ours, notes = (
        text_checksums(n) for n in (map(survey.project.note, edits.ids.tolist()), edits.notes)
    )
    takes_note = (edits.renoted | (adopted & (ours == text_checksums([""])))) & (ours != notes)
    return rows, takes_note & (edits.ids > 0)


def _differ(first: Rows, second: Rows) -> Flags:
    return first.view(f"V{ROW.itemsize}") != second.view(f"V{ROW.itemsize}")


def _conflicts(survey: Survey, edits: Diff, before: Rows, after: Rows, takes_note: Flags) -> int:
    """How many objects lose an edit made here since the export, to one made in the file."""
    known = edits.ids > 0
    then, now = edits.baselines[known], current_baselines(survey, edits.ids[known])
    before, after = before[known], after[known]
    moved_here = (now["corners"] != then["corners"]).any(axis=(1, 2))
    lost = moved_here & (before["corners"] != after["corners"]).any(axis=(1, 2))
    lost &= before["status"] >= Status.EDITED
    lost |= (now["class"] != then["class"]) & (before["class"] != after["class"])
    lost |= (now["status"] != then["status"]) & (before["rejected"] != after["rejected"])
    lost |= (now["note"] != then["note"]) & takes_note[known]
    return int(lost.sum())


def _place(
    survey: Survey, boxes: Boxes, edits: Diff, rows: Rows, numbering: Numbering
) -> tuple[Indices, Flags]:
    """An id for each box that the project does not know, and which of all the boxes come in.

    It replaces a model's box on the same object. It yields to a decision, unless it was drawn
    into an export of this project, by someone who saw that decision.
    """
    objects, strangers = survey.project.columns, np.flatnonzero(edits.ids == 0)
    is_new, ids = edits.ids == 0, np.zeros(len(rows), np.intp)
    if numbering.keeps_ids:
        return _own_ids(objects, boxes, edits), is_new

    free = survey.holds & (objects.states != Status.GONE)
    free[edits.ids] = False
    places = rows["origin"][strangers].astype(float)
    live = objects.near(places, free)
    new, old = match_boxes(
        places, rows["class"][strangers], objects.rows["corners"][live], objects.classes[live]
    )
    new, old = strangers[new], live[old]
    drawn = (edits.baselines["id"] == 0) & edits.ids.any()

    def is_same_box(new: Indices, old: Indices) -> Flags:
        gap = np.abs(envelopes(rows["corners"][new]) - envelopes(objects.rows["corners"][old]))
        return gap.max(axis=1) <= boxes.tolerance[new]

    # A box drawn where another was rejected is a new object.
    is_apart = drawn[new] & (objects.rows["rejected"][old] > 0) & ~is_same_box(new, old)
    new, old = one_to_one(new[~is_apart], old[~is_apart])
    pairs = zip(new.tolist(), old.tolist(), strict=True)
    is_repeat = np.array([edits.notes[i] in ("", survey.project.note(j)) for i, j in pairs], bool)
    is_repeat &= is_same_box(new, old) & (rows["class"][new] == objects.classes[old])
    overrules = drawn[new] & ~is_repeat & (objects.rows["rejected"][old] == 0)
    ids[new], is_new[new] = old, (objects.states[old] == Status.DETECTED) | overrules
    fresh = strangers[ids[strangers] == 0]
    ids[fresh] = numbering.ids(len(fresh))
    return ids[strangers], is_new


def _own_ids(objects: Objects, boxes: Boxes, edits: Diff) -> Indices:
    """For an empty project: the ids in the file, and new ones where those will not do."""
    own = np.where(edits.baselines["id"] > 0, edits.baselines["id"], boxes.ids)
    # An id is a row of the project's file, so other people's large numbers would bloat it.
    usable = (own >= 1) & (own <= min(MAX_FEATURES, 50_000 + 200 * len(own))) & (own % 1 == 0)
    ids = np.where(usable & ~edits.is_copy, own, 0).astype(np.intp)
    is_first = np.zeros(len(ids), bool)
    order = np.argsort(edits.baselines["id"] == 0, kind="stable")
    is_first[order[np.unique(ids[order], return_index=True)[1]]] = True
    fresh = ~is_first | (ids == 0)
    ids[fresh] = max(len(objects), ids.max() + 1) + np.arange(fresh.sum())
    return ids


def _lower_thresholds(
    lowest: RecordChanges,
    classes: list[str],
    rows: Rows,
    is_new: Flags,
    thresholds: dict[str, float],
) -> None:
    """A class that is new to the project starts at a threshold that hides nothing imported."""
    for index in np.flatnonzero(is_new & (rows["status"] == Status.DETECTED)):
        key = "thresholds", classes[index]
        if key[1] not in thresholds:
            lowest[key] = min(lowest.get(key, 1.0), float(rows["score"][index]))
