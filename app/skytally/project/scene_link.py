"""How a project knows its scene again: by place on disk, and by content."""

import hashlib
import os
from pathlib import Path, PureWindowsPath

from skytally.errors import SkytallyError
from skytally.project.records import SceneRecord
from skytally.raster.scene import Scene
from skytally.raster.sources import local_sources

_PIECES, _PIECE_BYTES = 256, 65_536
SWEEP_CELL_M = 150


class SceneMissing(SkytallyError):
    pass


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


def describe(scene: Scene, project: Path | None, cell: int | None = None) -> SceneRecord:
    size = scene.georeference.pixel_size
    if cell is None:
        cell = 512 if size is None else min(max(round(SWEEP_CELL_M / size.mean()), 256), 1024)
    path = scene.path.absolute()
    return SceneRecord(
        str(path),
        relative_path(path, project),
        fingerprint(path),
        scene.options,
        scene.georeference,
        cell,
    )


def scene_name(record: SceneRecord) -> str:
    return PureWindowsPath(record.path).name  # splits at either kind of slash


def locate(record: SceneRecord, project: Path | None) -> Path:
    places = [Path(record.path)]
    if project:
        beside = [record.relative_path or "", scene_name(record)]
        places += [project.parent / name for name in beside]
    present = [path for path in places if os.path.isfile(path)]  # noqa: PTH113 (never raises)
    for path in present:
        if fingerprint(path) == record.fingerprint:
            return path
    if present:
        raise SceneChanged(present[0])
    raise SceneMissing(f"The scene is no longer at {record.path}, nor beside the project.")
