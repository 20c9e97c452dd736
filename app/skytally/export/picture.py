"""A PNG of a whole scene with its boxes, made without Qt."""

from pathlib import Path

import cv2
import numpy as np

from skytally.export.sheet import Sheet
from skytally.files import written_aside
from skytally.raster.scene import Scene

LONGEST_SIDE = 2048
_SUBPIXEL_BITS = 4


def write_picture(scene: Scene, sheet: Sheet, path: Path) -> None:
    size = np.array([scene.extent.width, scene.extent.height])
    squared = size * np.abs(scene.placement.pixel_shape)
    width, height = (squared * LONGEST_SIDE / squared.max()).round().clip(1).astype(int).tolist()
    canvas = cv2.merge(list(scene.read_colour(scene.extent, width, height).values[::-1]))
    corners = (sheet.corners * [width, height] / size - 0.5) * 2**_SUBPIXEL_BITS
    for name, colour in sheet.colours.items():
        outlines = list(corners[sheet.classes == name].round().astype(np.int32))
        bgr = list(bytes.fromhex(colour[1:]))[::-1]
        cv2.polylines(canvas, outlines, True, bgr, 2, cv2.LINE_AA, _SUBPIXEL_BITS)
    with written_aside(path) as draft:
        draft.write_bytes(cv2.imencode(".png", canvas)[1].tobytes())
