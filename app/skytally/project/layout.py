"""Where a job's scenes lie: which are one site, and which part of a survey each one shows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from skytally.geo.boxes import Floats, Indices
from skytally.geo.frames import PixelMap, common_frame, footprint
from skytally.geo.georeference import Georeference
from skytally.geo.regions import union, without_slivers
from skytally.project.records import SceneRecord

SITE_GAP_M = 100
_DEGREE_M = 111_000


@dataclass(frozen=True)
class Layout:
    """The scenes of one survey on its pixel grid. Where they overlap, the first is on top."""

    georeference: Georeference
    scenes: dict[int, SceneRecord]

    @classmethod
    def of(
        cls, scenes: Mapping[int, SceneRecord], georeference: Georeference | None = None
    ) -> "Layout":
        """Finest first, then oldest, so that a scene like the others never covers them."""
        sizes = _pixel_sizes(scenes)
        finest = min(sizes.values(), default=1.0)
        order = sorted(scenes, key=lambda n: (round(10 * np.log(sizes.get(n, 1.0) / finest)), n))
        grids = [scenes[number].georeference for number in order]
        georeference = georeference or (grids[0] if len(grids) == 1 else common_frame(grids))
        return cls(georeference, {number: scenes[number] for number in order})

    @property
    def first(self) -> SceneRecord:
        return next(iter(self.scenes.values()))

    @cached_property
    def footprints(self) -> dict[int, shapely.Geometry]:
        if len(self.scenes) == 1:
            return dict.fromkeys(self.scenes, shapely.box(*self.georeference.extent))
        return {n: footprint(s.georeference, self.georeference) for n, s in self.scenes.items()}

    @cached_property
    def footprint(self) -> shapely.Geometry:
        parts = list(self.footprints.values())
        return parts[0] if len(parts) == 1 else union(parts, grid_size=1 / 64).simplify(0)

    @cached_property
    def _outlines(self) -> np.ndarray:
        """Footprints less their collars, where those are known."""
        return np.array(
            [
                self.footprints[number]
                if scene.outline is None
                else PixelMap(scene.georeference, self.georeference).shape(
                    shapely.from_wkt(scene.outline)
                )
                for number, scene in self.scenes.items()
            ]
        )

    def shown_by(self, numbers: Sequence[int]) -> shapely.Geometry:
        """The ground on which one of these scenes is on top."""
        tree, places, parts = shapely.STRtree(self._outlines), list(self.scenes), []
        for place in map(places.index, numbers):
            above = [other for other in tree.query(self._outlines[place]) if other < place]
            parts.append(self._outlines[place] - union(self._outlines[above]))
        # A collar that no other scene fills goes with its own scene.
        frames = union([self.footprints[number] for number in numbers])
        return union([*parts, frames - union(self._outlines)], grid_size=1 / 64)

    def overlaps(self, upper: Sequence[int], lower: Sequence[int]) -> Iterator[tuple[int, int]]:
        """The pairs in which a scene of `upper` lies on top of one of `lower`."""
        places = {number: place for place, number in enumerate(self.scenes)}
        tree = shapely.STRtree([self.footprints[number] for number in lower])
        for above in upper:
            for below in (lower[index] for index in tree.query(self.footprints[above])):
                is_on_top = places[above] < places[below]
                if is_on_top and without_slivers(self.footprints[above] & self.footprints[below]):
                    yield above, below

    def scene_at(self, points: Floats) -> Indices:
        """The number of the scene on top at each point, or else of the nearest."""
        numbers = np.array(list(self.scenes))
        if len(numbers) == 1:
            return np.full(len(points), numbers[0])
        shapes, places = shapely.points(points), np.full(len(points), len(numbers))
        place, point = shapely.STRtree(shapes).query(self._outlines, predicate="intersects")
        np.minimum.at(places, point, place)
        outside = places == len(numbers)
        places[outside] = shapely.STRtree(list(self.footprints.values())).nearest(shapes[outside])
        return numbers[places]


def _pixel_sizes(scenes: Mapping[int, SceneRecord]) -> dict[int, float]:
    """Empty if they are all alike, as tiles mostly are, since measuring each takes a while."""
    grids = {number: scene.georeference for number, scene in scenes.items()}
    kinds = {(g.crs, g.gsd, *g.transform[:2], *g.transform[3:5]) for g in grids.values()}
    if len(kinds) == 1 and not any(grid.gcps or grid.rpcs for grid in grids.values()):
        return {}
    sizes = {number: grid.pixel_size for number, grid in grids.items()}
    return {n: 1.0 if size is None else float(size.prod()) ** 0.5 for n, size in sizes.items()}


def lonlat_outlines(scenes: Sequence[SceneRecord]) -> np.ndarray:
    """Of scenes that have a CRS. Longitudes run on past 180, so that no outline is cut in two."""
    corners = np.array([s.georeference.to_lonlat(s.georeference.extent.corners) for s in scenes])
    middles = np.sort(corners[:, 0, 0] % 360)
    gaps = np.diff(middles, append=middles[0] + 360)
    seam = middles[gaps.argmax()] + gaps.max() / 2
    corners[..., 0] = (corners[..., 0] - seam) % 360
    return np.asarray(shapely.convex_hull(shapely.multipoints(np.nan_to_num(corners, posinf=0))))


def find_sites(scenes: Mapping[int, SceneRecord]) -> dict[int, int]:
    """For each scene its site, which is known by the lowest number among its scenes."""
    sites = {number: number for number in scenes}
    placed = sorted(number for number, scene in scenes.items() if scene.georeference.crs)
    if len(placed) > 1:
        bounds = shapely.bounds(lonlat_outlines([scenes[number] for number in placed]))
        north = np.full(len(placed), SITE_GAP_M / 2 / _DEGREE_M)
        east = north / np.cos(np.radians(bounds[:, 1])).clip(0.01)
        boxes = shapely.box(*(bounds.T + np.array([-east, -north, east, north])))
        groups = shapely.STRtree(shapely.get_parts(shapely.union_all(boxes)))
        firsts: dict[int, int] = {}
        for number, group in zip(placed, groups.nearest(shapely.centroid(boxes)), strict=True):
            sites[number] = firsts.setdefault(group, number)
    return sites


def common_name(scenes: Sequence[SceneRecord]) -> str:
    """The words that all their file names share, or else the first name."""
    stems = [scene.name.rpartition(".")[0] or scene.name for scene in scenes]
    words = [re.split(r"[\W_]+", stem) for stem in stems]
    shared = set(words[0]).intersection(*words)
    name = " ".join(word for word in words[0] if word in shared)
    return name if len(set(stems)) > 1 and re.search(r"[^\W\d]", name) else stems[0]
