"""Generated scenes, and an exact detector of the rectangles painted on them."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from msgspec.structs import replace
from rasterio.transform import from_origin

from skytally._util.folders import BUNDLED_MODELS
from skytally.catalog.card import Card, ClassCard
from skytally.catalog.models import Model
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.geo.boxes import to_corners
from skytally.inference.detections import Detections
from skytally.inference.runtime import Prediction, Runtime
from skytally.raster.scene import Scene

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the reference imagery is not here")

UTM, GRID = "EPSG:32633", from_origin(500_000, 4_000_000, 0.5, 0.5)
CARD = Card(id="bright", resolution=0.5, classes=[ClassCard("plane", 0.4), ClassCard("ship", 0.4)])
MODEL = Model(CARD, BUNDLED_MODELS / "general" / "model.onnx")
WATER = 20
NOWHERE = shapely.Polygon()


def paint(width, height, boxes=(), scores=None, planes=()):
    """Boxes are (x, y, length, width, degrees). Green holds the score, and planes have no blue."""
    pixels = np.full((3, height, width), WATER, np.uint8)
    for index, box in enumerate(boxes):
        outline = shapely.Polygon(corners_of(box))
        left, top, right, bottom = np.clip(
            np.add(outline.bounds, [0, 0, 1, 1]).astype(int), 0, [width, height] * 2
        )
        y, x = np.mgrid[top:bottom, left:right]
        inside = shapely.contains_xy(outline, x + 0.5, y + 0.5)
        colour = [
            250,
            round(250 * (scores[index] if scores else 0.9)),
            0 if index in planes else 250,
        ]
        pixels[:, y[inside], x[inside]] = np.array(colour)[:, None]
    return pixels


def corners_of(box):
    return to_corners(np.array([[*box[:4], np.radians(box[4])]], float))[0]


def save(path, pixels, crs=UTM, transform=GRID, tags=None, driver="GTiff", **options):
    count, height, width = pixels.shape
    with rasterio.open(
        path, "w", driver, width, height, count, crs, transform, pixels.dtype, **options
    ) as out:
        if tags:
            out.colorinterp = [rasterio.enums.ColorInterp[tag] for tag in tags.split()]
        out.write(pixels)
    return path


def iou(first, second):
    first, second = shapely.Polygon(first), shapely.Polygon(second)
    return (first & second).area / (first | second).area


class BrightRuntime(Runtime):
    tile, margin, workers = 256, 32, 2

    def __init__(self, limit=None):
        self.limit, self.windows = limit, []

    def detect(self, pixels, min_score):
        getattr(self, "windows", []).append(pixels.shape[1:])
        count, labels, stats, _ = cv2.connectedComponentsWithStats(
            (pixels[0] > 135).astype(np.uint8), connectivity=4
        )
        rows = []
        for label in range(1, count):
            left, top, width, height, area = stats[label]
            y, x = np.nonzero(labels[top : top + height, left : left + width] == label)
            x, y = x + left, y + top
            # A rectangle's sides follow from its second moments, to a fraction of a pixel.
            spread, directions = np.linalg.eigh(np.cov(x, y, bias=True) + np.eye(2) / 12)
            green, blue = np.median(pixels[1:, y, x], axis=1)
            angle = np.arctan2(directions[1, 1], directions[0, 1])
            if area > 5 and green / 250 >= min_score:
                rows.append(
                    [
                        x.mean() + 0.5,
                        y.mean() + 0.5,
                        *np.sqrt(12 * spread[::-1]),
                        angle,
                        min(1, green / 250),
                        blue > 100,
                    ]
                )
        limit = getattr(self, "limit", None)
        return Prediction(
            Detections.from_rows(np.array(rows[:limit], float).reshape(-1, 7)),
            len(rows[:limit]) == limit,
        )


def search(path, runtime=None, model=MODEL, options=None, **settings):
    """Detections in scene pixels, and the tile results that they came from."""
    with Scene(path, options) as scene:
        tiles = list(Pipeline(scene, model, device=runtime or BrightRuntime(), **settings))
    return Detections.joined([tile.detections for tile in tiles]).without_duplicates(), tiles


def model_of(*names, threshold=0.4, **settings):
    """A model of these classes alone. `settings` go to each class's card."""
    classes = [ClassCard(name, threshold, **settings) for name in names]
    return Model(replace(CARD, id="-".join(names), classes=classes), MODEL.graph)


def record(
    project,
    boxes,
    scores=None,
    classes=None,
    model=MODEL,
    ground=None,
    nodata=NOWHERE,
    obscured=NOWHERE,
):
    """Merge these boxes into a project as if a run had found them, by default of its last class."""
    found = Detections(
        np.array([corners_of(box) for box in boxes]).reshape(-1, 4, 2),
        np.array(scores or [0.9] * len(boxes), float),
        np.array(classes or [len(model.card.classes) - 1] * len(boxes), np.intp),
    )
    with project.survey.open_scene() as scene:
        pipeline = Pipeline(scene, model, device=BrightRuntime(), area=ground)
        area = pipeline.area
        result = TileResult(found, area, area - nodata - obscured, area & obscured)
        project.survey.recorder(pipeline).add([result], True)
