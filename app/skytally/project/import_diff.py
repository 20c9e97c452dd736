"""Which object each box of a file is, and what was done to it since it was exported."""

from dataclasses import dataclass

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, Indices, areas, to_boxes
from skytally.geo.frames import PixelMap
from skytally.geo.overlap import SAME_OBJECT_IOU, ious
from skytally.project.importing import Boxes
from skytally.project.objects import STATUS_NAMES, Status
from skytally.project.survey import Survey
from skytally.vector import baseline
from skytally.vector.baseline import STATUSES, Baselines, text_checksums
from skytally.vector.layers import SHAPEFILE_TEXT_BYTES

DETECTED, ACCEPTED, EDITED, ADDED, REJECTED = range(len(STATUSES))
NO_STATUS = -1


@dataclass(frozen=True)
class Diff:
    """One entry for each box of the file. Only an exported box can have changed."""

    ids: Indices  # of the project's object that it is, or else 0
    baselines: Baselines  # zeros unless it is an exported box
    is_copy: Flags
    corners: Floats
    classes: list[str]  # as the project spells them
    statuses: Indices  # into STATUSES
    notes: list[str]
    reshaped: Flags
    reclassed: Flags
    restated: Flags
    renoted: Flags
    shift: Floats  # in pixels, that all the boxes had and that was taken out


def current_baselines(survey: Survey, ids: Indices) -> Baselines:
    """What an export would say of these objects now."""
    objects, names = survey.project.columns, survey.project.class_table
    return baseline.describe(
        ids,
        objects.rows["corners"][ids],
        [names[number] for number in objects.classes[ids]],
        STATUS_NAMES[objects.states[ids].clip(Status.DETECTED)],
        map(survey.project.note, ids.tolist()),
    )


def diff(survey: Survey, boxes: Boxes) -> Diff:
    base = _own_baselines(survey, boxes.baselines)
    numbers = {name: number for number, name in enumerate(STATUSES)}
    statuses = np.array([numbers.get(name, NO_STATUS) for name in boxes.statuses], np.intp)
    notes = boxes.notes or [""] * len(statuses)

    ids = _link(survey, boxes, base)
    inferred = np.flatnonzero((ids > 0) & (base["id"] == 0))
    base[inferred] = _infer_baselines(survey, boxes, inferred, ids[inferred], statuses[inferred])
    shift = _datum_shift(boxes, base)
    corners = _boxes_for_points(boxes, base) - shift
    moved = _distances(boxes, base, shift)

    # Of the boxes that share one baseline, the original is the one that moved least.
    order = np.lexsort((moved, base["id"]))
    is_copy = np.zeros(len(ids), bool)
    is_copy[order[1:]] = (base["id"][order[1:]] == base["id"][order[:-1]]) & (
        base["id"][order[1:]] > 0
    )
    ids[is_copy], base[is_copy] = 0, 0
    exported = base["id"] > 0
    # With no baseline to tell a copy from its original, both must outlive the next run.
    numbers_used, uses = np.unique(boxes.ids, return_counts=True)
    is_repeated = np.isin(boxes.ids, numbers_used[uses > 1]) & (statuses == DETECTED)
    statuses[is_repeated & ~exported & ~is_copy] = ACCEPTED
    reshaped = exported & (moved > boxes.tolerance)
    corners[exported & ~reshaped] = base["corners"][exported & ~reshaped]

    for index in np.flatnonzero(exported & (statuses == NO_STATUS)):
        if text := boxes.statuses[index]:
            raise SkytallyError(
                f"Box {base['id'][index]} of {boxes.name} has the status {text!r}. "
                f"Choose from: {', '.join(STATUSES)}."
            )
        statuses[index] = base["status"][index]
    classes = _respelled(boxes.classes, survey.project.class_table)
    notes = [
        _uncut(note, survey.project.note(i)) for note, i in zip(notes, ids.tolist(), strict=True)
    ]
    return Diff(
        ids,
        base,
        is_copy,
        corners,
        classes,
        statuses,
        notes,
        reshaped,
        exported & (text_checksums(classes) != base["class"]),
        exported & (statuses != base["status"]),
        exported & (text_checksums(notes) != base["note"]) & (boxes.notes is not None),
        shift,
    )


def _own_baselines(survey: Survey, baselines: Baselines) -> Baselines:
    """In today's pixels, and zeros for those of anything else."""
    base = np.zeros_like(baselines)
    for grid in survey.grids:
        own = baselines["scene"] == baseline.scene_checksum(grid.fingerprint, grid.georeference)
        base[own] = baselines[own]
        if own.any() and grid.georeference != survey.georeference:
            moved = PixelMap(grid.georeference, survey.georeference)
            base["corners"][own] = moved(base["corners"][own].astype(float))
    return base


