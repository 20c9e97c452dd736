"""Augmented training batches. A batch depends only on the seed and the step, so runs resume."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from skytally.errors import SkytallyError
from skytally.geo.boxes import Floats, Indices, areas, to_boxes, to_corners
from skytally.geo.overlap import shared_areas
from skytally.geo.tiling import Rect, cores
from skytally.nets.targets import Targets, joined
from skytally.training.paste import Cutouts
from skytally.training.photometry import Pixels, imitate_another_sensor, recoloured
from skytally.training.pool import ZOOM_LIMITS, Picture, Pool
from skytally.training.recipe import Paste, Recipe

ZOOM_JITTER = (0.78, 1.38)
STRETCH = 0.04  # as from a slanting view
MOSAIC_SHARE = 0.45
COARSE_SHARE = 0.2  # of a mosaic's views
COARSE_ZOOM = (0.22, 0.45)
ENLARGEMENTS = (1.3, 2.8)
FEWEST_SENSOR_PIXELS = 4
SAMPLE_CROPS = 600
LONGEST_SEEN = 1.4  # crops. Anything longer is left to the coarse pass, and its parts are nothing

Batch = tuple[Tensor, Targets]


def _log_uniform(limits: tuple[float, float], rng: np.random.Generator) -> float:
    low, high = np.log(sorted(limits))
    return float(np.exp(rng.uniform(low, high)))


class Batches(Dataset[Batch]):
    def __init__(self, recipe: Recipe, pools: list[Pool]) -> None:
        self._recipe = recipe
        self.pools = pools
        shares = np.array([pool.source.share for pool in pools])
        self._pool_odds = shares / shares.sum()
        # A turned upright label has no size, which some rotated label must then teach.
        self._turns_by_default = not all(pool.upright for pool in pools)
        self._is_partly_known = any(p.known is not None for pool in pools for p in pool.pictures)
        self._round = np.array([spec.round for spec in recipe.classes.values()])
        self._hugged = np.array([spec.hugged for spec in recipe.classes.values()])
        self._cutouts = {
            pool: _cutouts(pool, paste, recipe) for pool in pools if (paste := pool.source.paste)
        }

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._recipe.seed, step])
        crops, targets = zip(*(self._crop(rng) for _ in range(self._recipe.batch)), strict=True)
        return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2), joined(targets)

    def sample_boxes(self) -> Tensor:
        """Labels as training will show them, for fitting anchors."""
        rng = np.random.default_rng(self._recipe.seed)
        return torch.cat([self._crop(rng)[1].boxes for _ in range(SAMPLE_CROPS)])

    def _crop(self, rng: np.random.Generator) -> tuple[Pixels, Targets]:
        pool = self.pools[rng.choice(len(self.pools), p=self._pool_odds)]
        crop = self._recipe.crop
        # Four small views hold more objects and more kinds of ground than one large one.
        source = pool.source
        turn = self._turns_by_default if source.turn is None else source.turn
        usual = 0 if source.zoom else MOSAIC_SHARE
        is_mosaic = rng.random() < (usual if source.mosaic is None else source.mosaic)
        frame = Rect(0, 0, crop, crop)
        pixels, labels = np.empty((crop, crop, 3), np.uint8), []
        known = np.ones((crop, crop), dtype=bool)
        for part in cores(frame, crop // 2 if is_mosaic else crop):
            picture, focus, zoom = self._draw(pool, part.width, is_mosaic, rng)
            whole = picture.read()
            warp = _random_warp(whole, focus, zoom, part.width, turn, rng)
            view = _warp_pixels(whole, warp, zoom, part.width, rng)
            shown = replace(
                picture, boxes=to_boxes(to_corners(picture.boxes) @ warp[:, :2].T + warp[:, 2])
            )
            if cutouts := self._cutouts.get(pool):
                view, shown = _with_lot(view, shown, cutouts, rng)
            share, enlargement = self._recipe.imitate_share, 1.0
            if source.decoys:
                view, share = recoloured(view, rng), 1
            if share == 1 or rng.random() < share:
                if rng.random() < source.enlarged_share:
                    enlargement = _enlargement(shown, zoom, rng)
                view = imitate_another_sensor(view, enlargement, rng, source.keep_colours)
            pixels[part.slices(frame)] = view
            labels.append(self._labels(shown, part, pool, enlargement))
            if picture.known is not None:
                known[part.slices(frame)] = _mask(picture.known, warp, part.width)
        boxes, classes, ignored = (
            torch.from_numpy(np.concatenate(p)) for p in zip(*labels, strict=True)
        )
        labelled = torch.from_numpy(pool.labelled)
        sized = torch.from_numpy(~(pool.upright & (self._hugged | turn & ~self._round)))[classes]
        rotated = torch.full_like(sized, not pool.upright)
        return pixels, Targets(
            torch.zeros_like(classes),
            boxes.float(),
            classes,
            rotated,
            sized,
            torch.zeros(len(ignored), dtype=torch.long),
            ignored.float(),
            labelled[None],
            torch.from_numpy(known)[None] if self._is_partly_known else None,
        )

    def _draw(
        self, pool: Pool, side: int, is_mosaic: bool, rng: np.random.Generator
    ) -> tuple[Picture, Floats | None, float]:
        """A picture, the point to show and the zoom; in a mosaic, of an object that fits."""
        coarse = is_mosaic and self._recipe.coarse_pass and rng.random() < COARSE_SHARE
        source = pool.source
        object_share = 0 if source.decoys or source.background else 0.3 if coarse else 0.8
        for _ in range(6):
            picture, box = pool.draw(rng, object_share)
            if source.length_px and box is not None and box[2]:
                least, most = sorted(source.zoom or ZOOM_LIMITS)
                zoom = min(max(_log_uniform(source.length_px, rng) / box[2], least), most)
            elif source.zoom:
                zoom = _log_uniform(source.zoom, rng)
            else:
                zoom = picture.zoom * _log_uniform(COARSE_ZOOM if coarse else ZOOM_JITTER, rng)
            if box is None or not is_mosaic or box[2] * zoom < 0.6 * side:
                break
        if box is None:
            return picture, None, zoom
        slide = rng.uniform(-0.4, 0.4) * box[2] * (box[2] * zoom > self._longest)
        return picture, box[:2] + slide * np.array([np.cos(box[4]), np.sin(box[4])]), zoom

    @property
    def _longest(self) -> float:
        return LONGEST_SEEN * self._recipe.crop if self._recipe.coarse_pass else np.inf

    def _labels(
        self, picture: Picture, part: Rect, pool: Pool, enlargement: float
    ) -> tuple[Floats, Indices, Floats]:
        """The boxes to teach, their classes, and the boxes to ignore."""
        boxes = picture.boxes.copy()
        # A round thing has no direction to learn, so its box is always an upright square.
        is_round = self._round[picture.classes] & ~picture.difficult
        boxes[is_round, 2:4] = boxes[is_round, 2:4].mean(axis=1, keepdims=True)
        boxes[is_round, 4] = 0
        outside = np.abs(boxes[:, :2] - part.width / 2).max(axis=1) - part.width / 2
        shortest = max(self._recipe.shortest_px, FEWEST_SENSOR_PIXELS * enlargement)
        taught = (outside < 0) & ~picture.difficult & (boxes[:, 2] >= shortest)
        fits = boxes[:, 2] <= self._longest
        taught &= pool.labelled[picture.classes] & fits & (not pool.source.decoys)
        ignored = ~taught & fits & (outside < boxes[:, 2] / 2)
        boxes[:, :2] += part[:2]
        return boxes[taught], picture.classes[taught], boxes[ignored]


def _cutouts(pool: Pool, paste: Paste, recipe: Recipe) -> Cutouts:
    lengths = np.sort(paste.length_m) / recipe.resolution
    cutouts = Cutouts(pool.pictures, list(recipe.classes).index(paste.name), lengths)
    if pool.upright or not cutouts:
        raise SkytallyError(
            f"{pool.source.folder} has no rotated {paste.name!r} sharp enough to paste."
        )
    return cutouts


def _with_lot(
    view: Pixels, shown: Picture, cutouts: Cutouts, rng: np.random.Generator
) -> tuple[Pixels, Picture]:
    """An object that the lot covers is gone, and one that it cuts becomes difficult."""
    view, parked, lot = cutouts.park(view, rng)
    corners = to_corners(shown.boxes)
    covered = shared_areas(corners, to_corners(lot[None]).repeat(len(corners), axis=0))
    covered /= areas(corners).clip(1e-6)
    left = covered < 0.8
    return view, replace(
        shown,
        boxes=np.vstack([shown.boxes[left], to_boxes(to_corners(parked))]),
        classes=np.append(shown.classes[left], np.full(len(parked), cutouts.label)),
        difficult=np.append((shown.difficult | (covered > 0.2))[left], np.zeros(len(parked), bool)),
    )


def _enlargement(shown: Picture, zoom: float, rng: np.random.Generator) -> float:
    """How much coarser a sensor to imitate, such that the objects can still be made out."""
    lengths = shown.boxes[~shown.difficult, 2]
    most = np.median(lengths) / (1.4 * FEWEST_SENSOR_PIXELS) if len(lengths) else np.inf
    enlargement = min(rng.uniform(*ENLARGEMENTS), float(most))
    return enlargement if enlargement > 1.15 * max(zoom, 1) else 1.0


def _mask(boxes: Floats, warp: Floats, side: int) -> Pixels:
    mask = np.zeros((side, side), np.uint8)
    for outline in to_corners(boxes) @ warp[:, :2].T + warp[:, 2]:
        cv2.fillConvexPoly(mask, (outline - 0.5).round().astype(np.int32), [1])
    return mask


def _random_warp(
    pixels: Pixels,
    focus: Floats | None,
    zoom: float,
    side: int,
    turn_freely: bool,
    rng: np.random.Generator,
) -> Floats:
    """The 2 x 3 map from the picture to a view of it."""
    size, reach = np.array(pixels.shape[1::-1], dtype=float), side / zoom / 2
    centre = rng.uniform(0, size) if focus is None else focus + rng.uniform(-0.6, 0.6, 2) * reach
    inset = np.minimum(0.9 * reach, size / 2)
    centre = centre.clip(inset, size - inset)
    # Quarter turns keep the pixels crisp, as a scene's are.
    is_free = turn_freely and rng.random() > 0.3
    turn = rng.uniform(0, 2 * np.pi) if is_free else rng.integers(4) * np.pi / 2
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = zoom * rotation * [rng.choice([-1, 1]), 1]
    if is_free:
        linear *= np.exp(rng.uniform(-STRETCH, STRETCH) * np.array([[1], [-1]]))
    return np.column_stack([linear, side / 2 - linear @ centre])


def _warp_pixels(
    pixels: Pixels, warp: Floats, zoom: float, side: int, rng: np.random.Generator
) -> Pixels:
    source = cv2.blur(pixels, (3, 3)) if zoom < 0.5 else pixels
    # OpenCV counts from the middle of the first pixel, and labels from its corner.
    shift = warp[:, 2] + warp[:, :2] @ [0.5, 0.5] - 0.5
    method = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    fill = [0.0 if rng.random() < 0.5 else rng.uniform(0, 255)] * 3
    matrix = np.column_stack([warp[:, :2], shift])
    return np.asarray(cv2.warpAffine(source, matrix, (side, side), flags=method, borderValue=fill))
