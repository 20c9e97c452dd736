"""A project's classes with their colours and thresholds, and so which objects count."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, Indices
from skytally.project.objects import Status
from skytally.project.records import RecordChanges, Run
from skytally.project.state import OBJECTS, State

# Okabe and Ito's colours, which colour-blind people can tell apart, and some of Paul Tol's.
PALETTE = (
    "#56b4e9",
    "#ff6e3a",
    "#f0e442",
    "#ff7fd0",
    "#00d6a0",
    "#b9a3ff",
    "#e69f00",
    "#99ddff",
    "#bbcc33",
    "#ffaabb",
)
MAX_CLASSES = 10_000
Overrides = Mapping[str, float] | None
_COUNT_INPUTS = OBJECTS, "runs", "thresholds", "classes"


def check_threshold(value: float) -> float:
    if not 0 <= value <= 1:
        raise SkytallyError(f"A threshold is a number from 0 to 1, not {value}.")
    return float(value)


def searches(state: State) -> dict[int, Run]:
    """The runs of models, by number, oldest first."""

    def ordered() -> dict[int, Run]:
        runs = [pair for pair in state.records.runs.items() if not pair[1].is_import]
        return dict(sorted(runs, key=lambda pair: pair[1].split_from or pair[0]))

    return state.cached("searches", ["runs"], ordered)


class Classes:
    def __init__(self, state: State) -> None:
        self._state, self._records, self._objects = state, state.records, state.objects

    @property
    def table(self) -> list[str]:
        """The name of each class number."""
        return list(self._records.classes.values())

    @property
    def names(self) -> list[str]:
        table, named = self.table, {*self._records.listed, *self._defaults}
        if len(named) < len(table):
            named |= {table[number] for number in self._objects.classes_in_use()}
        return [name for name in table if name in named]

    @property
    def colours(self) -> dict[str, str]:
        usual = {name: PALETTE[n % len(PALETTE)] for n, name in enumerate(self.table)}
        return {name: self._records.colours.get(name, usual[name]) for name in self.names}

    @property
    def thresholds(self) -> dict[str, float]:
        return self._defaults | self._records.thresholds

    def thresholds_in_use(self, overrides: Overrides = None) -> dict[str, list[float]]:
        in_use = {name: {value} for name, value in {**self.thresholds, **(overrides or {})}.items()}
        for name, value, _ in self._earlier_defaults(overrides or {}):
            in_use[name].add(value)
        return {name: sorted(values) for name, values in in_use.items()}

    def limits(self, overrides: Overrides = None) -> Floats:
        return self._count(overrides)[0]

    def counted(self, overrides: Overrides = None) -> Flags:
        return self._count(overrides)[1]

    def numbers(self, names: list[str]) -> tuple[Indices, RecordChanges]:
        """The number of each name, and the records that file those that are new."""
        numbers = {name: number for number, name in self._records.classes.items()}
        known = len(numbers)
        for name in dict.fromkeys(names):
            numbers.setdefault(name, len(numbers))
        if len(numbers) > MAX_CLASSES:
            raise SkytallyError(f"A project holds at most {MAX_CLASSES:,} classes.")
        new: RecordChanges = {("classes", n): name for name, n in numbers.items() if n >= known}
        return np.array([numbers[name] for name in names], np.intp), new

    def number(self, name: str) -> tuple[int, RecordChanges]:
        """As `numbers`, for a name that the user typed, which is then on the list."""
        name = name.strip()
        if not name:
            raise SkytallyError("A class needs a name.")
        numbers, records = self.numbers([name])
        if name not in self.names:
            records["listed", name] = True
        return int(numbers[0]), records

    @property
    def _defaults(self) -> dict[str, float]:
        """The thresholds of the last model to search for each class."""
        runs = searches(self._state).values()
        return self._state.cached(
            "defaults", ["runs"], lambda: {n: v for run in runs for n, v in run.thresholds.items()}
        )

    def _count(self, overrides: Overrides) -> tuple[Floats, Flags]:
        given = dict(overrides or {})

        def count() -> tuple[Floats, Flags]:
            thresholds = self.thresholds | given
            by_class = np.array([thresholds.get(name, 0.0) for name in self.table] or [0.0])
            limits = by_class.take(self._objects.classes)
            for _, value, boxes in self._earlier_defaults(given):
                limits[boxes] = value
            counted = self._objects.ranks >= limits
            counted[self._objects.outranked(counted)] = False
            limits.flags.writeable = counted.flags.writeable = False
            return limits, counted

        return self._state.cached("trial" if given else "count", _COUNT_INPUTS, count, given)

    def _earlier_defaults(
        self, overrides: Mapping[str, float]
    ) -> Iterator[tuple[str, float, Indices]]:
        """Boxes keep their own model's default, or a run would alter counts beyond its ground."""
        objects, latest = self._objects, self._defaults
        chosen, runs = {*self._records.thresholds, *overrides}, defaultdict(list)
        for number, run in searches(self._state).items():
            for name, value in run.thresholds.items():
                if value != latest[name] and name not in chosen:
                    runs[name, value].append(number)
        for (name, value), numbers in runs.items():
            ids = np.flatnonzero(objects.classes == self.table.index(name))
            ids = ids[np.isin(objects.runs[ids], numbers) & (objects.states[ids] != Status.GONE)]
            if len(ids):
                yield name, value, ids
