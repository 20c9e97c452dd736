"""The change that gives a project a new set of scenes, or new dates for them.

Scenes are grouped into surveys again. Objects, runs, checks and marks follow the scene that showed
them, on to the pixel grid of its new survey. What a model found on one picture is never taken for
what another picture of the same ground shows.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np
import shapely
from msgspec.structs import replace

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Indices
from skytally.geo.frames import PixelMap
from skytally.geo.overlap import match_boxes, one_to_one
from skytally.geo.polygons import valid_polygons
from skytally.geo.regions import areas_within, holds, union, without_slivers
from skytally.project.layout import Layout, find_sites
from skytally.project.objects import MAX_SURVEYS, ROW, Rows, Status, by_survey
from skytally.project.records import (
    RUN_OUTLINES,
    Check,
    Grid,
    Marks,
    RecordChanges,
    Run,
    SceneRecord,
    SurveyRecord,
    both_names,
    next_key,
)
from skytally.project.state import Change, State
from skytally.project.sweep import sweep_cells

# Whether two scenes show their common ground differently. None if that cannot be told.
Differ = Callable[[SceneRecord, SceneRecord], bool | None]


class _Move:
    """Some scenes of one survey, going to another survey or staying while others come and go."""

    def __init__(
        self, source: Layout, scenes: list[int], number: int, target: Layout, differ: Differ
    ) -> None:
        self.differ = differ
        self.source, self.scenes, self.number, self.target = source, scenes, number, target
        self.pixels = PixelMap(source.georeference, target.georeference)
        self.keeps_grid = source.georeference == target.georeference

    def shape(self, outline: str) -> shapely.Geometry:
        """The part of an outline that these scenes showed, in the new pixels."""
        shape = shapely.from_wkt(outline)
        if len(self.scenes) < len(self.source.scenes):
            shape = without_slivers(shape & self._shown)
        if not (self.keeps_grid or shape.is_empty):
            shape = union(valid_polygons(self.pixels.shape(shape)), grid_size=1 / 64)
        return without_slivers(shape - self.hidden) if self.hidden else shape

    def run(self, run: Run) -> Run:
        shapes = {name: self.shape(getattr(run, name)) for name in RUN_OUTLINES}
        # Another scene may have pixels where these had none, and those are yet to be searched.
        filled = (shapes["visited"] - shapes["surveyed"] - shapes["obscured"]) & self._others
        if without_slivers(filled):
            shapes["visited"] = without_slivers(shapes["visited"] - filled)
        outlines = {name: shape.wkt for name, shape in shapes.items()}
        finished = run.finished or shapes["area"].is_empty
        return replace(run, survey=self.number, finished=finished, **outlines)

    @cached_property
    def covers(self) -> dict[tuple[int, int], shapely.Geometry]:
        """By upper and lower scene: where another picture comes to hide one of these scenes."""
        target, scenes = self.target, self.target.scenes
        arrivals = [number for number in scenes if number not in self.source.scenes]
        return {
            (upper, lower): target.shown_by([upper]) & target.footprints[lower]
            for upper, lower in target.overlaps(arrivals, self.scenes)
            if self.differ(scenes[upper], scenes[lower]) is not False
        }

    @cached_property
    def hidden(self) -> shapely.Geometry:
        return union([shapely.Polygon(), *self.covers.values()])

    def uncovered(self, removed: list[int]) -> shapely.Geometry:
        """In the old pixels: where these scenes lay under a different picture that is removed."""
        source, scenes = self.source, self.source.scenes
        parts = [
            source.footprints[upper] & source.footprints[lower]
            for upper, lower in source.overlaps(removed, self.scenes)
            if self.differ(scenes[upper], scenes[lower])
        ]
        return union([shapely.Polygon(), *parts])

    @cached_property
    def _shown(self) -> shapely.Geometry:
        return self.source.shown_by(self.scenes)

    @cached_property
    def _others(self) -> shapely.Geometry:
        footprints = self.target.footprints.items()
        return union([shapely.Polygon(), *(f for n, f in footprints if n not in self.scenes)])


def regroup(
    state: State,
    old: Mapping[int, Layout],
    scenes: Mapping[int, SceneRecord],
    title: str,
    differ: Differ,
) -> Change:
    """`old` holds the present surveys, and `scenes` all the scenes that the project is to have."""
    if not scenes:
        raise SkytallyError("A project needs at least one scene.")
    records, sites = state.records, find_sites(scenes)
    new = _number_surveys(state, old, scenes, sites)
    homes = {scene: number for number, layout in new.items() for scene in layout.scenes}
    moves: dict[int, list[_Move]] = {}
    for number, layout in old.items():
        targets = defaultdict(list)
        for scene in layout.scenes.keys() & homes.keys():
            targets[homes[scene]].append(scene)
        if len(layout.scenes) == 1 and targets:  # a corrected CRS moves the boxes with the pixels
            layout = Layout.of({scene: scenes[scene] for scene in layout.scenes})
        if number not in new or _shape_of(layout) != _shape_of(new[number]):
            moves[number] = [
                _Move(layout, own, n, new[n], differ) for n, own in sorted(targets.items())
            ]

    changes: RecordChanges = {("scenes", number): None for number in records.scenes}
    changes |= {("scenes", n): replace(scene, survey=homes[n]) for n, scene in scenes.items()}
    changes |= {("surveys", number): None for number in old}
    grids = {n: list(records.surveys[n].former_grids) for n in new if n in old and n not in moves}
    for number, own in moves.items():
        had = [*records.surveys[number].former_grids, _grid(old[number])]
        for move in own:
            grids.setdefault(move.number, []).extend(had)
    for number, layout in new.items():
        former = [grid for grid in grids.get(number, []) if grid != _grid(layout)]
        site = sites[next(iter(layout.scenes))]
        changes["surveys", number] = SurveyRecord(site, layout.georeference, former)

    run_changes, run_numbers = _move_runs(state, moves)
    ids, rows = _move_objects(state, moves, run_numbers)
    changes |= run_changes | _move_checks(state, moves) | _move_marks(state, moves)
    changes |= {
        ("notes", i): None for i in records.notes.keys() & ids[rows["survey"] == 0].tolist()
    }
    altered = {at: new for at, new in changes.items() if getattr(records, at[0]).get(at[1]) != new}
    differs = rows.view(f"V{ROW.itemsize}") != state.objects.get(ids).view(f"V{ROW.itemsize}")
    return Change(title, ids[differs], rows[differs], altered)


def _shape_of(layout: Layout) -> object:
    return layout.georeference, {n: scene.georeference for n, scene in layout.scenes.items()}


def _grid(layout: Layout) -> Grid:
    return Grid(layout.first.fingerprint, layout.georeference)


def _number_surveys(
    state: State,
    old: Mapping[int, Layout],
    scenes: Mapping[int, SceneRecord],
    sites: dict[int, int],
) -> dict[int, Layout]:
    """Each takes the number of the survey that it is most like, so that references to it hold."""
    groups: dict[tuple[int, str], dict[int, SceneRecord]] = defaultdict(dict)
    for number, scene in sorted(scenes.items()):
        groups[sites[number], scene.date][number] = scene
    homes = {scene: number for number, layout in old.items() for scene in layout.scenes}
    shared = Counter((key, homes[n]) for key, own in groups.items() for n in own if n in homes)
    numbers: dict[tuple[int, str], int] = {}
    taken = set()
    for key, number in sorted(shared, key=lambda p: (p[0][1] != old[p[1]].first.date, -shared[p])):
        if key not in numbers and number not in taken:
            numbers[key] = number
            taken.add(number)
    records = state.records
    last = max([0, *old, *(pairing.survey for pairing in records.comparisons.values())])
    last = max([last, *(z.survey or 0 for z in (*records.area.values(), *records.zones.values()))])
    last = max([last, *(number for plan in records.audits.values() for number in plan.sides)])
    for fresh, key in enumerate([key for key in groups if key not in numbers], start=last + 1):
        if fresh > MAX_SURVEYS:
            raise SkytallyError(f"A project holds at most {MAX_SURVEYS:,} pairs of site and date.")
        numbers[key] = fresh
    return {numbers[key]: Layout.of(own) for key, own in groups.items()}


def _move_runs(
    state: State, moves: dict[int, list[_Move]]
) -> tuple[RecordChanges, dict[tuple[int, int], int]]:
    """Also the number that each run has in each survey that takes a part of it."""
    changes, numbers, fresh = RecordChanges(), {}, next_key(state.records.runs)
    for number, run in state.records.runs.items():
        if run.is_import or run.survey not in moves:
            continue
        own = moves[run.survey]
        changes["runs", number] = own[0].run(run) if own else Run("")
        for move in own[1:]:
            changes["runs", fresh] = replace(move.run(run), split_from=run.split_from or number)
            numbers[number, move.number], fresh = fresh, fresh + 1
    return changes, numbers


def _move_objects(
    state: State, moves: dict[int, list[_Move]], run_numbers: dict[tuple[int, int], int]
) -> tuple[Indices, Rows]:
    ids = np.flatnonzero(np.isin(state.objects.surveys, list(moves)))
    before = state.objects.get(ids)
    rows = np.zeros(len(ids), ROW)
    rows["run"] = before["run"].clip(1) * bool(state.records.runs)  # keeps a removed one's id taken
    for number, places in by_survey(before["survey"]):
        for move, own in _share_out(before[places], moves[number]):
            moved = before[places[own]]
            moved["survey"] = move.number
            if not move.keeps_grid:
                found = moved["run"] > 0
                moved["corners"] = move.pixels(moved["corners"])
                moved["origin"][found] = move.pixels(moved["origin"][found].astype(float))
            for (run, survey), renumbered in run_numbers.items():
                if survey == move.number:
                    moved["run"][moved["run"] == run] = renumbered
            if move.hidden:
                _hide(state, move, ids[places[own]], moved)
            rows[places[own]] = moved
    for number, places in by_survey(rows["survey"]):
        if number and len(np.unique(before["survey"][places])) > 1:
            repeats = places[_repeats(rows[places], before["survey"][places])]
            rows["status"][repeats], rows["rejected"][repeats] = Status.GONE, False
    return ids, rows


def is_corrected(state: State, ids: Indices) -> Flags:
    """Whether the user has decided on each object, or given it a note."""
    states = state.objects.states[ids]
    is_noted = np.isin(ids, list(state.records.notes))
    return (states > Status.DETECTED) | (is_noted & (states != Status.GONE))


def _hide(state: State, move: _Move, ids: Indices, rows: Rows) -> None:
    """Drops the undecided boxes that another picture now covers.

    A change of date may not cover a correction, which would from then on go with that picture.
    """
    centres, corrected = rows["corners"].mean(axis=1), is_corrected(state, ids)
    before, after = state.records.scenes, move.target.scenes
    for pair, ground in move.covers.items():
        is_redated = any(n in before and before[n].date != after[n].date for n in pair)
        if is_redated and holds(ground, *centres[corrected].T).any():
            raise SkytallyError(
                f"{both_names(after[pair[0]], after[pair[1]])} show their common ground "
                "differently, and the first would hide your corrections to the second. Leave them "
                "on different dates, or remove the first and add it again with that date."
            )
    rows["status"][~corrected & holds(move.hidden, *centres.T)] = Status.GONE


def _share_out(rows: Rows, moves: list[_Move]) -> Iterator[tuple[_Move, Indices]]:
    """An object of a scene that is removed stays only if another scene shows the same picture."""
    if not moves:
        return
    source, centres = moves[0].source, rows["corners"].mean(axis=1)
    if len(moves[0].scenes) == len(source.scenes):
        yield moves[0], np.arange(len(rows))
        return
    scenes = source.scene_at(centres)
    removed = sorted(set(source.scenes).difference(*(move.scenes for move in moves)))
    orphaned = np.isin(scenes, removed)
    for move in moves:
        own = np.isin(scenes, move.scenes)
        shown = union([source.footprints[scene] for scene in move.scenes])
        own[orphaned] = holds(shown - move.uncovered(removed), *centres[orphaned].T)
        orphaned &= ~own
        yield move, np.flatnonzero(own)


def _repeats(rows: Rows, sources: np.ndarray) -> Indices:
    """Where two surveys that become one both have a box on an object: the less decided of them."""
    live = np.flatnonzero(rows["status"])
    corners, classes = rows["corners"][live], rows["class"][live]
    first, second = (live[side] for side in match_boxes(corners, classes, corners, classes))
    across = sources[first] < sources[second]
    first, second = one_to_one(first[across], second[across])
    is_undecided = (rows["status"] == Status.DETECTED) & (rows["rejected"] == 0)
    standing = np.where(is_undecided, np.nan_to_num(rows["score"]), 1.0 + rows["status"])
    weaker = np.where(standing[first] < standing[second], first, second)
    # A rejection and an acceptance of one object are both the user's, and count it once.
    is_disputed = ~is_undecided[weaker] & (rows["rejected"][first] != rows["rejected"][second])
    return weaker[~is_disputed]


def _move_checks(state: State, moves: dict[int, list[_Move]]) -> RecordChanges:
    changes, targets = RecordChanges(), {}
    arrived: dict[int, list[Check]] = defaultdict(list)
    for key, check in state.records.checks.items():
        if check.survey in moves:
            changes["checks", key] = None
            for move in moves[check.survey]:
                if shape := move.shape(check.outline):
                    arrived[move.number].append(Check(check.classes, shape.wkt, move.number, None))
                    targets[move.number] = move.target
    checks = [c for number, own in arrived.items() for c in _on_cells(own, targets[number])]
    numbered = enumerate(checks, start=next_key(state.records.checks))
    return changes | {("checks", key): check for key, check in numbered}


def _on_cells(checks: list[Check], layout: Layout) -> Iterator[Check]:
    """A cell of the new grid is checked if all its imagery was. The rest stays as coverage."""
    grid = replace(layout.first, georeference=layout.georeference)
    shapes = shapely.from_wkt([check.outline for check in checks])
    cells, tree = shapely.box(*np.array(sweep_cells(grid)).T), shapely.STRtree(shapes)
    near = np.unique(tree.query(cells)[0])
    covered = areas_within(union(shapes), cells[near])
    done = near[(covered > 0) & (covered > 0.999 * areas_within(layout.footprint, cells[near]))]
    remaining = shapes.copy()
    for number in done.tolist():
        under = [i for i in tree.query(cells[number]) if (shapes[i] & cells[number]).area > 1]
        names = [n for i in under[:1] for n in checks[i].classes]
        names = [n for n in names if all(n in checks[i].classes for i in under)]
        outline = union(cells[number] & layout.footprint)
        yield Check(names, outline.wkt, checks[0].survey, number)
        alike = [i for i in under if checks[i].classes == names]
        remaining[alike] = remaining[alike] - cells[number]
    for check, shape in zip(checks, map(without_slivers, remaining), strict=True):
        if shape:
            yield replace(check, outline=shape.wkt)


def _move_marks(state: State, moves: dict[int, list[_Move]]) -> RecordChanges:
    arrived = defaultdict(list)
    leaving = state.records.marks.keys() & moves.keys()
    for number in leaving:
        marks = state.records.marks[number]
        for move in moves[number]:
            arrived[move.number].append([move.shape(marks.marked), move.shape(marks.cleared)])
    changes: RecordChanges = {("marks", number): None for number in leaving}
    for number, pairs in arrived.items():
        marked, cleared = (union(list(shapes)) for shapes in zip(*pairs, strict=True))
        changes["marks", number] = Marks(marked.wkt, cleared.wkt) if marked or cleared else None
    return changes
