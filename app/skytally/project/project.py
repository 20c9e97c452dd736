"""A whole job: its scenes, objects and edits, and the file that holds them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import shapely
from msgspec.structs import asdict, replace
from numpy.typing import ArrayLike

from skytally._util.files import check_not_input
from skytally._util.words import listing
from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, Indices
from skytally.geo.georeference import Measures
from skytally.project import features, scene_link
from skytally.project.classes import Classes, Overrides, check_threshold, searches
from skytally.project.coverage import Coverage
from skytally.project.editing import Editor, Ids
from skytally.project.history import History
from skytally.project.import_job import Import, plan_import
from skytally.project.ledger import Ledger
from skytally.project.lock import acquire_lock
from skytally.project.objects import Objects, Status, by_survey
from skytally.project.records import (
    AuditPlan,
    MapZone,
    Pairing,
    RecordChanges,
    Records,
    Run,
    SceneRecord,
    next_key,
)
from skytally.project.scene_index import SceneIndex, SceneKeys
from skytally.project.scenes import Delivery, SceneBatch, checked_date, read_scenes
from skytally.project.state import Change
from skytally.project.store import Store
from skytally.project.survey import Site, Survey
from skytally.project.zones import checked_zone
from skytally.raster.scene import Scene, SceneOptions
from skytally.vector.feature_table import FeatureTable, to_frame
from skytally.vector.formats import Export, find_format

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_MADE_BY_RUNS = {"scenes", "surveys", "unreadable", "runs", "classes"}


class Project:
    """A job: scenes of any number of sites and dates, and the objects found in them.

    Make one with `Project.create`, or open one with `Project.open`. Each edit is one step to
    undo, and is in the file when the call returns. Ids, classes, thresholds and zones belong to
    the whole job. Whatever is measured in pixels belongs to a `Survey`: one site on one date.

    Attributes:
        history: The steps to undo and redo, and change events.
        columns: Every object as read-only numpy columns, indexed by id.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._records = ledger, ledger.records
        self._classes = Classes(ledger)
        self._editor = Editor(ledger, self._classes)
        self._index = SceneIndex(self, ledger)
        self.history = History(ledger)
        self.columns: Objects = ledger.objects

    # The file

    @classmethod
    def create(
        cls,
        scene: Scene | SceneBatch | Delivery,
        path: str | Path | None = None,
        *,
        date: str | None = None,
        options: SceneOptions | None = None,
        dates: Mapping[Path, str] | None = None,
        lock: bool = False,
    ) -> Self:
        """Make a project that has no objects yet.

        Args:
            scene: A raster, a folder of rasters, or a list of either.
            path: The file to write. Without it, the project lives in memory until `save_as`.
            date, options, dates: As for `read_scenes`.
            lock: Keep other programs from changing the file until `close`.
        """
        project = cls(Ledger(Objects(), Records()))
        if isinstance(scene, Scene):
            scene = SceneBatch([scene_link.describe(scene, None)])
        elif not isinstance(scene, SceneBatch):
            scene = project.read_scenes(scene, date=date, options=options, dates=dates)
        project._index.add(scene)
        if path is not None:
            project.save_as(path, lock=lock)
        return project

    @classmethod
    def open(cls, path: str | Path, *, lock: bool = False) -> Self:
        """Open a `.skytally` file. With `lock`, no other program can change it until `close`."""
        path = Path(path).absolute()
        with ExitStack() as undo:
            store = undo.enter_context(closing(Store(path)))
            held = acquire_lock(path) if lock else None
            if held:
                undo.callback(held.release)
            rows, records = store.read()
            ledger = Ledger(Objects(rows), records, store)
            if held:
                ledger.lock(held)
            undo.pop_all()
        return cls(ledger)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file. The project can still be read, but takes no more edits."""
        self._ledger.close()

    @property
    def path(self) -> Path | None:
        """The project's file, or None while it lives in memory."""
        return self._ledger.path

    def save_as(self, path: str | Path, *, overwrite: bool = False, lock: bool = False) -> None:
        """Write the project to a new file, where all later edits go."""
        path = Path(path).absolute()
        if self.path and path.resolve() == self.path.resolve():
            return
        moved, inputs = RecordChanges(), []
        for number, scene in self.scenes.items():
            place = scene_link.find_file(scene, self.path) or Path(scene.path)
            relative = scene_link.relative_path(place, path)
            moved["scenes", number] = replace(scene, path=str(place), relative_path=relative)
            inputs.append(place)
        check_not_input(path, inputs)
        self._ledger.save_as(path, moved, overwrite, lock)

    @property
    def has_edits(self) -> bool:
        """Whether it holds anything that running a model again would not bring back."""
        sections = asdict(self._records)
        return any(sections[name] for name in sections.keys() - _MADE_BY_RUNS) or bool(
            (self.columns.states > Status.DETECTED).any()
        )

    def undo(self) -> bool:
        """Take back the last step. Returns whether there was one."""
        return self._ledger.step(self._ledger.undo_stack, self._ledger.redo_stack) is not None

    def redo(self) -> bool:
        """Do again the last step that was undone. Returns whether there was one."""
        return self._ledger.step(self._ledger.redo_stack, self._ledger.undo_stack) is not None

    # Scenes, sites and dates

    @property
    def scenes(self) -> dict[int, SceneRecord]:
        """By number. Each has a `name`, a `path` and a `date`."""
        return dict(sorted(self._records.scenes.items()))

    @property
    def unreadable(self) -> dict[str, str]:
        """By path: why a scene could not be added or searched."""
        return dict(self._records.unreadable)

    @property
    def dates(self) -> list[str]:
        """In ISO 8601, earliest first. Undated scenes have the date ""."""
        return sorted({survey.date for survey in self.surveys})

    @property
    def sites(self) -> list[Site]:
        """The places of the job. Each has a `name`, and its `surveys` by date."""
        return self._index.sites

    @property
    def surveys(self) -> list[Survey]:
        """Every site on every date that shows it, by date and then by site."""
        return self._index.surveys

    @property
    def survey(self) -> Survey:
        """The only survey. Raises if the job has several sites or dates."""
        if len(self.surveys) > 1:
            raise SkytallyError(
                "The project has several sites or dates. Choose one of project.surveys for this."
            )
        return self.surveys[0]

    def surveys_on(self, date: str | None) -> list[Survey]:
        """Those of one date, or with None all. Raises if the job lacks that date."""
        if date is None:
            return self.surveys
        wanted = checked_date(date)
        if surveys := [survey for survey in self.surveys if survey.date == wanted]:
            return surveys
        known = listing([each or "undated" for each in self.dates])
        raise SkytallyError(f"No scene has the date {date or 'undated'}. Choose from: {known}.")

    def survey_of(self, object_id: int) -> Survey:
        """The survey in whose pixels an object lies."""
        return self._index.by_number[int(self._editor.rows(object_id)[1]["survey"][0])]

    def read_scenes(
        self,
        delivery: Delivery,
        *,
        date: str | None = None,
        options: SceneOptions | None = None,
        dates: Mapping[Path, str] | None = None,
        relink: bool = False,
    ) -> SceneBatch:
        """The slow half of `add_scenes`, which changes nothing and may run on any thread.

        Args:
            delivery: A raster, a folder of rasters, or a list of either.
            date: The date of the scenes that state none. If all state one, it replaces theirs.
                A scene that has a date in the project keeps it.
            options: Their pixel size, CRS or bands, in place of what the files say.
            dates: The dates of single scenes, by path.
            relink: Take a scene of the project whose file has changed.

        Raises:
            SkytallyError: If no scene can be read, or scenes show one place differently and are
                not known to be of one day.
        """
        return read_scenes(self.scenes, self.path, delivery, date, options, dates, relink)

    def add_scenes(
        self,
        delivery: SceneBatch | Delivery,
        *,
        date: str | None = None,
        options: SceneOptions | None = None,
    ) -> list[int]:
        """Add rasters or folders of them, as for `read_scenes`. Returns the new scenes' numbers.

        A scene that the project has already is not added again. One that cannot be read is listed
        in `unreadable`.
        """
        if not isinstance(delivery, SceneBatch):
            delivery = self.read_scenes(delivery, date=date, options=options)
        return self._index.add(delivery)

    def remove_scenes(self, scenes: SceneKeys, *, discard_corrections: bool = False) -> None:
        """Take scenes out, with the objects that only they show. Give numbers, names or paths.

        Raises if that would lose corrections, unless `discard_corrections` is set.
        """
        self._index.remove(scenes, discard_corrections)

    def set_date(self, scenes: SceneKeys, date: str) -> None:
        """Move scenes to another date, with their objects, corrections and coverage.

        Raises if that date has a different picture of the same ground.
        """
        self._index.set_date(scenes, checked_date(date))

    def relink_scene(
        self, number: int, path: str | Path | None = None, options: SceneOptions | None = None
    ) -> None:
        """Take the file at `path` for a scene that has moved or changed, or give it new options."""
        self._index.relink(number, None if path is None else Path(path), options)

    def missing_scenes(self) -> dict[int, SkytallyError]:
        """By number: the scenes whose files are not to be found."""
        lost = (p for p in self.scenes.items() if not scene_link.find_file(p[1], self.path))
        return {number: scene_link.SceneMissing(scene) for number, scene in lost}

    # Classes, and what counts

    @property
    def classes(self) -> list[str]:
        """Those of the models that were run, the user's own, and any other with an object."""
        return self._classes.names

    @property
    def class_table(self) -> list[str]:
        """The name of each number in `columns.classes`."""
        return self._classes.table

    @property
    def colours(self) -> dict[str, str]:
        """By class, as #rrggbb."""
        return self._classes.colours

    @property
    def thresholds(self) -> dict[str, float]:
        """By class: the user's, or else that of the last model to search for it."""
        return self._classes.thresholds

    def thresholds_in_use(self, overrides: Overrides = None) -> dict[str, list[float]]:
        """A class has several while it has no threshold of the user's, and boxes of two models."""
        return self._classes.thresholds_in_use(overrides)

    def limits(self, overrides: Overrides = None) -> Floats:
        """By id: the least score that counts. `overrides` tries other thresholds."""
        return self._classes.limits(overrides)

    def counted(self, overrides: Overrides = None) -> Flags:
        """By id: whether the object counts. `overrides` tries other thresholds."""
        return self._classes.counted(overrides)

    def counts(self, date: str | None = None, counted: Flags | None = None) -> dict[str, int]:
        """By class, over all sites. A job of several dates needs `date`.

        A class that has no objects and was surveyed nowhere has no count, and is left out.
        """
        surveys = self.surveys_on(date)
        if len({survey.date for survey in surveys}) > 1:
            raise SkytallyError("The project has several dates. Say which one to count.", "date")
        return features.counts(self, surveys, self.counted() if counted is None else counted)

    def counts_by_date(self, overrides: Overrides = None) -> dict[str, dict[str, int]]:
        """By date, and then as `counts`."""
        return {date: self.counts(date, self.counted(overrides)) for date in self.dates}

    def caveats(self, date: str | None = None) -> list[str]:
        """Reasons why a count may fall short."""
        return features.caveats(self, self.surveys_on(date))

    def add_class(self, name: str) -> None:
        """List a class that no model finds."""
        self._ledger.edit(Change("Add class", records=self._classes.number(name)[1]))

    def set_colour(self, class_name: str, colour: str) -> None:
        """Give a class a colour, as #rrggbb."""
        if not re.fullmatch("#[0-9a-f]{6}", colour.lower()):
            raise SkytallyError(f"A colour has the form #rrggbb, unlike {colour!r}.")
        self._edit_records("Change colour", "colours", {class_name: colour.lower()})

    def set_thresholds(self, thresholds: Mapping[str, float]) -> None:
        """Set the least score that counts, by class."""
        if unknown := set(thresholds) - set(self.classes):
            raise SkytallyError(
                f"There is no class {min(unknown)!r}. Choose from: {', '.join(self.classes)}."
            )
        checked = {name: check_threshold(value) for name, value in thresholds.items()}
        self._edit_records("Threshold", "thresholds", checked)

    # Objects

    def objects(
        self, *, rejected: bool = False, crs: str | None = None, date: str | None = None
    ) -> "GeoDataFrame":
        """The objects that count, with the fields of an export.

        Args:
            rejected: Include the rejected objects too.
            crs: By default the scenes' own, or WGS 84 if the sites differ in theirs.
            date: Only the objects of this date.
        """
        return to_frame(self.feature_tables(date, rejected=rejected), crs)

    def feature_tables(
        self, date: str | None = None, rejected: bool = False, overrides: Overrides = None
    ) -> list[FeatureTable]:
        """The objects that count, frozen so that any thread can write them: a table a survey."""
        return features.feature_tables(self, self.surveys_on(date), rejected, overrides)

    def provenance(self, date: str | None = None) -> dict[str, Any]:
        """How the results were made, as an export records it."""
        return features.provenance(self, self.surveys_on(date), None)

    @property
    def runs(self) -> list[Run]:
        """The searches of models, oldest first. Each is of one survey."""
        return list(searches(self._ledger).values())

    def models(self, ids: Indices) -> np.ndarray:
        """The id of the model that found each of these objects, or None."""
        names = [None, *(run.model or None for run in self._records.runs.values())]
        return np.array(names, dtype=object)[self.columns.runs[ids]]

    @property
    def notes(self) -> Mapping[int, str]:
        """By id."""
        return self._records.notes

    def note(self, object_id: int) -> str:
        """An object's note, or ""."""
        return self._records.notes.get(object_id, "")

    def set_note(self, ids: Ids, text: str) -> None:
        """Give objects a note, or with "" take theirs away."""
        chosen = self._editor.rows(ids)[0].tolist()
        self._edit_records("Note", "notes", dict.fromkeys(chosen, text or None))

    def accept(self, ids: Ids) -> None:
        """Vouch for objects, which then count at any threshold and outlast any run."""
        self._editor.accept(ids, "Accept", {})

    def reject(self, ids: Ids) -> None:
        """Say that boxes are false. They no longer count, and no run brings them back."""
        self._editor.set_rejected(ids, True)

    def restore(self, ids: Ids) -> None:
        """Take back a rejection: each object is again what it was before."""
        self._editor.set_rejected(ids, False)

    def move(self, ids: Ids, right: float, down: float) -> None:
        """Move boxes by this many pixels."""
        chosen, rows = self._editor.rows(ids)
        self.reshape(chosen, rows["corners"] + [right, down], "Move")

    def rotate(self, ids: Ids, degrees: float) -> None:
        """Turn boxes clockwise on the map, each about its own centre."""
        chosen, _ = self._editor.rows(ids)
        self.set_boxes(chosen, self.boxes(chosen) + np.radians([0, 0, 0, 0, degrees]), "Rotate")

    def resize(self, ids: Ids, length: float = 1.0, width: float = 1.0) -> None:
        """Scale boxes by these factors, each about its own centre."""
        chosen, _ = self._editor.rows(ids)
        self.set_boxes(chosen, self.boxes(chosen) * np.array([1, 1, length, width, 1]), "Resize")

    def boxes(self, ids: Indices) -> Floats:
        """Rows of x, y, length, width and angle, in pixels that have been made square."""
        return self._editor.boxes(ids)

    def measure(self, ids: Indices, *, exact: bool = True) -> Measures:
        """Lengths and widths in metres, and azimuths. Without `exact` they are fit for sorting."""
        corners, measures = self.columns.rows["corners"][ids], np.full((3, len(ids)), np.nan)
        for number, own in by_survey(self.columns.surveys[ids]):
            if survey := self._index.by_number.get(number):
                measures[:, own] = survey.georeference.measure(corners[own], exact=exact)
        return Measures(*measures)

    def set_boxes(self, ids: Indices, boxes: Floats, title: str) -> None:
        """Reshape objects to rows like those of `boxes`. `title` names the step to undo."""
        self.reshape(ids, self._editor.corners(ids, boxes), title)

    def reshape(self, ids: Ids, corners: ArrayLike, title: str = "Reshape") -> None:
        """Give objects new corners: (N, 4, 2), each in the pixels of its own survey."""
        self._editor.reshape(ids, corners, title)

    def duplicate(self, ids: Ids) -> list[int]:
        """Put a copy beside each box, as the next car in a row would lie. Returns the new ids."""
        return self._editor.duplicate(ids)

    def set_class(self, ids: Ids, class_name: str) -> None:
        """Give objects another class, which may be a new one."""
        self._editor.set_class(ids, class_name)

    # Zones, the area, audits and comparisons

    @property
    def zones(self) -> dict[int, MapZone]:
        """By number. Each has a `name`, and an `outline` as WKT in its `crs`."""
        return dict(sorted(self._records.zones.items()))

    def add_zones(self, zones: Iterable[MapZone]) -> None:
        """Add zones in map coordinates. An outline that crosses itself is repaired."""
        numbered = enumerate(map(checked_zone, zones), start=next_key(self._records.zones))
        self._edit_records("Add zones", "zones", dict(numbered))

    def rename_zone(self, number: int, name: str) -> None:
        """Give a zone another name."""
        renamed = replace(self._records.zones[number], name=name)
        self._edit_records("Rename zone", "zones", {number: renamed})

    def remove_zones(self, numbers: Iterable[int]) -> None:
        """Take zones out. Their objects stay."""
        self._edit_records("Remove zones", "zones", dict.fromkeys(numbers))

    def set_area(self, area: Iterable[MapZone] | None) -> None:
        """Set the job's area of interest to these polygons, or with None clear it."""
        parts = dict(enumerate(map(checked_zone, area or []), start=1))
        self._edit_records("Area", "area", dict.fromkeys(self._records.area) | parts)

    @property
    def audits(self) -> Mapping[int, AuditPlan]:
        """The stored state of each date's audit. `Audit` reads it."""
        return self._records.audits

    def save_audits(
        self, title: str, plans: Mapping[int, AuditPlan | None], accepted: Ids = ()
    ) -> None:
        """For `Audit`: store or drop plans, and accept objects, as one step."""
        self._editor.accept(accepted, title, {("audits", key): p for key, p in plans.items()})

    @property
    def comparisons(self) -> Mapping[str, Pairing]:
        """The stored offsets and verdicts of comparisons. `Comparison` reads them."""
        return self._records.comparisons

    def save_comparisons(self, title: str, pairings: Mapping[str, Pairing]) -> None:
        """For `Comparison`: store offsets and verdicts, as one step."""
        self._edit_records(title, "comparisons", pairings)

    # Files of objects

    def plan_import(
        self,
        path: str | Path,
        *,
        class_field: str | None = None,
        class_name: str | None = None,
        layer: str | None = None,
        absent: str | None = None,
        date: str | None = None,
    ) -> Import:
        """The slow half of `import_boxes`, which changes nothing and may run on any thread."""
        settings = class_field, class_name, layer, absent, date
        return plan_import(self, self._ledger, Path(path), *settings)

    def import_boxes(
        self,
        source: str | Path | Import,
        *,
        class_field: str | None = None,
        class_name: str | None = None,
        layer: str | None = None,
        absent: str | None = None,
        date: str | None = None,
    ) -> list[int]:
        """Add a file's boxes, or apply the edits made to an export of this project.

        Args:
            source: A vector file in any CRS.
            class_field: The field that holds the class, if it has an unusual name.
            class_name: One class for every box.
            layer: The layer to read, if the file has several.
            absent: What to do with boxes that an export lacks, if it may be a subset: "reject",
                "keep", or "inside" to reject only those among the boxes that it has.
            date: The date of boxes that state none, in a job of several dates.

        Returns:
            The ids of the boxes that were added or changed.
        """
        if not isinstance(source, Import):
            settings = class_field, class_name, layer, absent, date
            source = plan_import(self, self._ledger, Path(source), *settings)
        self._ledger.edit(source.change)
        return source.change.ids.tolist()

    def export(
        self,
        path: str | Path,
        *,
        format: str | None = None,
        crs: str | None = None,
        points: bool = False,
        rejected: bool = False,
        overwrite: bool = False,
        date: str | None = None,
    ) -> list[str]:
        """Write the objects that count as a vector file.

        Args:
            path: The file. Its extension chooses the format, unless `format` does.
            crs, rejected, date: As for `objects`. GeoJSON and KML are always in WGS 84.
            points: Write centre points in place of boxes.
            overwrite: Replace a file that is already there.

        Returns:
            What the user should know about the file.
        """
        path = Path(path)
        export = Export(path, find_format(format or path.suffix), crs, points, overwrite)
        return export.write(self.feature_tables(date, rejected=rejected))

    # Shorthands for a job of one site and one date

    @property
    def scene(self) -> SceneRecord:
        """The first scene of the only survey."""
        return self.survey.layout.first

    @property
    def coverage(self) -> Coverage:
        """`Survey.coverage` of the only survey."""
        return self.survey.coverage

    @property
    def checked_cells(self) -> set[int]:
        """`Survey.checked_cells` of the only survey."""
        return self.survey.checked_cells

    def surveyed(self, *class_names: str) -> shapely.Geometry:
        """`Survey.surveyed` of the only survey."""
        return self.survey.surveyed(*class_names)

    def add(self, shape: shapely.Geometry | ArrayLike, class_name: str) -> int:
        """`Survey.add` on the only survey."""
        return self.survey.add(shape, class_name)

    def mark_checked(self, cells: Iterable[int], checked: bool = True) -> None:
        """`Survey.mark_checked` on the only survey."""
        self.survey.mark_checked(cells, checked)

    def mark_obscured(
        self, shape: shapely.Geometry, obscured: bool = True, *, pixels: bool = False
    ) -> None:
        """`Survey.mark_obscured` on the only survey."""
        self.survey.mark_obscured(shape, obscured, pixels=pixels)

    def _edit_records(self, title: str, section: str, values: Mapping[Any, Any]) -> None:
        self._ledger.edit(Change(title, records={(section, k): v for k, v in values.items()}))
