"""Boxes from a vector file, as one change to a project."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geometry.boxes import Flags, Floats, Indices, envelopes, fit_boxes
from skytally.geometry.overlap import one_to_one, twins
from skytally.project.ledger import Change, Ledger
from skytally.project.objects import ROW, Rows, Status
from skytally.project.records import RecordChanges, Run
from skytally.raster.placement import Placement
from skytally.raster.vector_files import MAX_FEATURES
from skytally.raster.vectors import read_in_pixels

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_CLASS_FIELDS = ("class_name", "classname", "label", "category")
_STATUSES = {
    "detected": Status.DETECTED,
    "rejected": Status.DETECTED,
    "accepted": Status.ACCEPTED,
    "edited": Status.EDITED,
}


class ClassFieldUnclear(SkytallyError):
    def __init__(self, path: Path, fields: list[str]) -> None:
        super().__init__(
            f"Name the field of {path} that holds the class (--class-field), or one class for all "
            f"(--class). Its fields: {', '.join(fields) or 'none'}."
        )
        self.choices = fields


@dataclass(frozen=True)
class Boxes:
    """A file's boxes in scene pixels, with the fields that our own exports have."""

    name: str
    corners: Floats
    classes: list[str]
    scores: Floats
    statuses: list[str]
    models: list[str]
    notes: list[str]
    ids: Floats
    skipped: int  # features that are no polygon, or lie off the scene

    def outcome(self, ids: list[int], counted: Flags) -> str:
        """What became of each feature, given the ids that the import returned."""
        remarks = {
            "are rejected or under a threshold": int((~counted[ids]).sum()),
            "were already decided here, and were left as they are": len(self.corners) - len(ids),
            "were skipped, being no polygon or off the scene": self.skipped,
        }
        details = "".join(f" {count:,} {text}." for text, count in remarks.items() if count)
        return f"Imported {len(ids):,} boxes from {self.name}.{details}"


def read_boxes(
    path: Path,
    placement: Placement,
    class_field: str | None = None,
    class_name: str | None = None,
    layer: str | None = None,
) -> Boxes:
    frame = read_in_pixels(path, placement, layer)
    total = len(frame)
    frame = frame[shapely.area(shapely.convex_hull(frame.geometry.to_numpy())) > 0]
    frame = frame[frame.geom_type.isin(["Polygon", "MultiPolygon", "GeometryCollection"])]
    if frame.empty:
        raise SkytallyError(f"{path} holds no polygons to import as boxes.")
    skipped, shapes = total - len(frame), frame.geometry.to_numpy().copy()
    # Parts that lie apart are separate objects; the halves of a box on the antimeridian touch.
    several = shapely.get_num_geometries(shapes) > 1
    shapes[several] = shapely.buffer(shapes[several], 0.001, join_style="mitre")
    frame = frame.set_geometry(list(shapes)).explode(ignore_index=True)
    corners = fit_boxes(frame.geometry.to_numpy(), placement.pixel_shape)
    on_scene = placement.extent.holds(corners.mean(axis=1))
    if not on_scene.any():
        raise SkytallyError(f"Everything in {path} lies outside the scene.")
    frame = frame[on_scene]
    if class_name:
        classes = [class_name] * len(frame)
    else:
        classes = [
            name.strip() or "unlabelled"
            for name in field_texts(frame, _class_field(frame, path, class_field))
        ]
    scores = _numbers(frame, "score")
    return Boxes(
        path.name,
        corners[on_scene],
        classes,
        np.where((scores >= 0) & (scores <= 1), scores.round(4), np.nan),
        [status.strip().lower() for status in field_texts(frame, "status")],
        field_texts(frame, "model"),
        field_texts(frame, "note"),
        _numbers(frame, "id"),
        skipped + int((~on_scene).sum()),
    )


def field_names(frame: "GeoDataFrame") -> dict[str, Any]:
    """By lower-case name, since shapefile tools change the case."""
    return {
        str(name).strip().lower(): name for name in frame.columns if name != frame.geometry.name
    }


def _class_field(frame: "GeoDataFrame", path: Path, wanted: str | None) -> str:
    fields = field_names(frame)
    likely = [wanted.lower()] if wanted else ["class"] if "class" in fields else _CLASS_FIELDS
    present = [name for name in likely if name in fields]
    if len(present) != 1:
        raise ClassFieldUnclear(path, list(map(str, fields.values())))
    return present[0]


def field_texts(frame: "GeoDataFrame", field: str) -> list[str]:
    if field not in field_names(frame):
        return [""] * len(frame)
    return frame[field_names(frame)[field]].convert_dtypes().astype("string").fillna("").tolist()


