"""The scenes of a mosaic: opened when first read, few at a time, and grouped by kind."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from msgspec import Struct

from skytally.errors import SkytallyError
from skytally.geo.georeference import Georeference
from skytally.raster.bands import Bands
from skytally.raster.base import Profile
from skytally.raster.scene import Scene, SceneOptions

T = TypeVar("T")

MOST_OPEN = 96  # scenes, over all the mosaics of the process
_MOST_BUSY = 4  # of them may have a handle for each thread
_SAME_SIZE = 1.05
_OTHER_GAIN = 3.0  # a wider gap between the values of two scenes is not down to the ground
_UNKNOWN = Profile("uint8", 3, 3, Bands((1, 2, 3)))

_open: OrderedDict[Scene, None] = OrderedDict()
_open_lock = threading.Lock()


class Member(Struct, frozen=True):
    """All that a mosaic needs to know of a scene until it reads its pixels."""

    path: str
    georeference: Georeference
    options: SceneOptions = SceneOptions()
    profile: Profile | None = None  # None has it read from the file

    @classmethod
    def of(cls, scene: Scene) -> Self:
        return cls(str(scene.path.absolute()), scene.georeference, scene.options, scene.profile)


class Source:
    """A member in use. Unless it is strict, it notes a failure and raises none."""

    def __init__(self, member: Member, strict: bool) -> None:
        self.path, self.georeference = Path(member.path), member.georeference
        self.strict, self._member = strict, member
        self.failure: str | None = None
        self._scene: Scene | None = None
        self._lock = threading.Lock()
        self.profile = member.profile or self.use(lambda scene: scene.profile) or _UNKNOWN

    def use(self, read: Callable[[Scene], T]) -> T | None:
        """None if the file fails. One that opens is tried again, as other blocks may be sound."""
        if self.failure and self._scene is None:
            return None
        try:
            return read(self._opened())
        except SkytallyError as error:
            if self.strict:
                raise
            self.failure = self.failure or str(error)
            return None
        finally:
            if self._scene:
                _note_use(self._scene)

    def close(self) -> None:
        if self._scene:
            with _open_lock:
                _open.pop(self._scene, None)
            self._scene.close()

    def _opened(self) -> Scene:
        with self._lock:
            if self._scene is None:
                scene, known = Scene(self.path, self._member.options), self._member.profile
                if scene.extent != self.georeference.extent or (
                    known and (scene.dtype, scene.planes) != (known.dtype, known.planes)
                ):
                    scene.close()
                    raise SkytallyError(f"{self.path} has changed since it was added.")
                self._scene = scene
            return self._scene


def _note_use(scene: Scene) -> None:
    """A scene that is closed keeps what it has learnt, and opens a handle when it is next read."""
    with _open_lock:
        _open[scene] = None
        _open.move_to_end(scene)
        for idle in islice(reversed(_open), _MOST_BUSY, _MOST_BUSY + 1):
            idle.keep_one_handle()
        if len(_open) > MOST_OPEN:
            _open.popitem(last=False)[0].close()


def group_by_kind(sources: Sequence[Source]) -> list[list[Source]]:
    """Scenes that can share a stretch and a search, finest first and otherwise in their order."""
    turns = {source: turn for turn, source in enumerate(sources)}
    kinds = []
    for same_size in _by_pixel_size(sources):
        by_type = defaultdict(list)
        for source in same_size:
            profile = source.profile
            # 8-bit colour is alike whichever bands hold it; raw values belong to their sensor.
            bands = () if profile.dtype == "uint8" else profile.bands.indexes
            by_type[profile.dtype, profile.planes, bands].append(source)
        alike = (kind for same_type in by_type.values() for kind in _by_gain(same_type))
        ordered = (sorted(kind, key=turns.__getitem__) for kind in alike)
        kinds += sorted(ordered, key=lambda kind: turns[kind[0]])
    return kinds


def _by_pixel_size(sources: Sequence[Source]) -> Iterator[list[Source]]:
    def size_of(source: Source) -> float:
        size = source.georeference.pixel_size
        return float((np.hypot(*source.georeference.steps.T) if size is None else size).max())

    group: list[Source] = []
    for source in sorted(sources, key=size_of):
        if group and size_of(source) > _SAME_SIZE * size_of(group[0]):
            yield group
            group = []
        group.append(source)
    yield group


def _by_gain(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """One data type can hold 11 bits or 16, and reflectance from 0 to 1 or to 10,000."""
    group: list[Source] = []
    brightest = 0.0
    for source in sorted(sources, key=lambda source: source.profile.usual_values):
        low, high = source.profile.usual_values
        if brightest > 0 and low > _OTHER_GAIN * brightest:
            yield group
            group = []
        group.append(source)
        brightest = max(brightest, high)
    yield group
