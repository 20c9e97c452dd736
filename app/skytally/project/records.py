"""Everything in a project but its objects: small records, filed by section and key."""

from typing import Annotated, Any

import shapely
from msgspec import Meta, Struct, field

from skytally.geo.georeference import Georeference
from skytally.raster.scene import SceneOptions

Share = Annotated[float, Meta(ge=0, le=1)]
NOWHERE = "POLYGON EMPTY"


def check_outlines(*outlines: str) -> None:
    if shapely.is_missing(shapely.from_wkt(outlines, on_invalid="ignore")).any():
        raise ValueError("an outline is not WKT")


class SceneRecord(Struct, frozen=True):
    path: str
    relative_path: str | None  # from the project's folder
    fingerprint: str
    options: SceneOptions
    georeference: Georeference = field(name="placement")
    cell: Annotated[int, Meta(ge=16)]  # the side of a sweep cell, in pixels


class Run(Struct, frozen=True):
    """A search for the classes that `thresholds` names. Ground is WKT in scene pixels.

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

    def __post_init__(self) -> None:
        check_outlines(self.area, self.visited, self.surveyed, self.obscured, self.visited_coarsely)

    def continues(self, earlier: "Run") -> bool:
        """Whether `earlier` is this same run, interrupted."""
        settings = (
            "model",
            "sha256",
            "resolution",
            "thorough",
            "pixel_size",
            "bands",
            "min_score",
            "area",
        )
        return not earlier.finished and all(
            getattr(self, s) == getattr(earlier, s) for s in settings
        )

    @property
    def searched_classes(self) -> list[str]:
        return [name for name in self.thresholds if name not in self.too_coarse_for]

    @property
    def is_import(self) -> bool:
        return not self.sha256


class Zone(Struct, frozen=True):
    name: str
    outline: str  # WKT in scene pixels

    def __post_init__(self) -> None:
        check_outlines(self.outline)


class Check(Struct, frozen=True):
    """A cell of the sweep that the analyst has vouched for."""

    classes: list[str]  # those that they were looking for
    outline: str  # the part of the cell in the area of interest

    def __post_init__(self) -> None:
        check_outlines(self.outline)


class AuditedGround(Struct, frozen=True):
    classes: list[str]
    outline: str

    def __post_init__(self) -> None:
        check_outlines(self.outline)


class DrawnCell(Struct, frozen=True, array_like=True):
    bounds: tuple[int, int, int, int]
    stratum: Annotated[int, Meta(ge=0, le=2)]
    counts: list[int]  # by class number, when the audit began


class AuditPlan(Struct, frozen=True):
    seed: int
    side: Annotated[int, Meta(ge=16)]
    sizes: list[int]  # cells in each stratum
    totals: list[int]  # by class number, when the audit began
    cells: list[DrawnCell]
    grounds: list[AuditedGround]  # what the cells were drawn from
    area: str | None = None  # the area of interest then
    done: int = 0

    def __post_init__(self) -> None:
        check_outlines(self.area or NOWHERE)


class Pairing(Struct, frozen=True):
    """A comparison with an earlier date, filed by the fingerprint of that date's scene."""

    path: str
    relative_path: str | None
    offset: tuple[float, float]
    verdicts: dict[str, bool]  # by "earlier id>later id": whether it is a real change
    current: bool = True


# The type of a key, and of a value, in each section.
SECTIONS: dict[str, tuple[Any, Any]] = {
    "scene": (str, SceneRecord),
    "run": (int, Run),
    "class": (int, str),  # only ever grows, as rows refer to it
    "listed": (str, bool),  # classes that the user brought in
    "colour": (str, Annotated[str, Meta(pattern=r"^#[0-9a-f]{6}$")]),
    "threshold": (str, Share),
    "note": (int, str),
    "checked": (int, Check),
    "obscured": (str, str),  # the ground that the user has "marked", and "cleared"
    "area": (str, str),
    "zone": (int, Zone),
    "audit": (str, AuditPlan),
    "comparison": (str, Pairing),
}

Records = dict[str, dict[Any, Any]]
# A value of None removes the record.
RecordChanges = dict[tuple[str, Any], Any]
