"""How sure: the analyst corrects randomly drawn cells, and the true count is estimated.

The estimate is the count at the audit's start plus the errors found, weighted up to the scene.
Cells are done strictly in the order drawn, since a cell that was chosen is not random.
Each class is estimated for its own surveyed ground, within the area of interest.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely
from msgspec.structs import replace

from skytally._util.words import listing, plural
from skytally.analysis import sampling
from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, Indices
from skytally.geo.overlap import match_boxes, one_to_one
from skytally.geo.regions import areas_within, holds, union, without_slivers
from skytally.geo.tiling import Rect, cores, enclosing
from skytally.project.ledger import Change
from skytally.project.objects import REJECTED, Status
from skytally.project.project import Project
from skytally.project.records import AuditedGround, AuditPlan, DrawnCell

ADVISED_CELLS = 30
FEWEST_CELLS = 8
MOST_CELLS = 1000
CELL_M = (25, 100)
_KEY = "audit", "plan"
_ENOUGH_FOR_ADVICE = 10
_SAME_GROUND = 0.002  # the share of it that may change


@dataclass(frozen=True)
class Estimate:
    """Of one class, on its audited ground. Precision and recall are at the present threshold."""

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


STALE = "The surveyed ground has changed since these cells were drawn. Draw new cells."
HEADINGS = ("Counted", "Estimate", "95% interval", "Precision", "Recall", "Suggested threshold")


class Audit:
    def __init__(self, project: Project) -> None:
        self._project, self._objects = project, project.ledger.objects
        self._fresh: tuple[object, set[str]] | None = None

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
    def ground(self) -> shapely.Geometry:
        """In scene pixels: what is audited, for any class."""
        return _union_of(*(each.outline for each in (self.plan.grounds if self.plan else [])))

    @property
    def next_outline(self) -> shapely.Geometry | None:
        """In scene pixels: the audited part of the next cell."""
        if not self.plan or self.done == len(self.plan.cells):
            return None
        cell = shapely.box(*self.plan.cells[self.done].bounds)
        return union(cell & self.ground) or cell

    @property
    def next_cell(self) -> Rect | None:
        """The bounds of `next_outline`."""
        outline = self.next_outline
        return enclosing(outline.bounds) if outline else None

    @property
    def is_stale(self) -> bool:
        """Whether no class still has the surveyed ground from which the cells were drawn."""
        return self.plan is not None and not self._fresh_classes(self.plan)

    def remarks(self) -> list[str]:
        """What the estimates leave out."""
        plan = self.plan
        if plan is None or self.is_stale:
            return []
        fresh, notes = self._fresh_classes(plan), []
        if plan.area:
            notes.append("The estimates are for the area of interest in which the audit began.")
        counted = np.flatnonzero(self._project.counted())
        if outside := int((~self._are_audited(counted, plan.grounds)).sum()):
            notes.append(f"Counted, but off the audited ground: {plural(outside, 'object')}.")
        if later := [name for name in self._project.searched_classes() if name not in fresh]:
            notes.append(f"Not audited on the ground that is surveyed now: {listing(later)}.")
        return notes

    def start(self, seed: int | None = None) -> None:
        """Draw the cells, over the surveyed part of the area of interest or else of the scene.

        Any earlier audit is dropped.
        """
        project, objects = self._project, self._objects
        area = project.area.wkt if project.area else None
        grounds = self._grounds(project.classes, area)
        if not grounds:
            where = " in the area of interest" if area else ""
            raise SkytallyError(
                f"Nothing has been searched{where} yet, so there is nothing to audit."
            )
        ground = _union_of(*(each.outline for each in grounds))
        size, extent = project.georeference.pixel_size, project.georeference.extent
        limits = (100, 400) if size is None else np.divide(CELL_M, size.mean())
        side = max(32, round(float(np.clip((ground.area / 400) ** 0.5, *limits))))
        bounds = np.array(cores(extent, side))
        cell_of = self._cells_of(slice(None), side)

        # Errors lie where objects are, and where the model nearly saw some.
        likely = np.flatnonzero(objects.ranks >= project.limits() / 2)
        likely = likely[self._are_audited(likely, grounds)]
        load = np.bincount(cell_of[likely], minlength=len(bounds)).astype(float)
        shown = areas_within(ground, shapely.box(*bounds.T))
        frame = np.flatnonzero((shown > min(1, shown.max() / 2)) | (load > 0))
        seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        strata = sampling.stratify(load[frame])
        rng = np.random.default_rng(abs(seed))
        order = sampling.draw_order(strata, load[frame], rng)[:MOST_CELLS]

        counted, class_count = likely[project.counted()[likely]], len(project.class_table)
        # The last row takes the cells that were not drawn.
        places, counts = np.full(len(bounds), -1), np.zeros((len(order) + 1, class_count), int)
        places[frame[order]] = np.arange(len(order))
        np.add.at(counts, (places[cell_of[counted]], objects.classes[counted]), 1)
        cells = [
            DrawnCell(tuple(bounds[frame[i]].tolist()), int(strata[i]), counts[place].tolist())
            for place, i in enumerate(order)
        ]
        sizes, totals = np.bincount(strata, minlength=3).tolist(), counts.sum(axis=0).tolist()
        plan = AuditPlan(seed, side, sizes, totals, cells, grounds, area)
        project.ledger.edit(Change("Start audit", records={_KEY: plan}))

    def finish_cell(self) -> None:
        """Vouch for `next_outline` as it now stands, which accepts every box that counts in it."""
        plan, objects, outline = self.plan, self._objects, self.next_outline
        if plan is None or outline is None:
            raise SkytallyError("The audit has no cell left to finish.")
        if self.is_stale:
            raise SkytallyError(STALE)
        ids = np.flatnonzero(self._project.counted() & (objects.states == Status.DETECTED))
        ids = ids[self._places(ids, plan, plan.done + 1) == plan.done]
        ids = ids[holds(self.ground, objects.x[ids], objects.y[ids])]
        rows = objects.get(ids)
        rows["status"] = Status.ACCEPTED
        self._project.ledger.edit(
            Change("Audit cell", ids, rows, {_KEY: replace(plan, done=plan.done + 1)})
        )

    def estimates(self) -> dict[str, Estimate]:
        """Empty until enough cells are done."""
        plan, project, objects = self.plan, self._project, self._objects
        if plan is None or not (fresh := self._fresh_classes(plan)):
            return {}
        done, sizes = plan.cells[: plan.done], np.array(plan.sizes)
        strata = np.array([cell.stratum for cell in done], np.intp)
        if len(done) < min(FEWEST_CELLS, len(plan.cells)) or not sampling.is_enough(strata, sizes):
            return {}
        places = self._places(slice(None), plan, plan.done)
        ids = np.flatnonzero((places >= 0) & (objects.states != Status.GONE))
        ids = ids[self._are_audited(ids, plan.grounds)]
        places, states = places[ids], objects.states[ids]
        is_true = (states > Status.DETECTED) & (states != REJECTED)
        weights = sampling.cell_weights(strata, sizes)[places]
        scores, found_as, is_right = self._model_view(ids, is_true)
        counted = np.flatnonzero(project.counted())
        counted = counted[self._are_audited(counted, plan.grounds)]
        counts = np.bincount(objects.classes[counted], minlength=len(project.class_table))
        searched = {*project.searched_classes(), *(n for g in plan.grounds for n in g.classes)}

        estimates, limits = {}, project.limits()[ids]
        for number, name in enumerate(project.class_table):
            real = is_true & (objects.classes[ids] == number)
            known = number < len(plan.totals)
            before = np.array([cell.counts[number] if known else 0 for cell in done])
            total = plan.totals[number] if known else 0
            errors = np.bincount(places[real], minlength=len(done)) - before.astype(float)
            # A class that nothing has searched for is audited if the analyst draws it in the cells.
            is_audited = name in fresh if name in searched else errors.any()
            if not (is_audited and (counts[number] or real.any() or total)):
                continue
            error = sampling.total_error(errors, strata, sizes)
            # A count is whole, so the limits are the outermost whole numbers inside the interval.
            seen = int(real.sum())
            middle = max(seen, round(total + error.middle))
            low = min(middle, max(seen, math.ceil(total + error.low - 1e-6)))
            high = max(middle, math.floor(total + error.high + 1e-6))
            own = (found_as == number) & ~np.isnan(scores)
            quality = _quality(
                scores[own], is_right[own], weights[own], weights[real].sum(), limits[own]
            )
            advice = quality[2] if real.sum() >= _ENOUGH_FOR_ADVICE else None
            estimates[name] = Estimate(
                int(counts[number]), middle, low, high, quality[0], quality[1], advice
            )
        return estimates

    def _grounds(self, classes: list[str], area: str | None) -> list[AuditedGround]:
        """As things stand now."""
        grounds = []
        for names, surveyed in self._project.coverage.by_class(classes):
            ground = without_slivers(surveyed & _union_of(area)) if area else surveyed
            if ground:
                grounds.append(AuditedGround(names, ground.wkt))
        return grounds

    def _fresh_classes(self, plan: AuditPlan) -> set[str]:
        """Those whose ground is still that from which the cells were drawn."""
        key = self._project.coverage, plan.grounds, plan.area
        if self._fresh is None or self._fresh[0] != key:
            names = {
                name
                for then in plan.grounds
                for now in self._grounds(then.classes, plan.area)
                if _is_same(then.outline, now.outline)
                for name in now.classes
            }
            self._fresh = key, names
        return self._fresh[1]

    def _are_audited(self, ids: Indices, grounds: list[AuditedGround]) -> Flags:
        """Whether each lies on its class's ground. A class without one is taken on any."""
        place_of = {name: place for place, each in enumerate(grounds) for name in each.classes}
        table, objects = self._project.class_table, self._objects
        places = np.array([place_of.get(name, len(grounds)) for name in table] or [0])
        places, audited = places[objects.classes[ids]], np.zeros(len(ids), bool)
        outlines = [each.outline for each in grounds]
        for place, own in enumerate([*([outline] for outline in outlines), outlines]):
            chosen = ids[places == place]
            audited[places == place] = holds(_union_of(*own), objects.x[chosen], objects.y[chosen])
        return audited

    def _model_view(self, ids: Indices, is_true: np.ndarray) -> tuple[Floats, Indices, np.ndarray]:
        """For each object: the model's score and class, and whether the model was right."""
        rows = self._objects.rows[ids]
        classes, found_as = self._objects.classes[ids], rows["origin_class"].astype(np.intp)
        is_right = is_true & (classes == found_as)
        # A box drawn over a candidate that the threshold hid shows that candidate to be right.
        drawn = np.flatnonzero(is_true & np.isnan(rows["score"]))
        hidden = np.flatnonzero(~is_true & ~rows["rejected"].astype(bool))
        over, under = one_to_one(
            *match_boxes(
                rows["corners"][drawn], classes[drawn], rows["corners"][hidden], classes[hidden]
            )
        )
        is_right[hidden[under]] = classes[drawn[over]] == classes[hidden[under]]
        return rows["score"], found_as, is_right

    def _cells_of(self, ids: Indices | slice, side: int) -> Indices:
        georeference = self._project.georeference
        columns = self._objects.x[ids].clip(0, georeference.width - 1).astype(np.intp) // side
        rows = self._objects.y[ids].clip(0, georeference.height - 1).astype(np.intp) // side
        return rows * -(-georeference.width // side) + columns

    def _places(self, ids: Indices | slice, plan: AuditPlan, count: int) -> Indices:
        """Which of the first `count` drawn cells each object is in, or -1."""
        per_row = -(-self._project.georeference.width // plan.side)
        places = np.full(per_row * -(-self._project.georeference.height // plan.side), -1)
        for place, cell in enumerate(plan.cells[:count]):
            places[cell.bounds[1] // plan.side * per_row + cell.bounds[0] // plan.side] = place
        return places[self._cells_of(ids, plan.side)]


@lru_cache(maxsize=16)
def _union_of(*outlines: str) -> shapely.Geometry:
    return union([shapely.Polygon(), *map(shapely.from_wkt, outlines)])


def _is_same(then: str, now: str) -> bool:
    return then == now or (
        (_union_of(then) ^ _union_of(now)).area <= _SAME_GROUND * _union_of(then).area
    )


def _quality(
    scores: Floats, is_right: np.ndarray, weights: Floats, real: float, limits: Floats
) -> tuple[float | None, float | None, float | None]:
    """Precision and recall at each box's limit, and the threshold with the best F1."""
    trials = np.arange(5, 96) / 100
    passes = np.vstack([scores >= trials[:, None], scores >= limits])
    claimed, hits = passes @ weights, passes @ (weights * is_right)
    f1 = (2 * hits / (claimed + real).clip(1e-9))[:-1]
    best = trials[f1 >= f1.max() - 1e-9]
    return (
        float(hits[-1] / claimed[-1]) if claimed[-1] else None,
        float(hits[-1] / real) if real else None,
        float(best[len(best) // 2]) if f1.max() else None,
    )
