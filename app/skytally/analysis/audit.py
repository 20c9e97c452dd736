"""How sure: the analyst corrects randomly drawn cells, and the true count is estimated.

The estimate is the count at the audit's start plus the errors found, weighted up to the scene.
Cells are done strictly in the order drawn, since a cell that was chosen is not random.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from msgspec.structs import replace

from skytally.analysis import sampling
from skytally.errors import SkytallyError
from skytally.geometry.boxes import Floats, Indices
from skytally.geometry.overlap import one_to_one, twins
from skytally.geometry.tiling import Rect, cores
from skytally.project.ledger import Change
from skytally.project.objects import REJECTED, Status
from skytally.project.project import Project
from skytally.project.records import AuditPlan, DrawnCell

ADVISED_CELLS = 30
FEWEST_CELLS = 8
MOST_CELLS = 1000
CELL_M = (25, 100)
_KEY = "audit", "plan"
_ENOUGH_FOR_ADVICE = 10


@dataclass(frozen=True)
class Estimate:
    """Of one class. Precision and recall are the model's, at the present threshold."""

    counted: int
    estimate: int
    low: int
    high: int
    precision: float | None
    recall: float | None
    suggested_threshold: float | None

    def texts(self) -> list[str]:
        """In the order of `HEADINGS`."""
        shares = (self.precision, self.recall, self.suggested_threshold)
        counts = [f"{self.counted:,}", f"{self.estimate:,}", f"{self.low:,} to {self.high:,}"]
        return counts + ["" if share is None else f"{share:.2f}" for share in shares]


STALE = "The searched ground has changed since these cells were drawn. Draw new cells."
HEADINGS = ("Counted", "Estimate", "95% interval", "Precision", "Recall", "Suggested threshold")


