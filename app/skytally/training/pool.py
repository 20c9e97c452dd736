"""One data set's images, and the choice of where and at what scale to cut the next crop."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from skytally.errors import SkytallyError
from skytally.geometry.boxes import Flags, Floats, Indices, to_boxes
from skytally.training.labels import LabelledImage, read_dota
from skytally.training.photometry import Pixels
from skytally.training.recipe import Recipe, Source

CACHED_FILE_BYTES = 150_000
ZOOM_LIMITS = (0.25, 2.2)


@dataclass
class Picture:
    """A labelled image, reduced to the recipe's classes."""

    path: Path
    boxes: Floats
    classes: Indices
    difficult: Flags
    zoom: float  # brings the image to the recipe's resolution

    def read(self) -> Pixels:
        """(H, W, 3) RGB, which callers must not change."""
        small = self.path.stat().st_size < CACHED_FILE_BYTES
        return _decode_once(self.path) if small else _decode(self.path)


def _decode(path: Path) -> Pixels:
    encoded = np.fromfile(path, np.uint8)  # imread fails on non-ASCII paths in Windows
    pixels = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB) if encoded.size else None
    if pixels is None:
        raise SkytallyError(f"{path} is not a readable picture.")
    return np.asarray(pixels)


# Decoding is a fifth of a CPU step. Small tiles are kept: about 3 GB when the cache is full.
_decode_once = lru_cache(maxsize=4096)(_decode)


def read_pictures(folder: Path, recipe: Recipe) -> list[Picture]:
    return [_to_picture(image, recipe) for image in read_dota(folder)]


def _to_picture(image: LabelledImage, recipe: Recipe) -> Picture:
    index = {name: i for i, name in enumerate(recipe.classes)}
    classes = np.array([index.get(name, -1) for name in image.names], dtype=np.intp)
    wanted = classes >= 0
    boxes, classes = to_boxes(image.corners[wanted]), classes[wanted]
    difficult = image.difficult[wanted] | (boxes[:, 3] < 1)
    if image.gsd:
        zoom = image.gsd / recipe.resolution
    else:
        # Sizes vary within a class, so go only part of the way to the scale that they suggest.
        typical = np.array([spec.typical_length_m or np.nan for spec in recipe.classes.values()])
        ratios = typical[classes[~difficult]] / recipe.resolution / boxes[~difficult, 2]
        ratios = ratios[np.isfinite(ratios)]
        zoom = float(np.median(ratios)) ** 0.6 if len(ratios) else 1.0
    return Picture(image.path, boxes, classes, difficult, float(np.clip(zoom, *ZOOM_LIMITS)))


class Pool:
    def __init__(self, source: Source, recipe: Recipe, root: Path) -> None:
        self.source = source
        self.pictures = read_pictures(root / source.folder, recipe)
        self.labelled = np.array(
            [source.labelled is None or name in source.labelled for name in recipe.classes]
        )
        counts = np.array(
            [
                np.bincount(p.classes[~p.difficult], minlength=len(recipe.classes))
                for p in self.pictures
            ]
        )
        shares = np.array([spec.share for spec in recipe.classes.values()])
        shares *= counts.any(axis=0) & self.labelled
        if not shares.any():
            raise SkytallyError(f"{root / source.folder} has no object of the recipe's classes.")
        self._class_odds = shares / shares.sum()
        # Crowded images teach more, though not in proportion; enlarged ones teach less.
        detail = np.array([min(1.0, picture.zoom**-1.5) for picture in self.pictures])
        odds = counts**0.4 * detail[:, None]
        self._picture_odds = odds / odds.sum(axis=0).clip(1e-9)

    def draw(self, rng: np.random.Generator, object_share: float) -> tuple[Picture, Floats | None]:
        """A picture and, `object_share` of the time, the box of an object to show."""
        if rng.random() > object_share:
            return self.pictures[rng.integers(len(self.pictures))], None
        label = rng.choice(len(self._class_odds), p=self._class_odds)
        picture = self.pictures[rng.choice(len(self.pictures), p=self._picture_odds[:, label])]
        boxes = picture.boxes[(picture.classes == label) & ~picture.difficult]
        return picture, boxes[rng.integers(len(boxes))]