def _numbers(frame: "GeoDataFrame", field: str) -> Floats:
    import pandas

    return np.asarray(pandas.to_numeric(field_texts(frame, field), errors="coerce"), dtype=float)


def plan_import(ledger: Ledger, boxes: Boxes, thresholds: dict[str, float]) -> Change:
    """An imported box replaces a model's box on the same object, and yields to a decision."""
    spellings = {name.casefold(): name for name in ledger.records["class"].values()}
    exact = set(ledger.records["class"].values())
    boxes = replace(
        boxes, classes=[n if n in exact else spellings.get(n.casefold(), n) for n in boxes.classes]
    )
    numbers, records = ledger.class_numbers(boxes.classes)
    rows = _to_rows(boxes, numbers)
    models = dict.fromkeys(boxes.models)
    for number, model in enumerate(models, start=len(ledger.records["run"]) + 1):
        models[model], records["run", number] = number, Run(model)
    rows["run"] = [models[model] for model in boxes.models]

    ids, wanted = _choose_ids(ledger, boxes, rows)
    _note_edits(rows, ledger.objects.get(ids))
    records |= {("listed", name): True for name in boxes.classes}
    records |= {
        ("note", int(ids[i])): boxes.notes[i] for i in np.flatnonzero(wanted) if boxes.notes[i]
    }
    records |= _lowest_scores(boxes, rows, thresholds)
    return Change(f"Import {boxes.name}", ids[wanted], rows[wanted], records)


def _to_rows(boxes: Boxes, numbers: Indices) -> Rows:
    rows = np.zeros(len(numbers), ROW)
    rows["corners"] = rows["origin"] = boxes.corners
    rows["score"] = boxes.scores
    rows["class"] = numbers
    rows["origin_class"] = numbers
    rows["status"] = [_STATUSES.get(status, Status.ADDED) for status in boxes.statuses]
    rows["status"][(rows["status"] == Status.DETECTED) & np.isnan(boxes.scores)] = Status.ADDED
    rows["rejected"] = [status == "rejected" for status in boxes.statuses]
    return rows


def _choose_ids(ledger: Ledger, boxes: Boxes, rows: Rows) -> tuple[Indices, Flags]:
    """The id of each box, and whether it is to come in."""
    objects, own = ledger.objects, boxes.ids
    # An id is a row of the file, so other people's large numbers would bloat it.
    numbered = (own >= 1) & (own <= min(MAX_FEATURES, 50_000 + 200 * len(own))) & (own % 1 == 0)
    if len(objects) == 1 and numbered.all() and len(np.unique(own)) == len(own):
        return own.astype(np.intp), np.ones(len(rows), dtype=bool)

    # The same id with the same score is our own export, however far the box has moved since.
    named = np.where((own >= 1) & (own < len(objects)), own, 0).astype(np.intp)
    same = np.flatnonzero(
        (objects.rows["score"][named] == boxes.scores) & (objects.states[named] != Status.GONE)
    )
    live = objects.near(boxes.corners, objects.states != Status.GONE)
    new, old = twins(
        boxes.corners, rows["class"], objects.rows["corners"][live], objects.classes[live]
    )
    new, old = one_to_one(np.append(same, new), np.append(named[same], live[old]))
    ids, wanted = np.zeros(len(rows), np.intp), np.ones(len(rows), dtype=bool)
    ids[new], wanted[new] = old, objects.states[old] == Status.DETECTED
    ids[ids == 0] = len(objects) + np.arange(len(rows) - len(new))
    return ids, wanted


def _note_edits(rows: Rows, replaced: Rows) -> None:
    """A box that was changed in a GIS is a decision, whatever its status still says."""
    known = replaced["status"] != Status.GONE
    for name in ("origin", "origin_class"):
        rows[name][known] = replaced[name][known]
    moved = np.abs(envelopes(rows["corners"]) - envelopes(replaced["corners"])).max(axis=1) > 0.25
    changed = (
        known
        & (rows["score"] == replaced["score"])
        & (moved | (rows["class"] != replaced["class"]))
    )
    rows["status"][changed] = rows["status"][changed].clip(Status.EDITED)


def _lowest_scores(boxes: Boxes, rows: Rows, thresholds: dict[str, float]) -> RecordChanges:
    """A class that is new to the project starts at a threshold that hides nothing imported."""
    lowest: RecordChanges = {}
    for index in np.flatnonzero(rows["status"] == Status.DETECTED):
        key = "threshold", boxes.classes[index]
        if key[1] not in thresholds:
            lowest[key] = min(lowest.get(key, 1.0), float(boxes.scores[index]))
    return lowest
