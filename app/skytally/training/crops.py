"""Augmented training batches. A batch depends only on the seed and the step, so runs resume."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from skytally.geometry.boxes import Floats, to_boxes, to_corners
from skytally.nets.detector import Targets
from skytally.training.photometry import Pixels, imitate_another_sensor
from skytally.training.pool import Picture, Pool
from skytally.training.recipe import Recipe

ZOOM_JITTER = (0.78, 1.38)
COARSE_SHARE = 0.06
COARSE_ZOOM = (0.25, 0.6)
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
        picture, focus = pool.draw(rng)
        if pool.source.zoom:
            zoom = _log_uniform(pool.source.zoom, rng)
        else:
            coarse = rng.random() < COARSE_SHARE
            zoom = picture.zoom * _log_uniform(COARSE_ZOOM if coarse else ZOOM_JITTER, rng)
        pixels = picture.read()
        warp = self._random_warp(pixels, focus, zoom, rng)
        crop = _warp_pixels(pixels, warp, zoom, self._recipe.crop, rng)
        return imitate_another_sensor(crop, zoom, rng), self._targets(picture, warp, pool)

    def _random_warp(
        self, pixels: Pixels, focus: Floats | None, zoom: float, rng: np.random.Generator
    ) -> Floats:
        """The 2 x 3 map from the picture to the crop."""
        size = np.array(pixels.shape[1::-1], dtype=float)
        reach = self._recipe.crop / zoom / 2
        centre = rng.uniform(0, size) if focus is None else focus + rng.uniform(-0.6, 0.6, 2) * reach
        inset = np.minimum(0.9 * reach, size / 2)
        centre = centre.clip(inset, size - inset)
        # Quarter turns keep the pixels crisp, as a scene's are.
        turn = rng.integers(4) * np.pi / 2 if rng.random() < 0.3 else rng.uniform(0, 2 * np.pi)
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        linear = zoom * rotation * [rng.choice([-1, 1]), 1]
        return np.column_stack([linear, self._recipe.crop / 2 - linear @ centre])

    def _targets(self, picture: Picture, warp: Floats, pool: Pool) -> Targets:
        boxes = to_boxes(to_corners(picture.boxes) @ warp[:, :2].T + warp[:, 2])
        # A round thing has no direction to learn, so its box is always an upright square.
        is_round = self._round[picture.classes] & ~picture.difficult
        boxes[is_round, 2:4] = boxes[is_round, 2:4].mean(axis=1, keepdims=True)
        boxes[is_round, 4] = 0
        outside = np.abs(boxes[:, :2] - self._recipe.crop / 2).max(axis=1) - self._recipe.crop / 2
        taught = (outside < 0) & ~picture.difficult & (boxes[:, 2] >= SHORTEST_VISIBLE)
        taught &= pool.labelled[picture.classes]
        ignored = ~taught & (outside < boxes[:, 2] / 2)
        return Targets(
            boxes=torch.from_numpy(boxes[taught]).float(),
            classes=torch.from_numpy(picture.classes[taught]),
            upright=pool.source.upright,
            ignored_boxes=torch.from_numpy(boxes[ignored]).float(),
            labelled=torch.from_numpy(pool.labelled),
        )


def _warp_pixels(
    pixels: Pixels, warp: Floats, zoom: float, side: int, rng: np.random.Generator
) -> Pixels:
    source = cv2.GaussianBlur(pixels, (0, 0), 0.35 / zoom) if zoom < 0.7 else pixels
    # OpenCV counts from the middle of the first pixel, and labels from its corner.
    shift = warp[:, 2] + warp[:, :2] @ [0.5, 0.5] - 0.5
    method = cv2.INTER_CUBIC if rng.random() < 0.5 else cv2.INTER_LINEAR
    fill = [0.0 if rng.random() < 0.5 else rng.uniform(0, 255)] * 3
    matrix = np.column_stack([warp[:, :2], shift])
    return np.asarray(cv2.warpAffine(source, matrix, (side, side), flags=method, borderValue=fill))
