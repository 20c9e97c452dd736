"""How a project knows its scenes again: by place on disk, and by content."""

import hashlib
import os
from pathlib import Path

from msgspec.structs import replace

from skytally.errors import SkytallyError
from skytally.project.layout import Layout
from skytally.project.records import UNDATED, SceneRecord
from skytally.raster.members import Member
from skytally.raster.mosaic import Mosaic
from skytally.raster.scene import Scene
from skytally.raster.sources import local_sources

_PIECES, _PIECE_BYTES = 256, 65_536
SWEEP_CELL_M = 150


class SceneMissing(SkytallyError):
    def __init__(self, record: SceneRecord) -> None:
        super().__init__(f"The scene is no longer at {record.path}, nor beside the project.")


class SceneChanged(SkytallyError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} differs from the scene that this project was made from.")
        self.path = path


def fingerprint(path: Path) -> str:
    """Of size and content: all of a file up to 16 MiB, else that much, spread evenly."""
    digest = hashlib.sha256()
    try:
        files = local_sources(path) or [path]
        pieces = max(2, _PIECES // len(files))
        for source in files:
            size = source.stat().st_size
            digest.update(str(size).encode())
            with source.open("rb") as file:
                for start in range(0, size, max(_PIECE_BYTES, size // pieces)):
                    file.seek(start)
                    digest.update(file.read(_PIECE_BYTES))
    except OSError as error:
        raise SkytallyError(f"Cannot read {path}: {error.strerror}.") from error
    return digest.hexdigest()


def relative_path(scene: Path, project: Path | None) -> str | None:
    if project is None or scene.absolute().anchor != project.absolute().anchor:
        return None
    return Path(os.path.relpath(scene.absolute(), project.absolute().parent)).as_posix()


def describe(scene: Scene, project: Path | None) -> SceneRecord:
    size, path = scene.georeference.pixel_size, scene.path.absolute()
    return SceneRecord(
        str(path),
        relative_path(path, project),
        fingerprint(path),
        scene.options,
        scene.georeference,
        512 if size is None else min(max(round(SWEEP_CELL_M / size.mean()), 256), 1024),
        scene.date or UNDATED,
        profile=scene.profile,
    )


def describe_again(
    known: SceneRecord, scene: Scene, project: Path | None, relink: bool
) -> SceneRecord:
    """A scene of the project as it is now. Without `relink`, raises if its file has changed."""
    record = describe(scene, project)
    is_same = record.fingerprint == known.fingerprint and not _is_displaced(known, scene)
    if not (is_same or relink):
        raise SceneChanged(scene.path)
    if scene.extent != known.georeference.extent:
        raise SkytallyError(f"{scene.path} is not the same size as the project's scene.")
    outline = known.outline if is_same else None
    record = replace(record, cell=known.cell, date=known.date, survey=known.survey, outline=outline)
    # A project that has only been moved with its scenes can be read without being written to.
    unmoved = replace(record, path=known.path, relative_path=known.relative_path)
    place = find_file(known, project)
    if is_same and scene.options == known.options and place and place.samefile(scene.path):
        return replace(unmoved, georeference=known.georeference, profile=known.profile)
    return record


def _is_displaced(known: SceneRecord, scene: Scene) -> bool:
    """As when its world file was edited."""
    return (
        scene.options == known.options
        and scene.georeference.transform != known.georeference.transform
    )


def _places(record: SceneRecord, project: Path | None) -> list[Path]:
    places = [Path(record.path)]
    if project:
        places += [project.parent / name for name in (record.relative_path or "", record.name)]
    return [path for path in places if os.path.isfile(path)]  # noqa: PTH113 (never raises)


def find_file(record: SceneRecord, project: Path | None) -> Path | None:
    """Where the scene seems to be. This is quick, and `locate` is sure."""
    return next(iter(_places(record, project)), None)


def locate(record: SceneRecord, project: Path | None) -> Path:
    present = _places(record, project)
    for path in present:
        if fingerprint(path) == record.fingerprint:
            return path
    raise SceneChanged(present[0]) if present else SceneMissing(record)


def open_scene(record: SceneRecord, project: Path | None, verify: bool = True) -> Scene:
    path = locate(record, project) if verify else find_file(record, project)
    if path is None:
        raise SceneMissing(record)
    scene = Scene(path, record.options)
    if _is_displaced(record, scene):
        scene.close()
        raise SceneChanged(path)
    return scene


def open_mosaic(layout: Layout, project: Path | None) -> Mosaic:
    """It opens no file until it is read."""
    members = [
        Member(str(find_file(s, project) or s.path), s.georeference, s.options, s.profile)
        for s in layout.scenes.values()
    ]
    return Mosaic(members, layout.georeference)
