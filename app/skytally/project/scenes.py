"""Reading a delivery of scenes, so that a project can take it in one quick step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely
from msgspec.structs import replace

from skytally.errors import SkytallyError
from skytally.geo.masks import polygons
from skytally.project import scene_link
from skytally.project.layout import lonlat_outlines
from skytally.project.records import UNDATED, SceneRecord
from skytally.raster.dataset import SUFFIXES
from skytally.raster.dates import parse_date
from skytally.raster.sameness import same_picture
from skytally.raster.scene import Scene, SceneOptions

Delivery = str | Path | Iterable[str | Path]
_OUTLINE_CELLS = 256
_LEAST_OVERLAP = 1e-4  # of the smaller scene; tiles that abut share less


class UndatedOverlap(SkytallyError):
    """Only the user knows whether these are one date or several."""

    def __init__(self, first: Path, second: Path, paths: list[Path]) -> None:
        super().__init__(
            f"{first.name} and {second.name} show the same ground differently, and neither has a "
            "date. Put the dates in their names, or add the scenes of each date with that date.",
            "date",
        )
        self.paths = paths


@dataclass(frozen=True)
class SceneBatch:
    """Scenes that have been read, for `Project.add_scenes`."""

    new: list[SceneRecord] = field(default_factory=list)
    known: dict[int, SceneRecord] = field(default_factory=dict)  # the project's, as they are now
    failures: dict[str, SkytallyError] = field(default_factory=dict)  # by path


def find_scenes(delivery: Delivery) -> list[Path]:
    """A folder stands for the rasters in it."""
    scenes = []
    for path in map(Path, [delivery] if isinstance(delivery, str | Path) else delivery):
        if not path.is_dir():
            scenes.append(path)
        elif found := [
            p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES and p.name[0] != "."
        ]:
            scenes += found
        else:
            raise SkytallyError(f"The folder {path} holds no rasters.")
    if not scenes:
        raise SkytallyError("No scene was given.")
    return scenes


def checked_date(date: object) -> str:
    return UNDATED if date in (UNDATED, "undated") else parse_date(str(date))


def read_scenes(
    present: Mapping[int, SceneRecord],
    project: Path | None,
    delivery: Delivery,
    date: str | None = None,
    options: SceneOptions | None = None,
    dates: Mapping[Path, str] | None = None,
    relink: bool = False,
) -> SceneBatch:
    """`present` are the scenes of the project at `project`. Raises if no scene can be read."""
    places = {number: scene_link.find_file(scene, project) for number, scene in present.items()}
    at_path = {path.resolve(): number for number, path in places.items() if path}
    lost = {present[number].fingerprint: number for number, path in places.items() if not path}
    batch, paths = SceneBatch(), list({p.resolve(): p for p in find_scenes(delivery)}.values())
    given = {Path(path).resolve(): checked_date(text) for path, text in (dates or {}).items()}
    date = None if date is None else checked_date(date)

    read: list[tuple[Path, int | None, SceneRecord]] = []
    for path in paths:
        number = at_path.get(path.resolve())
        if relink and len(paths) == len(present) == 1:
            (number,) = present
        try:
            if number is None and lost:
                number = lost.pop(scene_link.fingerprint(path), None)
            record = _read(path, project, present.get(number or 0), options, relink)
            read.append((path, number, record))
        except SkytallyError as error:
            batch.failures[str(path.absolute())] = error
    if not read:
        raise next(iter(batch.failures.values()))

    # A date given for a whole folder must not fold the dates that its files state into one.
    is_for_all = all(record.date for _, _, record in read)
    seen = {_identity(scene) for scene in present.values()}
    for path, number, record in read:
        own = present[number].date if number else record.date
        if date is not None and (is_for_all or not record.date):
            own = date
        record = replace(record, date=given.get(path.resolve(), own))
        if number:
            batch.known[number] = record
        elif _identity(record) not in seen:
            seen.add(_identity(record))
            batch.new.append(record)
    return with_overlaps_measured(batch, present, project)


def _identity(scene: SceneRecord) -> object:
    return scene.fingerprint, scene.georeference.transform, scene.date


def _read(
    path: Path,
    project: Path | None,
    known: SceneRecord | None,
    options: SceneOptions | None,
    relink: bool,
) -> SceneRecord:
    """With the date that the file itself states."""
    if known:
        options = known.options.updated(options or SceneOptions())
    with Scene(path, options) as scene:
        if known is None:
            return scene_link.describe(scene, project)
        try:
            record = scene_link.describe_again(known, scene, project, relink)
        except scene_link.SceneChanged as error:
            raise SkytallyError(
                f"{error} If it shows the same, take it anyway.", "relink"
            ) from error
        return replace(record, date=scene.date or UNDATED)


def with_overlaps_measured(
    batch: SceneBatch, present: Mapping[int, SceneRecord], project: Path | None
) -> SceneBatch:
    """Finds the collars of scenes that overlap on one date. Raises `UndatedOverlap`."""
    scenes = {**present, **batch.known, **{-i: new for i, new in enumerate(batch.new, start=1)}}
    settled = {n for n, scene in present.items() if _identity(scene) == _identity(scenes[n])}
    pairs = [pair for pair in _overlaps(scenes) if not settled.issuperset(pair)]
    clashes = []
    for pair in pairs:
        unmeasured = [number for number in pair if scenes[number].outline is None]
        is_undated = scenes[pair[0]].date == UNDATED
        if not (unmeasured or is_undated):
            continue
        try:
            with (
                scene_link.open_scene(scenes[pair[0]], project, verify=False) as first,
                scene_link.open_scene(scenes[pair[1]], project, verify=False) as second,
            ):
                for number, scene in zip(pair, (first, second), strict=True):
                    if number in unmeasured:
                        scenes[number] = replace(scenes[number], outline=_valid_outline(scene).wkt)
                if is_undated and not same_picture(first, second):
                    clashes.append((first.path, second.path))
        except scene_link.SceneMissing:
            if is_undated:
                raise
        except SkytallyError:
            continue  # it is damaged, which the search will report
    if clashes:
        raise UndatedOverlap(*clashes[0], sorted({path for pair in clashes for path in pair}))
    known = {n: s for n, s in scenes.items() if n > 0 and (n in batch.known or s != present[n])}
    return SceneBatch([s for n, s in scenes.items() if n < 0], known, batch.failures)


def _overlaps(scenes: Mapping[int, SceneRecord]) -> Iterator[tuple[int, int]]:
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


def _valid_outline(scene: Scene) -> shapely.Geometry:
    size = np.array([scene.extent.width, scene.extent.height])
    cells = np.minimum(size, _OUTLINE_CELLS)
    valid = scene.sketch(*cells.tolist()).valid
    if valid is None:
        return shapely.box(*scene.extent)
    return shapely.transform(polygons(valid), lambda points: points * size / cells)
