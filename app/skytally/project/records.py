"""Everything in a project but its objects: small records, filed by section and key."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import shapely
from msgspec import Meta, Struct, field

from skytally.geo.georeference import Georeference
from skytally.raster.base import Profile
from skytally.raster.scene import SceneOptions

Share = Annotated[float, Meta(ge=0, le=1)]
Side = Annotated[int, Meta(ge=16)]
NOWHERE = "POLYGON EMPTY"
UNDATED = ""


def file_name(path: str) -> str:
    """Of a path that may have been stored on another system."""
    return path.replace("\\", "/").rpartition("/")[2]


def check_outlines(*outlines: str) -> None:
    if shapely.is_missing(shapely.from_wkt(outlines, on_invalid="ignore")).any():
        raise ValueError("an outline is not WKT")


class SceneRecord(Struct, frozen=True):
    """A raster file of the project."""

    path: str
    relative_path: str | None  # from the project's folder
    fingerprint: str
    options: SceneOptions
    georeference: Georeference = field(name="placement")
    cell: Side = 512  # the side of a sweep cell, in pixels
    date: str = UNDATED
    survey: int = 1
    profile: Profile | None = None
    # Its valid pixels, roughly. Measured only where it overlaps another scene.
    outline: str | None = None

    def __post_init__(self) -> None:
        if self.outline is not None:
            check_outlines(self.outline)

    @property
    def name(self) -> str:
        return file_name(self.path)


def both_names(first: SceneRecord, second: SceneRecord) -> str:
    """For a message: with their folders, if their names are the same."""
    if first.name == second.name:
        return f"{first.path} and {second.path}"
    return f"{first.name} and {second.name}"


class Grid(Struct, frozen=True):
    """What an export's baselines refer to."""

    fingerprint: str
    georeference: Georeference


class SurveyRecord(Struct, frozen=True):
    site: int
    georeference: Georeference
    former_grids: list[Grid] = []  # that its objects had before scenes came or went


class Run(Struct, frozen=True):
    """A search of one survey for the classes that `thresholds` names. Outlines are in its pixels.

    An import is filed as a run that searched nothing, and so is a run that was undone.
    """

    model: str
    sha256: str = ""
    terms: str = ""
    thresholds: dict[str, Share] = {}
    resolution: float | None = None
    thorough: bool = False
    pixel_size: tuple[float, ...] = ()
    bands: tuple[int, ...] = ()
    min_score: float = field(name="floor", default=0.0)
    device: str = ""
    started: str = ""
    finished: bool = True
    too_coarse_for: list[str] = []
    warning: str | None = None
    area: str = NOWHERE
    visited: str = NOWHERE
    surveyed: str = NOWHERE
    obscured: str = NOWHERE
    visited_coarsely: str = NOWHERE
    survey: int = 1
    split_from: int | None = None  # the run whose place in the order it shares

    def __post_init__(self) -> None:
        check_outlines(*(getattr(self, name) for name in RUN_OUTLINES))

    def is_resumed_by(self, later: "Run", area: shapely.Geometry) -> bool:
        """Whether this run was interrupted, and `later` over `area` is the same again."""
        if self.finished or not self.is_like(later):
            return False
        return bool((shapely.from_wkt(self.area) ^ area).area <= 0.02 * area.length)

    def is_like(self, other: "Run") -> bool:
        """Whether the two would find the same objects in the same pixels."""
        settings = "model", "sha256", "resolution", "thorough", "bands", "min_score"
        return all(getattr(self, name) == getattr(other, name) for name in settings) and all(
            math.isclose(own, theirs, rel_tol=0.01)
            for own, theirs in zip(self.pixel_size, other.pixel_size, strict=False)
        )

    @property
    def searched_classes(self) -> list[str]:
        return [name for name in self.thresholds if name not in self.too_coarse_for]

    @property
    def is_import(self) -> bool:
        return not self.sha256


RUN_OUTLINES = ("area", "visited", "surveyed", "obscured", "visited_coarsely")


class Zone(Struct, frozen=True):
    """A zone as one survey sees it."""

    name: str
    outline: str  # WKT in the survey's pixels

    def __post_init__(self) -> None:
        check_outlines(self.outline)


class MapZone(Struct, frozen=True):
    """A zone, or a part of the area of interest, in map coordinates."""

    name: str
    outline: str  # WKT in `crs`, or else in the coordinates of a scene that has none
    crs: str | None
    survey: int | None = None  # without a CRS: the one that it was drawn on

    def __post_init__(self) -> None:
        check_outlines(self.outline)


class Check(Struct, frozen=True):
    """A cell of the sweep that the analyst has vouched for."""

    classes: list[str]  # those that they were looking for
    outline: str  # the part of the cell in the area of interest
    survey: int
    cell: int | None  # None for a cell of a former grid

    def __post_init__(self) -> None:
        check_outlines(self.outline)


class Marks(Struct, frozen=True):
    """Where the analyst has said that a survey is obscured, and where that it is not."""

    marked: str = NOWHERE
    cleared: str = NOWHERE

    def __post_init__(self) -> None:
        check_outlines(self.marked, self.cleared)


class AuditedGround(Struct, frozen=True):
    classes: list[str]
    outline: str
    survey: int

    def __post_init__(self) -> None:
        check_outlines(self.outline)


class DrawnCell(Struct, frozen=True, array_like=True):
    bounds: tuple[int, int, int, int]
    stratum: Annotated[int, Meta(ge=0, le=2)]
    counts: list[int]  # by class number, when the audit began
    survey: int = 1


class AuditPlan(Struct, frozen=True):
    seed: int
    sides: dict[int, Side]  # of the cells, by survey
    sizes: list[int]  # cells in each stratum
    totals: list[int]  # by class number, when the audit began
    cells: list[DrawnCell]
    grounds: list[AuditedGround]  # what the cells were drawn from
    areas: dict[int, str] | None = None  # the area of interest then, by survey
    done: int = 0

    def __post_init__(self) -> None:
        check_outlines(NOWHERE, *(self.areas or {}).values())


class Pairing(Struct, frozen=True):
    """A survey's comparison with an earlier one: of this project, or of the project at `path`."""

    path: str | None
    relative_path: str | None
    offset: tuple[float, float]
    verdicts: dict[str, bool]  # by "earlier id>later id": whether it is a real change
    current: bool = True
    survey: int = 1
    earlier: int | None = None


class Records(Struct):
    """Each attribute is a section of the file."""

    scenes: dict[int, SceneRecord] = {}
    surveys: dict[int, SurveyRecord] = {}
    unreadable: dict[str, str] = {}  # by path: why it was left out
    runs: dict[int, Run] = {}
    classes: dict[int, str] = {}  # only ever grows, as rows refer to it
    listed: dict[str, bool] = {}  # classes that the user brought in
    colours: dict[str, Annotated[str, Meta(pattern=r"^#[0-9a-f]{6}$")]] = {}
    thresholds: dict[str, Share] = {}
    notes: dict[int, str] = {}
    checks: dict[int, Check] = {}
    marks: dict[int, Marks] = {}  # by survey
    area: dict[int, MapZone] = {}
    zones: dict[int, MapZone] = {}
    audits: dict[int, AuditPlan] = {}
    comparisons: dict[str, Pairing] = {}


# By section and key. A value of None removes the record.
RecordChanges = dict[tuple[str, Any], Any]


def next_key(section: Mapping[int, Any]) -> int:
    return max(section, default=0) + 1