def _link(survey: Survey, boxes: Boxes, base: Baselines) -> Indices:
    """An id alone proves nothing, as every project counts from 1: the box must agree too."""
    objects, exported = survey.project.columns, base["id"] > 0
    claimed = np.where(exported, base["id"], boxes.ids)
    ids = np.where((claimed >= 1) & (claimed < len(objects)), claimed, 0).astype(np.intp)
    rows, corners = (
        objects.rows[ids],
        np.where(exported[:, None, None], base["corners"], boxes.corners),
    )
    in_place = np.zeros(len(ids), bool)
    for place in (rows["corners"], rows["origin"].astype(float)):
        in_place |= (ious(corners, place) > SAME_OBJECT_IOU) & (areas(place) > 0)
        in_place |= np.abs(corners.mean(axis=1) - place.mean(axis=1)).max(axis=1) < boxes.tolerance
    same_score = rows["score"] == boxes.scores

    # The user may since have moved or resized their own box, here in the project.
    then, now = to_boxes(corners), to_boxes(rows["corners"])
    apart = np.hypot(*(then - now)[:, :2].T)
    same_size = np.abs(then - now)[:, 2:4].max(axis=1) < 0.02
    adjusted = (rows["status"] >= Status.EDITED) & (
        same_score | (apart < then[:, 3] / 2) | (same_size & (apart < 5 * then[:, 2]))
    )
    adjusted |= same_score & (base["status"] >= EDITED)  # or there, in a copy of it
    has_status = np.isin(boxes.statuses, STATUSES)
    agrees = np.where(exported, in_place | adjusted, same_score | (in_place & has_status))
    return ids * (agrees & (rows["survey"] == survey.number))


def _infer_baselines(
    survey: Survey, boxes: Boxes, indices: Indices, ids: Indices, statuses: Indices
) -> Baselines:
    """For an export that lacks the field. One whose status lags the project's is the older."""
    base, rows = current_baselines(survey, ids), survey.project.columns.rows[ids]
    is_older = (statuses != NO_STATUS) & (statuses < base["status"])
    base["status"][is_older] = statuses[is_older]
    unedited = is_older & (statuses < EDITED) & (rows["status"] == Status.EDITED)
    base["corners"][unedited] = rows["origin"][unedited]
    base["class"][unedited] = text_checksums(survey.project.class_table)[
        rows["origin_class"][unedited]
    ]
    # A later run has drawn these afresh, so a small difference is no edit.
    is_rerun = (rows["score"] != boxes.scores[indices]) & ~np.isnan(boxes.scores[indices])
    redrawn = is_rerun & ~np.isin(statuses, (EDITED, ADDED)) & ~boxes.is_point[indices]
    base["corners"][redrawn] = boxes.corners[indices[redrawn]]
    if boxes.notes:
        base["note"][[not boxes.notes[index] for index in indices]] = text_checksums([""])
    return base


def _datum_shift(boxes: Boxes, base: Baselines) -> Floats:
    """A GIS with other grids than ours moves every box alike as it reprojects them."""
    exported = base["id"] > 0
    if boxes.crosses_datums and exported.sum() >= 3:
        offsets = (boxes.corners - base["corners"])[exported].mean(axis=1)
        shift, tolerance = np.median(offsets, axis=0), boxes.tolerance[exported]
        is_common = (np.hypot(*(offsets - shift).T) <= tolerance).mean() > 0.5
        if is_common and (np.hypot(*offsets.T) > tolerance / 2).mean() > 0.9:
            return shift
    return np.zeros(2)


def _boxes_for_points(boxes: Boxes, base: Baselines) -> Floats:
    """A point keeps its box. A new one takes the size and angle of the nearest of its class."""
    corners, exported = boxes.corners.copy(), base["id"] > 0
    outlines = np.where(exported[:, None, None], base["corners"], corners)
    known, classes = exported | ~boxes.is_point, np.array(boxes.classes, dtype=object)
    if not known.any():
        raise SkytallyError(f"{boxes.name} holds points, and none is an object of this project.")
    for name in set(classes[~known]):
        alike, new = known & (classes == name), ~known & (classes == name)
        donors = np.flatnonzero(alike if alike.any() else known)
        outlines[new] = outlines[
            donors[shapely.STRtree(boxes.shapes[donors]).nearest(boxes.shapes[new])]
        ]
    corners[boxes.is_point] += (outlines - outlines.mean(axis=1, keepdims=True))[boxes.is_point]
    return corners


def _distances(boxes: Boxes, base: Baselines, shift: Floats) -> Floats:
    """How far each exported shape is from its baseline."""
    distances, exported = np.zeros(len(base)), base["id"] > 0
    before, is_point = base["corners"][exported] + shift, boxes.is_point[exported]
    shapes = shapely.polygons(before)
    shapes[is_point] = shapely.points(before[is_point].mean(axis=1))
    distances[exported] = shapely.hausdorff_distance(boxes.shapes[exported], shapes)
    return distances


def _respelled(classes: list[str], known: list[str]) -> list[str]:
    spellings = {name.casefold(): name for name in known} | {name: name for name in known}
    return [spellings.get(name) or spellings.get(name.casefold(), name) for name in classes]


def _uncut(text: str, whole: str) -> str:
    """A shapefile keeps only the start of a long note."""
    is_cut = len(text.encode()) > SHAPEFILE_TEXT_BYTES - 8 and whole.startswith(text)
    return whole if is_cut else text
