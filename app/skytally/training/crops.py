"""Augmented training batches. A batch depends only on the seed and the step, so runs resume."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from skytally.geometry.boxes import Floats, Indices, to_boxes, to_corners
from skytally.geometry.tiling import Rect, cores
from skytally.nets.detector import Targets
from skytally.training.photometry import Pixels, imitate_another_sensor
from skytally.training.pool import Picture, Pool
from skytally.training.recipe import Recipe

ZOOM_JITTER = (0.78, 1.38)
MOSAIC_SHARE = 0.45
COARSE_SHARE = 0.2  # of a mosaic's views
COARSE_ZOOM = (0.22, 0.45)
SHORTEST_VISIBLE = 7.0

Batch = tuple[Tensor, list[Targets]]


def _log_uniform(limits: tuple[float, float], rng: np.random.Generator) -> float:
    low, high = np.log(sorted(limits))
    return float(np.exp(rng.uniform(low, high)))


class Batches(Dataset[Batch]):
    def __init__(self, recipe: Recipe, root: Path) -> None:
        self._recipe = recipe
        self._pools = [Pool(source, recipe, root) for source in recipe.train]
        shares = np.array([source.share for source in recipe.train])
        self._pool_odds = shares / shares.sum()
        self._round = np.array([spec.round for spec in recipe.classes.values()])

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._recipe.seed, step])
        crops, targets = zip(*(self._crop(rng) for _ in range(self._recipe.batch)), strict=True)
        return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2), list(targets)

    def _crop(self, rng: np.random.Generator) -> tuple[Pixels, Targets]:
        pool = self._pools[rng.choice(len(self._pools), p=self._pool_odds)]
        crop = self._recipe.crop
        # Four small views hold more objects and more kinds of ground than one large one.
        is_mosaic = not pool.source.zoom and rng.random() < MOSAIC_SHARE
        frame = Rect(0, 0, crop, crop)
        pixels, labels = np.empty((crop, crop, 3), np.uint8), []
        for part in cores(frame, crop // 2 if is_mosaic else crop):
            picture, focus, zoom = self._draw(pool, part.width, is_mosaic, rng)
            source = picture.read()
            warp = _random_warp(source, focus, zoom, part.width, rng)
            view = _warp_pixels(source, warp, zoom, part.width, rng)
            pixels[part.slices(frame)] = imitate_another_sensor(view, zoom, rng)
            labels.append(self._labels(picture, warp, part, pool))
        boxes, classes, ignored = (
            torch.from_numpy(np.concatenate(p)) for p in zip(*labels, strict=True)
        )
        labelled = torch.from_numpy(pool.labelled)
        return pixels, Targets(
            boxes.float(), classes, pool.source.upright, ignored.float(), labelled
        )

    def _draw(
        self, pool: Pool, side: int, is_mosaic: bool, rng: np.random.Generator
    ) -> tuple[Picture, Floats | None, float]:
        """A picture, the point to show and the zoom; in a mosaic, of an object that fits."""
        coarse = is_mosaic and self._recipe.coarse_pass and rng.random() < COARSE_SHARE
        for _ in range(6):
            picture, box = pool.draw(rng, object_share=0.3 if coarse else 0.8)
            if pool.source.zoom:
                zoom = _log_uniform(pool.source.zoom, rng)
            else:
                zoom = picture.zoom * _log_uniform(COARSE_ZOOM if coarse else ZOOM_JITTER, rng)
            if box is None or not is_mosaic or box[2] * zoom < 0.6 * side:
                break
        return picture, None if box is None else box[:2], zoom

    def _labels(
        self, picture: Picture, warp: Floats, part: Rect, pool: Pool
    ) -> tuple[Floats, Indices, Floats]:
        """The boxes to teach, their classes, and the boxes to ignore."""
        boxes = to_boxes(to_corners(picture.boxes) @ warp[:, :2].T + warp[:, 2])
        # A round thing has no direction to learn, so its box is always an upright square.
        is_round = self._round[picture.classes] & ~picture.difficult
        boxes[is_round, 2:4] = boxes[is_round, 2:4].mean(axis=1, keepdims=True)
        boxes[is_round, 4] = 0
        outside = np.abs(boxes[:, :2] - part.width / 2).max(axis=1) - part.width / 2
        taught = (outside < 0) & ~picture.difficult & (boxes[:, 2] >= SHORTEST_VISIBLE)
        taught &= pool.labelled[picture.classes]
        ignored = ~taught & (outside < boxes[:, 2] / 2)
        boxes[:, :2] += part[:2]
        return boxes[taught], picture.classes[taught], boxes[ignored]


def _random_warp(
    pixels: Pixels, focus: Floats | None, zoom: float, side: int, rng: np.random.Generator
) -> Floats:
    """The 2 x 3 map from the picture to a view of it."""
    size, reach = np.array(pixels.shape[1::-1], dtype=float), side / zoom / 2
    centre = rng.uniform(0, size) if focus is None else focus + rng.uniform(-0.6, 0.6, 2) * reach
    inset = np.minimum(0.9 * reach, size / 2)
    centre = centre.clip(inset, size - inset)
    # Quarter turns keep the pixels crisp, as a scene's are.
    turn = rng.integers(4) * np.pi / 2 if rng.random() < 0.3 else rng.uniform(0, 2 * np.pi)
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = zoom * rotation * [rng.choice([-1, 1]), 1]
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
