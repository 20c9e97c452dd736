"""A chip: the picture of one object, turned so that its long axis lies level."""

import math

import cv2
import numpy as np

from skytally.geo.boxes import Floats, to_boxes, to_corners
from skytally.geo.tiling import enclosing
from skytally.raster.base import Patch, Raster
from skytally.raster.stretch import Bytes, Stretch
from skytally.raster.warp import straightening

SURROUNDINGS = 1.7
FEWEST_PIXELS = 36


def to_rgba(patch: Patch, stretch: Stretch) -> Bytes:
    colour = stretch.apply(patch.values)
    if patch.valid is None:
        return np.asarray(cv2.merge([*colour, np.full_like(colour[0], 255)]))
    return np.asarray(cv2.merge([*(colour * patch.valid), patch.valid.view(np.uint8) * 255]))


def cut_chip(scene: Raster, stretch: Stretch, corners: Floats, side: int) -> tuple[Bytes, Floats]:
    """RGBA pixels, `side` square, and the box's length and width in them."""
    shape = scene.georeference.pixel_shape
    x, y, length, width, angle = to_boxes(corners[None] * shape)[0]
    angle -= np.pi * (angle > np.pi / 2)  # the lesser turn, so that shadows fall much as on the map
    span = max(length * SURROUNDINGS, FEWEST_PIXELS)
    frame = to_corners(np.array([[x, y, span, span, angle]]))[0] / shape
    source = enclosing([frame.min(axis=0), frame.max(axis=0)]).clipped(scene.extent)
    size = np.array([length, width]) * side / span
    if source.is_empty:
        return np.zeros((side, side, 4), np.uint8), size
    step = max(1.0, span / side)
    columns, rows = math.ceil(source.width / step), math.ceil(source.height / step)
    pixels = to_rgba(scene.read(source, columns, rows), stretch)
    warp = straightening(frame, source, (columns, rows), (side, side))
    return np.asarray(cv2.warpAffine(pixels, warp, (side, side), flags=cv2.INTER_CUBIC)), size
