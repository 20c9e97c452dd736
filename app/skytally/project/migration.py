"""Projects of formats 1 and 2, brought up to date as they are opened.

No other module knows the old formats. The file takes the result together with the first edit, in
one transaction, so a project that is only read, or that cannot be migrated, stays as it was.
"""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
import shapely
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from skytally.geo.regions import union
from skytally.project.classes import Classes, searches
from skytally.project.coverage import Coverage
from skytally.project.integrity import check_references
from skytally.project.objects import ROW, Objects, Rows, Status
from skytally.project.records import (
    AuditedGround,
    AuditPlan,
    Check,
    DrawnCell,
    Marks,
    Pairing,
    Records,
    Run,
    SceneRecord,
    Share,
    Side,
    SurveyRecord,
    Zone,
)
from skytally.project.state import State
from skytally.project.sweep import cell_numbers, sweep_cells
from skytally.project.zones import to_map_zone

OLD_ROW = np.dtype(ROW.descr[:-2])


class _OldAuditPlan(Struct, frozen=True):
    seed: int
    side: Side
    sizes: list[int]
    totals: list[int]
    cells: list[DrawnCell]
    ground: float  # the surveyed area, in square pixels
    done: int = 0


class OldRecords(Struct, rename={"class_": "class"}):
    """One scene, and every outline in its pixels."""

    scene: dict[str, SceneRecord] = {}
    run: dict[int, Run] = {}
    class_: dict[int, str] = {}
    listed: dict[str, bool] = {}
    colour: dict[str, Annotated[str, Meta(pattern=r"^#[0-9a-f]{6}$")]] = {}
    threshold: dict[str, Share] = {}
    note: dict[int, str] = {}
    checked: dict[int, bool | int] = {}  # how many classes there were, or in format 1 just true
    area: dict[str, str] = {}
    zone: dict[int, Zone] = {}
    audit: dict[str, _OldAuditPlan] = {}
    comparison: dict[str, Pairing] = {}


def migrate(old_rows: Rows, old: OldRecords) -> tuple[Rows, Records]:
    scene, rows = old.scene["scene"], np.zeros(len(old_rows), ROW)
    rows[list(OLD_ROW.names or ())], rows["survey"][1:] = old_rows, 1
    areas = [Zone("", outline) for outline in old.area.values()]
    records = Records(
        scenes={1: scene},
        surveys={1: SurveyRecord(1, scene.georeference)},
        runs=old.run | dict(_standing_runs(old.run)),
        classes=old.class_,
        listed=old.listed,
        colours=old.colour,
        thresholds=old.threshold,
        notes=old.note,
        area={n: to_map_zone(area, scene.georeference, 1) for n, area in enumerate(areas, 1)},
        zones={n: to_map_zone(zone, scene.georeference, 1) for n, zone in old.zone.items()},
        comparisons={f"1 {key}": pairing for key, pairing in old.comparison.items()},
    )
    check_references(rows, records)
    state = State(Objects(rows), records)
    rows["status"][_vouched_for(state, scene, old.checked)] = Status.ACCEPTED
    records.checks.update(enumerate(_checks(state, scene, old.checked), start=1))
    if plan := old.audit.get("plan"):
        records.audits[1] = _audit(state, scene, plan)
    return rows, records


def _standing_runs(runs: dict[int, Run]) -> Iterator[tuple[int, Run]]:
    """A run used to remove the boxes of every class, so what it wiped is not surveyed.

    Its default thresholds also applied to the boxes of earlier runs.
    """
    models = [(number, run) for number, run in runs.items() if not run.is_import]
    thresholds = {name: value for _, run in models for name, value in run.thresholds.items()}
    for place, (number, run) in enumerate(models):
        wiped = union(
            [
                shapely.from_wkt(later.visited)
                for _, later in models[place + 1 :]
                if not set(later.searched_classes) >= set(run.searched_classes)
            ]
            or shapely.Polygon()
        )
        if wiped:
            visited, surveyed = shapely.from_wkt([run.visited, run.surveyed]) - wiped
            run = replace(run, visited=visited.wkt, surveyed=surveyed.wkt)
        yield number, replace(run, thresholds={n: thresholds[n] for n in run.thresholds})


def _coverage(state: State, scene: SceneRecord) -> Coverage:
    footprint, runs = shapely.box(*scene.georeference.extent), list(searches(state).values())
    return Coverage(footprint, runs, state.records.checks.values(), Marks())


def _vouched_for(state: State, scene: SceneRecord, checked: dict[int, bool | int]) -> np.ndarray:
    """In format 1 a checked cell vouched for its boxes without accepting them."""
    objects = state.objects
    ids = np.flatnonzero(Classes(state).counted() & (objects.states == Status.DETECTED))
    homes = cell_numbers(scene, objects.x[ids], objects.y[ids])
    return ids[np.isin(homes, [number for number, count in checked.items() if count is True])]


def _checks(state: State, scene: SceneRecord, checked: dict[int, bool | int]) -> list[Check]:
    cells, table = sweep_cells(scene), Classes(state).table
    # The classes of an earlier model were on show only while they still had objects.
    shown = {*state.records.listed}.union(
        *(run.thresholds for run in list(searches(state).values())[-1:]),
        (table[number] for number in state.objects.classes_in_use()),
    )
    shown -= _coverage(state, scene).too_coarse_for
    return [
        Check(
            [name for name in table[: None if count is True else count] if name in shown],
            shapely.box(*cells[number]).wkt,
            1,
            number,
        )
        for number, count in checked.items()
        if 0 <= number < len(cells)
    ]


def _audit(state: State, scene: SceneRecord, old: _OldAuditPlan) -> AuditPlan:
    """Its ground is known by its area alone. Without that ground, the audit is stale."""
    fields = asdict(old)
    area, side = fields.pop("ground"), fields.pop("side")
    grounds = [
        AuditedGround(names, ground.wkt, 1)
        for names, ground in _coverage(state, scene).by_class(Classes(state).names)
        if ground and abs(ground.area - area) <= 0.002 * area
    ]
    return AuditPlan(**fields, sides={1: side}, grounds=grounds)
