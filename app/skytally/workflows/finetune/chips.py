"""Checked ground as pictures with labels, for training elsewhere."""

import re
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import shapely
import yaml

from skytally._util.files import make_folder, written_aside
from skytally.errors import AlreadyExists, SkytallyError
from skytally.geo.boxes import Floats
from skytally.project.project import Project
from skytally.raster.scene import Scene
from skytally.raster.stretch import Bytes
from skytally.workflows.finetune.labels import Cell, vouched_cells

LAYOUTS = {"dota": "labelTxt", "yolo-obb": "labels"}
WHOLE_ENOUGH, VISIBLE = 0.7, 0.2  # shares of a box's area inside the chip


def write_png(pixels: Bytes, path: Path) -> None:
    """From (3, H, W) RGB."""
    path.write_bytes(cv2.imencode(".png", cv2.merge(list(pixels[::-1])))[1].tobytes())


def export_chips(project: Project, scene: Scene, folder: Path, layout: str) -> Counter[str]:
    """One chip for each checked cell, in a new folder. Returns how many labels each class has."""
    cells = [cell for cell in vouched_cells(project) if cell.checked_for]
    if not cells:
        raise SkytallyError("No ground is marked as checked. Sweep some cells first.")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise AlreadyExists(f"{folder} already exists. Choose a new or empty folder.")
    make_folder(folder.parent)
    classes, size, counts = project.classes, scene.georeference.pixel_size, Counter[str]()
    with written_aside(folder.absolute()) as draft:
        images, labels = make_folder(draft / "images"), make_folder(draft / LAYOUTS[layout])
        for cell in cells:
            bounds, stem = cell.bounds, f"{scene.path.stem}_{cell.bounds.left}_{cell.bounds.top}"
            pixels = scene.read_colour(bounds, bounds.width, bounds.height).values
            write_png(pixels, images / f"{stem}.png")
            shown = _shown(cell)
            counts.update(name for _, name, share in shown if share >= WHOLE_ENOUGH)
            if layout == "dota":
                lines = [f"gsd:{'null' if size is None else f'{size.mean():.4g}'}"]
                lines += [_dota_line(*each) for each in shown]
            else:
                sides = np.array([bounds.width, bounds.height])
                lines = [
                    f"{classes.index(name)} {_joined((corners / sides).clip(0, 1), 6)}"
                    for corners, name, share in shown
                    if share >= VISIBLE
                ]
            (labels / f"{stem}.txt").write_text("".join(f"{x}\n" for x in lines), encoding="utf-8")
        if layout == "yolo-obb":
            settings = {"train": "images", "val": "images", "names": dict(enumerate(classes))}
            (draft / "data.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
        if folder.exists():
            folder.rmdir()
    return counts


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