class Audit:
    def __init__(self, project: Project) -> None:
        self._project, self._objects = project, project.ledger.objects

    @property
    def plan(self) -> AuditPlan | None:
        return self._project.ledger.records["audit"].get("plan")

    @property
    def cells(self) -> list[Rect]:
        """In scene pixels, in the order in which they are to be corrected."""
        return [Rect(*cell.bounds) for cell in self.plan.cells] if self.plan else []

    @property
    def done(self) -> int:
        return self.plan.done if self.plan else 0

    @property
    def next_cell(self) -> Rect | None:
        return next(iter(self.cells[self.done :]), None)

    @property
    def is_stale(self) -> bool:
        """Whether the surveyed ground is no longer that from which the cells were drawn."""
        return (
            self.plan is not None
            and abs(self._project.surveyed().area / self.plan.ground - 1) > 0.002
        )

    def start(self, seed: int | None = None) -> None:
        """Draw the cells, over the ground that has been surveyed. Any earlier audit is dropped."""
        project = self._project
        objects = self._objects
        ground = self._project.surveyed()
        if not ground.area:
            raise SkytallyError("Nothing has been searched yet, so there is nothing to audit.")
        size, extent = project.placement.pixel_size, project.placement.extent
        limits = (100, 400) if size is None else np.divide(CELL_M, size.mean())
        side = max(32, round(float(np.clip((ground.area / 400) ** 0.5, *limits))))
        bounds = np.array(cores(extent, side))
        shapely.prepare(ground)
        frame = np.flatnonzero(
            shapely.intersects(ground, shapely.box(*(bounds + np.array([1, 1, -1, -1])).T))
        )
        cell_of = self._cells_of(slice(None), side)

        # Errors lie where objects are, and where the model nearly saw some.
        likely = objects.ranks >= project.limits().take(objects.classes) / 2
        load = np.bincount(cell_of[likely], minlength=len(bounds))[frame].astype(float)
        seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        strata = sampling.stratify(load)
        order = sampling.draw_order(strata, load, np.random.default_rng(abs(seed)))[:MOST_CELLS]
        counted = np.flatnonzero(project.counted() & np.isin(cell_of, frame))
        counts = np.zeros((len(bounds), len(project.class_table)), int)
        np.add.at(counts, (cell_of[counted], objects.classes[counted]), 1)
        cells = [
            DrawnCell(tuple(bounds[frame[i]].tolist()), int(strata[i]), counts[frame[i]].tolist())
            for i in order
        ]
        plan = AuditPlan(
            seed,
            side,
            np.bincount(strata, minlength=3).tolist(),
            counts.sum(axis=0).tolist(),
            cells,
            ground.area,
        )
        project.ledger.edit(Change("Start audit", records={_KEY: plan}))

    def finish_cell(self) -> None:
        """Vouch for `next_cell` as it now stands, which accepts every box that counts in it."""
        plan, objects = self.plan, self._objects
        if plan is None or plan.done == len(plan.cells):
            raise SkytallyError("The audit has no cell left to finish.")
        ids = np.flatnonzero(self._project.counted() & (objects.states == Status.DETECTED))
        ids = ids[self._places(ids, plan, plan.done + 1) == plan.done]
        rows = objects.get(ids)
        rows["status"] = Status.ACCEPTED
        self._project.ledger.edit(
            Change("Audit cell", ids, rows, {_KEY: replace(plan, done=plan.done + 1)})
        )

    def estimates(self) -> dict[str, Estimate]:
        """Empty until enough cells are done."""
        plan, project, objects = self.plan, self._project, self._objects
        if plan is None or self.is_stale:
            return {}
        done, sizes = plan.cells[: plan.done], np.array(plan.sizes)
        strata = np.array([cell.stratum for cell in done], np.intp)
        if len(done) < min(FEWEST_CELLS, len(plan.cells)) or not sampling.is_enough(strata, sizes):
            return {}
        places = self._places(slice(None), plan, plan.done)
        ids = np.flatnonzero((places >= 0) & (objects.states != Status.GONE))
        places, states = places[ids], objects.states[ids]
        is_true = (states > Status.DETECTED) & (states != REJECTED)
        weights = sampling.cell_weights(strata, sizes)[places]
        scores, found_as, is_right = self._model_view(ids, is_true)

        estimates, counts, limits = {}, project.counts(), project.limits()
        for number, name in enumerate(project.class_table):
            real = is_true & (objects.classes[ids] == number)
            known = number < len(plan.totals)
            before = np.array([cell.counts[number] if known else 0 for cell in done])
            total = plan.totals[number] if known else 0
            if name not in counts or not (counts[name] or real.any() or total):
                continue
            error = sampling.total_error(
                np.bincount(places[real], minlength=len(done)) - before.astype(float), strata, sizes
            )
            # A count is whole, so the limits are the outermost whole numbers inside the interval.
            seen = int(real.sum())
            middle = max(seen, round(total + error.middle))
            low = min(middle, max(seen, math.ceil(total + error.low - 1e-6)))
            high = max(middle, math.floor(total + error.high + 1e-6))
            own = (found_as == number) & ~np.isnan(scores)
            quality = _quality(
                scores[own], is_right[own], weights[own], weights[real].sum(), limits[number]
            )
            advice = quality[2] if real.sum() >= _ENOUGH_FOR_ADVICE else None
            estimates[name] = Estimate(
                counts[name], middle, low, high, quality[0], quality[1], advice
            )
        return estimates

    def _model_view(self, ids: Indices, is_true: np.ndarray) -> tuple[Floats, Indices, np.ndarray]:
        """For each object: the model's score and class, and whether the model was right."""
        rows = self._objects.rows[ids]
        classes, found_as = self._objects.classes[ids], rows["origin_class"].astype(np.intp)
        is_right = is_true & (classes == found_as)
        # A box drawn over a candidate that the threshold hid shows that candidate to be right.
        drawn = np.flatnonzero(is_true & np.isnan(rows["score"]))
        hidden = np.flatnonzero(~is_true & ~rows["rejected"].astype(bool))
        over, under = one_to_one(
            *twins(rows["corners"][drawn], classes[drawn], rows["corners"][hidden], classes[hidden])
        )
        is_right[hidden[under]] = classes[drawn[over]] == classes[hidden[under]]
        return rows["score"], found_as, is_right

    def _cells_of(self, ids: Indices | slice, side: int) -> Indices:
        placement = self._project.placement
        columns = self._objects.x[ids].clip(0, placement.width - 1).astype(np.intp) // side
        rows = self._objects.y[ids].clip(0, placement.height - 1).astype(np.intp) // side
        return rows * -(-placement.width // side) + columns

    def _places(self, ids: Indices | slice, plan: AuditPlan, count: int) -> Indices:
        """Which of the first `count` drawn cells each object is in, or -1."""
        per_row = -(-self._project.placement.width // plan.side)
        places = np.full(per_row * -(-self._project.placement.height // plan.side), -1)
        for place, cell in enumerate(plan.cells[:count]):
            places[cell.bounds[1] // plan.side * per_row + cell.bounds[0] // plan.side] = place
        return places[self._cells_of(ids, plan.side)]


def _quality(
    scores: Floats, is_right: np.ndarray, weights: Floats, real: float, threshold: float
) -> tuple[float | None, float | None, float | None]:
    """Precision and recall at `threshold`, and the threshold with the best F1."""
    trials = np.append(np.arange(5, 96) / 100, threshold)
    passes = scores >= trials[:, None]
    claimed, hits = passes @ weights, passes @ (weights * is_right)
    f1 = (2 * hits / (claimed + real).clip(1e-9))[:-1]
    best = trials[:-1][f1 >= f1.max() - 1e-9]
    return (
        float(hits[-1] / claimed[-1]) if claimed[-1] else None,
        float(hits[-1] / real) if real else None,
        float(best[len(best) // 2]) if f1.max() else None,
    )
