"""Labelled images in DOTA's layout: `images/NAME.*` beside `labelTxt/NAME.txt`."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skytally.errors import SkytallyError
from skytally.geometry.boxes import Flags, Floats

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp"}


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    gsd: float | None
    corners: Floats
    names: list[str]
    difficult: Flags


def read_dota(folder: Path) -> list[LabelledImage]:
    images = sorted(p for p in (folder / "images").glob("*") if p.suffix.lower() in IMAGE_SUFFIXES)
    if not images:
        raise SkytallyError(f"{folder} is not a DOTA folder: it has no pictures in images/.")
    return [_read_labels(image, folder / "labelTxt" / f"{image.stem}.txt") for image in images]


def _read_labels(image: Path, labels: Path) -> LabelledImage:
    try:
        lines = labels.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise SkytallyError(f"Cannot read {labels}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SkytallyError(f"{labels} is not UTF-8 text.") from error

    gsd, corners, names, difficult = None, [], [], []
    for number, line in enumerate(map(str.strip, lines), start=1):
        try:
            if line.startswith("gsd:"):
                gsd = _parse_gsd(line.removeprefix("gsd:").strip())
            elif line and not line.startswith(("imagesource:", "acquisition dates:")):
                points, name, is_difficult = _parse_object(line.split())
                corners.append(points)
                names.append(name)
                difficult.append(is_difficult)
        except ValueError as error:
            raise SkytallyError(f"{labels}, line {number}: {error}.") from error
    outlines = np.array(corners, dtype=float).reshape(-1, 4, 2)
    return LabelledImage(image, gsd, outlines, names, np.array(difficult, dtype=bool))


def _parse_gsd(text: str) -> float | None:
    if text.lower() in ("null", "none", ""):
        return None
    if not 0 < float(text) < math.inf:
        raise ValueError("gsd must be a positive number or null")
    return float(text)


def _parse_object(fields: list[str]) -> tuple[list[float], str, bool]:
    if len(fields) < 9 or fields[9:] not in ([], ["0"], ["1"], ["2"]):
        raise ValueError("expected 'x1 y1 x2 y2 x3 y3 x4 y4 class difficult'")
    points = [float(field) for field in fields[:8]]
    if not all(map(math.isfinite, points)):
        raise ValueError("a coordinate is not a finite number")
    return points, fields[8], fields[9:] in (["1"], ["2"])
