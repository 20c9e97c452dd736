"""A project with any number of objects."""

import math
from pathlib import Path

import numpy as np

from skytally import Project
from skytally.catalog.models import find_model
from skytally.detection.pipeline import Pipeline
from skytally.detection.tile_result import TileResult
from skytally.inference.detections import Detections


def make_project(scene: Path, path: Path, objects: int) -> None:
    """Boxes on a jittered grid, all of which pass the default thresholds."""
    rng, side = np.random.default_rng(0), math.ceil(objects**0.5)
    with Project.create(scene, path) as project, project.survey.open_scene() as opened:
        step = min(opened.extent[2:]) / side
        centres = (
            np.indices((side, side)).reshape(2, -1).T + rng.uniform(0.4, 0.6, (side**2, 2))
        ) * step
        rest = rng.uniform(
            [0.6 * step, 0.25 * step, 0, 0.6, 0], [0.8 * step, 0.35 * step, 3, 1, 6], (side**2, 5)
        )
        pipeline = Pipeline(opened, find_model("general"))
        found = Detections.from_rows(np.hstack([centres, rest]))
        project.survey.recorder(pipeline).add(
            [TileResult(found, pipeline.area, pipeline.area)], True
        )
