"""A vector file as one change to a project. A feature goes to the survey of its place and date."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import shapely

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Indices
from skytally.project.classes import Classes
from skytally.project.import_absent import ANSWERS, AbsentBoxes
from skytally.project.import_merge import DELETED, SKIPPED, Numbering, merge_boxes
from skytally.project.importing import field_texts, read_boxes
from skytally.project.records import next_key
from skytally.project.state import Change, State
from skytally.project.survey import Survey
from skytally.vector import baseline
from skytally.vector.vector_files import read_vectors
from skytally.vector.vectors import map_crs, shapes_in_pixels

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from skytally.project.project import Project


@dataclass(frozen=True)
class Import:
    name: str
    change: Change
    added: Indices
    counts: dict[str, int]  # by what became of them

    def summary(self, counted: Flags) -> str:
        """`counted` is the project's, after the change."""
        hidden = {"are rejected or under a threshold": int((~counted[self.added]).sum())}
        details = "".join(f" {n:,} {text}." for text, n in (hidden | self.counts).items() if n)
        return f"Imported {len(self.added):,} boxes from {self.name}.{details}"


def plan_import(
    project: "Project",
    state: State,
    path: Path,
    class_field: str | None,
    class_name: str | None,
    layer: str | None,
    absent: str | None,
    date: str | None,
) -> Import:
    """Raises `AbsentBoxes` if it needs `absent` and has none."""
    if absent not in (None, *ANSWERS):
        raise SkytallyError(f"absent is one of {', '.join(ANSWERS)}, not {absent!r}.")
    frame = read_vectors(path, layer, fields=True).reset_index(drop=True)
    homes, exported = _find_surveys(project, frame, path, date)
    parts = [
        (survey, read_boxes(frame[own], path, survey.georeference, class_field, class_name))
        for survey in project.surveys
        if (own := homes == survey.number).any() or not len(frame)
    ]
    if not parts:
        raise SkytallyError(f"Everything in {path} lies outside the scenes.")
    numbering = Numbering(Classes(state), len(state.objects), next_key(state.records.runs))
    numbering.keeps_ids = len(parts) == 1 and not state.objects.rows["corners"].any()

    # A survey of which nothing came back may have been emptied, or left out.
    dates = {survey.date for survey, _ in parts if survey.number in exported}
    missed = [s.number for s in project.surveys if s.date in dates and s.number not in homes]
    lacking = np.flatnonzero(project.counted() & np.isin(state.objects.surveys, missed))
    changes, added, counts = [], [], Counter({SKIPPED: int((homes == 0).sum())})
    questions = [AbsentBoxes(path.name, len(lacking), 0)] if len(lacking) and not absent else []
    for survey, boxes in parts:
        try:
            change, new, outcomes = merge_boxes(survey, boxes, absent, numbering)
        except AbsentBoxes as question:
            questions.append(question)
            continue
        changes.append(change)
        added.append(new)
        counts.update(outcomes)
    if questions:
        total, inside = sum(q.count for q in questions), sum(q.inside for q in questions)
        raise AbsentBoxes(path.name, total, inside)
    if absent == "reject":
        rows = state.objects.get(lacking)
        rows["rejected"] = True
        changes.append(Change("", lacking, rows))
        counts[DELETED] += len(lacking)
    counts[SKIPPED] = counts.pop(SKIPPED)  # said last
    whole = Change(
        f"Import {path.name}",
        np.concatenate([change.ids for change in changes]),
        np.concatenate([change.rows for change in changes]),
        numbering.records | {at: new for change in changes for at, new in change.records.items()},
    )
    return Import(path.name, whole, np.concatenate(added), dict(counts))


def _find_surveys(
    project: "Project", frame: "GeoDataFrame", path: Path, date: str | None
) -> tuple[Indices, set[int]]:
    """The number of each feature's survey, or 0, and the surveys that the file is an export of."""
    given = None if date is None else project.surveys_on(date)[0].date
    base, objects = baseline.decode(field_texts(frame, baseline.FIELD)), project.columns
    homes = objects.surveys[np.where(base["id"] < len(objects), base["id"], 0)].astype(np.intp)
    dates = np.array([text[:10].replace("/", "-") for text in field_texts(frame, "date")], object)
    exported, is_series = np.zeros(len(frame), bool), len(set(dates[base["id"] > 0])) > 1
    for survey in project.surveys:
        own = np.flatnonzero(homes == survey.number)
        sums = [baseline.scene_checksum(g.fingerprint, g.georeference) for g in survey.grids]
        own = own[np.isin(base["scene"][own], sums)]
        exported[own] = True
        # A copy keeps its original's baseline, and may have been given another date or place.
        is_single = np.bincount(base["id"][own])[base["id"][own]] == 1
        dates[own[is_single | ~np.isin(dates[own], project.dates) | (dates[own] == "")]] = (
            survey.date
        )
    sources = set(homes[exported].tolist())
    ids, uses = np.unique(base["id"][exported], return_counts=True)
    homes[~exported | np.isin(base["id"], ids[uses > 1])] = 0

    # Another job's export may hold dates that this one lacks, and those are never added to its own.
    elsewhere = is_series & (base["id"] > 0) & ~exported & ~np.isin(dates, project.dates)
    if elsewhere.all() and len(frame):
        raise SkytallyError(f"{path} holds several dates, and none of them is the project's.")
    if len(project.surveys) == 1:
        return np.where(elsewhere, 0, project.survey.number), sources

    stated = elsewhere | (np.isin(dates, project.dates) & ((dates != "") | exported))
    if not stated.all():
        choices = [given] if given is not None else sorted(set(dates[stated])) or project.dates
        if len(choices) > 1:
            raise SkytallyError(
                f"{(~stated).sum():,} features of {path} have none of the project's dates in a "
                "field named date. Say which date they are of.",
                "date",
            )
        dates[~stated] = choices[0]
    for survey, own in _by_place(project, frame, path, np.flatnonzero(homes == 0), dates):
        homes[own] = survey.number
    return homes, sources


def _by_place(
    project: "Project", frame: "GeoDataFrame", path: Path, places: Indices, dates: np.ndarray
) -> Iterator[tuple[Survey, Indices]]:
    centres = shapely.centroid(frame.geometry.to_numpy())
    names = np.array(field_texts(frame, "scene"), object)
    for survey in project.surveys:
        own, georeference = places[dates[places] == survey.date], survey.georeference
        if not georeference.crs:
            yield survey, own[names[own] == survey.layout.first.name]
        elif len(own):
            points = shapes_in_pixels(
                centres[own], map_crs(frame, path, georeference), georeference
            )
            yield survey, own[shapely.intersects(survey.footprint, points)]
