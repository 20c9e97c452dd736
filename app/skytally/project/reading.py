"""The questions that can be asked of a project. Screen and exports get their answers here."""

from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from skytally.geo.boxes import Flags, Floats, Indices
from skytally.geo.georeference import Georeference
from skytally.project.caveats import list_caveats
from skytally.project.coverage import Coverage
from skytally.project.ledger import Ledger
from skytally.project.objects import REJECTED, STATUS_NAMES, Status
from skytally.project.records import Check, Run, SceneRecord, Zone
from skytally.project.scene_link import scene_name
from skytally.project.sweep import sweep_order
from skytally.vector.feature_table import FeatureTable

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

# Okabe and Ito's colours, which colour-blind people can tell apart, and some of Paul Tol's.
PALETTE = (
    "#56b4e9",
    "#ff6e3a",
    "#f0e442",
    "#ff7fd0",
    "#00d6a0",
    "#b9a3ff",
    "#e69f00",
    "#99ddff",
    "#bbcc33",
    "#ffaabb",
)


class Reading:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._coverage: tuple[int, Coverage] | None = None

    @property
    def path(self) -> Path | None:
        return self.ledger.path

    @property
    def scene(self) -> SceneRecord:
        return self.ledger.records["scene"]["scene"]

    @property
    def georeference(self) -> Georeference:
        return self.scene.georeference

    @property
    def runs(self) -> list[Run]:
        """Oldest first."""
        return [run for run in self.ledger.records["run"].values() if not run.is_import]

    @property
    def class_table(self) -> list[str]:
        """The name of each class number."""
        return list(self.ledger.records["class"].values())

    @property
    def classes(self) -> list[str]:
        """Those of the models that were run, the user's own, and any other with an object."""
        named = set(self.ledger.records["listed"]) | self.coverage.modelled
        if len(named) < len(self.class_table):
            named |= {self.class_table[number] for number in self.ledger.objects.classes_in_use()}
        return [name for name in self.class_table if name in named]

    @property
    def colours(self) -> dict[str, str]:
        usual = {name: PALETTE[n % len(PALETTE)] for n, name in enumerate(self.class_table)}
        return {name: self.ledger.records["colour"].get(name, usual[name]) for name in self.classes}

    @property
    def thresholds(self) -> dict[str, float]:
        """The user's, or else those of the last model to search for each class."""
        defaults = {name: value for run in self.runs for name, value in run.thresholds.items()}
        return defaults | self.ledger.records["threshold"]

    @property
    def area(self) -> shapely.Geometry | None:
        """The area of interest, in scene pixels."""
        text = self.ledger.records["area"].get("interest")
        return shapely.from_wkt(text, on_invalid="ignore") if text else None

    @property
    def checks(self) -> dict[int, Check]:
        """By the number of the sweep cell."""
        return dict(self.ledger.records["checked"])

    @property
    def checked_cells(self) -> set[int]:
        return set(self.ledger.records["checked"])

    @property
    def has_edits(self) -> bool:
        """Whether it holds anything that running a model again would not bring back."""
        records = self.ledger.records
        own = records.keys() - {"scene", "run", "class"}
        return any(records[name] for name in own) or bool(
            (self.ledger.objects.states > Status.DETECTED).any()
        )

    @property
    def zones(self) -> dict[int, Zone]:
        return dict(sorted(self.ledger.records["zone"].items()))

    @property
    def coverage(self) -> Coverage:
        """Where each class has been surveyed."""
        version, records = self.ledger.coverage_version, self.ledger.records
        known = self._coverage
        if known is None or known[0] != version:
            checks = self.checks.values()
            made = Coverage(self.georeference.extent, self.runs, checks, records["obscured"])
            known = self._coverage = version, made
        return known[1]

    def searched_classes(self) -> list[str]:
        """Those whose absence means something, somewhere."""
        classes = self.classes
        surveyed = self.coverage.surveyed_classes(classes)
        return [name for name in classes if name in surveyed]

    def surveyed(self, *class_names: str) -> shapely.Geometry:
        """In scene pixels: the ground surveyed for any of these classes, or for any at all."""
        return self.coverage.surveyed(*class_names)

    def square_metres(self, ground: shapely.Geometry) -> int | None:
        size = self.georeference.pixel_size
        return None if size is None else round(float(ground.area * size.prod()))

    def classes_to_sweep(self) -> list[str]:
        """Those that checking a cell vouches for."""
        return [name for name in self.classes if name not in self.coverage.too_coarse_for]

    def cells_to_sweep(self) -> list[int]:
        return sweep_order(self.scene, self.area or (self.surveyed() if self.runs else None))

    def note(self, object_id: int) -> str:
        return self.ledger.records["note"].get(object_id, "")

    def limits(self, overrides: dict[str, float] | None = None) -> Floats:
        """By id: the least score that counts."""
        thresholds = self.thresholds | (overrides or {})
        by_class = np.array([thresholds.get(name, 0.0) for name in self.class_table] or [0.0])
        limits = by_class.take(self.ledger.objects.classes)
        for _, value, boxes in self._earlier_defaults(overrides or {}):
            limits[boxes] = value
        return limits

    def thresholds_in_use(
        self, overrides: dict[str, float] | None = None
    ) -> dict[str, list[float]]:
        """A class has several while it has no threshold of the user's, and boxes of two models."""
        in_use = {name: {value} for name, value in (self.thresholds | (overrides or {})).items()}
        for name, value, _ in self._earlier_defaults(overrides or {}):
            in_use[name].add(value)
        return {name: sorted(values) for name, values in in_use.items()}

    def _earlier_defaults(
        self, overrides: dict[str, float]
    ) -> Iterator[tuple[str, float, Indices]]:
        """Boxes keep their own model's default, or a run would alter counts beyond its ground."""
        objects, records, latest = self.ledger.objects, self.ledger.records, self.thresholds
        chosen = records["threshold"] | overrides
        for number, run in records["run"].items():
            names = [n for n, v in run.thresholds.items() if v != latest[n] and n not in chosen]
            ids = np.flatnonzero(objects.runs == number) if names else np.empty(0, np.intp)
            ids = ids[objects.states[ids] != Status.GONE]
            for name in names:
                if len(own := ids[objects.classes[ids] == self.class_table.index(name)]):
                    yield name, run.thresholds[name], own

    def counted(self, overrides: dict[str, float] | None = None) -> Flags:
        """By id: whether the object counts."""
        return self.ledger.objects.ranks >= self.limits(overrides)

    def counts(self, counted: Flags | None = None) -> dict[str, int]:
        """A class that has no objects and was surveyed nowhere has no count, and is left out."""
        counted = self.counted() if counted is None else counted
        table = self.class_table
        totals = np.bincount(self.ledger.objects.classes, counted, minlength=len(table))
        searched = self.coverage.surveyed_classes(table)
        return {
            name: int(total)
            for name, total in zip(table, totals, strict=False)
            if total or name in searched
        }

    def caveats(self) -> list[str]:
        """Reasons why a count may fall short."""
        return list_caveats(self.coverage, self.runs, self.classes, self.georeference.extent)

    def objects(self, *, rejected: bool = False, crs: str | None = None) -> "GeoDataFrame":
        """The objects that count, in the scene's CRS or in `crs`."""
        return self.feature_table(rejected=rejected).to_frame(crs)

    def feature_table(
        self, *, rejected: bool = False, overrides: dict[str, float] | None = None
    ) -> FeatureTable:
        objects, records = self.ledger.objects, self.ledger.records
        ids = np.flatnonzero(self.counted(overrides) | ((objects.states == REJECTED) & rejected))
        notes = np.full(len(objects), None, dtype=object)
        notes[list(records["note"])] = list(records["note"].values())
        return FeatureTable(
            self.georeference,
            ids,
            objects.rows["corners"][ids],
            np.array(self.class_table, dtype=object)[objects.classes[ids]],
            objects.rows["score"][ids],
            STATUS_NAMES[objects.states[ids]],
            self.models(ids),
            notes[ids],
            self.colours,
            self._provenance(overrides or {}),
        )

    def models(self, ids: Indices) -> np.ndarray:
        names = [None, *(run.model or None for run in self.ledger.records["run"].values())]
        return np.array(names, dtype=object)[self.ledger.objects.rows["run"][ids]]

    def _provenance(self, overrides: dict[str, float]) -> dict[str, Any]:
        models = {
            (run.model, run.sha256, run.resolution, run.thorough): {
                "id": run.model,
                "sha256": run.sha256,
                "resolution_m": run.resolution,
                "thorough": run.thorough,
                "bands": list(run.bands),
                "terms": run.terms,
                "default_thresholds": run.thresholds,
            }
            for run in self.runs
        }
        coverage = self.coverage
        return {
            "version": version("skytally"),
            # The name alone: a path would tell the recipient about the analyst's disk.
            "scene": scene_name(self.scene),
            "scene_fingerprint": self.scene.fingerprint,
            "placed_by": self.georeference.method,
            "models": list(models.values()),
            "thresholds": self.thresholds | overrides,
            "surveyed_m2": self.square_metres(coverage.surveyed()),
            "surveyed_m2_by_class": {
                name: area
                for names, ground in coverage.by_class(self.classes)
                if ground
                for name, area in dict.fromkeys(names, self.square_metres(ground)).items()
            },
            "obscured_m2": self.square_metres(coverage.obscured),
            "warnings": self.caveats(),
        }
