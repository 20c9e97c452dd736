"""The deliverable: one HTML file that needs nothing else. The template escapes all text."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from skytally._util.files import written_aside
from skytally._util.folders import RESOURCES
from skytally.analysis.audit import HEADINGS, Audit
from skytally.analysis.change import COLOURS, Comparison, saved_earlier_date
from skytally.analysis.zones import count_in_zones
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats
from skytally.geo.regions import union
from skytally.project.objects import REJECTED
from skytally.project.project import Project
from skytally.project.records import Zone
from skytally.raster.chips import cut_chip
from skytally.raster.scene import Scene
from skytally.raster.stretch import Bytes
from skytally.vector.feature_table import FeatureTable
from skytally.vector.picture import draw_overview

CHIP, CHIPS_PER_CLASS, MOST_CHANGES, MOST_NOTES = 120, 8, 24, 200
MOST_ZONE_COLUMNS = 12
BARS = 24


def _embedded(rgb: Bytes) -> str:
    encoded = cv2.imencode(".jpg", rgb[..., 2::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"


def _chip(scene: Scene, corners: Floats) -> dict[str, Any]:
    pixels, size = cut_chip(scene, scene.stretch, corners, 2 * CHIP)
    return {"source": _embedded(pixels), "size": (size / 2).round().tolist()}


def _histogram(lengths: Floats) -> dict[str, Any] | None:
    lengths = lengths[np.isfinite(lengths)]
    if not len(lengths):
        return None
    step = next(
        s * 10.0**p for p in range(-1, 7) for s in (1, 2, 5) if s * 10.0**p * BARS > lengths.max()
    )
    bars = np.histogram(lengths, np.arange(BARS + 1) * step)[0]
    return {
        "bars": bars.tolist(),
        "step": step,
        "most": int(bars.max()),
        "median": float(np.median(lengths)),
    }


@dataclass(frozen=True)
class Report:
    """`of` takes the counts as they stand, so that another thread can then write them."""

    features: FeatureTable
    zones: Sequence[Zone]
    facts: dict[str, Any]
    scene: Scene
    project: Project

    @classmethod
    def of(cls, project: Project, scene: Scene, zones: Sequence[Zone]) -> "Report":
        audit, states = Audit(project), project.ledger.objects.states
        facts = {
            "coverage": project.coverage,
            "thresholds": project.thresholds_in_use(),
            "counts": project.counts(),
            "audit_remarks": audit.remarks(),
            "audit": audit.estimates(),
            "plan": audit.plan,
            "rejected": int((states == REJECTED).sum()),
            "swept": (
                len(project.checked_cells),
                len(project.cells_to_sweep()),
            ),
        }
        return cls(project.feature_table(), zones, facts, scene, project)

    def write(self, path: Path, comparison: Comparison | None = None) -> None:
        """Without `comparison`, the project's last one is shown, if it can still be made."""
        features, facts, pairs, left_out = self.features, self.facts, [], None
        try:
            if comparison is None and (earlier := saved_earlier_date(self.project.survey)):
                with Project.open(earlier) as before:
                    comparison = Comparison(before.survey, self.project.survey)
            pairs = self._pairs(comparison) if comparison else []
        except SkytallyError:
            left_out = "The earlier date's project or scene could not be read, so it is not shown."
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
        )
        environment.filters["number"] = "{:,}".format
        template = environment.from_string((RESOURCES / "report.html").read_text(encoding="utf-8"))
        coverage = facts["coverage"]
        unsurveyed = union([coverage.unsurveyed(), coverage.obscured])
        overview, labels = draw_overview(
            self.scene, features, [(z.name, z.outline) for z in self.zones], unsurveyed
        )
        zones = count_in_zones(features, self.zones, coverage)
        size = features.georeference.pixel_size
        page = template.render(
            facts,
            made=features.provenance,
            today=date.today().isoformat(),
            georeference=features.georeference,
            pixel_size=size,
            overview=_embedded(overview),
            labels=labels if len(labels) <= 40 else [],
            total=len(features),
            reviewed=int((features.statuses != "detected").sum()),
            classes=[self._of_class(name, colour) for name, colour in features.colours.items()],
            unsurveyed=unsurveyed,
            zone_table=zones.table(MOST_ZONE_COLUMNS, found_only=True) if self.zones else None,
            shared=zones.shared,
            audit_headings=HEADINGS,
            notes=[
                (features.ids[i], features.classes[i], note)
                for i, note in enumerate(features.notes)
                if note
            ],
            most_notes=MOST_NOTES,
            comparison=comparison,
            left_out=left_out,
            earlier_scene=comparison and comparison.before.layout.first.name,
            change_colours=COLOURS,
            pairs=pairs,
            chip=CHIP,
        )
        with written_aside(path) as draft:
            draft.write_text(page, encoding="utf-8")

    def _of_class(self, name: str, colour: str) -> dict[str, Any]:
        """Chips are spread evenly from the best score to the worst, so that they do not flatter."""
        features, scene = self.features, self.features.georeference
        surveyed = self.facts["coverage"].surveyed(name)
        rows = np.flatnonzero(features.classes == name)
        ranked = rows[np.argsort(-features.scores[rows], kind="stable")]
        shown = ranked[
            np.linspace(0, len(rows) - 1, min(len(rows), CHIPS_PER_CLASS)).round().astype(int)
        ]
        return {
            "name": name,
            "colour": colour,
            "thresholds": [f"{value:.2f}" for value in self.facts["thresholds"].get(name, [])],
            "count": self.facts["counts"].get(name),
            "percent": int(1000 * surveyed.area / scene.width / scene.height + 0.05) / 10,
            "reviewed": int((features.statuses[rows] != "detected").sum()),
            "histogram": _histogram(features.fields["length_m"][rows]),
            "chips": [
                _chip(self.scene, features.corners[row])
                | {
                    "id": features.ids[row],
                    "score": features.scores[row],
                    "status": features.statuses[row],
                }
                for row in shown
            ],
        }

    def _pairs(self, comparison: Comparison) -> list[dict[str, Any]]:
        changes = comparison.changes
        rows = [row for row in comparison.doubtful if changes[row] != "unchanged"]
        with comparison.before.open_scene() as earlier:
            return [
                {
                    "change": changes[row],
                    "name": comparison.names[row],
                    "chips": [
                        _chip(earlier, comparison.alignment.to_before(comparison.corners[row])),
                        _chip(self.scene, comparison.corners[row]),
                    ],
                }
                for row in rows[:: len(rows) // MOST_CHANGES + 1]
            ]
