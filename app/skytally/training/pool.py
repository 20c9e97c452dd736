"""One data set's images, and the choice of where and at what scale to cut the next crop."""

import multiprocessing
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from skytally.errors import SkytallyError
from skytally.geo.boxes import Flags, Floats, Indices, to_boxes
from skytally.training.labels import ANY_CLASS, LabelledImage, are_upright, read_labels
from skytally.training.labels.images import decode
from skytally.training.photometry import Pixels
from skytally.training.recipe import Recipe, Source

MOST_CACHED, LARGEST_CACHED = 8000, 1.2e6  # pictures, and bytes in one
ZOOM_LIMITS = (0.25, 2.2)
MISTAKE_SHARE = 0.5  # of the views that show no chosen object


@dataclass
class Picture:
    """A labelled image, reduced to the recipe's classes."""

    path: Path
    boxes: Floats
    classes: Indices  # -1 for ground that is ignored for every class
    difficult: Flags
    zoom: float  # brings the image to the recipe's resolution
    upright: bool = False
    known: Floats | None = None  # boxes of the only ground that is labelled, if not all is

    def read(self) -> Pixels:
        """(H, W, 3) RGB, which callers must not change."""
        return _decoded(self.path)


_cache: dict[Path, Pixels] = {}


def _decoded(path: Path) -> Pixels:
    """Decoding costs more than the rest of a crop. Workers share what their parent has kept."""
    if (pixels := _cache.get(path)) is None:
        pixels = decode(path)
        fits = pixels.nbytes <= LARGEST_CACHED and len(_cache) < MOST_CACHED
        if fits and multiprocessing.parent_process() is None:
            _cache[path] = pixels
    return pixels


def read_pictures(folder: Path, recipe: Recipe) -> list[Picture]:
    images = read_labels(folder)
    upright = are_upright(images)
    return [_to_picture(image, recipe, upright) for image in images]


def _to_picture(image: LabelledImage, recipe: Recipe, upright: bool) -> Picture:
    index = {name: i for i, name in enumerate(recipe.classes)}
    classes = np.array([index.get(name, -1) for name in image.names], dtype=np.intp)
    wanted = (classes >= 0) | np.array([name == ANY_CLASS for name in image.names], dtype=bool)
    boxes, classes = to_boxes(image.corners[wanted]), classes[wanted]
    difficult = image.difficult[wanted] | (boxes[:, 3] < 1)
    if gsd := image.gsd or recipe.assumed_gsd:
        zoom = gsd / recipe.resolution
    else:
        # Sizes vary within a class, so go only part of the way to the scale that they suggest.
        typical = np.array([spec.typical_length_m or np.nan for spec in recipe.classes.values()])
        ratios = typical[classes[~difficult]] / recipe.resolution / boxes[~difficult, 2]
        ratios = ratios[np.isfinite(ratios)]
        zoom = float(np.median(ratios)) ** 0.6 if len(ratios) else 1.0
    zoom = float(np.clip(zoom, *ZOOM_LIMITS))
    return Picture(image.path, boxes, classes, difficult, zoom, upright)


def read_pools(recipe: Recipe, root: Path) -> list["Pool"]:
    pictures = cache(lambda folder: read_pictures(root / folder, recipe))
    return [Pool(each, recipe, pictures(each.folder)) for each in recipe.train]


class Pool:
    def __init__(self, source: Source, recipe: Recipe, pictures: list[Picture]) -> None:
        self.source, self.pictures = source, pictures
        self.upright = pictures[0].upright if source.upright is None else source.upright
        self.labelled = np.array(
            [source.labelled is None or name in source.labelled for name in recipe.classes]
        )
        self.mistakes: list[tuple[Picture, Floats]] = []
        counts = np.array(
            [
                np.bincount(p.classes[~p.difficult], minlength=len(recipe.classes))
                for p in self.pictures
            ]
        )
        shares = np.array([spec.share for spec in recipe.classes.values()])
        shares *= counts.any(axis=0) & self.labelled
        if not (shares.any() or source.background):
            raise SkytallyError(f"{source.folder} has no object of the recipe's classes.")
        self._class_odds = shares / (shares.sum() or 1)
        # Crowded images teach more, though not in proportion; enlarged ones teach less.
        detail = np.array([min(1.0, picture.zoom**-1.5) for picture in self.pictures])
        odds = counts**0.4 * detail[:, None]
        self._picture_odds = odds / odds.sum(axis=0).clip(1e-9)

    def decode_ahead(self) -> None:
        """Fills the cache, if the pictures are small enough to be kept."""
        if self.pictures[0].read().nbytes <= LARGEST_CACHED:
            with ThreadPoolExecutor() as threads:
                deque(
                    threads.map(Picture.read, self.pictures[: max(0, MOST_CACHED - len(_cache))]),
                    maxlen=0,
                )

    def draw(self, rng: np.random.Generator, object_share: float) -> tuple[Picture, Floats | None]:
        """A picture and, `object_share` of the time, the box of an object to show."""
        if rng.random() > object_share:
            if self.mistakes and rng.random() < MISTAKE_SHARE:
                return self.mistakes[rng.integers(len(self.mistakes))]
            picture = self.pictures[rng.integers(len(self.pictures))]
            if picture.known is None or len(picture.known) == 0:
                return picture, None
            # Somewhere on the ground that is known, which may be a single rejected box.
            box = picture.known[rng.integers(len(picture.known))]
            return picture, np.array([*(box[:2] + rng.uniform(-0.4, 0.4, 2) * box[3]), 0, 0, 0])
        label = rng.choice(len(self._class_odds), p=self._class_odds)
        picture = self.pictures[rng.choice(len(self.pictures), p=self._picture_odds[:, label])]
        boxes = picture.boxes[(picture.classes == label) & ~picture.difficult]
        return picture, boxes[rng.integers(len(boxes))]
