"""What every reader gives, and the plumbing that they share."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, areas, envelopes

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp"}
ANY_CLASS = "*"  # the name of ground that is to be ignored for every class


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    gsd: float | None
    corners: Floats
    names: list[str]
    difficult: Flags


class Label(NamedTuple):
    points: Sequence[float]  # x and y of four corners
    name: str
    difficult: bool = False


def labelled(path: Path, labels: Sequence[Label], gsd: float | None = None) -> LabelledImage:
    corners = np.array([label.points for label in labels], dtype=float).reshape(-1, 4, 2)
    difficult = np.array([label.difficult for label in labels], dtype=bool)
    return LabelledImage(path, gsd, corners, [label.name for label in labels], difficult)


def are_upright(images: Iterable[LabelledImage]) -> bool:
    corners = np.concatenate([image.corners[~image.difficult] for image in images])
    bounds = envelopes(corners)
    return len(corners) > 0 and np.allclose(
        areas(corners), np.prod(bounds[:, 2:] - bounds[:, :2], 1)
    )


def upright(left: float, top: float, width: float, height: float) -> list[float]:
    if min(width, height) < 0:
        raise ValueError("the box has a negative side")
    right, bottom = left + width, top + height
    return [left, top, right, top, right, bottom, left, bottom]


def numbers(fields: Iterable[str]) -> list[float]:
    values = [float(field) for field in fields]
    if not all(map(math.isfinite, values)):
        raise ValueError("a coordinate is not a finite number")
    return values


@contextmanager
def blaming(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise SkytallyError(f"{path}, line {line}: {error}.") from error


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SkytallyError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SkytallyError(f"{path} is not UTF-8 text.") from error


def files_in(folder: Path, suffixes: set[str]) -> list[Path]:
    """At any depth, without the hidden twins that macOS leaves."""
    found = (p for p in folder.rglob("*") if p.suffix.lower() in suffixes)
    return sorted(path for path in found if not path.name.startswith("."))


def by_name(paths: Iterable[Path], name: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[name(path)].append(path)
    return groups


def picture_for(labels: Path, namesakes: list[Path], name: str = "") -> Path:
    """Masks and other splits reuse a picture's name. The label file's place says which is meant."""
    found = [
        p for p in namesakes if not re.search("mask|segment", p.parent.name, re.I)
    ] or namesakes
    found = [p for p in found if p.parent.name in labels.stem + "/" + labels.parent.name] or found
    if len(found) != 1:
        what = name or labels.stem
        raise SkytallyError(f"{labels} needs one picture named {what}, and there are {len(found)}.")
    return found[0]


def decode(path: Path) -> NDArray[np.uint8]:
    """(H, W, 3) RGB."""
    encoded = np.fromfile(path, np.uint8)  # imread fails on non-ASCII paths in Windows
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(encoded, flags) if encoded.size else None
    if pixels is None:
        raise SkytallyError(f"{path} is not a readable picture.")
    if pixels.dtype != np.uint8:
        raise SkytallyError(f"{path} has more than 8 bits a band. Stretch it to 8 bits first.")
    if b"Exif" in encoded[:64].tobytes():
        small = cv2.IMREAD_REDUCED_GRAYSCALE_8
        turned, raw = (
            cv2.imdecode(encoded, way) for way in (small, small | cv2.IMREAD_IGNORE_ORIENTATION)
        )
        if not np.array_equal(np.asarray(turned), np.asarray(raw)):
            raise SkytallyError(
                f"{path} is turned by its EXIF tag, so its labels could mean two things. "
                "Save it again the way up that it was labelled."
            )
    return np.asarray(pixels)
