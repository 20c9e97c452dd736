"""How sure: the analyst corrects randomly drawn cells, and the true count is estimated.

The estimate is the count at the audit's start plus the errors found, weighted up to the whole.
Cells are done strictly in the order drawn, since a cell that was chosen is not random.
Each class is estimated for its own surveyed ground, within the area of interest. One audit covers
all the sites of one date.
"""

import math
from collections import defaultdict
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
from skytally.project.objects import REJECTED, Status, by_survey
from skytally.project.project import Project
from skytally.project.records import NOWHERE, AuditedGround, AuditPlan, DrawnCell, next_key
from skytally.project.survey import Survey
from skytally.project.sweep import cells_at

ADVISED_CELLS = 30
FEWEST_CELLS = 8
MOST_CELLS = 1000
CELL_M = (25, 100)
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
    """An estimate of the true count of one date, from cells drawn at random over all its sites.

    Call `start`. Then correct the boxes in `next_outline` and call `finish_cell`, 30 times or so,
    and read `estimates`. The project keeps the audit, so it can be done over several sittings.

    Args:
        project: The job.
        date: The date to audit. By default it is the latest.
    """

    def __init__(self, project: Project, date: str | None = None) -> None:
        self._project, self._objects = project, project.columns
        self._date = None if date is None else project.surveys_on(date)[0].date
        self._fresh: tuple[object, set[str]] | None = None

    @property
    def date(self) -> str:
        """The date that is audited."""
        return self._project.dates[-1] if self._date is None else self._date

    @property
    def plan(self) -> AuditPlan | None:
        """What was drawn, or None before `start`."""
        return self._project.audits.get(self._key)

    @property
    def cells(self) -> list[Rect]:
        """In the order in which they are to be corrected, each in the pixels of its own survey."""
        return [Rect(*cell.bounds) for cell in self.plan.cells] if self.plan else []

    @property
    def done(self) -> int:
        """How many cells are finished."""
        return self.plan.done if self.plan else 0

    def ground_in(self, survey: Survey) -> shapely.Geometry:
        """What is audited of a survey, for any class, in its pixels."""
        grounds = self.plan.grounds if self.plan else []
        return _union_of(*(each.outline for each in grounds if each.survey == survey.number))

    @property
    def next_survey(self) -> Survey | None:
        """The survey in whose pixels the next cell lies, or None after the last cell."""
        plan = self.plan
        if plan is None or plan.done == len(plan.cells):
            return None
        return self._surveys.get(plan.cells[plan.done].survey)

    @property
    def next_outline(self) -> shapely.Geometry | None:
        """The audited part of the next cell, in the pixels of `next_survey`."""
        plan, survey = self.plan, self.next_survey
        if not (plan and survey):
            return None
        cell = shapely.box(*plan.cells[plan.done].bounds)
        return union(cell & self.ground_in(survey)) or cell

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
        if plan.areas is not None:
            notes.append("The estimates are for the area of interest in which the audit began.")
        counted = self._of_date(self._project.counted())
        if outside := int((~self._are_audited(counted, plan.grounds)).sum()):
            notes.append(f"Counted, but off the audited ground: {plural(outside, 'object')}.")
        if later := [name for name in self._searched_classes() if name not in fresh]:
            notes.append(f"Not audited on the ground that is surveyed now: {listing(later)}.")
        return notes

    def start(self, seed: int | None = None) -> None:
        """Draw the cells, over the surveyed ground within the area of interest.

        Any earlier audit of this date is dropped. The same `seed` draws the same cells.
        """
        project, objects, surveys = self._project, self._objects, self._surveys
        areas = {n: each.area.wkt for n, each in surveys.items() if each.area is not None} or None
        grounds = self._grounds(areas)
        if not grounds:
            where = " in the area of interest" if areas else ""
            raise SkytallyError(
                f"Nothing has been searched{where} yet, so there is nothing to audit."
            )
        shapes = {n: _union_of(*(g.outline for g in own)) for n, own in _by_survey(grounds).items()}
        sides = _cell_sides({surveys[number]: shape for number, shape in shapes.items()})
        grids = {n: np.array(cores(surveys[n].georeference.extent, sides[n])) for n in sides}
        bounds = np.concatenate(list(grids.values()))
        owners = np.repeat(list(grids), [len(grid) for grid in grids.values()])
        shown = np.concatenate([areas_within(shapes[n], shapely.box(*grids[n].T)) for n in grids])

        # Errors lie where objects are, and where the model nearly saw some.
        likely = self._of_date(objects.ranks >= project.limits() / 2)
        likely = likely[self._are_audited(likely, grounds)]
        cell_of = np.zeros(len(likely), np.intp)
        for number, own in by_survey(objects.surveys[likely]):
            first = np.argmax(owners == number)
            cell_of[own] = first + self._cells_of(likely[own], surveys[number], sides[number])
        load = np.bincount(cell_of, minlength=len(bounds)).astype(float)
        frame = np.flatnonzero((shown > min(1, shown.max() / 2)) | (load > 0))
        seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        strata = sampling.stratify(load[frame])
        rng = np.random.default_rng(abs(seed))
        order = sampling.draw_order(strata, load[frame], rng)[:MOST_CELLS]

        counted, class_count = project.counted()[likely], len(project.class_table)
        # The last row takes the cells that were not drawn.
        places, counts = np.full(len(bounds), -1), np.zeros((len(order) + 1, class_count), int)
        places[frame[order]] = np.arange(len(order))
        np.add.at(counts, (places[cell_of[counted]], objects.classes[likely[counted]]), 1)
        cells = [
            DrawnCell(tuple(bounds[cell].tolist()), int(stratum), own.tolist(), int(owners[cell]))
            for cell, stratum, own in zip(frame[order], strata[order], counts, strict=False)
        ]
        sizes, totals = np.bincount(strata, minlength=3).tolist(), counts.sum(axis=0).tolist()
        plan = AuditPlan(seed, sides, sizes, totals, cells, grounds, areas)
        project.save_audits("Start audit", {self._key: plan})

    def finish_cell(self) -> None:
        """Vouch for `next_outline` as it now stands, which accepts every box that counts in it."""
        plan, objects, survey = self.plan, self._objects, self.next_survey
        if self.is_stale:
            raise SkytallyError(STALE)
        if plan is None or survey is None:
            raise SkytallyError("The audit has no cell left to finish.")
        ids = np.flatnonzero(survey.counted() & (objects.states == Status.DETECTED))
        ids = ids[self._places(ids, plan, plan.done + 1) == plan.done]
        ids = ids[holds(self.ground_in(survey), objects.x[ids], objects.y[ids])]
        self._project.save_audits("Audit cell", {self._key: replace(plan, done=plan.done + 1)}, ids)

    def estimates(self) -> dict[str, Estimate]:
        """By class: the estimate and its 95% interval. Empty until enough cells are done."""
        plan, project, objects = self.plan, self._project, self._objects
        if plan is None or not (fresh := self._fresh_classes(plan)):
            return {}
        done, sizes = plan.cells[: plan.done], np.array(plan.sizes)
        strata = np.array([cell.stratum for cell in done], np.intp)
        if len(done) < min(FEWEST_CELLS, len(plan.cells)) or not sampling.is_enough(strata, sizes):
            return {}
        ids = self._of_date(objects.states != Status.GONE)
        ids = ids[self._places(ids, plan, plan.done) >= 0]
        ids = ids[self._are_audited(ids, plan.grounds)]
        places, states = self._places(ids, plan, plan.done), objects.states[ids]
        is_true = (states > Status.DETECTED) & (states != REJECTED)
        weights = sampling.cell_weights(strata, sizes)[places]
        scores, found_as, is_right = self._model_view(ids, is_true)
        counted = self._of_date(project.counted())
        counted = counted[self._are_audited(counted, plan.grounds)]
        counts = np.bincount(objects.classes[counted], minlength=len(project.class_table))
        searched = {*self._searched_classes(), *(n for g in plan.grounds for n in g.classes)}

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

    @property
    def _surveys(self) -> dict[int, Survey]:
        date = self.date
        return {each.number: each for each in self._project.surveys if each.date == date}

    @property
    def _key(self) -> int:
        """A plan is known by its surveys, so it follows them to another date."""
        plans, surveys = self._project.audits, self._surveys.keys()
        shares = {
            key: len(surveys & p.sides.keys()) / max(1, len(p.sides)) for key, p in plans.items()
        }
        own = [key for key, share in shares.items() if share]
        return max(own, key=shares.__getitem__, default=next_key(plans))

    def _of_date(self, among: Flags) -> Indices:
        return np.flatnonzero(among & np.isin(self._objects.surveys, list(self._surveys)))

    def _searched_classes(self) -> list[str]:
        searched = {name for each in self._surveys.values() for name in each.searched_classes()}
        return [name for name in self._project.classes if name in searched]

    def _grounds(self, areas: dict[int, str] | None) -> list[AuditedGround]:
        """As things stand now."""
        grounds, classes = [], self._project.classes
        for number, survey in self._surveys.items():
            for names, ground in survey.coverage.by_class(classes):
                if areas is not None:
                    ground = without_slivers(ground & _union_of(areas.get(number, NOWHERE)))
                if ground:
                    grounds.append(AuditedGround(names, ground.wkt, number))
        return grounds

    def _fresh_classes(self, plan: AuditPlan) -> set[str]:
        """Those whose ground is still that from which the cells were drawn."""
        key = [each.coverage for each in self._surveys.values()], plan.grounds, plan.areas
        if self._fresh is None or self._fresh[0] != key:
            then, now = _by_class(plan.grounds), _by_class(self._grounds(plan.areas))
            names = {
                name
                for name, outlines in then.items()
                if outlines.keys() == now[name].keys()
                and all(_is_same(outlines[number], now[name][number]) for number in outlines)
            }
            self._fresh = key, names
        return self._fresh[1]

    def _are_audited(self, ids: Indices, grounds: list[AuditedGround]) -> Flags:
        """Whether each lies on its class's ground. A class without one is taken on any."""
        table, objects, audited = self._project.class_table, self._objects, np.zeros(len(ids), bool)
        at_survey, named = _by_survey(grounds), _by_class(grounds)
        unnamed = [name for name in table if name not in named]
        for number, places in by_survey(objects.surveys[ids]):
            own = at_survey[number]
            pairs = [(each.classes, [each.outline]) for each in own]
            for names, outlines in [*pairs, (unnamed, [each.outline for each in own])]:
                chosen = places[np.isin(table, names)[objects.classes[ids[places]]]]
                x, y = objects.x[ids[chosen]], objects.y[ids[chosen]]
                audited[chosen] = holds(_union_of(*outlines), x, y)
        return audited

    def _model_view(self, ids: Indices, is_true: np.ndarray) -> tuple[Floats, Indices, np.ndarray]:
        """For each object: the model's score and class, and whether the model was right."""
        rows = self._objects.rows[ids]
        classes, found_as = self._objects.classes[ids], rows["origin_class"].astype(np.intp)
        is_right = is_true & (classes == found_as)
        # A box drawn over a candidate that the threshold hid shows that candidate to be right.
        drawn = np.flatnonzero(is_true & np.isnan(rows["score"]))
        hidden = np.flatnonzero(~is_true & ~rows["rejected"].astype(bool))
        corners = rows["corners"]
        over, under = match_boxes(corners[drawn], classes[drawn], corners[hidden], classes[hidden])
        together = rows["survey"][drawn[over]] == rows["survey"][hidden[under]]
        over, under = one_to_one(over[together], under[together])
        is_right[hidden[under]] = classes[drawn[over]] == classes[hidden[under]]
        return rows["score"], found_as, is_right

    def _cells_of(self, ids: Indices, survey: Survey, side: int) -> Indices:
        return cells_at(
            survey.georeference.extent, side, self._objects.x[ids], self._objects.y[ids]
        )

    def _places(self, ids: Indices, plan: AuditPlan, count: int) -> Indices:
        """Which of the first `count` drawn cells each object is in, or -1."""
        found, surveys = np.full(len(ids), -1), self._surveys
        for number, own in by_survey(self._objects.surveys[ids]):
            drawn = [
                (i, cell.bounds)
                for i, cell in enumerate(plan.cells[:count])
                if cell.survey == number
            ]
            if drawn:
                extent, side = surveys[number].georeference.extent, plan.sides[number]
                turns, bounds = map(np.array, zip(*drawn, strict=True))
                places = np.full(-(-extent.width // side) * -(-extent.height // side), -1)
                places[cells_at(extent, side, bounds[:, 0], bounds[:, 1])] = turns
                found[own] = places[self._cells_of(ids[own], surveys[number], side)]
        return found


def _cell_sides(grounds: dict[Survey, shapely.Geometry]) -> dict[int, int]:
    """In each survey's pixels, for about 400 cells that are of one size on the ground."""
    sizes = {survey: survey.georeference.pixel_size for survey in grounds}
    metres = {survey: 0.25 if size is None else size.mean() for survey, size in sizes.items()}
    area = sum(ground.area * metres[survey] ** 2 for survey, ground in grounds.items())
    side = float(np.clip((area / 400) ** 0.5, *CELL_M))
    return {survey.number: max(32, round(side / metres[survey])) for survey in grounds}


def _by_survey(grounds: list[AuditedGround]) -> dict[int, list[AuditedGround]]:
    groups = defaultdict(list)
    for ground in grounds:
        groups[ground.survey].append(ground)
    return groups


def _by_class(grounds: list[AuditedGround]) -> dict[str, dict[int, str]]:
    """The outlines by class, and then by survey."""
    outlines: dict[str, dict[int, str]] = defaultdict(dict)
    for ground in grounds:
        for name in ground.classes:
            outlines[name][ground.survey] = ground.outline
    return outlines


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
