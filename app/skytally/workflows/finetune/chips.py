"""Checked ground as pictures with labels, for training elsewhere."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import shapely
import yaml

from skytally._util.files import make_folder, written_aside
from skytally._util.words import listing, plural
from skytally.errors import AlreadyExists, SkytallyError
from skytally.geo.boxes import Floats
from skytally.project.project import Project
from skytally.project.survey import Survey
from skytally.raster.stretch import Bytes
from skytally.workflows.finetune.imagery import is_unread, noting_failure
from skytally.workflows.finetune.labels import Cell, vouched_cells

LAYOUTS = {"dota": "labelTxt", "yolo-obb": "labels"}
WHOLE_ENOUGH, VISIBLE = 0.7, 0.2  # shares of a box's area inside the chip


def write_png(pixels: Bytes, path: Path) -> None:
    """From (3, H, W) RGB."""
    path.write_bytes(cv2.imencode(".png", cv2.merge(list(pixels[::-1])))[1].tobytes())


class Chips(NamedTuple):
    written: int
    labels: Counter[str]  # by class
    remarks: list[str]


def export_chips(project: Project, folder: Path, layout: str) -> Chips:
    """One chip for each checked cell of every site and date, in a new folder."""
    cells, classes, remarks = _fully_labelled(project)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise AlreadyExists(f"{folder} already exists. Choose a new or empty folder.")
    make_folder(folder.parent)
    counts, written = Counter[str](), 0
    with written_aside(folder.absolute()) as draft:
        images, labels = make_folder(draft / "images"), make_folder(draft / LAYOUTS[layout])
        for survey, cell, pixels in _pictures(cells, remarks):
            stem = f"{_stem(survey)}_{cell.bounds.left}_{cell.bounds.top}"
            write_png(pixels, images / f"{stem}.png")
            shown = [each for each in _shown(cell) if each[1] in classes]
            counts.update(name for _, name, share in shown if share >= WHOLE_ENOUGH)
            if layout == "dota":
                size = survey.georeference.pixel_size
                lines = [f"gsd:{'null' if size is None else f'{size.mean():.4g}'}"]
                lines += [_dota_line(*each) for each in shown]
            else:
                sides = np.array([cell.bounds.width, cell.bounds.height])
                lines = [
                    f"{classes.index(name)} {_joined((corners / sides).clip(0, 1), 6)}"
                    for corners, name, share in shown
                    if share >= VISIBLE
                ]
            (labels / f"{stem}.txt").write_text("".join(f"{x}\n" for x in lines), encoding="utf-8")
            written += 1
        if not written:
            raise SkytallyError(f"No checked cell could be read. {remarks[-1]}")
        if layout == "yolo-obb":
            settings = {"train": "images", "val": "images", "names": dict(enumerate(classes))}
            (draft / "data.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
        if folder.exists():
            folder.rmdir()
    return Chips(written, counts, list(dict.fromkeys(remarks)))


def _fully_labelled(project: Project) -> tuple[dict[Survey, list[Cell]], list[str], list[str]]:
    """The cells, the classes that all of them were checked for, and remarks.

    Neither layout can say that a chip is unlabelled for one class, which would read as its absence.
    """
    checked = [(s, cell) for s in project.surveys for cell in vouched_cells(s) if cell.checked_for]
    if not checked:
        raise SkytallyError("No ground is marked as checked. Sweep some cells first.")
    labelled = {name for _, cell in checked for name in compress(cell.names, cell.sure)}
    cells: dict[Survey, list[Cell]] = defaultdict(list)
    classes, lacking = project.classes, set()
    for survey, cell in checked:
        lacking |= labelled - cell.checked_for
        if labelled <= cell.checked_for:
            cells[survey].append(cell)
            classes = [name for name in classes if name in cell.checked_for]
    if not lacking:
        return cells, classes, []
    left_out = plural(len(checked) - sum(map(len, cells.values())), "cell")
    remark = f"Left out: {left_out} not checked for {listing(sorted(lacking))}. Sweep there again."
    if not cells:
        raise SkytallyError(f"No cell is checked for every class. {remark}")
    return cells, classes, [remark]


def _pictures(
    cells: dict[Survey, list[Cell]], remarks: list[str]
) -> Iterator[tuple[Survey, Cell, Bytes]]:
    for survey, own in cells.items():
        with noting_failure(survey, remarks), survey.open_scene() as scene:
            for cell in own:
                pixels = scene.read_colour(cell.bounds, cell.bounds.width, cell.bounds.height)
                if not is_unread(scene, shapely.box(*cell.bounds), remarks):
                    yield survey, cell, pixels.values


def _stem(survey: Survey) -> str:
    """Scenes in different folders may have one name, which the survey's number tells apart."""
    stem = Path(survey.layout.first.name).stem
    return stem if len(survey.project.surveys) == 1 else f"{survey.number}_{stem}"


def _shown(cell: Cell) -> list[tuple[Floats, str, float]]:
    """Each object's corners in the chip, its class, and its share there: 0 if it is unreviewed."""
    outlines = shapely.polygons(cell.corners)
    shares = shapely.area(outlines & shapely.box(*cell.bounds)) / shapely.area(outlines)
    return [
        (corners - cell.bounds[:2], name, share * (decided or not own))
        for corners, name, share, decided, own in zip(
            cell.corners, cell.names, shares, cell.decided, cell.own, strict=True
        )
        if share > 0
    ]


def _dota_line(corners: Floats, name: str, share: float) -> str:
    word = re.sub(r"\s+", "-", name)
    return f"{_joined(corners, 1)} {word} {int(share < WHOLE_ENOUGH)}"


def _joined(corners: Floats, decimals: int) -> str:
    return " ".join(f"{value:.{decimals}f}" for value in corners.ravel())
