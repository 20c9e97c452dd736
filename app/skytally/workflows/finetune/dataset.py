"""What there is to learn from some projects: the classes, the pictures, and the ground held out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from skytally._util.words import plural
from skytally.catalog.card import Card
from skytally.detection.grids import Grid, grid_for
from skytally.detection.scale import choose_scale
from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats, envelopes, to_boxes
from skytally.geo.frames import PixelMap
from skytally.geo.tiling import enclosing
from skytally.project.project import Project
from skytally.project.survey import Survey
from skytally.raster.base import Raster
from skytally.training.pool import Picture
from skytally.workflows.finetune.chips import write_png
from skytally.workflows.finetune.imagery import is_unread, noting_failure
from skytally.workflows.finetune.labels import Cell, vouched_cells

FEWEST_OBJECTS, FEWEST_TESTED = 20, 4
HELD_OUT_SHARE = 0.22
MOST_CELLS = 1500
MARGIN = 96  # of the model's pixels round each cell


class Sample(NamedTuple):
    picture: Picture
    labelled: tuple[str, ...]  # the classes that it vouches for
    resolution: float


@dataclass(frozen=True)
class FinetuneDataset:
    classes: list[str]  # the model's, then the new ones
    subjects: list[str]  # those with corrections, and enough examples
    samples: list[Sample]
    held_out: list[Sample]
    remarks: list[str]


class _Place(NamedTuple):
    cell: Cell
    grid: Grid
    to_part: PixelMap  # from the cell's pixels to those that `grid` is laid over
    visible: set[str]  # the project's classes, less those that its scene is too coarse for

    @property
    def counts(self) -> Counter[str]:
        pairs = zip(self.cell.names, self.cell.sure, strict=True)
        return Counter(name for name, sure in pairs if sure and name in self.visible)


def prepare(projects: Sequence[Project], card: Card, folder: Path) -> FinetuneDataset:
    """The pictures are written to `folder`."""
    with ExitStack() as scenes:
        # Ground that two projects share counts once, or it could be both taught and tested.
        found: dict[object, _Place] = {}
        remarks: list[str] = []
        for survey in (survey for project in projects for survey in project.surveys):
            if not (cells := list(vouched_cells(survey, survey.cell / 2))):
                continue
            with noting_failure(survey, remarks):
                scene = scenes.enter_context(survey.open_scene())
                for place in _places(survey, scene, cells, card, remarks):
                    key = _identity(survey, place.cell)
                    if key not in found or (
                        place.cell.checked_for and not found[key].cell.checked_for
                    ):
                        found[key] = place
                scene.close()  # or a job of many sites would hold a file open for each
        remarks = list(dict.fromkeys(remarks))
        if remarks and not found:
            raise SkytallyError(f"There is nothing to learn from. {remarks[0]}")
        dataset = _arrange(list(found.values()), card, folder)
        return replace(dataset, remarks=remarks + dataset.remarks)


def _identity(survey: Survey, cell: Cell) -> tuple[object, ...]:
    """The same for one picture of one place, whichever project holds it."""
    corners = cell.bounds.corners
    (number,) = survey.layout.scene_at(corners.mean(axis=0, keepdims=True))
    return survey.scenes[number].fingerprint, *survey.georeference.to_map(corners).round(7).flat


def _places(
    survey: Survey, scene: Raster, cells: list[Cell], card: Card, remarks: list[str]
) -> Iterator[_Place]:
    """A cell is shown as the model would search the kind of imagery that covers most of it."""
    parts, classes = [], set(survey.project.classes)
    for part in scene.parts():
        with noting_failure(survey, remarks):
            scale = choose_scale(part, card)
            grid = grid_for(part, scale.pixel_size, scale.resolution)
            parts.append((part, grid, classes - set(scale.too_coarse_for)))
    for cell in cells:
        ground = shapely.box(*cell.bounds)
        if len(survey.scenes) > 1:
            scene.read_direct(cell.bounds, 8, 8)  # a scene fails only when it is read
        shares = [(part.footprint & ground).area for part, _, _ in parts]
        is_too_coarse = sum(shares) < 0.99 * (scene.footprint & ground).area or not any(shares)
        if is_too_coarse or is_unread(scene, ground, remarks):
            continue
        part, grid, visible = parts[int(np.argmax(shares))]
        for (_, _, seen), share in zip(parts, shares, strict=True):
            visible = visible & seen if share > 0.01 * ground.area else visible
        yield _Place(cell, grid, part.to_frame.inverse, visible)


def _arrange(places: list[_Place], card: Card, folder: Path) -> FinetuneDataset:
    subjects, remarks = _subjects(places, card.class_names)
    places = [places[index] for index in np.random.default_rng(0).permutation(len(places))]
    counts = np.array([[own[name] for name in subjects] for own in (p.counts for p in places)])
    # The cells that show the rarest subjects come first.
    rarity = np.where(counts > 0, counts.sum(axis=0), np.inf).min(axis=1)
    order = np.argsort(rarity, kind="stable")[:MOST_CELLS]
    places, counts = [places[index] for index in order], counts[order]
    held = _hold_out(counts, [bool(place.cell.checked_for) for place in places])
    for name, tested in zip(subjects.copy(), counts[held].sum(axis=0), strict=True):
        if tested < FEWEST_TESTED:
            subjects.remove(name)
            remarks.append(f"{name} must lie in more checked cells, so that some can be held out.")
    if not subjects:
        raise SkytallyError(f"There is too little to test on. {' '.join(remarks)}")
    classes = list(dict.fromkeys(card.class_names + subjects))
    parts: dict[bool, list[Sample]] = {False: [], True: []}
    for index, place in enumerate(places):
        parts[bool(held[index])].append(_cut(place, classes, folder / f"{index}.png"))
    return FinetuneDataset(classes, subjects, parts[False], parts[True], remarks)


def _subjects(places: list[_Place], known: list[str]) -> tuple[list[str], list[str]]:
    if not any(place.cell.checked_for for place in places):
        raise SkytallyError(
            "No ground is marked as checked. Sweep some cells, correct all that is in them, "
            "and mark each as checked."
        )
    counts = sum((place.counts for place in places), Counter[str]())
    visible = {name for place in places for name in place.visible}
    corrected = {name for place in places for name in place.cell.corrected}
    wanted = sorted(corrected | (counts.keys() - set(known))) or sorted(counts)
    subjects = [name for name in wanted if counts[name] >= FEWEST_OBJECTS]
    remarks = [
        f"{name} has {plural(counts[name], 'example')}, and needs {FEWEST_OBJECTS}: "
        "check more cells, or add a project, with real ones."
        if name in visible
        else f"The imagery is too coarse to learn {name} from."
        for name in wanted
        if name not in subjects
    ]
    if not subjects:
        cure = " ".join(remarks) or "The checked cells hold no objects."
        raise SkytallyError(f"There is too little to learn from. {cure}")
    return subjects, remarks


def _hold_out(counts: np.ndarray, checked: list[bool]) -> np.ndarray:
    """Whole checked cells, with about HELD_OUT_SHARE of each subject and of the bare ground."""
    held, totals = np.zeros(len(counts), dtype=bool), counts.sum(axis=0)
    for index in np.flatnonzero(checked):
        taken, own = counts[held].sum(axis=0), counts[index]
        if own.any():
            is_needed = (taken < HELD_OUT_SHARE * totals)[own > 0].any()
            most = np.where(taken < FEWEST_TESTED, 0.5, 1.5 * HELD_OUT_SHARE) * totals
            held[index] = is_needed and (taken + own <= most)[own > 0].all()
        else:
            held[index] = index % round(1 / HELD_OUT_SHARE) == 0
    return held


def _cut(place: _Place, classes: list[str], path: Path) -> Sample:
    cell, grid, to_part, visible = place

    def to_grid(points: Floats) -> Floats:
        return grid.from_scene(to_part(points))

    outline = to_grid(cell.bounds.corners)[None]
    shown = envelopes(np.concatenate([outline, to_grid(cell.corners[cell.sure])]))
    window = enclosing([shown[:, :2].min(axis=0), shown[:, 2:].max(axis=0)])
    window = window.grown(MARGIN).clipped(grid.extent)
    write_png(grid.read(window).values, path)
    wanted = np.array([name in classes for name in cell.names], dtype=bool)
    numbers = np.array([classes.index(name) for name in cell.names if name in classes], np.intp)
    boxes = to_boxes(to_grid(cell.corners[wanted]) - window[:2])
    # Off checked ground, only the decisions themselves are known.
    decisions = to_grid(np.concatenate([cell.corners[cell.sure], cell.rejected]))
    known = to_boxes((outline if cell.checked_for else decisions) - window[:2])
    labelled = tuple(name for name in classes if name in visible & (cell.checked_for or visible))
    picture = Picture(path, boxes, numbers, ~cell.sure[wanted], 1.0, known=known)
    return Sample(picture, labelled, grid.resolution)
