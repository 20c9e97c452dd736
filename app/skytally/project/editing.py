"""Edits of objects by their ids. Each is one step to undo."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats, Indices, areas, to_boxes, to_corners
from skytally.project.classes import Classes
from skytally.project.ledger import Ledger
from skytally.project.objects import ROW, Rows, Status, by_survey
from skytally.project.records import RecordChanges
from skytally.project.state import Change

Ids = int | np.integer | Iterable[int] | Indices


class Editor:
    def __init__(self, ledger: Ledger, classes: Classes) -> None:
        self._ledger, self._classes, self._objects = ledger, classes, ledger.objects

    def rows(self, ids: Ids) -> tuple[Indices, Rows]:
        """The ids, each once, and copies of their rows. Raises for one that is no object."""
        given = np.atleast_1d(ids if isinstance(ids, np.ndarray | int | np.integer) else list(ids))
        if given.size and given.dtype.kind not in "iu":
            raise SkytallyError("Ids are whole numbers, as in the id field.")
        chosen = given[np.sort(np.unique(given, return_index=True)[1])].astype(np.intp)
        rows = self._objects.get(chosen.clip(0))
        if (missing := chosen[rows["status"] == Status.GONE]).size:
            raise SkytallyError(f"There is no object with id {missing[0]}.")
        return chosen, rows

    def accept(self, ids: Ids, title: str, records: RecordChanges) -> None:
        chosen, rows = self.rows(ids)
        rows["status"], rows["rejected"] = rows["status"].clip(Status.ACCEPTED), False
        self._ledger.edit(Change(title, chosen, rows, records))

    def set_rejected(self, ids: Ids, rejected: bool) -> None:
        chosen, rows = self.rows(ids)
        rows["rejected"] = rejected
        self._ledger.edit(Change("Reject" if rejected else "Restore", chosen, rows))

    def boxes(self, ids: Indices) -> Floats:
        corners = self._objects.rows["corners"][ids]
        for places, pixel_shape in self._pixel_shapes(ids):
            corners[places] *= pixel_shape
        return to_boxes(corners)

    def corners(self, ids: Indices, boxes: Floats) -> Floats:
        """The inverse of `boxes`."""
        corners = to_corners(boxes)
        for places, pixel_shape in self._pixel_shapes(ids):
            corners[places] /= pixel_shape
        return corners

    def reshape(self, ids: Ids, corners: ArrayLike, title: str) -> None:
        chosen, rows = self.rows(ids)
        outlines = checked_corners(corners)
        if len(outlines) != len(chosen):
            raise SkytallyError(f"{len(chosen)} objects cannot take {len(outlines)} shapes.")
        rows["corners"], rows["status"] = outlines, rows["status"].clip(Status.EDITED)
        self._ledger.edit(Change(title, chosen, rows))

    def add(self, survey: int, corners: Floats, class_name: str) -> int:
        rows = np.zeros(1, ROW)
        rows["corners"], rows["survey"] = corners, survey
        rows["class"], records = self._classes.number(class_name)
        return int(self._append("Add", rows, records)[0])

    def duplicate(self, ids: Ids) -> list[int]:
        chosen, originals = self.rows(ids)
        boxes = self.boxes(chosen)
        boxes[:, :2] += (
            1.15 * boxes[:, 3:4] * np.column_stack([np.sin(boxes[:, 4]), -np.cos(boxes[:, 4])])
        )
        rows = np.zeros(len(chosen), ROW)
        rows["corners"] = self.corners(chosen, boxes)
        rows["class"], rows["survey"] = originals["class"], originals["survey"]
        return self._append("Duplicate", rows, {}).tolist()

    def set_class(self, ids: Ids, class_name: str) -> None:
        chosen, rows = self.rows(ids)
        number, records = self._classes.number(class_name)
        differs = rows["class"] != number
        rows["class"], rows["status"] = number, rows["status"].clip(Status.EDITED)
        self._ledger.edit(Change("Change class", chosen[differs], rows[differs], records))

    def _pixel_shapes(self, ids: Indices) -> Iterator[tuple[Indices, Floats]]:
        for number, places in by_survey(self._objects.surveys[ids]):
            if survey := self._ledger.records.surveys.get(number):
                yield places, survey.georeference.pixel_shape

    def _append(self, title: str, rows: Rows, records: RecordChanges) -> Indices:
        ids = len(self._objects) + np.arange(len(rows))
        rows["score"], rows["status"] = np.nan, Status.ADDED
        self._ledger.edit(Change(title, ids, rows, records))
        return ids


def checked_corners(corners: ArrayLike) -> Floats:
    outlines = np.asarray(corners, dtype=float)
    if outlines.shape[-2:] != (4, 2) or not (np.abs(outlines) < 1e7).all():
        raise SkytallyError("A box is four corners, each a finite x and y in scene pixels.")
    outlines = outlines.reshape(-1, 4, 2)
    if not (areas(outlines) > 1e-6).all():
        raise SkytallyError("A box needs a length and a width.")
    return outlines
