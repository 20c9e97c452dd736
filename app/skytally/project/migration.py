"""Projects of formats 1 and 2, brought up to date as they are opened.

No other module knows the old formats. The file takes the result together with the first edit, in
one transaction, so a project that is only read, or that cannot be migrated, stays as it was.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import shapely
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from skytally.geo.regions import union
from skytally.project.ledger import Change, Ledger
from skytally.project.objects import Status
from skytally.project.reading import Reading
from skytally.project.records import (
    SECTIONS,
    AuditedGround,
    AuditPlan,
    Check,
    DrawnCell,
    RecordChanges,
    Run,
)
from skytally.project.store import FORMAT
from skytally.project.sweep import cell_numbers, sweep_cells


class _OldAuditPlan(Struct, frozen=True):
    seed: int
    side: Annotated[int, Meta(ge=16)]
    sizes: list[int]
    totals: list[int]
    cells: list[DrawnCell]
    ground: float  # the surveyed area, in square pixels
    done: int = 0


# A checked cell held how many classes there were, or in format 1 just true.
_OLD_SECTIONS = SECTIONS | {"checked": (int, bool | int), "audit": (str, _OldAuditPlan)}


def sections_of(version: int) -> dict[str, tuple[Any, Any]]:
    return SECTIONS if version == FORMAT else _OLD_SECTIONS


def migrate(ledger: Ledger) -> None:
    """In steps, each of which reads what the one before has left."""
    project, records = Reading(ledger), ledger.records
    checked, plan = records["checked"], records["audit"].get("plan")
    records["checked"], records["audit"] = {}, {}
    ledger.stage(Change("Migrate", records=dict(_standing_runs(records["run"]))))
    ledger.stage(_checks(project, checked))
    if plan:
        ledger.stage(Change("Migrate", records={("audit", "plan"): _audit(project, plan)}))


def _standing_runs(runs: dict[int, Run]) -> Iterator[tuple[tuple[str, int], Run]]:
    """A run used to remove the boxes of every class, so what it wiped is not surveyed.

    Its default thresholds also applied to the boxes of earlier runs.
    """
    searches = [(number, run) for number, run in runs.items() if not run.is_import]
    thresholds = {name: value for _, run in searches for name, value in run.thresholds.items()}
    for place, (number, run) in enumerate(searches):
        wiped = union(
            [
                shapely.from_wkt(later.visited)
                for _, later in searches[place + 1 :]
                if not set(later.searched_classes) >= set(run.searched_classes)
            ]
            or shapely.Polygon()
        )
        if wiped:
            visited, surveyed = shapely.from_wkt([run.visited, run.surveyed]) - wiped
            run = replace(run, visited=visited.wkt, surveyed=surveyed.wkt)
        yield ("run", number), replace(run, thresholds={n: thresholds[n] for n in run.thresholds})


def _checks(project: Reading, checked: dict[int, bool | int]) -> Change:
    cells, objects = sweep_cells(project.scene), project.ledger.objects
    # The classes of an earlier model were on show only while they still had objects.
    shown = {*project.ledger.records["listed"]}.union(
        *(run.thresholds for run in project.runs[-1:]),
        (project.class_table[number] for number in objects.classes_in_use()),
    )
    visible = shown.intersection(project.classes_to_sweep())
    records: RecordChanges = {}
    for number, count in checked.items():
        names = project.class_table[: None if count is True else count]
        records["checked", number] = (
            Check([name for name in names if name in visible], shapely.box(*cells[number]).wkt)
            if 0 <= number < len(cells)
            else None
        )
    # In format 1 a checked cell vouched for its boxes without accepting them.
    ids = np.flatnonzero(project.counted() & (objects.states == Status.DETECTED))
    homes = cell_numbers(project.scene, objects.x[ids], objects.y[ids])
    ids = ids[np.isin(homes, [number for number, count in checked.items() if count is True])]
    rows = objects.get(ids)
    rows["status"] = Status.ACCEPTED
    return Change("Migrate", ids, rows, records)


def _audit(project: Reading, old: _OldAuditPlan) -> AuditPlan:
    """Its ground is known by its area alone. Without that ground, the audit is stale."""
    coverage, fields = project.coverage, asdict(old)
    area = fields.pop("ground")
    grounds = [
        AuditedGround(names, ground.wkt)
        for names, ground in coverage.by_class(project.classes)
        if ground and abs(ground.area - area) <= 0.002 * area
    ]
    return AuditPlan(**fields, grounds=grounds)
