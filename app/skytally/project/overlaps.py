"""Scenes of one date that overlap: their collars, and whether they may form one mosaic."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.frames import PixelMap, footprint
from skytally.geo.masks import polygons
from skytally.geo.regions import union
from skytally.project import scene_link
from skytally.project.layout import lonlat_outlines
from skytally.project.records import UNDATED, SceneRecord
from skytally.raster.sameness import same_picture

Scenes = Mapping[int, SceneRecord]
Pair = tuple[int, int]
_OUTLINE_CELLS = 256
_LEAST_OVERLAP = 1e-4  # of the smaller scene; tiles that abut share less
# How much of a scene another flight covers: with one scene, or with tiles on another grid.
# Neighbouring strips of one flight cover less.
_MOST_BY_ONE, _MOST_BY_ALL = 0.5, 0.9


def new_overlaps(scenes: Scenes, present: Scenes) -> list[Pair]:
    """The pairs that overlap on one date, and were not in one mosaic among the `present`."""
    kept = {
        number: scene.date
        for number, scene in present.items()
        if scene.fingerprint == scenes[number].fingerprint
        and scene.georeference.transform == scenes[number].georeference.transform
    }
    return [(a, b) for a, b in _overlaps(scenes) if a not in kept or kept[a] != kept.get(b)]


def valid_outline(record: SceneRecord, project: Path | None) -> str | None:
    """The scene less its collar. None if it cannot be read, which the search will report."""
    try:
        with scene_link.open_scene(record, project, verify=False) as scene:
            size = np.array([scene.extent.width, scene.extent.height])
            cells = np.minimum(size, _OUTLINE_CELLS)
            valid = scene.sketch(*cells.tolist()).valid
    except SkytallyError:
        return None
    if valid is None:
        return str(shapely.box(*record.georeference.extent).wkt)
    return str(shapely.transform(polygons(valid), lambda points: points * size / cells).wkt)


def pictures_differ(first: SceneRecord, second: SceneRecord, project: Path | None) -> bool | None:
    """None if one of them cannot be read."""
    try:
        with (
            scene_link.open_scene(first, project, verify=False) as one,
            scene_link.open_scene(second, project, verify=False) as other,
        ):
            return not same_picture(one, other)
    except SkytallyError:
        return None


def find_clashes(
    scenes: Scenes, pairs: Sequence[Pair], doubtful: Collection[int], project: Path | None
) -> list[Pair]:
    """The pairs that seem to be of two flights. Raises if a missing scene leaves that open.

    Scenes of the same day never clash, unless the day of one of them is `doubtful`.
    """
    suspects, neighbours = set[Pair](), defaultdict(list)
    for pair in pairs:
        date = scenes[pair[0]].date
        if date == UNDATED:
            suspects.add(pair)
        elif len(date) < len("2024-05-01") or any(number in doubtful for number in pair):
            for own, other in (pair, pair[::-1]):
                neighbours[own].append((pair, other))
    verdicts: dict[Pair, bool | None] = {}

    def differs(pair: Pair) -> bool:
        if pair not in verdicts:
            verdicts[pair] = pictures_differ(scenes[pair[0]], scenes[pair[1]], project)
        return bool(verdicts[pair])

    clashes = set[Pair]()
    for number, others in neighbours.items():
        ground = _ground(scenes[number], scenes[number])
        shared = {pair: ground & _ground(scenes[other], scenes[number]) for pair, other in others}
        suspects |= {pair for pair in shared if shared[pair].area > _MOST_BY_ONE * ground.area}
        if union(list(shared.values())).area > _MOST_BY_ALL * ground.area:
            different = {pair: shape for pair, shape in shared.items() if differs(pair)}
            if different and union(list(different.values())).area > _MOST_BY_ALL * ground.area:
                clashes.update(different)
    for pair in suspects:
        for number in pair:
            if not scene_link.find_file(scenes[number], project):
                raise scene_link.SceneMissing(scenes[number])
    return [pair for pair in pairs if pair in clashes or (pair in suspects and differs(pair))]


def _ground(scene: SceneRecord, on: SceneRecord) -> shapely.Geometry:
    """What a scene shows, in the pixels of another."""
    if scene.outline is None:
        return footprint(scene.georeference, on.georeference)
    outline = shapely.from_wkt(scene.outline)
    return shapely.make_valid(PixelMap(scene.georeference, on.georeference).shape(outline))


def _overlaps(scenes: Scenes) -> Iterator[Pair]:
    by_date = defaultdict(list)
    for number, scene in scenes.items():
        if scene.georeference.crs:
            by_date[scene.date].append(number)
    for numbers in by_date.values():
        if len(numbers) > 1:
            outlines = lonlat_outlines([scenes[number] for number in numbers])
            pairs = shapely.STRtree(outlines).query(outlines)
            first, second = pairs[:, pairs[0] < pairs[1]]
            smaller = np.minimum(shapely.area(outlines[first]), shapely.area(outlines[second]))
            shared = shapely.area(outlines[first] & outlines[second]) > _LEAST_OVERLAP * smaller
            yield from (
                (numbers[a], numbers[b]) for a, b in zip(first[shared], second[shared], strict=True)
            )
