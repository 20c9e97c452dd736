"""One site on one date: a pixel grid with its imagery, objects and coverage."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import shapely
from msgspec.structs import replace
from numpy.typing import ArrayLike

from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, Indices, fit_boxes, to_corners
from skytally.geo.frames import PixelMap
from skytally.geo.georeference import Georeference
from skytally.geo.regions import holds, union, without_slivers
from skytally.project import features, scene_link
from skytally.project.caveats import list_caveats
from skytally.project.classes import Classes, Overrides, searches
from skytally.project.coverage import Coverage
from skytally.project.editing import Editor, checked_corners
from skytally.project.layout import Layout
from skytally.project.ledger import Ledger
from skytally.project.merge import RunRecorder
from skytally.project.objects import Objects, Status
from skytally.project.records import (
    Check,
    Grid,
    MapZone,
    Marks,
    RecordChanges,
    Records,
    Run,
    SceneRecord,
    SurveyRecord,
    Zone,
    next_key,
)
from skytally.project.state import OBJECTS, Change
from skytally.project.sweep import cell_numbers, sweep_cells, sweep_order
from skytally.project.zones import checked_zone, repaired, to_map_zone, zone_shapes
from skytally.raster.base import Raster
from skytally.vector.feature_table import FeatureTable

if TYPE_CHECKING:
    from skytally.project.project import Project

Watcher = Callable[[Pipeline], Iterable[TileResult]]


class Site(NamedTuple):
    """Scenes that lie together, whatever their dates."""

    name: str
    surveys: dict[str, "Survey"]  # by date, earliest first


class Survey:
    """One site on one date. Every geometry here is in the pixels of its `georeference`.

    Get one from `Project.surveys`, `Project.sites` or `Project.survey`.
    """

    def __init__(self, project: "Project", ledger: Ledger, number: int, layout: Layout) -> None:
        self.project, self.number, self.layout, self.name = project, number, layout, ""
        self._ledger, self._records, self._objects = ledger, ledger.records, ledger.objects
        self._classes = Classes(ledger)
        self._coverage: tuple[object, Coverage] | None = None

    def __repr__(self) -> str:
        return f"<Survey {self.label}>"

    @property
    def date(self) -> str:
        """In ISO 8601, or "" if it has none."""
        return self.layout.first.date

    @property
    def label(self) -> str:
        """Its site and its date, for people to read."""
        return f"{self.name} ({self.date})" if self.date else self.name

    @property
    def scenes(self) -> dict[int, SceneRecord]:
        """By number. Where they overlap, the first is on top."""
        return self.layout.scenes

    @property
    def georeference(self) -> Georeference:
        """Its pixel grid, which is the scene's own if it has one scene."""
        return self.layout.georeference

    @property
    def footprint(self) -> shapely.Geometry:
        """The ground that its scenes span."""
        return self.layout.footprint

    @property
    def cell(self) -> int:
        """The side of a sweep cell, in pixels."""
        return self.layout.first.cell

    @property
    def fingerprint(self) -> str:
        """Of its first scene."""
        return self.layout.first.fingerprint

    @property
    def grids(self) -> list[Grid]:
        """Those that an export of its objects may refer to. The last is the present one."""
        former = self._records.surveys[self.number].former_grids
        return [*former, Grid(self.fingerprint, self.georeference)]

    def open_scene(self) -> Raster:
        """Its imagery. A single scene raises if it is missing or has changed; a mosaic does not."""
        if len(self.scenes) == 1:
            return scene_link.open_scene(self.layout.first, self._ledger.path)
        return scene_link.open_mosaic(self.layout, self._ledger.path)

    def to_survey(self, points: Floats, other: "Survey") -> Floats:
        """The same places in another survey's pixels."""
        return PixelMap(self.georeference, other.georeference)(points)

    def square_metres(self, ground: shapely.Geometry) -> int | None:
        """The area of a geometry, or None if the pixel size is unknown."""
        size = self.georeference.pixel_size
        return None if size is None else round(float(ground.area * size.prod()))

    # Objects

    @property
    def holds(self) -> Flags:
        """By id: whether the object is of this survey."""
        return self._ledger.cached(
            "holds", [OBJECTS], lambda: self._objects.surveys == self.number, self.number
        )

    @property
    def ids(self) -> Indices:
        """Of its objects, whether they count or not."""
        return np.flatnonzero(self.holds & (self._objects.states != Status.GONE))

    def counted(self, overrides: Overrides = None) -> Flags:
        """By id: whether the object is of this survey and counts."""
        return self._classes.counted(overrides) & self.holds

    def counts(self, counted: Flags | None = None) -> dict[str, int]:
        """By class. One that has no objects and was surveyed nowhere is left out."""
        counted = self._classes.counted() if counted is None else counted
        return features.counts(self.project, [self], counted)

    def feature_table(self, *, rejected: bool = False, overrides: Overrides = None) -> FeatureTable:
        """The objects that count, frozen for an export."""
        return features.feature_tables(self.project, [self], rejected, overrides)[0]

    def corners_of(self, boxes: Floats) -> Floats:
        """The corners of boxes that are given as by `Project.boxes`."""
        return to_corners(boxes) / self.georeference.pixel_shape

    def add(self, shape: shapely.Geometry | ArrayLike, class_name: str) -> int:
        """Add a polygon in the survey's CRS, or four corners in its pixels. Returns the new id."""
        self._check_present()
        if isinstance(shape, shapely.Geometry):
            if not shape.area:
                raise SkytallyError("A box needs a polygon with an area.")
            in_pixels = shapely.transform(np.array([shape]), self.georeference.to_pixels)
            shape = fit_boxes(in_pixels, self.georeference.pixel_shape)
        corners = checked_corners(shape)
        if not self.georeference.extent.holds(corners.mean(axis=1))[0]:
            raise SkytallyError("The box lies outside the scene.")
        return Editor(self._ledger, self._classes).add(self.number, corners, class_name)

    # Runs and coverage

    @property
    def runs(self) -> list[Run]:
        """The searches of models, oldest first."""
        return list(self._own("runs", searches(self._ledger)).values())

    @property
    def coverage(self) -> Coverage:
        """Where each class has been surveyed. It is the same object until that changes."""
        marks = self._records.marks.get(self.number, Marks())
        inputs = self.footprint, self.runs, self.all_checks, marks
        known = self._coverage
        if known is None or known[0] != inputs:
            known = self._coverage = inputs, Coverage(*inputs)
        return known[1]

    def surveyed(self, *class_names: str) -> shapely.Geometry:
        """The ground surveyed for any of these classes, or for any at all."""
        return self.coverage.surveyed(*class_names)

    def searched_classes(self) -> list[str]:
        """Those whose absence means something, somewhere."""
        classes = self._classes.names
        surveyed = self.coverage.surveyed_classes(classes)
        return [name for name in classes if name in surveyed]

    def caveats(self) -> list[str]:
        """Reasons why its count may fall short."""
        return list_caveats(self.coverage, self.runs, self._classes.names)

    def recorder(
        self,
        pipeline: Pipeline,
        thresholds: Mapping[str, float] | None = None,
        after: RunRecorder | None = None,
    ) -> RunRecorder:
        """Takes a pipeline's results in batches. They join the undo step of the run `after`."""
        self._check_present()
        return RunRecorder(self._ledger, self, pipeline, thresholds, after)

    def record(
        self,
        pipeline: Pipeline,
        watch: Watcher = iter,
        thresholds: Mapping[str, float] | None = None,
    ) -> None:
        """Run `pipeline` and merge what it finds, as one step to undo."""
        if error := self.recorder(pipeline, thresholds).add_all(watch(pipeline)):
            raise error

    def blank_copy(self) -> "Survey":
        """Its scenes on the same grid, in a project in memory that holds nothing else."""
        scenes = {
            n: replace(s, path=str(scene_link.find_file(s, self._ledger.path) or s.path))
            for n, s in self.scenes.items()
        }
        records = Records(scenes, {self.number: SurveyRecord(1, self.georeference)})
        return type(self.project)(Ledger(Objects(), records)).survey

    def mark_obscured(
        self, shape: shapely.Geometry, obscured: bool = True, *, pixels: bool = False
    ) -> None:
        """Say that a polygon's ground cannot be seen, or that it can, whatever any run finds.

        The polygon is in the survey's CRS or, with `pixels`, in its pixels.
        """
        shape = repaired(shape)
        if not pixels:
            shape = repaired(shapely.transform(shape, self.georeference.to_pixels))
        ground = union(shape & self.footprint)
        if not ground:
            raise SkytallyError("The polygon covers none of the scene.")
        marks = self._records.marks.get(self.number, Marks())
        marked, cleared = shapely.from_wkt([marks.marked, marks.cleared])
        if obscured:
            title, marks = "Mark obscured", Marks((marked | ground).wkt, (cleared - ground).wkt)
        else:
            title, marks = "Unmark obscured", Marks((marked - ground).wkt, (cleared | ground).wkt)
        self._edit(Change(title, records={("marks", self.number): marks}))

    # The job's zones and area, as they lie here

    @property
    def zones(self) -> dict[int, Zone]:
        """By number: the job's zones, or in a job of several sites those that reach this one."""

        def zones() -> dict[int, Zone]:
            own = self._records.zones
            shapes = self._placed(own, everywhere=len(self.project.sites) == 1)
            return {key: Zone(own[key].name, shapes[key].wkt) for key in sorted(shapes)}

        return self._ledger.cached(f"zones {self.number}", ["zones", "surveys"], zones)

    @property
    def area(self) -> shapely.Geometry | None:
        """The job's area of interest. It is None without one, and empty if it lies elsewhere."""

        def area() -> shapely.Geometry | None:
            parts = list(self._placed(self._records.area).values())
            if not self._records.area:
                return None
            return parts[0] if len(parts) == 1 else union([shapely.Polygon(), *parts])

        return self._ledger.cached(f"area {self.number}", ["area", "surveys"], area)

    def add_zones(self, zones: Iterable[Zone]) -> None:
        """Add zones to the job, from outlines in this survey's pixels."""
        self.project.add_zones(to_map_zone(zone, self.georeference, self.number) for zone in zones)

    def set_area(self, area: shapely.Geometry | None) -> None:
        """Replace the part of the job's area of interest that is at this site."""
        parts = self._records.area
        own = self._placed(parts, everywhere=len(self.project.sites) == 1)
        changes: RecordChanges = {("area", key): None for key in own}
        if area is not None and not area.is_empty:
            part = to_map_zone(Zone("", repaired(area).wkt), self.georeference, self.number)
            changes["area", min(own, default=next_key(parts))] = checked_zone(part)
        self._edit(Change("Area", records=changes))

    # The sweep

    @property
    def checks(self) -> dict[int, Check]:
        """By the number of the sweep cell."""
        return {check.cell: check for check in self._own_checks.values() if check.cell is not None}

    @property
    def all_checks(self) -> list[Check]:
        """With those that were made on a former grid, and fit no cell of this one."""
        return list(self._own_checks.values())

    @property
    def checked_cells(self) -> set[int]:
        """The numbers of the sweep cells that the analyst has vouched for."""
        return set(self.checks)

    def classes_to_sweep(self) -> list[str]:
        """Those that checking a cell vouches for."""
        return [name for name in self._classes.names if name not in self.coverage.too_coarse_for]

    def cells_to_sweep(self) -> list[int]:
        """The numbers of the cells that are worth a look, in the order of the sweep."""
        area = self.area
        if area is not None:
            return sweep_order(self, area & self.footprint) if area else []
        return sweep_order(self, (self.runs and self.surveyed()) or self.footprint)

    def mark_checked(self, cells: Iterable[int], checked: bool = True) -> None:
        """Vouch for these sweep cells, within the area of interest, for the present classes.

        That accepts the boxes that count there, so that no later run alters them.
        """
        objects, numbers = self._objects, list(dict.fromkeys(map(int, cells)))
        bounds, area = sweep_cells(self), self.area
        for number in numbers:
            if not 0 <= number < len(bounds):
                raise SkytallyError(f"Cells are numbered 0 to {len(bounds) - 1}, not {number}.")
        ids = np.flatnonzero(checked & self.counted() & (objects.states == Status.DETECTED))
        ids = ids[np.isin(cell_numbers(self, objects.x[ids], objects.y[ids]), numbers)]
        if area is not None:
            ids = ids[holds(area, objects.x[ids], objects.y[ids])]
        rows = objects.get(ids)
        rows["status"] = Status.ACCEPTED

        ground = self.footprint if area is None else self.footprint & area
        boxes = {number: shapely.box(*bounds[number]) for number in numbers}
        keys = {check.cell: key for key, check in self._own_checks.items()}
        classes, fresh = self.classes_to_sweep(), next_key(self._records.checks)
        changes = RecordChanges() if checked else self._without_former_checks(list(boxes.values()))
        for place, (number, box) in enumerate(boxes.items()):
            check = Check(classes, union(box & ground).wkt, self.number, number)
            changes["checks", keys.get(number, fresh + place)] = check if checked else None
        self._edit(Change("Mark cell", ids, rows, changes))

    def _without_former_checks(self, cells: list[shapely.Geometry]) -> RecordChanges:
        changes = RecordChanges()
        for key, check in self._own_checks.items():
            if check.cell is None:
                left = without_slivers(shapely.from_wkt(check.outline) - union(cells))
                kept = Check(check.classes, left.wkt, self.number, None)
                changes["checks", key] = kept if left else None
        return changes

    @property
    def _own_checks(self) -> dict[int, Check]:
        return self._own("checks", self._records.checks)

    def _own(self, section: str, records: Mapping[int, Any]) -> dict[int, Any]:
        """Its share of a section. All surveys' shares are sorted out at once."""

        def share_out() -> dict[int, dict[int, Any]]:
            shares: dict[int, dict[int, Any]] = defaultdict(dict)
            for key, record in records.items():
                shares[record.survey][key] = record
            return shares

        return self._ledger.cached(f"{section} by survey", [section], share_out).get(
            self.number, {}
        )

    def _placed(
        self, zones: Mapping[int, MapZone], everywhere: bool = False
    ) -> dict[int, shapely.Geometry]:
        shapes = zone_shapes(list(zones.values()), self.georeference, self.number)
        near = everywhere | shapely.intersects(shapes, shapely.box(*self.georeference.extent))
        return {key: shape for key, shape, so in zip(zones, shapes, near, strict=True) if so}

    def _check_present(self) -> None:
        if self not in self.project.surveys:
            raise SkytallyError(f"{self.label} is no longer in the project.")

    def _edit(self, change: Change) -> None:
        self._check_present()
        self._ledger.edit(change)
