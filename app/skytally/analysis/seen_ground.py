"""Whether two dates saw the same part of a zone, so that their partial counts can be compared."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import shapely

from skytally.geo.frames import PixelMap
from skytally.geo.georeference import Georeference
from skytally.geo.regions import union
from skytally.project.coverage import Coverage
from skytally.project.survey import Survey

_MOST_UNSHARED = 0.01  # of the ground that either date saw


class _View(NamedTuple):
    grid: Georeference
    coverage: Coverage
    zones: np.ndarray  # in the grid's pixels


class SeenGround:
    """A snapshot that any thread may read."""

    def __init__(self) -> None:
        self._views: dict[str, dict[int, _View]] = defaultdict(dict)  # by date and site
        self._answers: dict[object, bool] = {}

    def add(self, site: int, survey: Survey, zones: np.ndarray) -> None:
        self._views[survey.date][site] = _View(survey.georeference, survey.coverage, zones)

    def is_same(self, zone: int, class_name: str, first: str, second: str) -> bool:
        """`zone` is a place among the zones. Without zones, it stands for the whole job."""
        views = [view for date in (first, second) for view in self._views[date].values()]
        # Classes that were searched for together share their geometries, and so their answer.
        key = zone, *(id(view.coverage.surveyed(class_name)) for view in views), first, second
        if key not in self._answers:
            self._answers[key] = all(
                self._is_within(zone, class_name, *dates)
                for dates in ((first, second), (second, first))
            )
        return self._answers[key]

    def _is_within(self, zone: int, class_name: str, date: str, other_date: str) -> bool:
        seen = unshared = 0.0
        for site, view in self._views[date].items():
            ground = view.coverage.surveyed(class_name)
            if len(view.zones):
                ground = union(ground & view.zones[zone])
            size = view.grid.pixel_size if ground else None
            weight = 1.0 if size is None else float(size.prod())
            seen += weight * ground.area
            if ground and (other := self._views[other_date].get(site)):
                theirs = other.coverage.surveyed(class_name)
                if theirs and other.grid != view.grid:
                    theirs = shapely.make_valid(PixelMap(other.grid, view.grid).shape(theirs))
                ground -= union(theirs)
            unshared += weight * ground.area
        return unshared <= _MOST_UNSHARED * seen
