"""Where each class has been looked for, and where the imagery shows nothing.

Everything that states a count reads this. Geometries are in one survey's pixels.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import shapely

from skytally.geo.regions import union, without_slivers
from skytally.project.records import NOWHERE, Check, Marks, Run


class Coverage:
    """A snapshot that any thread may read. Each answer is worked out when it is first asked for.

    Ground is *searched* for a class by a run of a model that finds the class, or by the analyst
    who checks a cell. It is *surveyed* if it also shows something: it is not `nodata`, and not
    `obscured`.
    """

    def __init__(
        self,
        footprint: shapely.Geometry,
        runs: Sequence[Run],
        checks: Iterable[Check],
        marks: Marks,
    ) -> None:
        self.footprint, self._runs, self._marks = footprint, list(runs), marks
        # Classes that were always searched for together share one geometry.
        self._outlines: dict[frozenset[str], list[str]] = defaultdict(list)
        for run in runs:
            self._outlines[frozenset(run.searched_classes)].append(run.visited)
        for check in checks:
            self._outlines[frozenset(check.classes)].append(check.outline)
        self._surveyed: dict[frozenset[frozenset[str]], shapely.Geometry] = {}

    def surveyed(self, *names: str) -> shapely.Geometry:
        """The ground that is surveyed for any of these classes; with none named, for any at all."""
        key = self._searches(names)
        if key not in self._surveyed:
            searched = self._searched(key)
            hidden = self.nodata | self.obscured
            self._surveyed[key] = without_slivers(searched - hidden) if hidden else searched
        return self._surveyed[key]

    def by_class(self, names: Iterable[str]) -> list[tuple[list[str], shapely.Geometry]]:
        """These classes in groups, each with the ground that is surveyed for it."""
        groups = defaultdict(list)
        for name in names:
            groups[self._searches([name])].append(name)
        return [(group, self.surveyed(group[0])) for group in groups.values()]

    def surveyed_classes(self, names: Iterable[str]) -> set[str]:
        """Those of `names` that are surveyed somewhere."""
        return {name for group, ground in self.by_class(names) if ground for name in group}

    def unsurveyed(self, *names: str) -> shapely.Geometry:
        """The rest of the footprint. It is empty before the first run, when that goes unsaid."""
        if not self._runs:
            return shapely.Polygon()
        return without_slivers(self.footprint - self.surveyed(*names))

    @cached_property
    def searched(self) -> shapely.Geometry:
        """For any class, whatever the imagery shows there."""
        return self._searched(self._searches(()))

    @property
    def nodata(self) -> shapely.Geometry:
        """Where a run found no pixels."""
        return self._seen[0]

    @cached_property
    def obscured(self) -> shapely.Geometry:
        """What looked like cloud or fill to a run, as the analyst has corrected it."""
        marked, cleared = shapely.from_wkt([self._marks.marked, self._marks.cleared])
        found = without_slivers(self._seen[1] - cleared)
        return union([found, marked])

    @cached_property
    def modelled(self) -> set[str]:
        """The classes that a run set out to find."""
        return {name for run in self._runs for name in run.thresholds}

    @cached_property
    def too_coarse_for(self) -> set[str]:
        """The classes that every run for them found the scene too coarse for."""
        return self.modelled.difference(*(run.searched_classes for run in self._runs))

    @cached_property
    def _seen(self) -> tuple[shapely.Geometry, shapely.Geometry]:
        """Nodata and obscured ground belong to the imagery, so the last run over a place tells."""
        nodata = obscured = shapely.Polygon()
        for run in self._runs:
            if nodata or obscured or run.surveyed != run.visited:
                visited, clear, hidden = shapely.from_wkt([run.visited, run.surveyed, run.obscured])
                nodata = without_slivers((nodata | visited) - clear - hidden)
                obscured = without_slivers((obscured - visited) | hidden)
        return nodata, obscured

    def _searches(self, names: Collection[str]) -> frozenset[frozenset[str]]:
        return frozenset(
            classes
            for classes in self._outlines
            if (not classes.isdisjoint(names) if names else classes)
        )

    def _searched(self, searches: Collection[frozenset[str]]) -> shapely.Geometry:
        # In a fixed order, so that the same project gives the same vertices in every process.
        texts = [text for key, own in self._outlines.items() if key in searches for text in own]
        return union(shapely.from_wkt(list(dict.fromkeys(texts)) or NOWHERE))
