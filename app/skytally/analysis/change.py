"""What changed: the objects of two dates, matched one to one."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from msgspec import structs

from skytally.analysis.alignment import USUAL_OFFSET_M, Alignment, measure_offset
from skytally.analysis.matching import Date, match, read_date
from skytally.errors import SkytallyError
from skytally.geo.boxes import Indices
from skytally.project.records import Pairing, Run
from skytally.project.scene_link import relative_path
from skytally.project.survey import Survey
from skytally.vector.feature_table import FeatureTable, Texts

COLOURS = {
    "unchanged": "#e8e8e8",
    "appeared": "#35b8ff",
    "gone": "#ff6e3a",
    "unobserved": "#b9a3ff",
}
EDGE_M = 1.5


class Comparison:
    """One site on two dates, of one project or of two.

    Rows are in step: `before_ids` and `after_ids` hold 0 where a date has no box.
    """

    def __init__(
        self,
        before: Survey,
        after: Survey,
        offset: tuple[float, float] | None = None,
        *,
        remeasure: bool = False,
    ) -> None:
        self.before, self.after = before, after
        self.warnings = _differences(before, after)
        self._is_one_job = before.project is after.project
        earlier = f"survey {before.number}" if self._is_one_job else before.fingerprint
        self._record = f"{after.number} {earlier}"
        saved, path = after.project.comparisons.get(self._record), before.project.path
        # Verdicts name ids, which mean nothing in another project of the same scene.
        judged = _locate(saved, after) if saved and saved.path else None
        is_other = judged and path and judged.is_file() and not judged.samefile(path)
        self._foreign = saved if is_other else None
        unshifted = Alignment(before.georeference, after.georeference)
        overlap = unshifted.overlap()
        if offset is None and saved and not remeasure:
            offset = saved.offset
        elif offset is None:
            ground = unshifted.ground_in_after(before.surveyed()) & after.surveyed()
            offset = self._measure(ground if ground.area else overlap)
        if not np.abs(offset).max() < 1000:
            raise SkytallyError("An offset is two numbers of metres, each under 1,000.")
        if np.hypot(*offset) > USUAL_OFFSET_M:
            self.warnings.append("The offset between the dates is unusually large. Check it.")
        self.alignment = replace(unshifted, offset=offset)
        self._classify()
        self._before_features, self._after_features = before.feature_table(), after.feature_table()

    def _measure(self, ground: shapely.Geometry) -> tuple[float, float]:
        try:
            with self.before.open_scene() as first, self.after.open_scene() as second:
                offset = measure_offset(first, second, ground)
        except SkytallyError as error:
            raise SkytallyError(
                f"{error} The offset between the dates must then be stated.", "offset"
            ) from error
        if offset is None:
            self.warnings.append(
                "The offset between the dates could not be measured, and is taken as 0. Check it."
            )
        return offset or (0.0, 0.0)

    def _classify(self) -> None:
        first, second = read_date(self.before), read_date(self.after)
        first = replace(first, corners=self.alignment.to_after(first.corners))
        metres = np.hypot(*self.after.georeference.steps.T)
        left, right = match(first, second, metres)
        gone, new = (
            np.setdiff1d(np.flatnonzero(date.counted), paired)
            for date, paired in ((first, left), (second, right))
        )

        def label(date: Date, rows: Indices, change: str) -> Texts:
            """An absence means something where the other date was surveyed for that class."""
            observed, names = np.zeros(len(rows), bool), date.names[rows]
            other = self.after if change == "gone" else self.before
            for classes, ground in other.coverage.by_class(set(names)):
                earlier = self.before.surveyed() if other is self.after else ground
                later = ground if other is self.after else self.after.surveyed()
                seen_twice = self.alignment.ground_in_after(earlier) & later
                seen_twice = seen_twice.buffer(-EDGE_M / metres.mean(), join_style="mitre")
                shapely.prepare(seen_twice)
                chosen = set(classes)
                own = np.fromiter((name in chosen for name in names), bool, len(names))
                observed[own] = shapely.covers(
                    seen_twice, shapely.polygons(date.corners[rows[own]])
                )
            return np.where(observed, change, "unobserved").astype(object)

        self.before_ids = np.concatenate([first.ids[left], first.ids[gone], np.zeros_like(new)])
        self.after_ids = np.concatenate([second.ids[right], np.zeros_like(gone), second.ids[new]])
        self._from_after = np.concatenate(
            [second.counted[right], np.zeros(len(gone), bool), np.ones(len(new), bool)]
        )
        self.corners = np.concatenate(
            [
                np.where(
                    second.counted[right, None, None], second.corners[right], first.corners[left]
                ),
                first.corners[gone],
                second.corners[new],
            ]
        )
        self.names = np.concatenate(
            [
                np.where(second.counted[right], second.names[right], first.names[left]),
                first.names[gone],
                second.names[new],
            ]
        )
        unchanged = np.full(len(left), "unchanged", object)
        self.found = np.concatenate(
            [
                unchanged,
                label(first, gone, "gone"),
                label(second, new, "appeared"),
            ]
        )

    @property
    def offset(self) -> tuple[float, float]:
        """Metres east and north that the later imagery lies from the earlier."""
        return self.alignment.offset

    @property
    def doubtful(self) -> Indices:
        """The rows that were found to be changes, whatever the analyst has said of them since."""
        return np.flatnonzero((self.found == "gone") | (self.found == "appeared"))

    @property
    def _verdicts(self) -> dict[str, bool]:
        saved = self.after.project.comparisons.get(self._record)
        return saved.verdicts if saved and saved is not self._foreign else {}

    def verdict(self, row: int) -> bool | None:
        """Whether the analyst holds this to be a real change."""
        return self._verdicts.get(self._key(row))

    @property
    def changes(self) -> Texts:
        changes = self.found.copy()
        if self._verdicts:
            changes[[row for row in self.doubtful if self.verdict(row) is False]] = "unchanged"
        return changes

    def counts(self) -> dict[str, dict[str, int]]:
        """By class, then by change."""
        pairs = Counter(zip(self.names, self.changes, strict=True))
        return {
            name: {change: pairs[name, change] for change in COLOURS}
            for name in sorted(set(self.names))
        }

    def totals(self) -> dict[str, int]:
        counts = Counter(self.changes)
        return {change: counts[change] for change in COLOURS}

    def review(self, rows: list[int], is_real: bool | None) -> None:
        """None takes a verdict back."""
        given = self._verdicts | dict.fromkeys(map(self._key, rows), is_real)
        self.save("Review change", {key: real for key, real in given.items() if real is not None})

    def save(self, title: str = "Compare", verdicts: dict[str, bool] | None = None) -> None:
        """Keep the offset and the verdicts in the later project."""
        project, path = self.after.project, self.before.project.path
        verdicts = self._verdicts if verdicts is None else verdicts
        pairing = Pairing(None, None, self.offset, verdicts, survey=self.after.number)
        if self._is_one_job:
            pairing = structs.replace(pairing, earlier=self.before.number)
        elif path is None:
            raise SkytallyError("The earlier project must be saved first.")
        else:
            relative = relative_path(path, project.path)
            pairing = structs.replace(pairing, path=str(path), relative_path=relative)
        project.save_comparisons(title, _none_current(self.after) | {self._record: pairing})

    def feature_table(self) -> FeatureTable:
        """Each box is where its own date has it: the later one if it counts there."""
        later, tables = self._from_after, (self._before_features, self._after_features)
        rows = [
            np.searchsorted(tables[0].ids, self.before_ids[~later]),
            np.searchsorted(tables[1].ids, self.after_ids[later]),
        ]

        def merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            both = np.empty(len(later), first.dtype)
            both[~later], both[later] = first[rows[0]], second[rows[1]]
            return both

        def column(name: str) -> np.ndarray:
            return merged(*(getattr(table, name) for table in tables))

        fields = {"change": self.changes, "before_id": self.before_ids, "after_id": self.after_ids}
        for name in tables[1].more_fields:
            fields[name] = merged(*(table.more_fields[name] for table in tables))
        dates = {"before": tables[0].provenance, "after": tables[1].provenance}
        return FeatureTable(
            self.after.georeference,
            np.arange(1, len(later) + 1),
            self.corners - self.alignment.shift * ~later[:, None, None],
            self.names,
            column("scores"),
            column("statuses"),
            column("models"),
            column("notes"),
            COLOURS,
            dates | {"offset_m": list(self.offset), "warnings": self.warnings},
            fields,
            "change",
        )

    def _key(self, row: int) -> str:
        return f"{self.before_ids[row]}>{self.after_ids[row]}"


def _differences(before: Survey, after: Survey) -> list[str]:
    warnings = [
        f"{date}: {caveat}"
        for date, p in (("Before", before), ("After", after))
        for caveat in p.caveats()
    ]
    if not (before.runs and after.runs):
        return [*warnings, "A date has no run, so only its checked cells count as observed."]
    # Each class is judged by the last run for it.
    earlier, later = ({n: run for run in p.runs for n in run.thresholds} for p in (before, after))
    common = [name for name in earlier if name in later]
    causes = [cause for name in common for cause in _unlike(earlier[name], later[name])]
    limits = before.project.thresholds, after.project.thresholds
    if any(limits[0][name] != limits[1][name] for name in common):
        causes.append("different thresholds")
    return warnings + [
        f"The dates have {cause}, which can look like change." for cause in dict.fromkeys(causes)
    ]


def _unlike(first: Run, second: Run) -> list[str]:
    causes = {
        f"different models ({first.model}, {second.model})": first.sha256 != second.sha256,
        "different resolutions": first.resolution != second.resolution
        or not np.allclose(
            np.prod(first.pixel_size) ** 0.5, np.prod(second.pixel_size) ** 0.5, rtol=0.15
        ),
        "a thorough and a plain search": first.thorough != second.thorough,
    }
    return [cause for cause, so in causes.items() if so]


def stop_comparing(survey: Survey) -> None:
    """The verdicts stay, in case the same date is chosen again."""
    survey.project.save_comparisons("Stop comparing", _none_current(survey))


def _none_current(survey: Survey) -> dict[str, Pairing]:
    pairings = survey.project.comparisons.items()
    return {k: structs.replace(p, current=False) for k, p in pairings if p.survey == survey.number}


def saved_earlier_date(survey: Survey) -> Survey | Path | None:
    """What this survey was last compared with: another of its job, or another project."""
    for pairing in survey.project.comparisons.values():
        if pairing.current and pairing.survey == survey.number:
            if pairing.path:
                return _locate(pairing, survey)
            return next((s for s in survey.project.surveys if s.number == pairing.earlier), None)
    return None


def _locate(pairing: Pairing, later: Survey) -> Path:
    if later.project.path and pairing.relative_path:
        beside = later.project.path.parent / pairing.relative_path
        if beside.is_file():
            return beside
    return Path(pairing.path or "")
