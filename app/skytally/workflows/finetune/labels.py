"""The labels that a survey's corrections give, sweep cell by sweep cell."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from skytally.geo.boxes import Flags, Floats, envelopes
from skytally.geo.regions import union
from skytally.geo.tiling import Rect, enclosing
from skytally.project.objects import REJECTED, Status
from skytally.project.records import Check
from skytally.project.survey import Survey
from skytally.project.sweep import cell_numbers, sweep_cells


class Cell(NamedTuple):
    """In the survey's pixels. The objects are those near the cell, as well as those in it."""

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


def vouched_cells(survey: Survey, margin: float = 0) -> Iterator[Cell]:
    """The checked cells, and any other that holds a decision."""
    project, ids = survey.project, survey.ids
    objects, counted = project.columns, project.counted()[ids]
    rows, states, x, y = objects.rows[ids], objects.states[ids], objects.x[ids], objects.y[ids]
    names = np.array(project.class_table, dtype=object)[objects.classes[ids]]
    decided = states > Status.DETECTED
    was_missed = rows["score"] < project.limits()[ids]
    is_correction = decided & ((states > Status.ACCEPTED) | was_missed)
    boxes = envelopes(rows["corners"])

    def cell(bounds: Rect, at_home: Flags, checked_for: set[str]) -> Cell:
        near = bounds.grown(round(margin))
        shown = counted & ((boxes[:, :2] < near[2:]) & (boxes[:, 2:] > near[:2])).all(axis=1)
        return Cell(
            bounds,
            checked_for,
            rows["corners"][shown],
            names[shown].tolist(),
            decided[shown],
            at_home[shown],
            set(names[at_home & is_correction]),
            rows["corners"][at_home & (states == REJECTED)],
        )

    homes, centres = cell_numbers(survey, x, y), np.column_stack([x, y]).astype(float)
    is_taken, listed = np.zeros(len(ids), bool), set(project.classes)
    for check, bounds in _checked(survey):
        at_home = bounds.holds(centres) if check.cell is None else homes == check.cell
        at_home &= ~is_taken
        is_taken |= at_home
        # A class that came later was looked for only where some of it has been drawn.
        drawn = names[at_home & decided & counted]
        yield cell(bounds, at_home, listed & {*check.classes, *drawn})
    cells = sweep_cells(survey)
    for number in np.unique(homes[decided & ~is_taken]):
        yield cell(cells[number], (homes == number) & ~is_taken, set())


def _checked(survey: Survey) -> Iterator[tuple[Check, Rect]]:
    """Checks from before the grid of cells last moved come first, less what was checked again."""
    present = sorted(survey.checks.items())
    former = [check for check in survey.all_checks if check.cell is None]
    again = union([shapely.from_wkt(check.outline) for _, check in present if former])
    for check in (*former, *(check for _, check in present)):
        ground = shapely.from_wkt(check.outline) - survey.coverage.obscured
        if bounds := _rectangle(ground - again if check.cell is None else ground, survey.area):
            yield check, bounds


def _rectangle(ground: shapely.Geometry, area: shapely.Geometry | None) -> Rect | None:
    """Nobody looks outside the area of interest. None unless what is left is a rectangle."""
    part = ground if area is None else ground & area
    return enclosing(part.bounds) if part.area > 0.99 * part.envelope.area else None
