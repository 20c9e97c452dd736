"""Copy-paste augmentation: labelled objects cut out, and parked in close rows on other ground.

The data sets have few full car parks, bus depots or boatyards, where counting is hardest.
"""

from functools import cached_property

import cv2
import numpy as np

from skytally.geo.boxes import Floats, Indices, to_corners
from skytally.geo.overlap import near_pairs, shared_areas
from skytally.training.photometry import Pixels
from skytally.training.pool import Picture

CUTOUT_SIZE = (48, 20)
SHARP_ENOUGH = 0.9  # of the length at which it is pasted
MOST_PER_PICTURE = 40
LONG_ASPECT = 3.3  # as of a lorry, which comes in many lengths
SIDE_GAPS, END_GAPS = (0.02, 0.5), (0.02, 0.25)  # in widths, and in lengths


_X, _Y = np.meshgrid(*(np.abs(np.linspace(-1, 1, side, dtype=np.float32)) for side in CUTOUT_SIZE))
_ROUNDED = (5 * (1.12 - _X**8 - _Y**4)).clip(0, 1)
_MIDDLE = (4 * (1 - _X**4 - 1.4 * _Y**2)).clip(0, 1)
_CUTOUT_CORNERS = np.array([[0, 0], [1, 0], [1, 1]]) * CUTOUT_SIZE


def _affine(source: Floats, target: Floats) -> Floats:
    """OpenCV counts from the middle of the first pixel, and labels from its corner."""
    points = (each[:3].astype(np.float32) - 0.5 for each in (source, target))
    return np.asarray(cv2.getAffineTransform(*points))


class Cutouts:
    """The sharp examples of one class. `lengths` is their range in a crop, in pixels."""

    def __init__(self, pictures: list[Picture], label: int, lengths: Floats) -> None:
        self.label, self._lengths = label, lengths
        self._sources = [
            (picture, box)
            for picture in pictures
            for box in picture.boxes[
                (picture.classes == label)
                & ~picture.difficult
                & (picture.boxes[:, 2] >= SHARP_ENOUGH * lengths.mean())
                & (picture.boxes[:, 2] > 1.8 * picture.boxes[:, 3])
            ][:MOST_PER_PICTURE]
        ]
        self._aspects = np.array([box[2] / box[3] for _, box in self._sources])

    def __len__(self) -> int:
        return len(self._sources)

    @cached_property
    def _pixels(self) -> list[Pixels]:
        return [
            np.asarray(
                cv2.warpAffine(
                    picture.read(),
                    _affine(to_corners(box[None])[0], _CUTOUT_CORNERS),
                    CUTOUT_SIZE,
                    flags=cv2.INTER_CUBIC,
                    borderMode=cv2.BORDER_REPLICATE,
                )
            )
            for picture, box in self._sources
        ]

    def _fleet(self, rng: np.random.Generator) -> tuple[Indices, float, float]:
        """The cutouts for one lot, and their length and width there."""
        usual = float(np.median(self._aspects))
        width = rng.uniform(*self._lengths) / usual
        if rng.random() < (0.3 if usual > LONG_ASPECT else 0.8):
            return np.arange(len(self)), width * usual, width
        # A depot's vehicles are of a kind, as one picture's are. Long ones are rare, and hard.
        odds = self._aspects**2
        choices = (rng.choice(len(self), p=odds / odds.sum()) + np.arange(8)) % len(self)
        aspect = float(np.median(self._aspects[choices]))
        return choices, width * aspect * (rng.uniform(1, 1.5) if aspect > LONG_ASPECT else 1), width

    def park(self, view: Pixels, rng: np.random.Generator) -> tuple[Pixels, Floats, Floats]:
        """The view with a lot on it, the boxes of what is parked there, and the lot's own box."""
        side = len(view)
        choices, length, width = self._fleet(rng)
        lot = np.array(
            [
                *rng.uniform(0.3, 0.7, 2) * side,
                *np.maximum(rng.uniform(0.35, 0.9, 2) * side, 1.4 * length),
                rng.uniform(0, np.pi),
            ]
        )
        boxes = _rows(lot, length, width, rng)
        boxes = boxes[(np.abs(boxes[:, :2] - side / 2) < (side + length) / 2).all(axis=1)]
        islands = _islands(lot, rng)
        parked, beds = near_pairs(to_corners(boxes), to_corners(islands))
        touches = shared_areas(to_corners(boxes[parked]), to_corners(islands[beds])) > 1
        boxes = np.delete(boxes, parked[touches], axis=0)
        canvas = _paved(view, lot, boxes, rng)
        for corners in to_corners(islands):
            _paste(canvas, _island(rng), _ROUNDED, corners)
        gain, haze = rng.uniform(0.9, 1.4), rng.uniform(-10, 25)
        painted_share = rng.choice([0, 0.1, 0.1, 0.4, 0.8])
        for corners, index in zip(to_corners(boxes), rng.choice(choices, len(boxes)), strict=True):
            cutout = self._pixels[index].astype(np.float32)
            alpha = _alpha(cutout)
            cutout = _painted(cutout, rng) if rng.random() < painted_share else cutout
            _paste(canvas, cutout * np.float32(gain) + rng.normal(haze, 10), alpha, corners)
        return canvas.clip(0, 255).astype(np.uint8), boxes, lot


