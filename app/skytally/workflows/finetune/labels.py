"""What a project vouches for, sweep cell by sweep cell."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from skytally.geo.boxes import Flags, Floats
from skytally.geo.tiling import Rect, enclosing
from skytally.project.objects import REJECTED, Status
from skytally.project.project import Project
from skytally.project.sweep import cell_numbers, sweep_cells


class Cell(NamedTuple):
    """In scene pixels. The objects are those near the cell, as well as those in it."""

    bounds: Rect
    checked_for: set[str]  # the classes whose absence it vouches for; none if it is not checked
    corners: Floats
    names: list[str]
    decided: Flags  # false for a box that nobody has ruled on, such as one from a later run
    own: Flags  # centred in the cell
    corrected: set[str]  # the classes in which the model was put right
    rejected: Floats  # corners

    @property
    def sure(self) -> Flags:
        return self.decided & self.own


def vouched_cells(project: Project, margin: float = 0) -> Iterator[Cell]:
    """The checked cells, and any other that holds a decision."""
    objects, counted, area = project.ledger.objects, project.counted(), project.area
    checks, cells = project.checks, sweep_cells(project.scene)
    names, listed = np.array(project.class_table, dtype=object), set(project.classes)
    obscured = project.coverage.obscured
    homes = cell_numbers(project.scene, objects.x, objects.y)
    decided = objects.states > Status.DETECTED
    was_missed = objects.rows["score"] < project.limits()
    is_correction = decided & ((objects.states > Status.ACCEPTED) | was_missed)
    for number in sorted({*checks, *homes[decided].tolist()}):
        bounds, at_home, checked_for = cells[number], homes == number, set()
        if number in checks and (inside := _vouched(checks[number].outline, area, obscured)):
            # A class that came later was looked for only where some of it has been drawn.
            drawn = names[objects.classes[at_home & decided & counted]]
            bounds, checked_for = inside, listed & {*checks[number].classes, *drawn}
        ids = np.flatnonzero(objects.within(*bounds.grown(round(margin))) & counted)
        yield Cell(
            bounds,
            checked_for,
            objects.rows["corners"][ids],
            names[objects.classes[ids]].tolist(),
            decided[ids],
            at_home[ids],
            set(names[objects.classes[at_home & is_correction]]),
            objects.rows["corners"][at_home & (objects.states == REJECTED)],
        )


def _vouched(
    outline: str, area: shapely.Geometry | None, obscured: shapely.Geometry
) -> Rect | None:
    """Nobody looks outside the area of interest, or under cloud.

    None unless what is left is a rectangle.
    """
    part = shapely.from_wkt(outline) - obscured
    part = part & area if area else part
    return enclosing(part.bounds) if part.area > 0.99 * part.envelope.area else None
