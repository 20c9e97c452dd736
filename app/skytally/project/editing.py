"""The edits. Each is one step to undo, and is in the file by the time that it returns."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import ArrayLike

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats, Indices, areas, fit_boxes, to_boxes, to_corners
from skytally.geo.regions import holds, polygons, union
from skytally.project.import_merge import Import, plan_import
from skytally.project.importing import read_boxes
from skytally.project.ledger import Change
from skytally.project.objects import ROW, Rows, Status
from skytally.project.reading import Reading
from skytally.project.records import NOWHERE, Check, RecordChanges, Zone
from skytally.project.sweep import cell_numbers, sweep_cells

Ids = int | np.integer | Iterable[int] | Indices


def check_threshold(value: float) -> float:
    if not 0 <= value <= 1:
        raise SkytallyError(f"A threshold is a number from 0 to 1, not {value}.")
    return float(value)


class Editing(Reading):
    def accept(self, ids: Ids) -> None:
        chosen, rows = self._rows(ids)
        rows["status"], rows["rejected"] = rows["status"].clip(Status.ACCEPTED), False
        self.ledger.edit(Change("Accept", chosen, rows))

    def reject(self, ids: Ids) -> None:
        chosen, rows = self._rows(ids)
        rows["rejected"] = True
        self.ledger.edit(Change("Reject", chosen, rows))

    def restore(self, ids: Ids) -> None:
        """Take back a rejection: each object is again what it was before."""
        chosen, rows = self._rows(ids)
        rows["rejected"] = False
        self.ledger.edit(Change("Restore", chosen, rows))

    def move(self, ids: Ids, right: float, down: float) -> None:
        """By scene pixels."""
        chosen, rows = self._rows(ids)
        self.reshape(chosen, rows["corners"] + [right, down], "Move")

    def rotate(self, ids: Ids, degrees: float) -> None:
        """Clockwise on the map, each about its own centre."""
        chosen, _ = self._rows(ids)
        self.set_boxes(chosen, self.boxes(chosen) + np.radians([0, 0, 0, 0, degrees]), "Rotate")

    def resize(self, ids: Ids, length: float = 1.0, width: float = 1.0) -> None:
        """By these factors, each about its own centre."""
        chosen, _ = self._rows(ids)
        self.set_boxes(chosen, self.boxes(chosen) * np.array([1, 1, length, width, 1]), "Resize")

    def boxes(self, ids: Indices) -> Floats:
        """As boxes in square pixels, where a turn keeps right angles on the ground."""
        return to_boxes(self.ledger.objects.rows["corners"][ids] * self.georeference.pixel_shape)

    def corners_of(self, boxes: Floats) -> Floats:
        return to_corners(boxes) / self.georeference.pixel_shape

    def set_boxes(self, ids: Indices, boxes: Floats, title: str) -> None:
        self.reshape(ids, self.corners_of(boxes), title)

    def reshape(self, ids: Ids, corners: ArrayLike, title: str = "Reshape") -> None:
        """`corners` is (N, 4, 2) in scene pixels."""
        chosen, rows = self._rows(ids)
        outlines = _checked_corners(corners)
        if len(outlines) != len(chosen):
            raise SkytallyError(f"{len(chosen)} objects cannot take {len(outlines)} shapes.")
        rows["corners"], rows["status"] = outlines, rows["status"].clip(Status.EDITED)
        self.ledger.edit(Change(title, chosen, rows))

    def add(self, shape: shapely.Geometry | ArrayLike, class_name: str) -> int:
        """Add a polygon in the scene's CRS, or four corners in scene pixels. Returns its id."""
        if isinstance(shape, shapely.Geometry):
            if not shape.area:
                raise SkytallyError("A box needs a polygon with an area.")
            in_pixels = shapely.transform(np.array([shape]), self.georeference.to_pixels)
            shape = fit_boxes(in_pixels, self.georeference.pixel_shape)
        rows = np.zeros(1, ROW)
        rows["corners"] = _checked_corners(shape)
        if not self.georeference.extent.holds(rows["corners"].mean(axis=1))[0]:
            raise SkytallyError("The box lies outside the scene.")
        rows["class"], records = self._class_number(class_name)
        return int(self._append("Add", rows, records)[0])

    def duplicate(self, ids: Ids) -> list[int]:
        """Each copy lies beside its original, as the next car in a row would."""
        chosen, originals = self._rows(ids)
        boxes = self.boxes(chosen)
        boxes[:, :2] += (
            1.15 * boxes[:, 3:4] * np.column_stack([np.sin(boxes[:, 4]), -np.cos(boxes[:, 4])])
        )
        rows = np.zeros(len(chosen), ROW)
        rows["corners"], rows["class"] = self.corners_of(boxes), originals["class"]
        return self._append("Duplicate", rows, {}).tolist()

    def set_class(self, ids: Ids, class_name: str) -> None:
        chosen, rows = self._rows(ids)
        number, records = self._class_number(class_name)
        differs = rows["class"] != number
        rows["class"], rows["status"] = number, rows["status"].clip(Status.EDITED)
        self.ledger.edit(Change("Change class", chosen[differs], rows[differs], records))

    def add_class(self, name: str) -> None:
        self.ledger.edit(Change("Add class", records=self._class_number(name)[1]))

    def set_colour(self, class_name: str, colour: str) -> None:
        if not re.fullmatch("#[0-9a-f]{6}", colour.lower()):
            raise SkytallyError(f"A colour has the form #rrggbb, unlike {colour!r}.")
        self.ledger.edit(Change("Change colour", records={("colour", class_name): colour.lower()}))

    def set_note(self, ids: Ids, text: str) -> None:
        notes: RecordChanges = {("note", i): text or None for i in self._rows(ids)[0].tolist()}
        self.ledger.edit(Change("Note", records=notes))

    def set_thresholds(self, thresholds: Mapping[str, float]) -> None:
        if unknown := set(thresholds) - set(self.classes):
            raise SkytallyError(
                f"There is no class {min(unknown)!r}. Choose from: {', '.join(self.classes)}."
            )
        changes: RecordChanges = {
            ("threshold", n): check_threshold(v) for n, v in thresholds.items()
        }
        self.ledger.edit(Change("Threshold", records=changes))

    def set_area(self, area: shapely.Geometry | None) -> None:
        """The area of interest, in scene pixels."""
        self.ledger.edit(Change("Area", records={("area", "interest"): area.wkt if area else None}))

    def add_zones(self, zones: Iterable[Zone]) -> None:
        numbered = enumerate(zones, start=max(self.zones, default=0) + 1)
        self.ledger.edit(Change("Add zones", records={("zone", n): zone for n, zone in numbered}))

    def rename_zone(self, number: int, name: str) -> None:
        self.ledger.edit(
            Change(
                "Rename zone", records={("zone", number): Zone(name, self.zones[number].outline)}
            )
        )

    def remove_zones(self, numbers: Iterable[int]) -> None:
        self.ledger.edit(Change("Remove zones", records={("zone", n): None for n in numbers}))

    def mark_checked(self, cells: Iterable[int], checked: bool = True) -> None:
        """Vouch for these sweep cells, within the area of interest, for the present classes.

        That accepts the boxes that count there, so that no later run alters them.
        """
        objects, numbers = self.ledger.objects, [int(cell) for cell in cells]
        bounds, area = sweep_cells(self.scene), self.area
        for number in numbers:
            if not 0 <= number < len(bounds):
                raise SkytallyError(f"Cells are numbered 0 to {len(bounds) - 1}, not {number}.")
        ids = np.flatnonzero(checked & self.counted() & (objects.states == Status.DETECTED))
        ids = ids[np.isin(cell_numbers(self.scene, objects.x[ids], objects.y[ids]), numbers)]
        if area:
            ids = ids[holds(area, objects.x[ids], objects.y[ids])]
        rows = objects.get(ids)
        rows["status"] = Status.ACCEPTED
        classes, changes = self.classes_to_sweep(), RecordChanges()
        for number in numbers:
            cell = shapely.box(*bounds[number])
            outline = union(cell & area) if area else cell
            changes["checked", number] = Check(classes, outline.wkt) if checked else None
        self.ledger.edit(Change("Mark cell", ids, rows, changes))

    def mark_obscured(
        self, shape: shapely.Geometry, obscured: bool = True, *, pixels: bool = False
    ) -> None:
        """Say that a polygon's ground cannot be seen, or that it can, whatever any run finds.

        The polygon is in the scene's CRS or, with `pixels`, in scene pixels.
        """
        if not isinstance(shape, shapely.Geometry):
            raise SkytallyError("Obscured ground is given as a shapely polygon.")
        if not np.isfinite(shapely.get_coordinates(shape)).all():
            raise SkytallyError("The polygon has a corner that is not a finite number.")
        shape = shape if pixels else shapely.transform(shape, self.georeference.to_pixels)
        parts = polygons(shapely.make_valid(shape, method="structure"))
        ground = union(union(parts) & shapely.box(*self.georeference.extent))
        if not ground:
            raise SkytallyError("The polygon covers none of the scene.")
        grows, shrinks = ("marked", "cleared") if obscured else ("cleared", "marked")
        marks = self.ledger.records["obscured"]
        outlines = {
            grows: shapely.from_wkt(marks.get(grows, NOWHERE)) | ground,
            shrinks: shapely.from_wkt(marks.get(shrinks, NOWHERE)) - ground,
        }
        changes = {("obscured", key): new.wkt if new else None for key, new in outlines.items()}
        self.ledger.edit(
            Change("Mark obscured" if obscured else "Unmark obscured", records=changes)
        )

    def import_boxes(
        self,
        source: str | Path | Import,
        *,
        class_field: str | None = None,
        class_name: str | None = None,
        layer: str | None = None,
        absent: str | None = None,
    ) -> list[int]:
        """Add a file's boxes, or apply the edits made to an export of this project.

        If boxes are absent from an export that may be a subset, `absent` must say what to do with
        them: "reject", "keep" or "inside". Returns the ids of the boxes added or changed.
        """
        if not isinstance(source, Import):
            boxes = read_boxes(Path(source), self.georeference, class_field, class_name, layer)
            source = plan_import(self, boxes, absent)
        self.ledger.edit(source.change)
        return source.change.ids.tolist()

    def undo(self) -> bool:
        """Whether there was anything to undo."""
        return self.ledger.step(self.ledger.undo_stack, self.ledger.redo_stack) is not None

    def redo(self) -> bool:
        return self.ledger.step(self.ledger.redo_stack, self.ledger.undo_stack) is not None

    def _rows(self, ids: Ids) -> tuple[Indices, Rows]:
        given = np.atleast_1d(ids if isinstance(ids, np.ndarray | int | np.integer) else list(ids))
        if given.size and given.dtype.kind not in "iu":
            raise SkytallyError("Ids are whole numbers, as in the id field.")
        chosen = given[np.sort(np.unique(given, return_index=True)[1])].astype(np.intp)
        rows = self.ledger.objects.get(chosen.clip(0))
        if (missing := chosen[rows["status"] == Status.GONE]).size:
            raise SkytallyError(f"There is no object with id {missing[0]}.")
        return chosen, rows

    def _class_number(self, name: str) -> tuple[int, RecordChanges]:
        name = name.strip()
        if not name:
            raise SkytallyError("A class needs a name.")
        numbers, records = self.ledger.class_numbers([name])
        if name not in self.classes:
            records["listed", name] = True
        return int(numbers[0]), records

    def _append(self, title: str, rows: Rows, records: RecordChanges) -> Indices:
        ids = len(self.ledger.objects) + np.arange(len(rows))
        rows["score"], rows["status"] = np.nan, Status.ADDED
        self.ledger.edit(Change(title, ids, rows, records))
        return ids


def _checked_corners(corners: ArrayLike) -> Floats:
    outlines = np.asarray(corners, dtype=float)
    if outlines.shape[-2:] != (4, 2) or not (np.abs(outlines) < 1e7).all():
        raise SkytallyError("A box is four corners, each a finite x and y in scene pixels.")
    outlines = outlines.reshape(-1, 4, 2)
    if not (areas(outlines) > 1e-6).all():
        raise SkytallyError("A box needs a length and a width.")
    return outlines
