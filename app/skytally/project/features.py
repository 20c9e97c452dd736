"""A project's objects as tables to hand over, with the record of how they were made."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from skytally._util.words import listing
from skytally.geo.boxes import Flags
from skytally.geo.regions import areas_within
from skytally.project.caveats import gather_caveats
from skytally.project.classes import Overrides
from skytally.project.objects import MAX_SURVEYS, REJECTED, STATUS_NAMES, by_survey
from skytally.project.records import file_name
from skytally.vector.feature_table import FeatureTable

if TYPE_CHECKING:
    from skytally.project.project import Project
    from skytally.project.survey import Survey


def feature_tables(
    project: "Project", surveys: Sequence["Survey"], rejected: bool, overrides: Overrides
) -> list[FeatureTable]:
    objects, colours = project.columns, project.colours
    ids = np.flatnonzero(project.counted(overrides) | ((objects.states == REJECTED) & rejected))
    ids = ids[np.isin(objects.surveys[ids], [survey.number for survey in surveys])]
    notes = np.full(len(objects), None, dtype=object)
    notes[list(project.notes)] = list(project.notes.values())
    names, models = np.array(project.class_table, dtype=object), project.models(ids)
    made = provenance(project, surveys, overrides)
    shares, tables = dict(by_survey(objects.surveys[ids])), []
    for survey in surveys:
        places = shares.get(survey.number, ids[:0])
        own = ids[places]
        corners = objects.rows["corners"][own]
        files = np.full(max(survey.scenes) + 1, None, dtype=object)
        files[list(survey.scenes)] = [scene.name for scene in survey.scenes.values()]
        origin = {
            "date": np.full(len(own), survey.date or None, dtype=object),
            "scene": files[survey.layout.scene_at(corners.mean(axis=1))],
        }
        tables.append(
            FeatureTable(
                survey.georeference,
                own,
                corners,
                names[objects.classes[own]],
                objects.rows["score"][own],
                STATUS_NAMES[objects.states[own]],
                models[places],
                notes[own],
                colours,
                made,
                origin,
                fingerprint=survey.fingerprint,
            )
        )
    return tables


def counts(project: "Project", surveys: Sequence["Survey"], counted: Flags) -> dict[str, int]:
    """`surveys` are of one date."""
    table, objects = project.class_table, project.columns
    if len(surveys) < len(project.surveys):
        chosen = np.zeros(MAX_SURVEYS + 1, bool)
        chosen[[survey.number for survey in surveys]] = True
        counted = counted & chosen.take(objects.surveys)
    totals = np.bincount(objects.classes, counted, minlength=len(table)).astype(int).tolist()
    searched = {name for survey in surveys for name in survey.coverage.surveyed_classes(table)}
    return {name: n for name, n in zip(table, totals, strict=False) if n or name in searched}


def caveats(project: "Project", surveys: Sequence["Survey"]) -> list[str]:
    notes = {survey.label: survey.caveats() for survey in surveys}
    if project.runs:
        for survey in surveys:
            area, coverage = survey.area, survey.coverage
            if area is not None and area.is_empty:
                continue
            if not (survey.runs or coverage.searched):
                notes[survey.label].append("Not searched yet.")
            elif len(survey.scenes) > 1 and area is None:
                notes[survey.label] += _unsearched_scenes(survey)
    # By name alone, as an export carries these.
    names = [file_name(path) for path in project.unreadable]
    failed = [f"Could not be searched: {listing(names)}."] if names else []
    return failed + gather_caveats(notes)


def _unsearched_scenes(survey: "Survey") -> list[str]:
    layout, searched = survey.layout, survey.coverage.searched
    if searched.area > 0.9999 * layout.footprint.area:
        return []
    failed = survey.project.unreadable
    shares = areas_within(searched, np.array(list(layout.footprints.values())))
    names = [
        scene.name
        for (number, scene), area in zip(layout.scenes.items(), shares, strict=True)
        if area < 0.99 * layout.footprints[number].area and scene.path not in failed
    ]
    return [f"Not wholly searched: {listing(names)}."] if names else []


def provenance(
    project: "Project", surveys: Sequence["Survey"], overrides: Overrides
) -> dict[str, Any]:
    """Scenes go by their names alone: a path would tell the recipient about the analyst's disk."""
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
        for survey in surveys
        for run in survey.runs
    }
    scenes = [scene for survey in surveys for scene in survey.scenes.values()]
    dates, classes = sorted({survey.date for survey in surveys}), project.classes
    areas = [_areas([s for s in surveys if s.date == date], classes) for date in dates]
    return {
        "version": version("skytally"),
        "scene": listing([scene.name for scene in scenes]),
        **({"scene_fingerprint": scenes[0].fingerprint} if len(scenes) == 1 else {}),
        "scene_count": len(scenes),
        "placed_by": listing(list(dict.fromkeys(s.georeference.method for s in scenes))),
        "models": list(models.values()),
        "thresholds": {**project.thresholds, **(overrides or {})},
        **(
            {"date": dates[0] or None, **areas[0]}
            if len(dates) == 1
            else {"dates": {d or "undated": own for d, own in zip(dates, areas, strict=True)}}
        ),
        "warnings": caveats(project, surveys),
    }


def _areas(surveys: Sequence["Survey"], classes: list[str]) -> dict[str, Any]:
    """Of one date. An area is None if a pixel size is unknown."""
    is_known = all(survey.georeference.pixel_size is not None for survey in surveys)
    by_class, surveyed, obscured = Counter[str](), 0, 0
    for survey in surveys:
        coverage = survey.coverage
        surveyed += survey.square_metres(coverage.surveyed()) or 0
        obscured += survey.square_metres(coverage.obscured) or 0
        for names, ground in coverage.by_class(classes):
            if ground:
                by_class.update(dict.fromkeys(names, survey.square_metres(ground) or 0))
    return {
        "surveyed_m2": surveyed if is_known else None,
        "surveyed_m2_by_class": dict(by_class) if is_known else dict.fromkeys(by_class),
        "obscured_m2": obscured if is_known else None,
    }
