"""Folding a run's results into a project.

A run replaces the undecided boxes of its own classes, on the ground that it searches.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely
from msgspec.structs import replace

from skytally.catalog.models import Model
from skytally.detection.pipeline import Pipeline
from skytally.detection.scale import Scale
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Indices, areas
from skytally.geo.overlap import (
    PIECE_SHARE,
    match_boxes,
    near_pairs,
    one_to_one,
    shared_areas,
    suppress_duplicates,
)
from skytally.geo.regions import holds, union
from skytally.inference.detections import Detections
from skytally.project.classes import MAX_CLASSES, Classes, searches
from skytally.project.ledger import Ledger
from skytally.project.objects import REJECTED, ROW, Objects, Status
from skytally.project.records import RecordChanges, Run, next_key
from skytally.project.scene_link import find_file
from skytally.project.state import Change
from skytally.raster.base import Raster

if TYPE_CHECKING:
    from skytally.project.survey import Survey

TILES_PER_COMMIT = 64  # by count and not by time, so that ids do not depend on the machine
_GROUNDS = ("visited", "surveyed", "obscured", "visited_coarsely")


def describe_run(model: Model, raster: Raster, scale: Scale, min_score: float) -> Run:
    """As it stands before the first tile."""
    return Run(
        model=model.card.id,
        sha256=model.sha256,
        terms=model.card.terms,
        thresholds=model.card.thresholds,
        resolution=scale.resolution,
        thorough=scale.thorough,
        pixel_size=tuple(scale.pixel_size.tolist()),
        bands=raster.bands.indexes,
        min_score=min_score,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        finished=False,
        too_coarse_for=scale.too_coarse_for,
        warning=scale.warning,
    )


class RunRecorder:
    """Takes tile results in any batches, and commits each. Together they are one step to undo.

    It resumes an interrupted run. `Survey.recorder` makes one.
    """

    def __init__(
        self,
        ledger: Ledger,
        survey: "Survey",
        pipeline: Pipeline,
        thresholds: Mapping[str, float] | None = None,
        after: "RunRecorder | None" = None,
    ) -> None:
        ledger.check_free()
        self._ledger, self._pipeline, self._thresholds = ledger, pipeline, thresholds or {}
        self._survey, self._grid = survey, survey.georeference
        self._number: int | None = None
        self._step: Change | None = after._step if after else None
        self.failures: dict[str, str] = {}  # by path: why a scene could not be read
        run = describe_run(pipeline.model, pipeline.scene, pipeline.scale, pipeline.min_score)
        self.run = replace(run, area=pipeline.area.wkt, survey=survey.number)
        earlier = [pair for pair in searches(ledger).items() if pair[1].survey == survey.number]
        if earlier and earlier[-1][1].is_resumed_by(run, pipeline.area):
            self._number, self.run = earlier[-1]
            pipeline.resume(*shapely.from_wkt([self.run.visited, self.run.visited_coarsely]))
        # A run that is too coarse for a class must not spoil a finer count of it.
        self._spared = {name: survey.surveyed(name) for name in self.run.too_coarse_for}

    def add_all(self, results: Iterable[TileResult]) -> SkytallyError | None:
        """Commits often enough to resume. Returns the error that ended the search, if one did."""
        batch, waiting = list[TileResult](), iter(results)
        try:
            while True:
                try:
                    batch.append(next(waiting))
                except StopIteration:
                    break
                except SkytallyError as error:
                    return error
                if len(batch) == TILES_PER_COMMIT:
                    full, batch = batch, []
                    self.add(full)
        except KeyboardInterrupt:
            self.add(batch)
            raise
        self.add(batch, self._pipeline.finished)
        return None

    def add(self, results: Sequence[TileResult], finished: bool = False) -> None:
        ledger, objects, survey = self._ledger, self._ledger.objects, self._survey
        if survey not in survey.project.surveys or survey.georeference != self._grid:
            raise SkytallyError("The scenes were changed during the run. Run it again.")
        number = self._number or next_key(ledger.records.runs)
        names = self._pipeline.model.card.class_names
        numbers, records = Classes(ledger).numbers(names)
        found = Detections.joined([Detections(), *(result.detections for result in results)])
        found = Detections(found.corners, found.scores, numbers[found.classes])
        grounds = {
            name: _union(
                [shapely.from_wkt(getattr(self.run, name)), *(getattr(r, name) for r in results)]
            ).wkt
            for name in _GROUNDS
        }
        run = replace(self.run, finished=finished, device=self._pipeline.device, **grounds)

        here, decided = survey.holds, objects.states > Status.DETECTED
        decided[list(ledger.records.notes)] = True
        # The run is undone after the edits made during it, so it leaves their objects alone.
        edited = ledger.edited_since(self._step)
        decided[edited[objects.states[edited] != Status.GONE]] = True
        decided &= here
        is_own = np.zeros(MAX_CLASSES, bool)
        is_own[numbers] = True
        undecided = np.flatnonzero(here & ~decided)
        replaceable = np.zeros(len(objects), bool)
        replaceable[undecided] = is_own[objects.classes[undecided]]
        others = here & ~decided & ~replaceable & (objects.states == Status.DETECTED)
        for name, ground in self._spared.items():
            if ground:
                own = numbers[names.index(name)]
                found = found[(found.classes != own) | ~holds(ground, *found.centres.T)]
                ids = np.flatnonzero(here & (objects.classes == own))
                replaceable[ids[holds(ground, objects.x[ids], objects.y[ids])]] = False

        visited = _union([result.visited for result in results])
        ids, rows = _merge(objects, decided, replaceable, found, visited, number)
        found_rows = np.flatnonzero(rows["status"])
        rows["survey"] = survey.number
        rows["duplicate_of"][found_rows] = _duplicated(objects, others, rows[found_rows])
        records["runs", number] = run
        records |= self._unreadable(results, finished)
        records |= {("thresholds", name): value for name, value in self._thresholds.items()}
        self._step = ledger.extend(self._step, Change(f"Run {run.model}", ids, rows, records))
        self.run, self._number, self._thresholds = run, number, {}

    def _unreadable(self, results: Sequence[TileResult], finished: bool) -> RecordChanges:
        """Files the scenes that failed, and at the end strikes out those that no longer do."""
        ledger, changes = self._ledger, RecordChanges()
        for result in results:
            self.failures |= result.failures
        if self.failures or (finished and ledger.records.unreadable):
            layout = self._survey.layout
            for number, scene in layout.scenes.items():
                place = str(find_file(scene, ledger.path) or Path(scene.path))
                if place in self.failures:
                    changes["unreadable", scene.path] = self.failures[place]
                elif finished and (layout.footprints[number] & self._pipeline.area).area:
                    changes["unreadable", scene.path] = None
        return changes


def _duplicated(objects: Objects, others: Flags, rows: np.ndarray) -> Indices:
    """For each row, the first box that another model put on its object, or 0."""
    near = objects.near(rows["corners"], others)
    corners, classes = objects.rows["corners"][near], objects.classes[near]
    new, old = one_to_one(*match_boxes(rows["corners"], rows["class"], corners, classes))
    firsts, known = np.zeros(len(rows), np.intp), objects.duplicates_of[near[old]]
    firsts[new] = np.where(known, known, near[old])
    return firsts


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
    # The edge of a scene may have cut an object that was accepted before the next scene came.
    pieces = objects.near(found.corners, decided & (objects.states == Status.ACCEPTED))
    piece, whole = near_pairs(objects.rows["corners"][pieces], found.corners)
    corners = objects.rows["corners"][pieces[piece]]
    is_inside = shared_areas(corners, found.corners[whole]) > PIECE_SHARE * areas(corners)
    repeats[whole[is_inside & (objects.classes[pieces[piece]] == found.classes[whole])]] = True
    return repeats


def _superseded(objects: Objects, among: Flags, visited: shapely.Geometry, run: int) -> Indices:
    """Earlier runs' boxes on ground that this run has searched."""
    if visited.is_empty:
        return np.empty(0, np.intp)
    ids = objects.ids_within(visited.bounds, among & (objects.states == Status.DETECTED))
    ids = ids[objects.rows["run"][ids] != run]
    return ids[holds(visited, objects.x[ids], objects.y[ids])]
