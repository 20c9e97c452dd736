"""Folding a run's results into a project.

A run replaces the undecided boxes of its own classes, on the ground that it searches.
"""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
import shapely
from msgspec.structs import replace

from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.geo.boxes import Flags, Indices
from skytally.geo.overlap import match_boxes, one_to_one, suppress_duplicates
from skytally.geo.regions import holds, union
from skytally.inference.detections import Detections
from skytally.project.ledger import MAX_CLASSES, Change, Ledger
from skytally.project.objects import REJECTED, ROW, Objects, Status
from skytally.project.reading import Reading
from skytally.project.records import Run

_GROUNDS = ("visited", "surveyed", "obscured", "visited_coarsely")


def describe_run(pipeline: Pipeline) -> Run:
    """As it stands before the first tile."""
    card = pipeline.model.card
    return Run(
        model=card.id,
        sha256=pipeline.model.sha256,
        terms=card.terms,
        thresholds=card.thresholds,
        resolution=pipeline.scale.resolution,
        thorough=pipeline.scale.thorough,
        pixel_size=tuple(pipeline.scale.pixel_size.tolist()),
        bands=pipeline.scene.bands.indexes,
        min_score=pipeline.min_score,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        finished=False,
        too_coarse_for=pipeline.scale.too_coarse_for,
        warning=pipeline.scale.warning,
        area=pipeline.area.wkt,
    )


class RunRecorder:
    """Takes tile results in any batches, and commits each. Together they are one step to undo.

    It resumes an interrupted run.
    """

    def __init__(
        self, ledger: Ledger, pipeline: Pipeline, thresholds: Mapping[str, float] | None = None
    ) -> None:
        self._ledger, self._pipeline, self._thresholds = ledger, pipeline, thresholds or {}
        self._number: int | None = None
        self._step: Change | None = None
        self.run = describe_run(pipeline)
        searches = [(n, run) for n, run in ledger.records["run"].items() if not run.is_import]
        if searches and self.run.continues(searches[-1][1]):
            self._number, self.run = searches[-1]
            pipeline.resume(*shapely.from_wkt([self.run.visited, self.run.visited_coarsely]))
        # A run that is too coarse for a class must not spoil a finer count of it.
        coverage = Reading(ledger).coverage
        self._spared = {name: coverage.surveyed(name) for name in self.run.too_coarse_for}

    def add(self, results: Sequence[TileResult], finished: bool = False) -> None:
        ledger, objects = self._ledger, self._ledger.objects
        number = self._number or len(ledger.records["run"]) + 1
        names = self._pipeline.model.card.class_names
        numbers, records = ledger.class_numbers(names)
        found = Detections.joined([Detections(), *(result.detections for result in results)])
        found = Detections(found.corners, found.scores, numbers[found.classes])
        grounds = {
            name: _union(
                [shapely.from_wkt(getattr(self.run, name)), *(getattr(r, name) for r in results)]
            ).wkt
            for name in _GROUNDS
        }
        run = replace(self.run, finished=finished, device=self._pipeline.device, **grounds)

        decided = objects.states > Status.DETECTED
        decided[list(ledger.records["note"])] = True
        # The run is undone after the edits made during it, so it leaves their objects alone.
        edited = ledger.edited_since(self._step)
        decided[edited[objects.states[edited] != Status.GONE]] = True
        is_own = np.zeros(MAX_CLASSES, bool)
        is_own[numbers] = True
        replaceable = ~decided & is_own[objects.classes]
        for name, ground in self._spared.items():
            if ground:
                own = numbers[names.index(name)]
                found = found[(found.classes != own) | ~holds(ground, *found.centres.T)]
                ids = np.flatnonzero(objects.classes == own)
                replaceable[ids[holds(ground, objects.x[ids], objects.y[ids])]] = False

        visited = _union([result.visited for result in results])
        ids, rows = _merge(objects, decided, replaceable, found, visited, number)
        records["run", number] = run
        if self._step is None:
            records |= {("threshold", name): value for name, value in self._thresholds.items()}
        self._step = ledger.extend(self._step, Change(f"Run {run.model}", ids, rows, records))
        self.run, self._number = run, number


def _union(shapes: list[shapely.Geometry]) -> shapely.Geometry:
    # On a grid, so that the edges of neighbouring tiles meet exactly.
    return union([shapely.Polygon(), *shapes], grid_size=1 / 64).simplify(0)


def _merge(
    objects: Objects,
    decided: Flags,
    replaceable: Flags,
    found: Detections,
    visited: shapely.Geometry,
    run: int,
) -> tuple[Indices, np.ndarray]:
    """The rows to write, and their ids."""
    table = objects.rows
    near = objects.near(found.corners, replaceable)
    near = near[table["run"][near] > 0]

    # Across a seam, this run may have found the same object a moment ago.
    is_mine = (table["run"][near] == run) & (objects.states[near] == Status.DETECTED)
    mine = near[is_mine]
    both = Detections.joined(
        [Detections(table["corners"][mine], table["score"][mine], objects.classes[mine]), found]
    )
    kept = np.zeros(len(both), dtype=bool)
    kept[suppress_duplicates(both.corners, both.scores, both.classes)] = True
    beaten, found = mine[~kept[: len(mine)]], found[kept[len(mine) :]]
    found = found[~_already_decided(objects, decided, found)]

    # An object that is found again keeps its id.
    former = np.concatenate([near[~is_mine], beaten])
    again, matches = one_to_one(
        *match_boxes(
            found.corners, found.classes, table["corners"][former], objects.classes[former]
        )
    )
    ids = np.zeros(len(found), np.intp)
    ids[again] = former[matches]
    ids[ids == 0] = len(objects) + np.arange(len(found) - len(again))
    rows = np.zeros(len(found), ROW)
    rows["corners"] = rows["origin"] = found.corners
    rows["class"] = rows["origin_class"] = found.classes
    rows["score"] = found.scores
    rows["run"] = run
    rows["status"] = Status.DETECTED

    superseded = _superseded(objects, replaceable, visited, run)
    gone = np.setdiff1d(np.concatenate([superseded, beaten]), ids)
    retired = table[gone]
    retired["status"] = Status.GONE
    return np.concatenate([ids, gone]), np.concatenate([rows, retired])


def _already_decided(objects: Objects, decided: Flags, found: Detections) -> Flags:
    """Detections where a model once put a box that the user has since ruled on, moved or not."""
    ids = np.flatnonzero(decided)
    ids = ids[objects.rows["run"][ids] > 0]
    rejected = ids[objects.states[ids] == REJECTED]
    places = np.concatenate([objects.rows["origin"][ids], objects.rows["corners"][rejected]])
    classes = np.concatenate([objects.rows["origin_class"][ids], objects.classes[rejected]])
    repeats = np.zeros(len(found), dtype=bool)
    repeats[match_boxes(places, classes, found.corners, found.classes)[1]] = True
    return repeats


def _superseded(objects: Objects, among: Flags, visited: shapely.Geometry, run: int) -> Indices:
    """Earlier runs' boxes on ground that this run has searched."""
    if visited.is_empty:
        return np.empty(0, np.intp)
    ids = np.flatnonzero(
        among & (objects.states == Status.DETECTED) & objects.within(*visited.bounds)
    )
    ids = ids[objects.rows["run"][ids] != run]
    return ids[holds(visited, objects.x[ids], objects.y[ids])]
