"""A picture of a whole scene with its boxes, made without Qt."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import shapely

from skytally._util.files import written_aside
from skytally.geo.boxes import Floats
from skytally.raster.base import Raster
from skytally.raster.pyramid import Pyramid
from skytally.raster.stretch import Bytes
from skytally.vector.feature_table import FeatureTable

LONGEST_SIDE = 1800
_SUBPIXEL_BITS = 4
_ZONE_COLOUR = (255, 255, 255)


def draw_overview(
    scene: Raster,
    features: FeatureTable,
    zones: Sequence[tuple[str, str]] = (),
    unsearched: shapely.Geometry | None = None,
) -> tuple[Bytes, list[tuple[str, float, float]]]:
    """(H, W, 3) RGB, and where each zone's name belongs, in per cent. Zones are names and WKT."""
    size, shape = np.array(scene.extent[2:]), scene.georeference.pixel_shape
    squared = size * np.abs(shape)
    width, height = (squared * LONGEST_SIDE / squared.max()).round().clip(1).astype(int).tolist()
    pyramid, step = Pyramid(scene), size[0] / width
    smooth = step < 4 or pyramid.is_quick(step)
    values, valid = (
        pyramid.read(scene.extent, width, height) if smooth else scene.sketch(width, height)
    )
    colour = np.where(True if valid is None else valid, scene.stretch.apply(values), np.uint8(255))
    canvas = cv2.merge(list(colour[:, :: int(np.sign(shape[1]))]))

    def shares(pixels: Floats) -> Floats:
        return pixels / size if shape[1] > 0 else pixels / size * [1, -1] + [0, 1]

    def fixed(pixels: Floats) -> np.ndarray:
        return (
            ((shares(pixels) * [width, height] - 0.5) * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        )

    def rings(ground: shapely.Geometry) -> list[np.ndarray]:
        return [
            fixed(shapely.get_coordinates(r)) for r in shapely.get_rings(shapely.get_parts(ground))
        ]

    if unsearched:
        mask = cv2.fillPoly(
            np.zeros((height, width), np.uint8), rings(unsearched), [1], shift=_SUBPIXEL_BITS
        )
        canvas[mask > 0] //= 2
    for name, text in features.colours.items():
        outlines = list(fixed(features.corners[features.classes == name]))
        cv2.polylines(
            canvas, outlines, True, list(bytes.fromhex(text[1:])), 2, cv2.LINE_AA, _SUBPIXEL_BITS
        )
    labels = []
    for name, outline in zones:
        if (ground := shapely.from_wkt(outline) & shapely.box(*scene.extent)).area:
            cv2.polylines(canvas, rings(ground), True, _ZONE_COLOUR, 3, cv2.LINE_AA, _SUBPIXEL_BITS)
            x, y = 100 * shares(np.array(ground.representative_point().coords[0]))
            labels.append((name, round(float(x), 1), round(float(y), 1)))
    return np.asarray(canvas), labels


def write_picture(scene: Raster, features: FeatureTable, path: Path) -> None:
    with written_aside(path) as draft:
        draft.write_bytes(
            cv2.imencode(".png", draw_overview(scene, features)[0][..., ::-1])[1].tobytes()
        )
