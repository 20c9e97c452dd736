"""Scores a network during training, on whole images at the recipe's resolution."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import shapely
import torch
from torch import nn
from torch.nn.functional import pad

from skytally.geo.boxes import Floats, Indices, to_corners
from skytally.geo.overlap import suppress_duplicates
from skytally.nets.detector import any_shape
from skytally.training.labels import ANY_CLASS, LabelledImage
from skytally.training.metrics import ClassScore, Tally
from skytally.training.pool import Picture
from skytally.training.recipe import Recipe
from skytally.training.trainer import has_fast_bfloat16


def validate(network: nn.Module, pictures: list[Picture], recipe: Recipe) -> dict[str, ClassScore]:
    names = list(recipe.classes)
    tally = Tally(names, recipe.match)
    with any_shape(), ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as threads:
        results = threads.map(partial(detect, network), pictures)
        for picture, (corners, scores, classes) in zip(pictures, results, strict=True):
            labels = [[*names, ANY_CLASS][label] for label in picture.classes]
            truth = LabelledImage(
                picture.path, None, to_corners(picture.boxes), labels, picture.difficult
            )
            tally.add(truth, corners, scores, [names[label] for label in classes])
    return tally.scores()


@torch.inference_mode()
def detect(network: nn.Module, picture: Picture) -> tuple[Floats, Floats, Indices]:
    device, zoom = next(network.parameters()).device, picture.zoom
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    resized = cv2.resize(picture.read(), None, fx=zoom, fy=zoom, interpolation=method)
    height, width = resized.shape[:2]
    pixels = pad(torch.from_numpy(resized), (0, 0, 0, -width % 32, 0, -height % 32))
    with torch.autocast(device.type, torch.bfloat16, has_fast_bfloat16(device)):
        found = network(pixels[None].permute(0, 3, 1, 2).to(device), torch.tensor(0.05))
    rows = found.cpu().double().numpy()
    rows = rows[np.isfinite(rows).all(axis=1)]
    corners = to_corners(rows[:, 1:6]) / zoom
    scores = rows[:, 6]
    classes = rows[:, 7].astype(np.intp)
    kept = suppress_duplicates(corners, scores, classes)
    if picture.known is not None:
        ground = shapely.union_all(shapely.polygons(to_corners(picture.known)))
        kept = kept[shapely.intersects_xy(ground, *corners[kept].mean(axis=1).T)]
    return corners[kept], scores[kept], classes[kept]