def _alpha(cutout: np.ndarray) -> np.ndarray:
    """Leaves out the ground that the object came from, whose colour the corners show."""
    ground = np.median(cutout[[0, 0, -1, -1], [0, -1, 0, -1]], axis=0)
    differs = (np.abs(cutout - ground).max(axis=2) / 30).clip(0, 1)
    return _ROUNDED * np.maximum(differs, _MIDDLE)


def _painted(cutout: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In another colour, or with its detail hidden under a tarpaulin."""
    grey = cv2.GaussianBlur(cutout.mean(axis=2), (0, 0), rng.uniform(0.3, 2))
    return grey[..., None] * (rng.permutation([0.3, 0.6, 1]) ** rng.random()).astype(np.float32)


def _islands(lot: Floats, rng: np.random.Generator) -> Floats:
    """Boxes of kerbed flower beds, which on dark asphalt are easily taken for boats."""
    count = rng.choice([0, 0, 2, 4])
    centres = lot[:2] + rng.uniform(-0.5, 0.5, (count, 2)) * lot[2:4].min()
    sizes = rng.uniform([28, 7], [70, 15], (count, 2))
    return np.column_stack([centres, sizes, lot[4] + rng.choice([0, 0.5, np.pi / 2], count)])


def _island(rng: np.random.Generator) -> np.ndarray:
    soil = rng.uniform(25, 130) * np.array([1, rng.uniform(0.7, 1.25), rng.uniform(0.6, 0.9)])
    bushes = cv2.resize(rng.normal(1, rng.uniform(0.1, 0.5), (4, 10)), CUTOUT_SIZE)
    kerb = (_X > 0.93) | (_Y > 0.7) | (_ROUNDED < 1)
    return np.where(kerb[..., None], soil.mean() + rng.uniform(10, 90), soil * bushes[..., None])


def _rows(lot: Floats, length: float, width: float, rng: np.random.Generator) -> Floats:
    """Blocks of rows, with aisles between them and some places empty."""
    side_step = width * (1 + rng.uniform(*SIDE_GAPS))
    end_step = length * (1 + rng.uniform(*END_GAPS))
    depth, aisle = rng.choice([1, 2, 2, 3, 4, 20]), rng.uniform(0.4, 1.5) * length
    ranks = np.arange(int(lot[2] / end_step))
    along = (ranks + 0.5) * end_step + ranks // depth * aisle
    along = along[along < lot[2] - length / 2]
    across = np.arange(side_step / 2, lot[3] - width / 2, side_step)
    x, y = np.meshgrid(along, across)
    # Cars that are left bumper to bumper stand in lanes, and not abreast.
    x = x + rng.normal(0, rng.choice([0.02, 0.05, 0.25]) * length, (len(across), 1))
    taken = rng.random(x.shape) < rng.choice([0.3, 0.7, 0.9, 0.97, 1])
    places = np.column_stack([x[taken], y[taken]]) - lot[2:4] / 2
    count = len(places)
    places += rng.normal(0, 0.03, (count, 2)) * [length, width]
    cos, sin = np.cos(lot[4]), np.sin(lot[4])
    return np.column_stack(
        [
            places @ np.array([[cos, sin], [-sin, cos]]) + lot[:2],
            rng.uniform(0.92, 1.06, (count, 2)) * [length, width],
            lot[4] + rng.normal(0, 0.025, count) + np.pi * rng.integers(2, size=count),
        ]
    )


def _filled(boxes: Floats, shape: tuple[int, ...]) -> np.ndarray:
    mask = np.zeros(shape[:2], np.uint8)
    for outline in (16 * (to_corners(boxes) - 0.5)).astype(np.int32):
        cv2.fillConvexPoly(mask, outline, [255], shift=4)
    return cv2.GaussianBlur(mask, (0, 0), 0.8)[..., None] / np.float32(255)


def _paved(view: Pixels, lot: Floats, boxes: Floats, rng: np.random.Generator) -> np.ndarray:
    """Stained asphalt or concrete under the lot, and the shadows of what will stand on it."""
    stains = cv2.resize(rng.standard_normal((24, 24), np.float32), view.shape[1::-1])
    tone = rng.uniform(5, 190) + rng.normal(0, 3, 3) + np.array([1, 0, -1]) * rng.normal(1, 5)
    ground = tone.astype(np.float32) + stains[..., None] * rng.uniform(1, 6)
    canvas = view + (ground - view) * _filled(lot[None], view.shape)
    shadows = boxes.copy()
    shadows[:, :2] += rng.normal(0, 0.2, 2) * boxes[:, 3:4]
    return canvas * (1 - rng.uniform(0.1, 0.7) * _filled(shadows, view.shape))


def _paste(canvas: np.ndarray, cutout: np.ndarray, alpha: np.ndarray, corners: Floats) -> None:
    low = np.floor(corners.min(axis=0)).astype(int).clip(0)
    high = np.ceil(corners.max(axis=0)).astype(int).clip(0)
    under = canvas[low[1] : high[1], low[0] : high[0]]
    if under.size:
        warp, size = _affine(_CUTOUT_CORNERS, corners - low), under.shape[1::-1]
        colour = cv2.warpAffine(cutout, warp, size, borderMode=cv2.BORDER_REPLICATE)
        under += (colour - under) * cv2.warpAffine(alpha, warp, size)[..., None]
