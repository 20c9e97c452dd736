"""Reading a delivery of scenes, so that a project can take it in one quick step."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from skytally._util.words import listing
from skytally.errors import SkytallyError
from skytally.project import scene_link
from skytally.project.overlaps import find_clashes, new_overlaps, valid_outline
from skytally.project.records import UNDATED, SceneRecord, both_names
from skytally.raster.dataset import SUFFIXES
from skytally.raster.dates import parse_date
from skytally.raster.scene import Scene, SceneOptions

Delivery = str | Path | Iterable[str | Path]


class UndatedOverlap(SkytallyError):
    """Only the user knows whether these are of one day or of several."""

    def __init__(self, first: SceneRecord, second: SceneRecord, paths: list[Path]) -> None:
        self.paths, self.names = paths, both_names(first, second)
        cause = f"both would have the date {first.date}" if first.date else "neither has a date"
        super().__init__(
            f"{self.names} show the same ground differently, and {cause}. Put each one's day in "
            "its name, or add them one at a time, each with its own date.",
            "date",
        )


@dataclass(frozen=True)
class SceneBatch:
    """Scenes that have been read, for `Project.add_scenes`."""

    new: list[SceneRecord] = field(default_factory=list)
    known: dict[int, SceneRecord] = field(default_factory=dict)  # the project's, as they are now
    failures: dict[str, SkytallyError] = field(default_factory=dict)  # by path
    remarks: list[str] = field(default_factory=list)


def find_scenes(delivery: Delivery) -> list[Path]:
    """A folder stands for the rasters in it and in its subfolders."""
    scenes = []
    for path in map(Path, [delivery] if isinstance(delivery, str | Path) else delivery):
        if not path.is_dir():
            scenes.append(path)
        elif found := list(_rasters_in(path, set())):
            scenes += found
        else:
            raise SkytallyError(f"The folder {path} holds no rasters.")
    if not scenes:
        raise SkytallyError("No scene was given.")
    return scenes


def _rasters_in(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())  # a link may lead back up
    try:
        paths = sorted(path for path in folder.iterdir() if path.name[0] != ".")
    except OSError as error:
        raise SkytallyError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    yield from (path for path in paths if path.suffix.lower() in SUFFIXES and not path.is_dir())
    for path in paths:
        if path.is_dir() and path.resolve() not in visited:
            yield from _rasters_in(path, visited)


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
    doubtful, kept = set[str](), list[str]()
    for path, number, record in read:
        stated, own = record.date, present[number].date if number else record.date
        takes_date = date is not None and (is_for_all or not stated)
        if path.resolve() in given:
            own = given[path.resolve()]
        elif takes_date and number and own not in (UNDATED, date):
            kept.append(f"{record.name} ({own})")
        elif takes_date and date is not None:
            own = date
            if len(paths) > 1 and own != stated:  # one date for many does not vouch for each
                doubtful.add(record.path)
        record = replace(record, date=own)
        if number:
            batch.known[number] = record
        elif _identity(record) not in seen:
            seen.add(_identity(record))
            batch.new.append(record)
    if kept:
        batch.remarks.append(
            f"Scenes that the project has already keep their dates: {listing(kept, 3)}. "
            "To change one, use skytally scenes --set-date, or Project.set_date."
        )
    return with_overlaps_measured(batch, present, project, doubtful)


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
    batch: SceneBatch,
    present: Mapping[int, SceneRecord],
    project: Path | None,
    doubtful: Collection[str],
) -> SceneBatch:
    """Finds the collars of scenes that overlap on one date. Raises `UndatedOverlap`.

    `doubtful` are the paths of scenes that may not have been taken on the day that they are given.
    """
    scenes = {**present, **batch.known, **{-i: new for i, new in enumerate(batch.new, start=1)}}
    pairs = new_overlaps(scenes, present)
    for number in {number for pair in pairs for number in pair}:
        if scenes[number].outline is None:
            scenes[number] = replace(scenes[number], outline=valid_outline(scenes[number], project))
    numbers = {number for number, scene in scenes.items() if scene.path in doubtful}
    if clashes := find_clashes(scenes, pairs, numbers, project):
        records = (scenes[number] for pair in clashes for number in pair)
        paths = {scene_link.find_file(scene, project) or Path(scene.path) for scene in records}
        raise UndatedOverlap(scenes[clashes[0][0]], scenes[clashes[0][1]], sorted(paths))
    known = {n: s for n, s in scenes.items() if n > 0 and (n in batch.known or s != present[n])}
    return SceneBatch([s for n, s in scenes.items() if n < 0], known, batch.failures, batch.remarks)
